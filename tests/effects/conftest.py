from tests.support.scope import placed

__all__ = ["placed"]
