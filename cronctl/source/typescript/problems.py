"""The files whose syntax may have hidden a job."""

import re

from tree_sitter import Node

from cronctl.jobs import Problem
from cronctl.source.typescript.frameworks import FRAMEWORKS
from cronctl.source.typescript.lang.decorator_uses import target_of
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import BLOCKS, File
from cronctl.source.typescript.lang.syntax import PROSE, line, offsets

CONFLICT = re.compile(rb"^<{7} .*?^>{7} ", re.MULTILINE | re.DOTALL)
GIVEN_SCHEDULE = re.compile(rb"""@([\w$.]+)\([^()@]*['"`][\d*][\d*/,-]*(?: [\d*/,-]+){3}""")  # @Task('0 3 * * *'


def syntax_problems(program: Program, decorators: set[bytes]) -> list[Problem]:
    broken = [file for path, file in program.parsed.items() if file.broken and path in program.sources]
    problems = [_problem(file, decorators) for file in broken]
    return [problem for problem in problems if problem]


def _problem(file: File, decorators: set[bytes]) -> Problem | None:
    """The grammar flags some valid code and recovers. A job is lost only if its own syntax was not understood."""
    conflict = CONFLICT.search(file.data)
    if conflict:
        reason = f"has a merge conflict at line {file.line_at(conflict.start())}"
        return Problem(file=file.path, reason=reason, may_hold_job=True)

    names = {*decorators, *GIVEN_SCHEDULE.findall(file.data)}
    decorated = {offset: name for name in names for offset in offsets(file.data, b"@" + name)}
    patterns = [library.declaration for library in FRAMEWORKS if library.declaration]
    calls = [match.start() for pattern in patterns for match in pattern.finditer(file.data)]
    if not decorated and not calls:
        return None
    lost = [offset for offset, name in decorated.items() if _is_lost(file, file.at(offset), name.decode())]
    lost += [offset for offset in calls if _is_call_lost(file, file.at(offset))]
    reason = f"could not be parsed at line {line(_first_error(file.broken or file.root))}"
    if lost:
        reason += f", so a job at line {file.line_at(min(lost))} may be missing"
    else:
        reason += "; the rest was read"
    return Problem(file=file.path, reason=reason, may_hold_job=bool(lost))


def _is_lost(file: File, at_sign: Node, name: str) -> bool:
    if at_sign.type in PROSE:  # it may be code after a string that was never closed
        return file.is_code(at_sign)
    origin = file.top_level(name.partition(".")[0])
    if origin is None:
        return True
    if origin.kind == "imported" and any(outer.has_error for outer in file.ancestors(origin.node)[:-1]):
        return True  # its import was not understood
    return target_of(at_sign.parent) is None


def _first_error(node: Node) -> Node:
    while True:
        broken = [child for child in node.children if child.has_error]
        if not broken:
            return node
        node = broken[0]


def _is_call_lost(file: File, start: Node) -> bool:
    """An error inside the job's own callback loses nothing. Any other in its statement may."""
    if start.type == "comment":
        return False
    if file.is_broken_at(start):
        return True
    statement = start
    for outer in file.ancestors(start):
        if outer.type in BLOCKS:
            break
        statement = outer
    following = statement.next_sibling
    is_cut_short = following is not None and following.is_error
    return is_cut_short or any(file.descendants(statement, {"ERROR"}, into_functions=False))
