"""Compose's `$NAME` and `${NAME:-default}`, keeping track of where a value came from."""

import os
import re
from collections.abc import Sequence

from cronctl.deployment.processes import Setting, Variables, at
from cronctl.errors import CronctlError
from cronctl.jobs import Place

REFERENCE = re.compile(r"\$(?:\$|(?P<bare>[A-Za-z_]\w*)|\{(?:(?P<name>[A-Za-z_]\w*)(?P<operator>\}|:?[-+?]))?)", re.A)
BRACE = re.compile("[{}]")
NOT_A_KEY = re.compile(r"\D{1,40}")
MAX_VALUE = 1 << 20
MAX_NESTING = 50


def shell(name: str) -> Setting | None:
    return Setting(os.environ[name], note="from this shell") if name in os.environ else None


def interpolate(text: str, place: Place, variables: Variables) -> Setting:
    if "$" not in text:
        return Setting(text, place)
    used: list[tuple[str, Setting]] = []
    try:
        return combine(_expand(text, place, variables, used, 0), place, used)
    except RecursionError:
        raise CronctlError(f"{at(place)}: variables refer to each other too deeply to follow.") from None


def may_be_secret(name: str, value: str | None) -> bool:
    """WORKER_ROLE is only the role by another name, but SERVICE_ROLE may hold a key."""
    return bool(value and not (name.upper().endswith("ROLE") and NOT_A_KEY.fullmatch(value)))


def combine(value: str, place: Place, used: Sequence[tuple[str, Setting]]) -> Setting:
    """The setting whose text at `place` became `value` by way of these variables."""
    if len(value) > MAX_VALUE:
        raise CronctlError(f"{at(place)}: variables expand this value past the limit of 1 MB.")
    if unknown := next((found for _, found in used if found.unknown), None):
        return Setting(value, place, unknown.note, unknown=True, private=True)
    private = any(found.private or may_be_secret(name, found.value) for name, found in used)
    if not used:
        return Setting(value, place)
    name, found = next((one for one in used if one[1].value), used[0])
    if found.place and found.value == value:
        return Setting(value, found.place, f"{name}, used at {at(place)}", private=private)
    return Setting(value, place, f"{name} {found.note}" if found.note else f"with {name}", private=private)


def _expand(text: str, place: Place, variables: Variables, used: list[tuple[str, Setting]], depth: int) -> str:
    parts, position = [], 0
    while match := REFERENCE.search(text, position):
        parts.append(text[position : match.start()])
        position = match.end()
        if match[0] == "$$":
            parts.append("$")
            continue
        name, operator, word = match["bare"] or match["name"], match["operator"] or "}", ""
        if not name or depth > MAX_NESTING:
            raise _malformed(place)
        if operator != "}":
            end = _closing_brace(text, position, place)
            word, position = text[position:end], end + 1
        chosen = _choose(name, operator, variables(name))
        if chosen:
            used.append((name, chosen))
        parts.append(chosen.value or "" if chosen else _expand(word, place, variables, used, depth + 1))
    return "".join(parts) + text[position:]


def _choose(name: str, operator: str, found: Setting | None) -> Setting | None:
    """What a reference stands for; None where that is the word after its operator."""
    if found and found.unknown:
        return found
    present = found is not None and bool(found.value or operator[0] != ":")
    if operator[-1] == "?" and not present:
        return Setting(f"${{{name}}}", note=f"{name} is required, and has no value here", unknown=True)
    if operator[-1] == ("+" if present else "-"):
        return None
    return found or Setting("", note="is not set here")


def _closing_brace(text: str, start: int, place: Place) -> int:
    depth = 1
    for brace in BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    raise _malformed(place)


def _malformed(place: Place) -> CronctlError:
    return CronctlError(f"{at(place)}: a ${{...}} is malformed or nested too deeply. Write $$ for a literal $.")
