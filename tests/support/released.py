"""Comparing JSON with what a release printed."""

from math import isclose

from tests.support.cli import REPOSITORY

RELEASED = REPOSITORY / "tests/released/0.1.0"


def differences(old, new, path="", may_differ=()):
    """New keys are allowed, and no key may go."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{path}.{key} is gone"
            elif key not in may_differ:
                yield from differences(value, new[key], f"{path}.{key}", may_differ)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{index}]", may_differ)
    elif isinstance(old, float) and isinstance(new, float) and isclose(old, new):
        return  # SQLite's releases read a dump's last digit differently
    elif old != new:
        yield f"{path} was {old}, and is {new}"
