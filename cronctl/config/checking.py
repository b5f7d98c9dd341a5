"""From what cronctl.yaml says to typed values, with errors that name the key."""

import os
import re
from collections.abc import Collection
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import msgspec

from cronctl.errors import CronctlError, did_you_mean

VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")  # ${NAME}, ${NAME:-default}


class BadValue(CronctlError):
    """A known key has a value that does not fit, or needs a variable that is unset."""


def convert(value: Any, shape: Any, file: Path | None, key: str) -> Any:
    """The value of a top-level key as the type `shape`, with its variables expanded."""
    _check_nested_keys(value, shape, file, key)
    where = f"{file}: {key}"
    try:
        return msgspec.convert(_expand(value, where), shape, strict=False)
    except msgspec.ValidationError as error:
        # msgspec gives the path only in its message: Expected `float`, got `str` - at `$.ttl`
        problem, _, path = str(error).partition(" - at `$")
        raise BadValue(f"{where}{path.removesuffix('`')}: {problem}.") from None


def check_keys(written: dict[Any, Any], known: Collection[str], file: Path | None, prefix: str = "") -> None:
    for key in written:
        if key not in known:
            hint = did_you_mean(str(key), known) or f" Known keys: {', '.join(known)}."
            raise CronctlError(f"{file}: unknown key {prefix}{key}.{hint}")


def _check_nested_keys(value: Any, shape: Any, file: Path | None, path: str) -> None:
    if is_dataclass(shape) and isinstance(value, dict):
        shapes = {field.name: field.type for field in fields(shape)}
        check_keys(value, shapes, file, f"{path}.")
        for key, item in value.items():
            _check_nested_keys(item, shapes[key], file, f"{path}.{key}")
    elif get_origin(shape) is dict and isinstance(value, dict):
        for key, item in value.items():
            _check_nested_keys(item, get_args(shape)[1], file, f"{path}.{key}")
    elif get_origin(shape) is tuple and isinstance(value, list):
        for index, item in enumerate(value):
            _check_nested_keys(item, get_args(shape)[0], file, f"{path}[{index}]")
    elif get_origin(shape) is UnionType:
        for member in get_args(shape):
            _check_nested_keys(value, member, file, path)


def _expand(value: Any, where: str) -> Any:
    def substitute(match: re.Match[str]) -> str:
        found = os.environ.get(match["name"]) or match["default"]
        if found is None:
            raise BadValue(f"{where} needs the environment variable {match['name']}, which is unset or empty.")
        return found

    if isinstance(value, dict):
        return {key: _expand(item, where) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, where) for item in value]
    if isinstance(value, str):
        return VARIABLE.sub(substitute, value)
    return value
