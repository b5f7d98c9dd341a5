"""Caches that end with the reading. `functools.cache` would keep every syntax tree alive in `cronctl run`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
ListFunction = TypeVar("ListFunction", bound=Callable[..., list[Any]])
Memo = dict[tuple[Any, ...], Any]


def memoized(function: Function) -> Function:
    """Keeps each result in the `memo` of the first argument: a module, the files, the program, or an expression."""

    @wraps(function)
    def cached(*arguments: Any) -> Any:
        memo, key = arguments[0].memo, (function, *arguments)
        if key not in memo:
            memo[key] = function(*arguments)
        return memo[key]

    return cast(Function, cached)


def memoized_recursive(function: ListFunction) -> ListFunction:
    """As `memoized`. A call that needs its own result gets an empty list, as a circular import gets an empty module."""

    @wraps(function)
    def cached(*arguments: Any) -> Any:
        memo, key = arguments[0].memo, (function, *arguments)
        if key not in memo:
            memo[key] = []
            try:
                memo[key] = function(*arguments)
            except Exception:
                del memo[key]
                raise
        return memo[key]

    return cast(ListFunction, cached)
