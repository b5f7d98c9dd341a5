"""The patterns of a .gitignore, compiled together, so that a path costs two matches however many there are."""

import re
from collections.abc import Iterable


class Patterns:
    def __init__(self, lines: Iterable[str], *, strip: int = 0, prefix: str = "") -> None:
        """`prefix + path[strip:]` is a path as seen from the folder that the patterns are written in."""
        self.strip, self.prefix = strip, prefix
        self.ignores: list[bool] = []
        by_name: list[str] = []
        by_path: list[str] = []
        for line in lines:
            line = re.sub(r"(?<!\\) +$", "", line)
            pattern = line.removeprefix("!")
            if pattern.strip("/") and not line.startswith("#") and (regex := _regex(pattern)):
                (by_path if "/" in pattern[:-1] else by_name).append(f"{regex}(?P<n{len(self.ignores)}>)")
                self.ignores.append(not line.startswith("!"))
        self.by_name, self.by_path = (re.compile("|".join(part[::-1]) or "(?!)") for part in (by_name, by_path))

    def verdict(self, folder: str, name: str) -> bool | None:
        """What the last pattern that matches says. `folder` ends in a slash, and so does the name of a folder."""
        matches = self.by_name.fullmatch(name), self.by_path.fullmatch(self.prefix + folder[self.strip :] + name)
        if not any(matches):
            return None
        return self.ignores[max(int(match.lastgroup[1:]) for match in matches if match and match.lastgroup)]


def is_ignored(outermost_first: tuple[Patterns, ...], folder: str, name: str) -> bool:
    for patterns in reversed(outermost_first):
        if (verdict := patterns.verdict(folder, name)) is not None:
            return verdict
    return False


def _regex(pattern: str) -> str | None:
    """pathspec's expression also matches what is inside a folder. Matched in full, it means the entry alone."""
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    anchored = "/" + pattern.removeprefix("/")
    everything = re.fullmatch(r"(?:/\*\*+)+(?:/\*)?(/?)", anchored)
    if everything:
        return ".+" + everything[1]
    try:
        regex: str | None = GitIgnoreBasicPattern.pattern_to_regex(re.sub(r"/\*\*(/?)$", r"/**/*\1", anchored))[0]
        return regex and re.compile(regex).pattern if "[" in pattern else regex
    except (ValueError, re.error):
        return None  # git passes over a malformed pattern too
