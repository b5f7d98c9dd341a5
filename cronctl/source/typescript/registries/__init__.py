"""A project's own ways to declare jobs, other than decorators. Each gives sites, which `lang/calls.py` follows."""
