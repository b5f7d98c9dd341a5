"""The Python language: modules, scopes, values, evaluation and call sites. It names no scheduler."""
