"""The API that applications import."""

__version__ = "0.1.0"
