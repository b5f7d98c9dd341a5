"""The patterns of a .gitignore, compiled together, so that a path costs two matches however many there are."""

import re
from collections.abc import Iterable

TOKEN = re.compile(r"(?:^|(?<=/))\*\*(?:/|$)|\*+|\\.|\[[!^]?+\]?+[^\]]*\]|.", re.DOTALL)
WILDCARDS = {"**/": "(?:.*/)?", "?": "[^/]"}


class Patterns:
    def __init__(self, lines: Iterable[str], *, strip: int = 0, prefix: str = "") -> None:
        """`prefix + path[strip:]` is a path as seen from the folder that the patterns are written in."""
        self.strip, self.prefix = strip, prefix
        self.ignores: list[bool] = []
        by_name: list[str] = []
        by_path: list[str] = []
        for line in lines:
            line = re.sub(r"(?<!\\) +$", "", line)
            pattern = line.removeprefix("!").removesuffix("/")
            if pattern and not line.startswith("#"):
                end = "/" if line.endswith("/") else "/?"
                regex = f"{_translate(pattern.removeprefix('/'))}{end}\\Z(?P<n{len(self.ignores)}>)"
                (by_path if "/" in pattern else by_name).append(regex)
                self.ignores.append(not line.startswith("!"))
        self.by_name, self.by_path = (re.compile("|".join(part[::-1]) or "(?!)") for part in (by_name, by_path))

    def verdict(self, folder: str, name: str) -> bool | None:
        """What the last pattern that matches says. `folder` ends in a slash, and so does the name of a folder."""
        matches = self.by_name.match(name), self.by_path.match(self.prefix + folder[self.strip :] + name)
        if not any(matches):
            return None
        return self.ignores[max(int(match.lastgroup[1:]) for match in matches if match and match.lastgroup)]


def is_ignored(outermost_first: tuple[Patterns, ...], folder: str, name: str) -> bool:
    for patterns in reversed(outermost_first):
        if (verdict := patterns.verdict(folder, name)) is not None:
            return verdict
    return False


def _translate(pattern: str) -> str:
    parts = []
    for match in TOKEN.finditer(pattern):
        token = match[0]
        if token in WILDCARDS:
            parts.append(WILDCARDS[token])
        elif token == "**" and pattern.endswith("/**") and match.end() == len(pattern):
            parts.append(".+")
        elif token[0] == "*":
            parts.append("[^/]*" if "/" in pattern or match.start() or match.end() < len(pattern) else "[^/]+")
        elif token[0] == "[" and len(token) > 2:
            parts.append(_character_class(token[1:-1]))
        else:
            parts.append(re.escape(token[-1]))
    return "".join(parts)


def _character_class(inside: str) -> str:
    negated = inside[0] in "!^"
    items = re.findall(r"(.)(?:-(.))?", inside[negated:])
    spans = "".join(f"{re.escape(low)}-{re.escape(max(low, high))}" for low, high in items)
    return f"[^/{spans}]" if negated else f"[{spans}]"
