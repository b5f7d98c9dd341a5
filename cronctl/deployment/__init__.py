"""Compose, Kubernetes, env files and logs to processes, and processes to findings."""
