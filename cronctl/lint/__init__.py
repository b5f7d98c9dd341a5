"""Inventory to findings."""

RULES = ()
