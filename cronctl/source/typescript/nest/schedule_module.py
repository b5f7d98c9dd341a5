"""`ScheduleModule.forRoot()`: each copy that an application loads registers all of its jobs."""

from collections.abc import Hashable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from cronctl.jobs import Place
from cronctl.source.spec import Unknown
from cronctl.source.typescript.lang.conditions import Condition, both, source_of
from cronctl.source.typescript.lang.program import NAMED_IMPORT
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import called_name, excerpt, field, is_a, text
from cronctl.source.typescript.lang.values import Expression, External, Record
from cronctl.source.typescript.nest.copies import MERGING_UNKNOWN, NEST_SCHEDULE, Copy, merged, merges_modules
from cronctl.source.typescript.nest.module_graph import ModuleGraph, method_called

SWITCHES = {"schedule": "cronJobs", "every": "intervals", "after": "timeouts"}  # by a job's kind of schedule


class Root(NamedTuple):
    """A call of `forRoot()` or `forRootAsync()`."""

    call: Expression
    switches: dict[str, Condition | None]  # on what condition each kind of job is on; None where it is off


class ScheduleModules:
    def __init__(self, graph: ModuleGraph) -> None:
        self.graph = graph
        self.evaluator = graph.evaluator
        self.program = graph.program
        self.copies = cache(self._copies)

    @cached_property
    def _mentions(self) -> list[Expression]:
        files = self.program.files(self.program.words.paths("ScheduleModule"))
        return [at for file in files for at in self._mentions_in(file)]

    def _mentions_in(self, file: File) -> Iterator[Expression]:
        names = ["ScheduleModule"]
        for name in names:  # it grows
            for node in file.occurrences(name):
                parent = node.parent
                if is_a(parent, "import_specifier"):
                    alias = text(field(parent, "alias"))  # import { ScheduleModule as Nest }
                    if alias and alias not in names:
                        names.append(alias)
                    continue
                if is_a(parent, "export_specifier") and not field(parent, "alias"):
                    continue
                if parent and field(parent, "property") == node:  # schedule.ScheduleModule
                    node = parent
                value = self.evaluator.value(Expression(file, node))
                is_nests = isinstance(value, External) and value.package in (NEST_SCHEDULE, "")
                if is_nests and node.type in ("identifier", "member_expression"):
                    yield Expression(file, node)

    @cached_property
    def roots(self) -> list[Root]:
        calls = [at.at(method_called(at.node)) for at in self._mentions]
        return [Root(call, {key: self._switch(call, key) for key in SWITCHES.values()}) for call in calls if call]

    def _switch(self, call: Expression, key: str) -> Condition | None:
        given = call.argument(0)
        if given is None:
            return ()
        options = self.evaluator.resolve(given)
        if called_name(call.node) != "forRoot" or not isinstance(options, Record) or options.rest:
            return (f"`{key}` is on in {excerpt(call.node)}",)
        if key not in options.fields:
            return ()
        written = options.fields[key]
        value = self.evaluator.resolve(written)
        if not isinstance(value, Unknown):
            return () if value else None
        if isinstance(written, Expression):
            return (source_of(written.file, written.node, self.program),)
        return (f"`{key}` is on in {excerpt(call.node)}",)

    def _copies(self, switch: str) -> list[Copy]:
        """Those that register this kind of job."""
        found: list[tuple[Hashable, Copy]] = []
        for call, switches in self.roots:
            is_on = switches[switch]
            if is_on is None:
                continue
            owner = self.graph.owner(call)
            evidence = f"in {owner.name if owner else call.file.path}"
            for load in self.graph.loads(call):
                place = [call, *load.calls][-1].place
                copy = Copy(load.application, both(load.condition, is_on), place, evidence, "ScheduleModule.forRoot()")
                merges = merges_modules(self.program.packages, load.application)
                if merges:
                    found.append((tuple(switches.values()), copy))
                else:
                    found.append(
                        (len(found), copy._replace(why_maybe_same=MERGING_UNKNOWN if merges is None else None))
                    )
        return merged(found)

    def unfollowed(self) -> Place | None:
        """A `forRoot()` that may be loaded in an unseen way, or an alias through which one may be called."""
        aliases = [at for at in self._mentions if not method_called(at.node) and not is_a(at.node.parent, "array")]
        calls = [root.call for root in self.roots if not self.graph.is_followed(root.call)]
        return next((at.place for at in (*calls, *aliases)), None)

    def bare_import(self) -> Place | None:
        """Where `ScheduleModule` is imported with no call, which fails the boot unless a `forRoot()` is loaded too."""
        bare = [at for at in self._mentions if not method_called(at.node) and self.graph.loads(at)]
        return next((at.place for at in bare), None)

    def unread_importer(self, path: str) -> str | None:
        """A package, or an import that was not found, whose module may call `forRoot()` itself."""
        packages = self.program.packages
        no_package_has_it = packages.is_only_direct(path, NEST_SCHEDULE)
        for importer, data in self.graph.wiring.files.items():
            for names, specifier in NAMED_IMPORT.findall(data):
                module = self.program.module(importer, specifier.decode(errors="replace"))
                if not isinstance(module, External) or module.package.startswith("@nestjs/"):
                    continue
                is_installed = packages.wanted_range(importer, module.package) is not None
                is_lost = not is_installed and (b"/" in specifier or b"Module" in names)  # `@app/common`, and not `fs`
                if is_lost or (b"Module" in names and not no_package_has_it):
                    return module.package
        return None
