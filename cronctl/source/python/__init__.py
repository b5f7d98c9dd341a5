"""Reads jobs from Python."""
