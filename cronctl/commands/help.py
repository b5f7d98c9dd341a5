"""The pages of `--help`. typer's own take a fifth of a second to draw, and spell a flag as `<bool>`."""

from collections.abc import Iterable, Mapping, Sequence
from enum import EnumType
from inspect import cleandoc, unwrap
from typing import Any, get_args, get_type_hints

from cronctl.output.terminal import Styled, line, width, wrapped

Sections = Mapping[str, Sequence[tuple[str, str]]]  # each heading with its terms and their meanings
WIDEST_TERM = 22


def page(usage: str, description: str, sections: Sections, example: str | None) -> str:
    lines = [line(Styled("Usage: ", "bold"), usage), ""]
    for paragraph in cleandoc(description).split("\n\n"):
        lines += wrapped(" ".join(paragraph.split()), width())
    terms = [term for rows in sections.values() for term, _ in rows]
    margin = max((len(term) for term in terms if len(term) <= WIDEST_TERM), default=0) + 4
    for heading, rows in sections.items():
        lines += ["", line(Styled(heading, "bold"))]
        for term, meaning in rows:
            lines += _row(f"  {term}", meaning, margin)
    if example:
        lines += ["", example]
    return "\n".join(lines)


def _row(term: str, meaning: str, margin: int) -> list[str]:
    lines = [" " * margin + part for part in wrapped(meaning, max(width() - margin, WIDEST_TERM))]
    painted = line(Styled(term, "cyan"))
    if len(term) + 2 > margin or not lines:
        return [painted, *lines]
    return [painted + lines[0][len(term) :], *lines[1:]]


def parameter_types(command: Any) -> dict[str, Any]:
    """From Python 3.14, typer's wrapper lacks the annotations that were assigned to the function inside it."""
    return get_type_hints(unwrap(command.callback))


def parameter_sections(command: Any) -> Sections:
    annotations = parameter_types(command)
    sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
    for parameter in command.params:
        heading = "Arguments" if is_argument(parameter) else parameter.rich_help_panel or "Options"
        meaning = parameter.help or ""
        if parameter.default not in (None, False, (), ""):
            meaning = f"{meaning} Default: {parameter.default}"
        sections.setdefault(heading, []).append((spell(parameter, annotations[parameter.name]), meaning))
    return {heading: rows for heading, rows in sections.items() if rows}


def is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def spell(parameter: Any, annotation: Any = None) -> str:
    """`JOB`, `[FILE...]`, `--yes`, `--db URL` or `--format table|json`."""
    if is_argument(parameter):
        name: str = (parameter.metavar or parameter.name.upper()).strip("[].")
        if parameter.nargs == -1:
            name += "..."
        return name if parameter.required else f"[{name}]"
    names = ", ".join(parameter.opts)
    if parameter.is_flag:
        return names
    return f"{names} {parameter.metavar or '|'.join(_choices(annotation)) or parameter.name.upper()}"


def _choices(annotation: Any) -> Iterable[str]:
    """The values of the enum in a type such as `list[Scope] | None`."""
    if isinstance(annotation, EnumType):
        return map(str, annotation)
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]
