"""From an import's specifier to a file: relative paths, tsconfig `paths` and `baseUrl`, and workspace packages."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from cronctl.source.typescript.lang import ENDINGS
from cronctl.source.typescript.lang.packages import Packages, as_object, folders_above

CONFIGS = ("tsconfig.json", "jsconfig.json", "tsconfig.app.json", "tsconfig.base.json")
OUTPUT = re.compile(r"^(?:\./)?(?:dist|build|out|lib)/(?:(?:esm|cjs|types|src)/)?")
ENDING = re.compile(r"(?:\.d)?\.[cm]?[jt]sx?$")


class CompilerOptions(NamedTuple):
    base_url: str | None
    paths: dict[str, Any]
    paths_folder: str


def package_of(specifier: str) -> str:
    """`@scope/name` for `@scope/name/dist/a`, and `name` for `name/a`."""
    segments = specifier.split("/")
    if specifier.startswith("@"):
        return "/".join(segments[:2])
    return segments[0]


class Specifiers:
    def __init__(self, packages: Packages) -> None:
        self.packages = packages
        self._options = cache(self._read_options)
        self._named = cache(self._find_named)
        self._file = cache(self._find_file)

    def resolve(self, importer: str, specifier: str) -> str | None:
        if specifier.startswith("."):
            return self._file(importer.rpartition("/")[0], specifier)
        return self._named(self.packages.nearest(importer, *CONFIGS, "package.json"), specifier)

    def _find_file(self, folder: str, relative: str) -> str | None:
        path = posixpath.normpath(posixpath.join(folder, relative))
        if path + ".ts" in self.packages.paths:  # nearly every import
            return path + ".ts"
        if path.endswith(".json") and path in self.packages.paths:
            return path
        stem = ENDING.sub("", path)
        for start in (stem, "index" if path == "." else path + "/index"):
            for ending in ENDINGS:
                if start + ending in self.packages.paths:
                    return start + ending
        return None

    def _find_named(self, folder: str, specifier: str) -> str | None:
        for base, relative in self._candidates(folder, specifier):
            path = self._file(base, relative)
            if path:
                return path
        return None

    def _candidates(self, start: str, specifier: str) -> Iterator[tuple[str, str]]:
        """Where a specifier that is not relative may lead: a folder, and a path from there."""
        importer = start + "package.json"
        for folder in folders_above(importer):
            for name in CONFIGS:
                if folder + name in self.packages.paths:
                    yield from self._candidates_by_config(folder + name, specifier)
        own = self.packages.nearest(importer, "package.json")
        package = package_of(specifier)
        if specifier.startswith("#"):  # package.json's `imports`
            imports = as_object(self.packages.json(own + "package.json").get("imports"))
            for target in _mapped(imports, specifier):
                yield from ((own, source) for source in _before_build(target))
        elif specifier.startswith("$lib"):  # a common alias whose tsconfig is generated, and so not checked in
            yield own, "src/" + specifier[1:]
        elif package in self.packages.by_name:  # a package of the workspace
            home = self.packages.by_name[package]
            yield from ((home, source) for source in self._entries(home, "." + specifier.removeprefix(package)))

    def _candidates_by_config(self, config: str, specifier: str) -> Iterator[tuple[str, str]]:
        base_url, paths, folder = self._options(config, ())
        if base_url is not None:
            folder = base_url
        for target in _mapped(paths, specifier):
            yield folder, target
        if base_url is not None:
            yield base_url, specifier

    def _entries(self, folder: str, subpath: str) -> Iterator[str]:
        manifest = self.packages.json(folder + "package.json")
        targets = list(_mapped(as_object(manifest.get("exports")), subpath))
        if subpath == ".":
            targets += _leaves([manifest.get(key) for key in ("source", "main", "module", "types")])
        for target in (*targets, subpath):
            yield from _before_build(target)

    def _read_options(self, config: str, seen: tuple[str, ...]) -> CompilerOptions:
        """A tsconfig's own options, over those that it extends."""
        folder = posixpath.dirname(config)
        written = self.packages.json(config)
        options = CompilerOptions(None, {}, folder)
        for parent in _leaves(written.get("extends")):
            path = self._extended(folder, parent)
            if path == config or path in seen:
                continue
            inherited = self._options(path, (*seen, config))
            if inherited.paths:
                options = options._replace(paths=inherited.paths, paths_folder=inherited.paths_folder)
            if inherited.base_url is not None:
                options = options._replace(base_url=inherited.base_url)
        own = as_object(written.get("compilerOptions"))
        if isinstance(own.get("baseUrl"), str):
            options = options._replace(base_url=posixpath.join(folder, own["baseUrl"]))
        if "paths" in own:
            options = options._replace(paths=as_object(own["paths"]), paths_folder=folder)
        return options

    def _extended(self, folder: str, parent: str) -> str:
        if not parent.startswith("."):
            package = package_of(parent)
            folder = self.packages.by_name.get(package, "node_modules")
            parent = parent.removeprefix(package)[1:] or "tsconfig"
        return posixpath.normpath(posixpath.join(folder, parent.removesuffix(".json") + ".json"))


def _mapped(patterns: dict[str, Any], specifier: str) -> Iterator[str]:
    """The targets of the patterns that match, most specific first."""
    yield from _leaves(patterns.get(specifier))
    for pattern in sorted(patterns, key=lambda pattern: -pattern.find("*")):
        before, star, after = pattern.partition("*")
        if star and specifier.startswith(before) and specifier.endswith(after):
            middle = specifier[len(before) : len(specifier) - len(after)]
            yield from (target.replace("*", middle) for target in _leaves(patterns[pattern]))


def _leaves(value: Any) -> list[str]:
    """Every string in a JSON value."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        return _leaves(list(value.values()))
    if isinstance(value, list):
        return [leaf for item in value for leaf in _leaves(item)]
    return []


def _before_build(target: str) -> tuple[str, ...]:
    """A manifest names compiled files, which a checkout lacks."""
    inside = OUTPUT.sub("", target)
    return f"src/{inside}", target, inside


def import_stem(path: str) -> bytes:
    """What every import of a file must spell: `times` for `src/times.ts` and for `src/times/index.ts`."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    if name == "index":
        return posixpath.basename(folder).encode()
    return name.encode()
