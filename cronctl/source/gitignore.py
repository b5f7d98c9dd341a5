"""The patterns of a .gitignore, compiled together, so that a path costs two matches however many there are."""

import re
from collections.abc import Iterable

ONLY_STARS = re.compile(r"(?!.*\*\*)[^?[\\]*")
ENDING = re.compile(r"\*[\w.-]+")
PLAIN_NAME = re.compile(r"[^*?[\\/]+/?")


class Patterns:
    def __init__(self, lines: Iterable[str], *, strip: int = 0, prefix: str = "") -> None:
        """`prefix + path[strip:]` is a path as seen from the folder that the patterns are written in."""
        self.strip, self.prefix = strip, prefix
        self.ignores: list[bool] = []
        self.names: dict[str, int] = {}  # most lines are plain names, which are not worth compiling
        by_name: list[str] = []
        by_path: list[str] = []
        for number, line in enumerate(lines):
            self.ignores.append(not line.startswith("!"))
            pattern = re.sub(r"(?<!\\) +$", "", line).removeprefix("!")
            if line.startswith("#") or not pattern.strip("/"):
                continue
            if PLAIN_NAME.fullmatch(pattern):
                self.names[pattern] = self.names[pattern.removesuffix("/") + "/"] = number
            elif regex := _regex(pattern):
                (by_path if "/" in pattern[:-1] else by_name).append(f"{regex}(?P<n{number}>)")
        self.by_name, self.by_path = (re.compile("|".join(part[::-1]) or "(?!)") for part in (by_name, by_path))

    def verdict(self, folder: str, name: str) -> bool | None:
        """What the last pattern that matches says. `folder` ends in a slash, and so does the name of a folder."""
        last = self.names.get(name, -1)
        for match in self.by_name.fullmatch(name), self.by_path.fullmatch(self.prefix + folder[self.strip :] + name):
            if match and match.lastgroup:
                last = max(last, int(match.lastgroup[1:]))
        return self.ignores[last] if last >= 0 else None


def is_ignored(outermost_first: tuple[Patterns, ...], folder: str, name: str) -> bool:
    for patterns in reversed(outermost_first):
        if (verdict := patterns.verdict(folder, name)) is not None:
            return verdict
    return False


def _regex(pattern: str) -> str | None:
    if ENDING.fullmatch(pattern):
        return f"[^/]*+(?<={re.escape(pattern[1:])})/?"  # looking back from the end spares backtracking
    if ONLY_STARS.fullmatch(pattern):  # nearly all are, and pathspec takes 15 ms to import
        stars = re.sub(r"(?<![^/])\\\*(?![^/])", "[^/]+", re.escape(pattern.removeprefix("/")))
        return stars.replace("\\*", "[^/]*") + ("" if pattern.endswith("/") else "/?")
    return _by_pathspec(pattern)


def _by_pathspec(pattern: str) -> str | None:
    """pathspec's expression also matches what is inside a folder. Matched in full, it means the entry alone."""
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    anchored = "/" + pattern.removeprefix("/")
    everything = re.fullmatch(r"(?:/\*\*+)+(?:/\*)?(/?)", anchored)
    if everything:
        return ".+" + everything[1]
    try:
        regex: str | None = GitIgnoreBasicPattern.pattern_to_regex(re.sub(r"/\*\*(/?)$", r"/**/*\1", anchored))[0]
        if regex and "[" in pattern:
            re.compile(regex)
        return regex and regex.removeprefix("^")  # `re` skips an alternative at once only if it starts with a letter
    except (ValueError, re.error):
        return None  # git passes over a malformed pattern too
