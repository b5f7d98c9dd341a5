"""Inventory to findings."""
