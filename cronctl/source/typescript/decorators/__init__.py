"""Job decorators."""
