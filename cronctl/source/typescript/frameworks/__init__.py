"""The libraries that schedule jobs."""
