"""An environment variable's value with where it came from, and Compose's `$NAME` and `${NAME:-default}`."""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cronctl.errors import CronctlError
from cronctl.jobs import Place

REFERENCE = re.compile(
    r"""\$ (?: \$                                                       # $$
             | (?P<bare>[A-Za-z_]\w*)                                   # $NAME
             | \{ (?: (?P<name>[A-Za-z_]\w*) (?P<operator>\}|:?[-+?]) )?  # ${NAME}, or the start of ${NAME:-word}
           )""",
    re.ASCII | re.VERBOSE,
)
NO_OPERATOR = "}"
BRACE = re.compile("[{}]")
NOT_A_KEY = re.compile(r"\D{1,40}")  # short, and without a digit
MAX_VALUE = 1 << 20
MAX_NESTING = 50


class EnvValue(NamedTuple):
    """A variable as a process receives it."""

    value: str | None  # None: it is unset, for the reason in `note`
    place: Place | None = None
    note: str | None = None  # how it got there, or why it is unset or unknown; never holds a value
    unknown: bool = False  # held where the files do not show it; `value` is then at most a sketch
    private: bool = False  # copied from another variable, so it may be a secret
    guessed: bool = False  # nothing names it: a source that is not here could hold any variable
    is_blank: bool = False  # empty for want of a variable, which the shell that deploys may have


Variables = Callable[[str], EnvValue | None]  # looks a variable up by its name


def from_shell(name: str) -> EnvValue | None:
    if name not in os.environ:
        return None
    return EnvValue(os.environ[name], note="from this shell")


def look_up(names: Sequence[str], variables: Variables) -> dict[str, EnvValue]:
    """Those of the names that `variables` knows."""
    values = {name: variables(name) for name in names}
    return {name: value for name, value in values.items() if value}


def interpolate(text: str, place: Place, variables: Variables, *, gap: str | None = None) -> EnvValue:
    """A `gap` stands in for each variable that has no value here."""
    if "$" not in text:
        return EnvValue(text, place)
    used: list[tuple[str, EnvValue]] = []
    try:
        return derived_value(_expand(text, place, variables, used, 0, gap), place, used)
    except RecursionError:
        raise CronctlError(f"{place}: variables refer to each other too deeply to follow.") from None


def may_be_secret(name: str, value: str | None) -> bool:
    """WORKER_ROLE is only the role by another name, but SERVICE_ROLE may hold a key."""
    if not value:
        return False
    return not (name.upper().endswith("ROLE") and NOT_A_KEY.fullmatch(value))


def derived_value(value: str, place: Place, used: Sequence[tuple[str, EnvValue]]) -> EnvValue:
    """The text at `place`, which became `value` by way of the `used` variables."""
    if len(value) > MAX_VALUE:
        raise CronctlError(f"{place}: variables expand this value past the limit of 1 MB.")
    if not used:
        return EnvValue(value, place)
    for _, source in used:
        if source.unknown:
            return EnvValue(value, place, source.note, unknown=True, private=True)
    private = any(source.private or may_be_secret(name, source.value) for name, source in used)
    not_empty = [(name, source) for name, source in used if source.value]
    name, source = (not_empty or used)[0]
    if source.place and source.value == value:  # CRON_ROLE: ${ROLE}, with ROLE in .env
        return EnvValue(value, source.place, f"{name}, used at {place}", private=private)
    if source.note:
        is_blank = not value and source.is_blank
        return EnvValue(value, place, f"{name} {source.note}", private=private, is_blank=is_blank)
    return EnvValue(value, place, f"with {name}", private=private)


def _expand(
    text: str, place: Place, variables: Variables, used: list[tuple[str, EnvValue]], depth: int, gap: str | None
) -> str:
    parts: list[str] = []
    position = 0
    while True:
        match = REFERENCE.search(text, position)
        if not match:
            return "".join(parts) + text[position:]
        parts.append(text[position : match.start()])
        position = match.end()
        if match[0] == "$$":
            parts.append("$")
            continue
        name = match["bare"] or match["name"]
        if not name or depth > MAX_NESTING:
            raise _malformed(place)
        operator = match["operator"] or NO_OPERATOR
        word = ""
        if operator != NO_OPERATOR:
            end = _closing_brace(text, position, place)
            word = text[position:end]
            position = end + 1
        chosen = _apply_operator(name, operator, variables(name))
        if chosen:
            used.append((name, chosen))
            is_missing = chosen.unknown or (chosen.is_blank and not operator.endswith("+"))
            parts.append(gap if gap and is_missing else chosen.value or "")
        else:
            parts.append(_expand(word, place, variables, used, depth + 1, gap))


def _apply_operator(name: str, operator: str, found: EnvValue | None) -> EnvValue | None:
    """What a reference stands for; None where that is the word after its operator."""
    if found and found.unknown:
        return found
    is_set = found is not None
    if found and operator.startswith(":"):  # with a colon, empty counts as unset
        is_set = bool(found.value)
    if operator.endswith("?") and not is_set:  # ${ROLE:?required}
        return EnvValue(f"${{{name}}}", note=f"{name} is required, and has no value here", unknown=True)
    if operator.endswith("-") and not is_set:  # ${ROLE:-worker}
        return None
    if operator.endswith("+") and is_set:  # ${SPLIT:+worker}
        return None
    return found or EnvValue("", note="is not set here", is_blank=True)


def _closing_brace(text: str, start: int, place: Place) -> int:
    depth = 1
    for brace in BRACE.finditer(text, start):
        if brace[0] == "{":
            depth += 1
        else:
            depth -= 1
        if depth == 0:
            return brace.start()
    raise _malformed(place)


def _malformed(place: Place) -> CronctlError:
    return CronctlError(f"{place}: a ${{...}} is malformed or nested too deeply. Write $$ for a literal $.")
