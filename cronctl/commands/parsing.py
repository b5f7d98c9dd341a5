"""Two adjustments to typer's commands: a usage line that every release spells alike, and a quicker start.

typer validates every value with pydantic, a default such as `--format table` included, and that import takes as long
as the rest of the start. Defaults, text, paths, choices and flags are therefore passed straight through. Anything else,
and every mistake, still goes to typer.
"""

from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from typer.core import TyperCommand, TyperGroup


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [parameter for parameter in self.params if parameter.param_type_name == "argument"]
        return ["[OPTIONS]", *map(spell_argument, arguments)]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _skip_needless_validation(self.get_params(ctx), get_type_hints(self.callback))
        return super().parse_args(ctx, args)


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _skip_needless_validation(self.get_params(ctx), {})
        return super().parse_args(ctx, args)


def spell_argument(argument: Any) -> str:
    """`JOB`, `[PATH]` or `[FILE...]`."""
    name: str = (argument.metavar or argument.name.upper()).strip("[].")
    if argument.nargs == -1:
        name += "..."
    if argument.required:
        return name
    return f"[{name}]"


def _skip_needless_validation(parameters: list[Any], annotations: dict[str, Any]) -> None:
    for parameter in parameters:
        parameter.process_value = partial(_process_value, parameter, annotations.get(parameter.name))


def _process_value(parameter: Any, annotation: Any, ctx: Any, value: Any) -> Any:
    if parameter.callback:
        if value is None and getattr(parameter, "is_flag", False):
            value = False  # typer validates the None of an absent --help, and not False
    elif value is parameter.default and not parameter.required:
        return value
    else:
        with suppress(ValueError):
            return _convert(value, annotation)
    return type(parameter).process_value(parameter, ctx, value)


def _convert(value: Any, annotation: Any) -> Any:
    """Raises ValueError where typer is needed: for a number, a missing value, or a word that is none of the choices."""
    if isinstance(annotation, UnionType):  # Path | None
        return _convert(value, get_args(annotation)[0])
    if get_origin(annotation) is list and isinstance(value, list | tuple) and value:
        return [_convert(item, get_args(annotation)[0]) for item in value]
    if isinstance(value, str) and (annotation in (str, Path) or isinstance(annotation, type(StrEnum))):
        return annotation(value)
    raise ValueError(value)
