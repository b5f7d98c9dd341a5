"""The reference application: one pattern a module, written only on cronctl's public API."""
