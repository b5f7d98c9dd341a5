"""What lint needs to know and only the syntax shows: doubled classes, needless guards and stray timers."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.jobs import Observation, Sign
from cronctl.source.search import paths_holding
from cronctl.source.typescript.decorators.job_decorator import JobDecorator
from cronctl.source.typescript.decorators.jobs import DecoratedJob
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import (
    FUNCTIONS,
    callee,
    excerpt,
    field,
    first_child,
    is_a,
    line,
    text,
)
from cronctl.source.typescript.registries.timers import timer_calls
from cronctl.source.typescript.server import is_server_code

# `cronEnabled`, `config.scheduler.disabled`, `DISABLE_CRON`
CRONS_ENABLED = re.compile(r"(?:cron|schedul)\w*?\W{0,3}(?:en|dis)abled|(?:en|dis)abled?_?(?:cron|schedul)")


def job_observations(jobs: list[DecoratedJob]) -> Iterator[Observation]:
    for job in jobs:
        if job.verdict.two_instances and not job.spec.faults:
            yield _observation(job, Sign.TWO_INSTANCES, job.verdict.two_instances)
        if job.verdict.is_on_controller and job.verdict.why:
            yield _observation(job, Sign.ON_CONTROLLER, job.verdict.why)
        guard = _leading_guard(job.use.file, job.use.method)
        if guard and _decides_whether_crons_run(job.decorator):
            evidence = f"it begins by testing {excerpt(guard)}, which @{job.decorator.name} decides"
            yield _observation(job, Sign.REDUNDANT_GUARD, evidence)


def _observation(job: DecoratedJob, sign: Sign, evidence: str) -> Observation:
    spec = job.spec
    name = spec.name if isinstance(spec.name, str) else job.use.symbol
    return Observation(sign=sign, file=spec.file, line=spec.line, subject=name, evidence=evidence)


def _decides_whether_crons_run(decorator: JobDecorator) -> bool:
    """Under @nestjs/schedule a job's own test is the only one, unless the wrapper makes it too."""
    if not decorator.forwards:
        return True
    return decorator.declaration is not None and _tests_crons(decorator.declaration.node)


def _tests_crons(node: Node) -> bool:
    code = text(node).lower()
    return "able" in code and bool(CRONS_ENABLED.search(code))


def _leading_guard(file: File, method: Node | None) -> Node | None:
    """The condition of a first statement such as `if (!config.cronEnabled) return;`."""
    if not method or not _tests_crons(method):
        return None
    first = first_child(file.body(method))
    if not is_a(first, "if_statement") or "return" not in text(field(first, "consequence")):
        return None
    condition = first_child(field(first, "condition"))
    if condition and _tests_crons(condition) and not re.search(r"&&|\|\|", text(condition)):
        return condition
    return None


def unmanaged_timers(program: Program, jobs: list[DecoratedJob]) -> Iterator[Observation]:
    """Timers in the same application and source folder as a job whose decorator carries scopes or lanes."""
    source_root = program.packages.source_root
    bypassed = {}
    for job in jobs:
        carried = [f"{option}s" for option in ("scope", "lane") if option in job.decorator.argument_paths]
        if carried:
            bypassed[source_root(job.spec.file)] = f"@{job.decorator.name} and its {' and '.join(carried)}"
    if not bypassed:
        return
    for job in jobs:
        root = source_root(job.spec.file)
        if job.decorator.is_native and job.spec.registered is not False and root in bypassed:
            evidence = f"{job.spec.via} bypasses {bypassed[root]}, so it runs in every process"
            yield _observation(job, Sign.UNMANAGED_TIMER, evidence)

    scanner_paths = {file.path for job in jobs for file in job.decorator.scanner.files}
    for path in paths_holding(program.sources, b"setInterval"):
        if path in scanner_paths:
            continue
        root = source_root(path)
        if root not in bypassed or not is_server_code(program, path):
            continue
        evidence = f"it bypasses {bypassed[root]}, so it runs in every process"
        for timer in timer_calls(program.file(path), "setInterval"):
            is_own = timer.file.lookup(callee(timer.node) or timer.node)
            if not is_own and not _is_cleared_later(timer.file, timer.node):
                yield Observation(
                    sign=Sign.UNMANAGED_TIMER,
                    file=path,
                    line=line(timer.node),
                    subject="setInterval",
                    evidence=evidence,
                )


def _is_cleared_later(file: File, call: Node) -> bool:
    """A timer that its own function also clears lasts for one piece of work, like a poll or a lease's renewal."""
    functions = [outer for outer in file.ancestors(call) if outer.type in FUNCTIONS]
    if not functions:
        return False
    return any(clear.start_byte > call.start_byte for clear in file.occurrences("clearInterval", functions[-1]))
