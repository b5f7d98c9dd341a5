"""Which Nest modules an application loads."""

import re
from functools import cache, cached_property
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.evaluation import Evaluator
from cronctl.source.typescript.program import Words
from cronctl.source.typescript.references import references
from cronctl.source.typescript.scopes import Binding
from cronctl.source.typescript.syntax import CALLS, CLASSES, called_name, callee, decorators_of, field, parts, text
from cronctl.source.typescript.values import Expression, Module

BOOTS = re.compile(rb"(?:Nest|Command)Factory\s*\.\s*(?:create|run)\w*")
WHOLE_IMPORT = re.compile(rb"""\* as ([\w$]+) from ['"]([^'"]+)""")
LOADED_BY_PATH = re.compile(rb"""(?:import|require)(?:\(\s*(?:[^'"\s)]|['"][^'"]*['"]\s*\+)|\.context|\.meta\.glob)""")


class Loading(NamedTuple):
    is_loaded: bool | None
    application: str | None = None  # the file that boots it


def class_decorators(cls: Node) -> list[str]:
    return [called_name(parts(decorator)[0]) or text(decorator)[1:] for decorator in decorators_of(cls)]


class ModuleGraph:
    def __init__(self, evaluator: Evaluator, wiring: list[str]) -> None:
        self.evaluator, self.program = evaluator, evaluator.program
        self.wiring = Words({path: self.program.sources[path] for path in wiring})
        boots = [path for path, data in self.wiring.files.items() if BOOTS.search(data)]
        self.applications = {self.program.packages.unit(path) for path in boots}
        self._booted_by: dict[Binding, str] = {}
        self._users, self.loading = cache(self._find_users), cache(self._loading)

    def owner(self, at: Expression) -> Binding | None:
        """The top-level declaration that a node is part of."""
        outers = at.file.around(at.node)[::-1]
        if len(outers) > 1 and outers[1].type == "export_statement":
            if field(outers[1], "value"):
                return at.file.exports.get("default")
            outers.insert(0, field(outers[1], "declaration") or outers[1])  # its decorators are outside it
        return next(filter(None, map(at.file.binding_of, outers[:4])), None)

    def _loading(self, module: Binding) -> Loading:
        if not self.applications:
            return Loading(True)
        near = self._search(module, self.wiring)
        return near if near.is_loaded else self._search(module, None)

    def _search(self, module: Binding, words: Words | None) -> Loading:
        """Goes from a module to what names it, and on up, until a call that boots an application."""
        pending, seen, is_sure = [module], {module}, True
        for current in pending:
            users, has_other_uses = ([], False) if current in self._booted_by else self._users(current, words)
            if application := self._booted_by.get(current):
                self._booted_by[module] = application
                return Loading(True, application)
            is_sure &= not has_other_uses
            pending += [user for user in users if user not in seen]
            seen.update(users)
        is_dead = is_sure and words is None and self.program.packages.unit(module.file.path) in self.applications
        return Loading(False if is_dead and not any(map(self.unseen_use, pending)) else None)

    def _find_users(self, binding: Binding, words: Words | None) -> tuple[list[Binding], bool]:
        users, has_other_uses = [], False
        for at, is_sure in references(self.evaluator, binding, words):
            calls = (outer for outer in at.file.around(at.node) if outer.type in CALLS)
            if is_sure and any(BOOTS.fullmatch(text(callee(call)).encode()) for call in calls):
                self._booted_by.setdefault(binding, at.file.path)
            owner = self.owner(at) if is_sure else None
            if owner and (owner.node.type not in CLASSES or "Module" in class_decorators(owner.node)):
                users.append(owner)
            elif owner != binding:
                has_other_uses = True
        return users, has_other_uses

    def unseen_use(self, binding: Binding) -> str | None:
        """How code could reach a declaration without naming it in a file that was read."""
        unit = self.program.packages.unit(binding.file.path)
        if unread := [problem.file for problem in self.program.tree.problems.values() if problem.may_hold_job]:
            return f"{unread[0]} could not be read"
        entries = [
            unit + name for name in ("index.ts", "src/index.ts", "index.js", "src/index.js", "src/public-api.ts")
        ]
        if unit not in self.applications and any(self._exports(entry, binding) for entry in entries):
            return "its package exports it"
        for importer, path in self._whole_imports:
            if self._exports(path, binding):
                return f"{importer} takes every export of {path}"
        loader = next((path for path in self._loaders if self.program.packages.unit(path) == unit), None)
        return loader and f"{loader} loads files by a computed path"

    def _exports(self, path: str, binding: Binding) -> bool:
        if path not in self.program.sources:
            return False
        own = self.evaluator.get(Module(binding.file.path), binding.name)
        return self.evaluator.get(Module(path), binding.name) == own

    @cached_property
    def _whole_imports(self) -> list[tuple[str, str]]:
        """Each `import * as all` of the project's own that is used whole, as in `Object.values(all)`."""
        found = []
        for path, data in self.program.sources.items():
            for name, specifier in WHOLE_IMPORT.findall(data):
                module = self.program.module(path, specifier.decode(errors="replace"))
                if (
                    isinstance(module, Module)
                    and data.count(name) > data.count(name + b".") + specifier.count(name) + 1
                ):
                    found.append((path, module.path))
        return found

    @cached_property
    def _loaders(self) -> list[str]:
        nest = (
            (path, data)
            for path, data in self.program.sources.items()
            if path in self.wiring.files or b"DynamicModule" in data or b"providers" in data
        )
        return [path for path, data in nest if LOADED_BY_PATH.search(data)]
