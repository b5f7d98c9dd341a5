"""Deployment files and logs to processes and findings."""
