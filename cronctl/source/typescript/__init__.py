"""Reads jobs from TypeScript and JavaScript."""
