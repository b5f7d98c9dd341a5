"""The application's own code that reads a decorator's metadata, and hands the jobs to an engine."""

import re
from collections.abc import Iterator
from functools import cached_property

from cronctl.source.typescript.fields import Values, schedule_of
from cronctl.source.typescript.lang.calls import Site, callers
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.references import uses
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import FUNCTIONS, called_name, callee, children, descendants, field, text
from cronctl.source.typescript.lang.values import Expression, Record, Unknown, Value
from cronctl.source.typescript.nest.registration import Discovery

STORES_METADATA = {"SetMetadata", "defineMetadata"}
COLLECTS = {"push", "set", "add", "register"}
LOOKUPS = {
    "providers": re.compile(rb"getProviders\(|provider(?:s|Methods)WithMetaAtKey|\.providers\b"),
    "controllers": re.compile(rb"getControllers\(|controller(?:s|Methods)WithMetaAtKey|\.controllers\b"),
}
JOINED_NAME = re.compile(rb"`\$\{[^{}]+\}(::|[.:#_/-])\$\{[^{}]*(?i:method|key|prop)[^{}]*\}`")
RANDOM = re.compile(rb"(?:Math\.random|random(?:Int|Delay|Between))\(")
DELAY_WORD = re.compile(r"(?i)delay|jitter|sleep")
DELAY_IF_ASKED = re.compile(rb"if \((?![^\n]*(?:true|false))[^\n]*(?i:delay|jitter)")
MAX_HOPS = 2


class Scanner:
    def __init__(self, evaluator: Evaluator, decorator: Binding | None, sites: list[Site]) -> None:
        self.evaluator, self.decorator = evaluator, decorator
        self.files: list[File] = []
        self.sites: list[Site] = []  # its engine calls, which are not jobs themselves
        if decorator:
            self.files = list(dict.fromkeys([decorator.file, *self._readers(decorator)]))
            self._find_engine([site for site in sites if self._is_open(site)])

    def _readers(self, decorator: Binding) -> Iterator[File]:
        """The files that name its metadata key, the list that it adds to, or the decorator other than to apply it."""
        file = decorator.file
        for call in descendants(decorator.node, {"call_expression"}):
            key = None
            if called_name(call) in STORES_METADATA:
                key = next(iter(children(field(call, "arguments"))), None)
            elif called_name(call) in COLLECTS:
                key = field(callee(call), "object")
            while key and key.type == "member_expression":
                key = field(key, "object")
            if key and key.type == "string":
                yield from self.evaluator.program.holding(text(key)[1:-1].encode())
            elif key and (binding := file.lookup(key)) and binding.is_top_level:
                yield from (use.file for use in uses(self.evaluator, binding))
        if "createDecorator" in text(decorator.node):
            yield from (
                at.file for at in uses(self.evaluator, decorator) if not at.file.enclosing(at.node, {"decorator"})
            )

    def stored(self) -> Iterator[tuple[str, Value]]:
        """The metadata's fields, where the decorator fills in defaults, as in `{ lane: lane ?? SHARED }`."""
        for call in descendants(self.decorator.node, {"call_expression"}) if self.decorator else ():
            if self.decorator and called_name(call) in STORES_METADATA:
                given = self.evaluator.arguments(Expression(self.decorator.file, call))
                if isinstance(metadata := self.evaluator.get(given, "1"), Record):
                    yield from ((key, self.evaluator.get(metadata, key)) for key in metadata.fields)

    def _is_open(self, site: Site) -> bool:
        schedule = schedule_of(site.values(self.evaluator, {}))
        return isinstance(schedule, Unknown) and not schedule.reason.endswith("environment")

    def _find_engine(self, open_sites: list[Site]) -> None:
        """The reader, the discovery and the engine call may be in classes of their own, which name each other."""
        program = self.evaluator.program
        self.sites = [site for site in open_sites if site.call.file in self.files]
        given = [site for site in open_sites if _needs_caller(site.values(self.evaluator, {}))]
        for _ in range(MAX_HOPS):
            if not self._looks_in():
                names = [name for file in self.files for name in self._reading_exports(file)]
                nearby = (path for name in names for path in program.words.paths(name))
                self._add(program.files(p for p in nearby if any(r.search(program.data(p)) for r in LOOKUPS.values())))
                self.sites = self.sites or [site for site in given if site.call.file in self.files]
            if not self.sites:
                self.sites = [site for site in given if any(self._are_linked(site.call.file, f) for f in self.files)]
                self.sites = self.sites or [site for site in given if self._is_called_nearby(site)]
                self._add([site.call.file for site in self.sites])

    def _is_called_nearby(self, site: Site) -> bool:
        """The engine call is in a helper, and the helper's caller names the reader."""
        file = site.call.file
        functions = [Expression(file, outer) for outer in file.ancestors(site.call.node) if outer.type in FUNCTIONS]
        calls = (call for function in functions for call in callers(self.evaluator, function))
        return any(self._are_linked(call.file, reader) for call in calls for reader in self.files)

    def _add(self, files: list[File]) -> None:
        self.files = list(dict.fromkeys([*self.files, *files]))

    def _reading_exports(self, file: File) -> list[str]:
        return [
            binding.name
            for binding in file.exports.values()
            if binding != self.decorator and binding.kind == "declared"
        ]

    def _are_linked(self, one: File, other: File) -> bool:
        return any(b.top_level(name) for a, b in ((one, other), (other, one)) for name in self._reading_exports(a))

    @cached_property
    def data(self) -> bytes:
        return b"\n".join(file.data for file in self.files)

    def _looks_in(self) -> frozenset[str]:
        return frozenset(kind for kind, lookup in LOOKUPS.items() if any(lookup.search(f.data) for f in self.files))

    def finder(self, via: str) -> Discovery:
        return Discovery(via, self._looks_in(), b"isDependencyTreeStatic" in self.data)

    @cached_property
    def separator(self) -> str | None:
        """What stands between class and method in the names that it makes up."""
        found = set(JOINED_NAME.findall(self.data))
        return found.pop().decode() if len(found) == 1 else None

    @cached_property
    def given(self) -> Values:
        """The zone and the queue that every job gets, unless it names its own."""
        every = [site.values(self.evaluator, {}) for site in self.sites if site.engine]
        agreed: Values = {}
        for role in ("timezone", "lane", "offset", "utc") if every else ():
            value = every[0].get(role)
            agreed[role] = value if all(v.get(role) == value for v in every) else Unknown("its scanner decides it")
        return agreed

    def adds_delay(self, schedule: Value, options: dict[str, Value]) -> bool:
        """Whether it waits a random time before this job, going by the job's own option where it has one."""
        if not self._delayed:
            return False
        own = [value for path, value in options.items() if DELAY_WORD.search(path) and value is not None]
        is_on = any(own) if own else self._delays_unasked
        return is_on and any(schedules is None or schedule in schedules for schedules in self._delayed)

    @cached_property
    def _delays_unasked(self) -> bool:
        return not DELAY_IF_ASKED.search(self.data)

    @cached_property
    def _delayed(self) -> list[list[Value] | None]:
        """For each function that draws a delay: the schedules that it switches over, or None for all."""
        found: list[list[Value] | None] = []
        for file in self.files:
            for match in RANDOM.finditer(file.data):
                function = file.enclosing(file.at(match.start()), FUNCTIONS)
                if function and DELAY_WORD.search(text(function)):
                    cases = [
                        field(case, "value")
                        for case in descendants(file.body(function) or function, {"switch_case", "switch_default"})
                    ]
                    values = [self.evaluator.resolve(Expression(file, case)) for case in cases if case]
                    found.append(values if cases and all(cases) else None)
        return found


def _needs_caller(values: Values) -> bool:
    schedule = schedule_of(values)
    return isinstance(schedule, Unknown) and bool(schedule.needs)
