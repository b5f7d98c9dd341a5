"""The patterns of a .gitignore, joined into one expression. Trying each in turn, as pathspec does, triples a walk."""

import re
from collections.abc import Iterable

UNESCAPED_TRAILING_SPACES = re.compile(r"(?<!\\) +$")
SPECIAL = re.compile(r"\*\*|[?[\\]")  # all of a pattern's syntax but `*` and `/`


class Patterns:
    def __init__(self, lines: Iterable[str], *, strip: int = 0, prefix: str = "") -> None:
        """`prefix + path[strip:]` is a path as seen from the folder that the patterns are written in."""
        self._strip, self._prefix = strip, prefix
        self._negated: list[bool] = []  # by line
        on_name: list[str] = []
        on_path: list[str] = []
        for number, line in enumerate(lines):
            self._negated.append(line.startswith("!"))
            pattern = UNESCAPED_TRAILING_SPACES.sub("", line).removeprefix("!")
            if line.startswith("#") or not pattern.strip("/"):
                continue
            regex = _translate(pattern)
            if regex is None:
                continue  # git passes over a malformed pattern too
            regex += f"(?P<line{number}>)"  # the empty group tells which one matched
            if "/" in pattern.removesuffix("/"):  # /dist, src/gen/
                on_path.append(regex)
            else:  # dist/, *.log: at any depth
                on_name.append(regex)
        self._on_name = _last_first(on_name)
        self._on_path = _last_first(on_path)

    def ignores(self, folder: str, name: str) -> bool | None:
        """What the last pattern that matches says. `folder` ends in a slash, and so does the name of a folder."""
        path = self._prefix + folder[self._strip :] + name
        last = -1
        for match in self._on_name.fullmatch(name), self._on_path.fullmatch(path):
            if match and match.lastgroup:
                last = max(last, int(match.lastgroup.removeprefix("line")))
        if last < 0:
            return None
        return not self._negated[last]


def is_ignored(outermost_first: tuple[Patterns, ...], folder: str, name: str) -> bool:
    for patterns in reversed(outermost_first):
        verdict = patterns.ignores(folder, name)
        if verdict is not None:
            return verdict
    return False


def _last_first(alternatives: list[str]) -> re.Pattern[str]:
    matches_nothing = "(?!)"
    return re.compile("|".join(reversed(alternatives)) or matches_nothing)


def _translate(pattern: str) -> str | None:
    """An expression that matches the entry in full, and nothing inside it."""
    pattern = pattern.removeprefix("/")
    if SPECIAL.search(pattern):
        return _translate_with_pathspec("/" + pattern)
    # node_modules, *.log, src/*/gen/: most files have no other kind, and need not wait for pathspec's import.
    parts = ["[^/]+" if part == "*" else re.escape(part).replace(r"\*", "[^/]*") for part in pattern.split("/")]
    regex = "/".join(parts)
    return regex if pattern.endswith("/") else regex + "/?"


def _translate_with_pathspec(pattern: str) -> str | None:
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    everything = re.fullmatch(r"(?:/\*\*+)+(?:/\*)?(/?)", pattern)  # /** or /**/*/
    if everything:
        return ".+" + everything[1]
    pattern = re.sub(r"/\*\*(/?)$", r"/**/*\1", pattern)  # a/** matches what is inside a, and not a itself
    try:
        regex: str | None = GitIgnoreBasicPattern.pattern_to_regex(pattern)[0]
        re.compile(regex or "")  # [z-a] fails only here
    except (ValueError, re.error):
        return None
    return regex and regex.removeprefix("^")
