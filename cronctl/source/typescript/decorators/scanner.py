"""The application's own code that reads a decorator's metadata, and hands the jobs to a library."""

import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from cronctl import schedulers
from cronctl.source.spec import Unknown, UnknownKind
from cronctl.source.typescript.decorators.inference import Arguments
from cronctl.source.typescript.lang.callers import callers
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.references import uses
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import FUNCTIONS, called_name, field, first_child, receiver, text
from cronctl.source.typescript.lang.values import Expression, Record, Value
from cronctl.source.typescript.nest.registration import Explorer
from cronctl.source.typescript.options import JobOptions, schedule_of
from cronctl.source.typescript.sites import Site

STORES_METADATA = {"SetMetadata", "defineMetadata"}
COLLECTS = {"push", "set", "add", "register"}
LOOKUPS = {
    "providers": re.compile(rb"getProviders\(|provider(?:s|Methods)WithMetaAtKey|\.providers\b"),
    "controllers": re.compile(rb"getControllers\(|controller(?:s|Methods)WithMetaAtKey|\.controllers\b"),
}
# `${instance.constructor.name}::${methodName}`
JOINED_NAME = re.compile(rb"`\$\{[^{}]+\}(::|[.:#_/-])\$\{[^{}]*(?i:method|key|prop)[^{}]*\}`")
RANDOM = re.compile(rb"(?:Math\.random|random(?:Int|Delay|Between))\(")
DELAY_WORD = re.compile(r"(?i)delay|jitter|sleep")
# `if (options.useDelay)`, and not `if (options.useDelay ?? true)`
DELAY_IF_ASKED = re.compile(rb"if \((?![^\n]*(?:true|false))[^\n]*(?i:delay|jitter)")
MAX_FILES_AWAY = 2


class Scanner:
    def __init__(self, evaluator: Evaluator, decorator: Binding | None, sites: list[Site]) -> None:
        """It is empty for a decorator that the project does not declare."""
        self.evaluator = evaluator
        self.program = evaluator.program
        self.decorator = decorator
        self.files: list[File] = []
        self.sites: list[Site] = []  # its calls of a library, which are not jobs themselves
        if decorator:
            self._add([decorator.file, *self._readers(decorator)])
            self._find_sites([site for site in sites if _may_serve_a_decorator(site)])

    def _add(self, files: list[File]) -> None:
        self.files = list(dict.fromkeys([*self.files, *files]))

    def _readers(self, decorator: Binding) -> Iterator[File]:
        """The files that name its metadata key, the list that it adds to, or the decorator other than to apply it."""
        file = decorator.file
        for call in file.descendants(decorator.node, {"call_expression"}):
            key = _storage_key(call)
            if key is None:
                continue
            binding = file.lookup(key)
            if key.type == "string":
                yield from self.program.holding(text(key)[1:-1].encode())
            elif binding and binding.is_top_level:
                yield from (use.file for use in uses(self.evaluator, binding))
        if "createDecorator" in text(decorator.node):  # reflector.get(AppCron, method)
            for use in uses(self.evaluator, decorator):
                if not use.file.enclosing(use.node, {"decorator"}):
                    yield use.file

    def _find_sites(self, candidates: list[Site]) -> None:
        """The reader, the search of Nest's classes and the library's call may each be in a file of its own."""
        self.sites = [site for site in candidates if site.call.file in self.files]
        in_helpers = [site for site in candidates if _depends_on_caller(site)]
        for _ in range(MAX_FILES_AWAY):
            if not self._looks_in():
                self._add(self._files_that_search_nest())
                self.sites = self.sites or [site for site in in_helpers if site.call.file in self.files]
            if not self.sites:
                self.sites = [site for site in in_helpers if self._is_linked(site.call.file)]
                self.sites = self.sites or [site for site in in_helpers if self._has_linked_caller(site)]
                self._add([site.call.file for site in self.sites])

    def _files_that_search_nest(self) -> list[File]:
        """Those that use what the known files export, and call `getProviders()` or the like."""
        names = [name for file in self.files for name in self._exports(file)]
        paths = [path for name in names for path in self.program.words.paths(name)]
        return self.program.files(path for path in paths if _lookups_in(self.program.data(path)))

    def _has_linked_caller(self, site: Site) -> bool:
        file = site.call.file
        functions = [Expression(file, outer) for outer in file.ancestors(site.call.node) if outer.type in FUNCTIONS]
        return any(self._is_linked(call.file) for function in functions for call in callers(self.evaluator, function))

    def _is_linked(self, file: File) -> bool:
        """It imports from one of the known files, or one of them imports from it."""
        return any(self._imports_from(file, known) or self._imports_from(known, file) for known in self.files)

    def _imports_from(self, importer: File, exporter: File) -> bool:
        return any(importer.top_level(name) for name in self._exports(exporter))

    def _exports(self, file: File) -> list[str]:
        """Less the decorator, which every job's file imports."""
        return [each.name for each in file.exports.values() if each.kind == "declared" and each != self.decorator]

    @cached_property
    def data(self) -> bytes:
        return b"\n".join(file.data for file in self.files)

    @cached_property
    def cron_sites(self) -> list[Site]:
        """A `setInterval` beside them says nothing of the dialect, zone or queue."""
        return [site for site in self.sites if site.scheduler != schedulers.NODE_TIMER]

    def _looks_in(self) -> frozenset[str]:
        return frozenset(kind for file in self.files for kind in _lookups_in(file.data))

    def explorer(self, via: str) -> Explorer:
        return Explorer(via, self._looks_in(), skips_per_request=b"isDependencyTreeStatic" in self.data)

    @cached_property
    def separator(self) -> str | None:
        """What stands between class and method in the names that it makes up."""
        found: set[bytes] = set(JOINED_NAME.findall(self.data))
        if len(found) == 1:
            return found.pop().decode()
        return None

    def metadata(self) -> Iterator[tuple[str, Value]]:
        """The fields of the object that the decorator stores."""
        if self.decorator is None:
            return
        file = self.decorator.file
        for call in file.descendants(self.decorator.node, {"call_expression"}):
            if called_name(call) in STORES_METADATA:
                stored = self.evaluator.get(self.evaluator.arguments(Expression(file, call)), "1")
                if isinstance(stored, Record):
                    yield from ((key, self.evaluator.get(stored, key)) for key in stored.fields)

    def common_options(self) -> JobOptions:
        """The zone and the queue that it gives every job."""
        if not self.cron_sites:
            return {}
        first, *others = [site.options() for site in self.cron_sites]
        common: JobOptions = {}
        for option in ("timezone", "lane"):
            common[option] = first.get(option)
            if any(other.get(option) != first.get(option) for other in others):
                common[option] = Unknown(UnknownKind.CONDITIONAL, "its scanner decides it")
        return common

    def adds_delay(self, schedule: Value, arguments: Arguments) -> bool:
        """Whether it waits a random time before this job, going by the job's own option where it has one."""
        if not any(schedules is None or schedule in schedules for schedules in self._delayed_schedules):
            return False
        own = [value for path, value in arguments.items() if DELAY_WORD.search(path) and value is not None]
        if own:  # @AppCron(at, { useDelay: false })
            return any(own)
        return self._delays_by_default

    @cached_property
    def _delays_by_default(self) -> bool:
        return not DELAY_IF_ASKED.search(self.data)

    @cached_property
    def _delayed_schedules(self) -> list[list[Value] | None]:
        """For each function that draws a delay: the schedules that it switches over, or None for all."""
        found = []
        for file in self.files:
            for match in RANDOM.finditer(file.data):
                function = file.enclosing(file.at(match.start()), FUNCTIONS)
                if function and DELAY_WORD.search(text(function)):
                    found.append(self._switch_cases(file, function))
        return found

    def _switch_cases(self, file: File, function: Node) -> list[Value] | None:
        cases = list(file.descendants(function, {"switch_case", "switch_default"}))
        if not cases or any(case.type == "switch_default" for case in cases):
            return None
        return [self.evaluator.resolve(Expression(file, case).field("value")) for case in cases]


def _storage_key(call: Node) -> Node | None:
    """`KEY` in `SetMetadata(KEY, job)`, and `registry` in `registry.jobs.push(job)`."""
    key = None
    if called_name(call) in STORES_METADATA:
        key = first_child(field(call, "arguments"))
    elif called_name(call) in COLLECTS:
        key = receiver(call)
    while key and key.type == "member_expression":
        key = field(key, "object")
    return key


def _lookups_in(data: bytes) -> list[str]:
    return [kind for kind, lookup in LOOKUPS.items() if lookup.search(data)]


def _may_serve_a_decorator(site: Site) -> bool:
    """A call whose schedule is a literal, or comes from the environment, is a job of its own."""
    schedule = schedule_of(site.options())
    return isinstance(schedule, Unknown) and schedule.kind is not UnknownKind.ENVIRONMENT


def _depends_on_caller(site: Site) -> bool:
    schedule = schedule_of(site.options())
    return isinstance(schedule, Unknown) and bool(schedule.needs)
