"""An inventory as people read it: its rows and totals, and the generated document that holds them."""
