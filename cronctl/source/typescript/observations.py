"""What lint needs to know and only the syntax shows: stray timers, doubled classes, needless guards, comments."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.findings import Comment
from cronctl.jobs import Observation, Sign
from cronctl.source.typescript.decorators.jobs import Decorated
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import FUNCTIONS, call_of, callee, children, excerpt, field, line, text

CRONS_ENABLED = re.compile(r"(?:cron|schedul)\w*?\W{0,3}(?:en|dis)abled|(?:en|dis)abled?_?(?:cron|schedul)")
FRONT_END = re.compile(
    rb"""from ['"](?:react|preact|vue|svelte|solid-js|@angular)[/'"-]|\b(?:window|document|navigator)\.[a-z]"""
)
NOT_THE_SERVER = re.compile(
    r"(?:^|/)(?:public|static|assets|client|frontend|scripts?|tools|bin|migrations?)/|\.[jt]sx$"
)


def on_jobs(found: list[Decorated]) -> Iterator[Observation]:
    for job, use, decorator, verdict in found:
        signs = {Sign.TWO_INSTANCES: verdict.two_instances}
        # Under @nestjs/schedule such a test is the only one, unless the wrapper makes it too.
        is_decided = not decorator.forwards or (decorator.declaration and _tests_crons(decorator.declaration.node))
        if is_decided and (guard := _guard(use.file, use.method)):
            signs[Sign.REDUNDANT_GUARD] = f"it begins by testing {excerpt(guard)}, which @{decorator.name} decides"
        for sign, evidence in signs.items():
            if evidence:
                yield Observation(sign=sign, file=job.file, line=job.line, subject=job.name, evidence=evidence)


def _tests_crons(node: Node) -> bool:
    code = text(node).lower()
    return "able" in code and bool(CRONS_ENABLED.search(code))


def _guard(file: File, method: Node | None) -> Node | None:
    if not method or not _tests_crons(method):
        return None
    first = next(iter(children(file.body(method))), None)
    condition = (
        next(iter(children(field(first, "condition"))), None) if first and first.type == "if_statement" else None
    )
    is_only_that = condition and not re.search(r"&&|\|\|", text(condition)) and _tests_crons(condition)
    return condition if is_only_that and "return" in text(field(first, "consequence")) else None


def unmanaged_timers(program: Program, found: list[Decorated], paths: list[str]) -> Iterator[Observation]:
    """Timers in the same application and source folder as a job whose decorator carries scopes or lanes."""
    managed = {}
    for each in found:
        if carried := [f"{role}s" for role in ("scope", "lane") if role in each.decorator.roles]:
            managed[program.packages.area(each.job.file)] = f"@{each.decorator.name} and its {' and '.join(carried)}"
    if not managed:
        return
    for job, _, decorator, _ in found:
        if decorator.is_native and job.registered is not False and (by := managed.get(program.packages.area(job.file))):
            yield _timer(job.file, job.line, job.name, f"{job.via} bypasses {by}, so it runs in every process")
    scanners = {file for decorator in {each.decorator for each in found} for file in decorator.scanner.files}
    for path in paths:
        if by := managed.get(area := program.packages.area(path)):
            is_server = not NOT_THE_SERVER.search(path.removeprefix(area)) and not FRONT_END.search(program.data(path))
            if is_server and (file := program.file(path)) not in scanners:
                for call in _bare_intervals(file):
                    yield _timer(path, line(call), "setInterval", f"it bypasses {by}, so it runs in every process")


def _timer(file: str, at: int, subject: str, evidence: str) -> Observation:
    return Observation(sign=Sign.UNMANAGED_TIMER, file=file, line=at, subject=subject, evidence=evidence)


def _bare_intervals(file: File) -> Iterator[Node]:
    """A timer that its own function also clears lasts for one piece of work, like a poll or a lease's renewal."""
    for node in file.occurrences("setInterval"):
        call = call_of(node)
        if call and text(callee(call)) in ("setInterval", "global.setInterval", "globalThis.setInterval"):
            functions = [outer for outer in file.ancestors(call) if outer.type in FUNCTIONS]
            cleared = (clear for clear in file.occurrences("clearInterval", functions[-1])) if functions else ()
            if not file.lookup(node) and not any(clear.start_byte > call.start_byte for clear in cleared):
                yield call


def comments(file: File) -> Iterator[Comment]:
    for match in re.finditer(rb"cronctl:[^\r\n]*", file.data):
        node = file.at(match.start())
        if node.type == "comment":
            written = file.data[match.start() : min(match.end(), node.end_byte)].decode(errors="replace")
            at = line(node) + file.data.count(b"\n", node.start_byte, match.start())
            yield Comment(file.path, at, written.removesuffix("*/").rstrip(), _covered(file, node))


def _covered(file: File, comment: Node) -> tuple[int, int]:
    """The code beside a comment, else below it. Either way a method's decorators count as one."""
    before = file.data[comment.start_byte - comment.start_point[1] : comment.start_byte]
    neighbour = comment.prev_named_sibling if before.strip() else comment.next_named_sibling
    while neighbour and neighbour.type == "comment":
        neighbour = neighbour.next_named_sibling
    if neighbour and comment.parent and comment.parent.type == "class_body":
        return _member_lines(neighbour)
    if before.strip() or not neighbour:
        starts = [outer for outer in file.ancestors(comment)[:4] if outer.type in ("decorator", "call_expression")]
        return line(starts[0] if starts else comment), line(comment)
    if body := field(neighbour, "body") or field(field(neighbour, "declaration"), "body"):
        return line(neighbour), line(body) if body.type != "enum_body" else body.end_point[0] + 1
    return line(neighbour), neighbour.end_point[0] + 1


def _member_lines(member: Node) -> tuple[int, int]:
    first = last = member
    while (before := first.prev_named_sibling) and before.type in ("decorator", "comment"):
        first = before
    while last.type in ("decorator", "comment") and (after := last.next_named_sibling):
        last = after
    return min(line(member), line(first) + (first.type == "comment")), line(field(last, "body") or last)
