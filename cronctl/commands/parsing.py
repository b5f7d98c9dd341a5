"""Our adjustments to typer's commands: groups of options that are declared once, plain help, and a quicker start.

typer validates every value with pydantic, a default such as `--format table` included, and that import takes as long
as the rest of the start. Defaults, text, paths, choices and flags are therefore passed straight through. Anything else,
and every mistake, still goes to typer.
"""

from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from functools import partial
from inspect import Parameter, Signature, signature
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin

from typer.core import TyperCommand, TyperGroup

from cronctl.commands import help


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *map(help.spell, filter(help.is_argument, self.params))]

    def get_help(self, ctx: Any) -> str:
        usage = " ".join([ctx.command_path, *self.collect_usage_pieces(ctx)])
        return help.page(usage, self.help or "", help.parameter_sections(self), self.epilog)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _skip_needless_validation(self.get_params(ctx), help.parameter_types(self))
        return super().parse_args(ctx, args)


class Group(TyperGroup):
    def get_help(self, ctx: Any) -> str:
        return help.page(f"{ctx.command_path} COMMAND", self.help or "", self.help_sections(), self.epilog)

    def help_sections(self) -> help.Sections:
        return {"Commands": [(name, (command.help or "").split("\n")[0]) for name, command in self.commands.items()]}

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _skip_needless_validation(self.get_params(ctx), {})
        return super().parse_args(ctx, args)


class OptionGroup(NamedTuple):
    """In `Annotated[T, OptionGroup(build)]`: the command takes the parameters of `build`, and is given its result."""

    build: Callable[..., Any]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The flat signature that typer reads. An option that the command declares itself replaces a group's."""
    own: dict[str, Parameter] = {}
    builders = {}
    for name, parameter in signature(command).parameters.items():
        marker = getattr(parameter.annotation, "__metadata__", [None])[0]
        if isinstance(marker, OptionGroup):
            builders[name] = marker.build
        else:
            own[name] = parameter
    if not builders:
        return command
    grouped = {name: signature(build).parameters for name, build in builders.items()}
    flat = dict(own)
    for parameters in grouped.values():
        flat |= {name: parameter for name, parameter in parameters.items() if name not in own}

    def call(**given: Any) -> None:
        built = {name: build(**{key: given[key] for key in grouped[name]}) for name, build in builders.items()}
        command(**{name: given[name] for name in own}, **built)

    call.__name__, call.__doc__ = command.__name__, command.__doc__
    call.__annotations__ = {name: parameter.annotation for name, parameter in flat.items()}
    call.__signature__ = Signature([one.replace(kind=Parameter.KEYWORD_ONLY) for one in flat.values()])  # type: ignore[attr-defined]
    return call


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
