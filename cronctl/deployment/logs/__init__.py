"""Logs to the processes that wrote them."""
