"""The ways in which code can reach a class without naming it in a file that was read. Any of them forbids "dead"."""

import re
from collections import defaultdict
from functools import cached_property

from cronctl.source.search import paths_holding
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.values import Module

ENTRIES = ("index.ts", "index.js", "src/index.ts", "src/index.js", "src/public-api.ts")
NAMESPACE = re.compile(rb"""\* as ([\w$]+) from ['"]([^'"]+)""")  # import * as all from './jobs'
# `import('./a')`, `require(path)`, `require.context`, `import.meta.glob`.
# One expression for each word: an alternative at the start is ten times slower.
LOADS = {
    word: re.compile(word + rb"""(?:\(\s*(?:['"]([^'"]+)['"]\s*\)|[^\s)])|\.context|\.meta\.glob)""")
    for word in (b"import", b"require")
}
LOOKS_FOR_CLASSES = re.compile(rb"glob|readdir|Module|[pP]rovider")
GLOB = re.compile(rb"\*\.(?:service|provider|module|controller|job|task|cron)")  # '**/*.service.ts'
# A relative import that may bring modules or lists of providers, which one such as './mail.service' does not.
RELATIVE = re.compile(rb"""from ['"](\.[^'"]*+)(?<!\.service)(?<!\.controller)(?<!\.entity)(?<!\.repository)""")


class BlindSpots:
    def __init__(self, evaluator: Evaluator, wiring: list[str], applications: set[str]) -> None:
        self.evaluator = evaluator
        self.program = evaluator.program
        self.packages = evaluator.program.packages
        self.wiring = wiring
        self.applications = applications

    def hiding(self, binding: Binding) -> str | None:
        """How code may reach this class or module unseen, if it can."""
        for problem in self.program.tree.problems.values():
            if problem.may_hold_job:
                return f"{problem.file} could not be read"
        unit = self.packages.unit(binding.file.path)
        if unit not in self.applications and any(self._exports(unit + entry, binding) for entry in ENTRIES):
            return "its package exports it"
        for importer, module in self._taken_whole[unit]:
            if self._exports(module, binding):
                return f"{importer} takes every export of {module}"
        return self._loaders.get(self.packages.source_root(binding.file.path))

    def _exports(self, path: str, binding: Binding) -> bool:
        data = self.program.sources.get(path, b"")
        if binding.name.encode() not in data and b"export *" not in data:
            return False
        own = self.evaluator.get(Module(binding.file.path), binding.name)
        return self.evaluator.get(Module(path), binding.name) == own

    @cached_property
    def _loads(self) -> list[tuple[str, bytes]]:
        """Each `import()` and `require()`, with its specifier, which is empty where it is computed."""
        sources = self.program.sources
        return [
            (path, specifier)
            for word, load in LOADS.items()
            for path in paths_holding(sources, word + b"(", word + b".")
            for specifier in load.findall(sources[path])
        ]

    @cached_property
    def _taken_whole(self) -> defaultdict[str, list[tuple[str, str]]]:
        """By unit: each module that is loaded by a call, or used as in `Object.values(all)`, with its importer."""
        taken = [(path, specifier) for path, specifier in self._loads if specifier]
        for path in paths_holding(self.program.sources, b"* as "):
            data = self.program.sources[path]
            for name, specifier in NAMESPACE.findall(data):
                in_import = 1 + specifier.count(name)
                is_used_whole = data.count(name) > data.count(name + b".") + in_import
                if is_used_whole or b"export * as " + name in data:
                    taken.append((path, specifier))
        by_unit = defaultdict(list)
        for path, specifier in taken:
            module = self.program.module(path, specifier.decode(errors="replace"))
            if isinstance(module, Module):
                by_unit[self.packages.unit(module.path)].append((path, module.path))
        return by_unit

    @cached_property
    def _loaders(self) -> dict[str, str]:
        """By source root: a file that gets classes from where cronctl cannot follow."""
        found = {}
        for path in dict.fromkeys(path for path, specifier in self._loads if not specifier):
            if LOOKS_FOR_CLASSES.search(self.program.sources[path]):
                found[self.packages.source_root(path)] = f"{path} loads files by a computed path"
        for path in self.wiring:
            data = self.program.sources[path]
            if GLOB.search(data):
                found[self.packages.source_root(path)] = f"{path} loads files by a pattern"
            for specifier in (written.decode(errors="replace") for written in RELATIVE.findall(data)):
                if not self.program.specifiers.resolve(path, specifier):
                    found[self.packages.source_root(path)] = f"{path} imports {specifier}, which was not found"
        return found
