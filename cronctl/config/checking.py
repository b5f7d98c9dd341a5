"""From what cronctl.yaml says to typed values, with errors that name the key."""

import os
import re
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from cronctl.errors import CronctlError, did_you_mean

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def check_keys(written: dict[Any, Any], known: dict[str, Any], file: Path, prefix: str = "") -> None:
    for key, value in written.items():
        if key not in known:
            hint = did_you_mean(str(key), known) or f" Known keys: {', '.join(known)}."
            raise CronctlError(f"{file}: unknown key {prefix}{key}.{hint}")
        _check_within(value, known[key], file, f"{prefix}{key}")


def _check_within(value: Any, shape: Any, file: Path, path: str) -> None:
    if is_dataclass(shape):
        if isinstance(value, dict):
            check_keys(value, {field.name: field.type for field in fields(shape)}, file, f"{path}.")
    elif get_origin(shape) is dict and isinstance(value, dict):
        for key, item in value.items():
            _check_within(item, get_args(shape)[1], file, f"{path}.{key}")
    elif get_origin(shape) is tuple and isinstance(value, list):
        for index, item in enumerate(value):
            _check_within(item, get_args(shape)[0], file, f"{path}[{index}]")
    elif get_origin(shape) not in (dict, tuple):
        for member in get_args(shape):
            _check_within(value, member, file, path)


def convert(value: Any, shape: Any, where: str) -> Any:
    try:
        return msgspec.convert(_expand(value, where), shape, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        raise CronctlError(f"{where}{path.removesuffix('`')}: {problem}.") from None


def _expand(value: Any, where: str) -> Any:
    def substitute(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1]) or match[2]) is None:
            raise CronctlError(f"{where} needs the environment variable {match[1]}, which is unset or empty.")
        return found

    if isinstance(value, dict):
        return {key: _expand(item, where) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, where) for item in value]
    return VARIABLE.sub(substitute, value) if isinstance(value, str) else value
