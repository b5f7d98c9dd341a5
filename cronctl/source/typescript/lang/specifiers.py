"""From an import's specifier to a file: relative paths, tsconfig `paths` and `baseUrl`, and workspace packages."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from cronctl.source.typescript.lang.packages import Packages, folders_above, table

ENDINGS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
CONFIGS = ("tsconfig.json", "jsconfig.json", "tsconfig.app.json", "tsconfig.base.json")
OUTPUT = re.compile(r"^(?:\./)?(?:dist|build|out|lib)/(?:(?:esm|cjs|types|src)/)?")
ENDING = re.compile(r"(?:\.d)?\.[cm]?[jt]sx?$")


class Options(NamedTuple):
    base_url: str | None
    paths: dict[str, Any]
    paths_folder: str


def package_of(specifier: str) -> str:
    return "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])


class Specifiers:
    def __init__(self, packages: Packages) -> None:
        self.packages = packages
        self._options, self._named = cache(self._read_options), cache(self._find_named)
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
        return next(filter(None, (self._file(*place) for place in self._places(folder, specifier))), None)

    def _places(self, start: str, specifier: str) -> Iterator[tuple[str, str]]:
        for folder in folders_above(start + "file"):
            for config in (folder + name for name in CONFIGS if folder + name in self.packages.paths):
                base_url, paths, paths_folder = self._options(config, ())
                yield from ((paths_folder if base_url is None else base_url, t) for t in _mapped(paths, specifier))
                if base_url is not None:
                    yield base_url, specifier
        own = self.packages.nearest(start + "file", "package.json")
        if specifier.startswith("#"):
            targets = _mapped(table(self.packages.json(own + "package.json").get("imports")), specifier)
            yield from ((own, source) for target in targets for source in _before_build(target))
        elif specifier.startswith("$lib"):  # SvelteKit's alias, whose tsconfig is generated
            yield own, "src/" + specifier[1:]
        elif (home := self.packages.by_name.get(package := package_of(specifier))) is not None:
            yield from ((home, source) for source in self._entries(home, "." + specifier.removeprefix(package)))

    def _entries(self, folder: str, subpath: str) -> Iterator[str]:
        manifest = self.packages.json(folder + "package.json")
        targets = list(_mapped(table(manifest.get("exports")), subpath))
        if subpath == ".":
            targets += _leaves([manifest.get(key) for key in ("source", "main", "module", "types")])
        for target in (*targets, subpath):
            yield from _before_build(target)

    def _read_options(self, config: str, seen: tuple[str, ...]) -> Options:
        folder, written = posixpath.dirname(config), self.packages.json(config)
        options = Options(None, {}, folder)
        for parent in _leaves(written.get("extends")):
            path = self._extended(folder, parent)
            if path != config and path not in seen:
                inherited = self._options(path, (*seen, config))
                base_url = options.base_url if inherited.base_url is None else inherited.base_url
                options = (inherited if inherited.paths else options)._replace(base_url=base_url)
        own = table(written.get("compilerOptions"))
        if isinstance(own.get("baseUrl"), str):
            options = options._replace(base_url=posixpath.join(folder, own["baseUrl"]))
        return options._replace(paths=table(own["paths"]), paths_folder=folder) if "paths" in own else options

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
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)]
    return [value] if isinstance(value, str) else []


def _before_build(target: str) -> tuple[str, ...]:
    """A manifest names compiled files, which a checkout lacks."""
    inside = OUTPUT.sub("", target)
    return f"src/{inside}", target, inside
