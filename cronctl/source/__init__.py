"""Files to Inventory. The code is parsed, never run."""
