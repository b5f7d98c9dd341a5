"""Kubernetes manifests to containers."""
