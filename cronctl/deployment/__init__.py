"""Compose, Kubernetes, env files and logs to processes, and processes to findings."""

from cronctl.deployment.catalogue import RULES

__all__ = ["RULES"]
