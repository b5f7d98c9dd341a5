"""What a Dockerfile says of how its image starts, and which of the project's files a path in it is."""

import json
import posixpath
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cronctl.deployment.launch.command import read_text
from cronctl.deployment.processes import Build

COMMENT = re.compile(r"(?m)^\s*#.*\n")
CONTINUATION = re.compile(r"\\[ \t]*\n\s*")  # Docker allows spaces after the backslash, and empty lines
WEB_SERVER = re.compile(r"(?:.*/)?(?:nginx(?:-unprivileged)?|caddy|httpd)(?::|$)")  # the base of a front end
INSTRUCTION = re.compile(r"(?im)^\s*(FROM|CMD|ENTRYPOINT|ENV|WORKDIR|COPY|ADD)\s+(.+)$")


@dataclass
class Image:
    folders: tuple[Path, ...]  # where its files come from, likeliest first
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    workdir: str = "/"
    copies: tuple[tuple[str, str], ...] = ()  # each path in the image with its source

    def find(self, path: str) -> Path | None:
        """By COPY, else by dropping folders from its start: /app/bin/run.sh is usually bin/run.sh."""
        absolute = posixpath.normpath(posixpath.join(self.workdir, path))
        candidates = []
        for target, source in reversed(self.copies):
            if absolute == target or absolute.startswith(f"{target.rstrip('/')}/"):
                candidates.append(f"{source}/{absolute.removeprefix(target)}")
            name = posixpath.basename(source)
            if absolute == posixpath.join(target, name) or path in (name, posixpath.basename(target)):  # or by PATH
                candidates.append(source)
        parts = absolute.split("/")[1:]
        candidates += ["/".join(parts[start:]) for start in range(len(parts))]
        for candidate in candidates:
            for folder in self.folders:
                file = folder / posixpath.normpath(f"/{candidate}").lstrip("/")
                with suppress(OSError, ValueError):
                    if file.is_file() or (file.is_dir() and path.endswith(".d")):
                        return file
        return None


def read_image(build: Build) -> Image:
    """The target stage, by default the last, with what it inherits from earlier ones."""
    text = CONTINUATION.sub(" ", COMMENT.sub("", read_text(build.dockerfile)))
    stages: dict[str, Image] = {}
    image = Image((build.context,))
    has_own_command = False
    for instruction, rest in INSTRUCTION.findall(text):
        words = [word for word in _words(rest) if not word.startswith("--")] or [""]
        match instruction.upper():
            case "FROM":
                image = replace(stages.get(words[0].lower()) or Image(image.folders))
                if WEB_SERVER.match(words[0]) and words[0] not in stages:
                    image.command = ("nginx",)
                stages[words[-1].lower() if len(words) > 1 else ""] = image
                has_own_command = False
            case "CMD":
                image.command = _command(rest)
                has_own_command = True
            case "ENTRYPOINT":
                image.entrypoint = _command(rest)
                if not has_own_command:  # Docker drops an inherited one
                    image.command = ()
            case "ENV" if "=" in words[0]:
                image.environment = image.environment | dict(word.split("=", 1) for word in words if "=" in word)
            case "ENV":
                image.environment = image.environment | {words[0]: " ".join(words[1:])}
            case "WORKDIR":
                image.workdir = posixpath.join(image.workdir, words[0])
            case _:
                target = posixpath.normpath(posixpath.join(image.workdir, words[-1]))
                image.copies += tuple((target, source) for source in words[:-1])
    if build.target:
        return stages.get(build.target.lower(), Image(image.folders))
    return image


def _command(written: str) -> tuple[str, ...]:
    return tuple(_json_words(written) or ("sh", "-c", written))


def _json_words(written: str) -> list[str]:
    with suppress(ValueError):
        words = json.loads(written)
        if isinstance(words, list):
            return [str(word) for word in words]
    return []


def _words(written: str) -> list[str]:
    try:
        return _json_words(written) or shlex.split(written)
    except ValueError:
        return written.split()
