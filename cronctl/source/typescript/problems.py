"""The files whose syntax may have hidden a job."""

import re

from tree_sitter import Node

from cronctl.jobs import Problem
from cronctl.source.typescript.lang.decorator_uses import target_of
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import PROSE, line, offsets

ENGINE_CALL = re.compile(rb"(?:new CronJob|CronJob\.from|upsertJobScheduler)\s*[(<]|repeat\s*:\s*\{")
CONFLICT = re.compile(rb"^<{7} .*?^>{7} ", re.MULTILINE | re.DOTALL)
GIVEN_SCHEDULE = re.compile(rb"""@([\w$.]+)\([^()@]*['"`][\d*][\d*/,-]*(?: [\d*/,-]+){3}""")


def syntax_problem(file: File, decorators: set[bytes]) -> Problem | None:
    """The grammar flags some valid code and recovers. A job is lost only if its own syntax was not understood."""
    if conflict := CONFLICT.search(file.data):
        at = file.data.count(b"\n", 0, conflict.start()) + 1
        return Problem(file=file.path, reason=f"has a merge conflict at line {at}", may_hold_job=True)
    names = {*decorators, *GIVEN_SCHEDULE.findall(file.data)}
    written = {offset: name for name in names for offset in offsets(file.data, b"@" + name)}
    calls = [match.start() for match in ENGINE_CALL.finditer(file.data)]
    lost = [offset for offset, name in written.items() if _is_lost(file, file.at(offset), name.decode())]
    lost += [offset for offset in calls if file.at(offset).type != "comment" and file.is_broken_at(file.at(offset))]
    where = f"could not be parsed at line {line(_first_error(file.broken or file.root))}"
    if lost:
        at = file.data.count(b"\n", 0, min(lost)) + 1
        return Problem(file=file.path, reason=f"{where}, so a job at line {at} may be missing", may_hold_job=True)
    return (
        Problem(file=file.path, reason=f"{where}; the rest was read", may_hold_job=False) if written or calls else None
    )


def _is_lost(file: File, at_sign: Node, name: str) -> bool:
    if at_sign.type in PROSE:
        return file.is_code(at_sign)
    origin = file.top_level(name.partition(".")[0])
    if not origin or any(outer.has_error for outer in file.ancestors(origin.node)[:-1] if origin.kind == "imported"):
        return True  # its import was not understood
    return not (at_sign.parent and at_sign.parent.type == "decorator" and target_of(at_sign.parent))


def _first_error(node: Node) -> Node:
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node
