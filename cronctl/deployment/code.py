"""What the application's own files tell of a deployment: which variables they read, and what an entry point loads."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cronctl.config import Config
from cronctl.deployment.launch.command import read_text
from cronctl.jobs import Job, Place
from cronctl.source.files import CODE_FILE, FileTree
from cronctl.source.project import ProjectPaths
from cronctl.source.storage import Disk
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.specifiers import Specifiers

if TYPE_CHECKING:
    from cronctl.deployment.python_starts import PythonStarts

# Besides code: an entrypoint script, and config/default.yaml or custom-environment-variables.json.
MAY_READ_VARIABLES = re.compile(r".*\.sh|(?:.*/)?(?:config|settings)/.*\.(?:json|ya?ml|toml)")
NODE_IMPORT = re.compile(r"""(?:from|import|require)\s*\(?\s*["']([^"'\s]+)["']""")
TOP_LEVEL_IMPORT = re.compile(
    r"(?m)^(?:import (?!type ).*|\} from .*|export .* from .*|(?:(?:const|let|var) [^=]*= )?require.*)"
)
PACKAGE_NAME = re.compile(r"""\bname"?\s*[:=]\s*["']([^"']+)""")
LAYOUT_FOLDERS = {"", ".", "..", "src", "dist", "build", "out", "lib"}
# cluster.fork(), and uvicorn.run("main:app", workers=4)
FORKS = re.compile(r"cluster\w*\.fork\(|uvicorn\.run\((?:[^()]|\([^()]*\))*\bworkers=(?!1\b)")
STOPS_JOBS = re.compile(r"\.stop\(|deleteCronJob\(")
SHUTDOWN_HOOK = re.compile(r"onModuleDestroy|ApplicationShutdown|SIGTERM")
LOADS_ENV_FILE = re.compile(r"dotenv|ConfigModule|read_env")
# A function's first statement, after any comments, where that is an `if`. It may log a line before it returns.
NODE_GUARD = re.compile(
    r"(?:.*\n){0,2}?.*\{\n(?:\s*//.*\n)*\s*if \((?P<test>[^;{}]+?)\)\s*"
    r"(?:(?P<returns>(?:\{\s*(?:.*\n\s*)?)?return\b)|\{)"
)
PYTHON_GUARD = re.compile(
    r"(?:.*\n){0,2}?.*def .*:\n(?:\s*(?:#|\"\"\").*\n)*\s*if (?P<test>.+):\n(?P<returns>(?:.*\n)?\s*return\b)?"
)
METHOD = re.compile(r"(?ms)([ \t]*).*?(?:^\1\}$|\Z)")
MAX_GUARD_LINES = 12
TELLS_PROCESSES_APART = re.compile(r"(?i)env|config|setting|enabled|leader|master|primary|instance\b")


class Guard(NamedTuple):
    """A job's first statement, such as `if (process.env.ROLE !== 'worker') return`."""

    test: str  # what must hold for the work to be done
    is_whole: bool  # otherwise it returns, where a plain `if` may have more work after it


class Code:
    """Its paths are relative to the project's top."""

    def __init__(self, root: Path, config: Config) -> None:
        self.root = root  # what the jobs' files are relative to
        self.config = config
        self.project = ProjectPaths.of(root, config)
        self.top = self.project.top
        self._closures: dict[tuple[str, bool], set[str]] = {}

    @cached_property
    def _tree(self) -> FileTree:
        return self.project.tree(Disk(self.top))

    @cached_property
    def texts(self) -> dict[str, str]:
        tree = self._tree
        paths = [path for path in tree.sources() if CODE_FILE.fullmatch(path) or MAY_READ_VARIABLES.fullmatch(path)]
        return {path: tree.read(path).decode(errors="replace") for path in paths}

    @cached_property
    def project_name(self) -> str:
        """Its folder's, and its manifests'."""
        manifests = [read_text(self.top / name) for name in ("package.json", "pyproject.toml")]
        names = [PACKAGE_NAME.search(text) for text in manifests]
        return " ".join([self.top.name, *(name[1] for name in names if name)])

    def path_of(self, file: str) -> str:
        """For a job's file."""
        return posixpath.normpath(self.project.base + file)

    def reads(self, variable: str) -> bool:
        """Settings libraries also take it in lower case."""
        spellings = (variable, variable.lower())
        return any(spelling in text for text in self.texts.values() for spelling in spellings)

    def python_entry(self, written: str) -> list[str]:
        """The files that `shop.main:app`, `shop` or `bin/clock.py` may be."""
        stem = written.partition(":")[0].removesuffix(".py").removeprefix("./")
        if "/" not in stem:
            stem = stem.replace(".", "/")
        found = self._python_files(stem) + self._python_files(f"{stem}/__main__")
        return found or self._python_files(posixpath.dirname(stem))  # shop.celery.app

    def node_entry(self, written: str) -> list[str]:
        """The sources that `dist/apps/api/main.js` may be built from, such as apps/api/src/main.ts."""
        *folders, name = re.sub(r"\.[cm]?[jt]s$", "", written).split("/")
        wanted = set(folders) - LAYOUT_FOLDERS
        shared = {}
        for path in self._by_stem.get(name, ()):
            if not path.endswith((".py", ".sh")):
                own = set(path.split("/")[:-1]) - LAYOUT_FOLDERS
                shared[path] = (len(own & wanted), own <= wanted)
        best = [path for path, score in shared.items() if score == max(shared.values())]
        servers = [path for path in best if not self.loaded_by(path).isdisjoint(self.nest_entries)]
        return servers or best  # a front end has a main.ts too

    @cached_property
    def nest_entries(self) -> list[str]:
        return [path for path, text in self.texts.items() if "NestFactory.create" in text]

    def loaded_by(self, entry: str, *, surely: bool = False) -> set[str]:
        """By imports alone. `surely` leaves out those in a function or a branch."""
        if entry.endswith(".py"):
            return self.python.loaded_by(entry, surely=surely)
        if (entry, surely) not in self._closures:
            found = self._closures[entry, surely] = set()
            waiting = [entry]
            while waiting:
                path = waiting.pop()
                if path not in found:
                    found.add(path)
                    waiting += self._node_imports(path, surely)
        return self._closures[entry, surely]

    def forks(self, entry: str) -> bool:
        """Whether the program starts more processes of itself."""
        return bool(self._forking and self._forking & self.loaded_by(entry))

    def may_set(self, variable: str) -> bool:
        """Whether the application may take it from an env file that it loads itself."""
        is_in_file = re.search(rf"(?m)^(?:export )?{re.escape(variable)} *=", read_text(self.top / ".env"))
        return bool(is_in_file) and any(map(LOADS_ENV_FILE.search, self.texts.values()))

    def method_of(self, job: Job) -> str:
        """A decorated method's text, up to the brace that is indented as its first line is."""
        found = METHOD.match("\n".join(self._lines_from(job)))
        return found[0] if found else ""

    def _lines_from(self, job: Job) -> list[str]:
        place = job.handler or Place(job.file, job.line)
        return self.texts.get(self.path_of(place.file), "").splitlines()[place.line - 1 :]

    def guard_of(self, job: Job) -> Guard | None:
        lines = self._lines_from(job)
        is_python = (job.handler or job).file.endswith(".py")
        found = (PYTHON_GUARD if is_python else NODE_GUARD).match("\n".join(lines[:MAX_GUARD_LINES]))
        if not found or not TELLS_PROCESSES_APART.search(found["test"]):
            return None
        test = " ".join(found["test"].split())
        if not found["returns"]:
            return Guard(test, is_whole=False)
        if is_python:
            return Guard(f"not ({test})", is_whole=True)
        from cronctl.source.typescript.lang.conditions import negated

        return Guard(negated(test), is_whole=True)

    @cached_property
    def stops_jobs(self) -> str | None:
        """A file that stops Nest's jobs after they are registered, and not as the process ends."""
        for path, text in self.texts.items():
            if "getCronJobs()" in text and STOPS_JOBS.search(text) and not SHUTDOWN_HOOK.search(text):
                return path
        return None

    @cached_property
    def python(self) -> "PythonStarts":
        from cronctl.deployment.python_starts import PythonStarts  # it loads the Python reader

        return PythonStarts(self._tree, self.texts)

    @cached_property
    def _specifiers(self) -> Specifiers:
        return Specifiers(Packages(self._tree))

    @cached_property
    def _forking(self) -> set[str]:
        return {path for path, text in self.texts.items() if FORKS.search(text)}

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        """A package counts under its folder's name."""
        by_stem: dict[str, list[str]] = {}
        for path in self.texts:
            by_stem.setdefault(posixpath.basename(_stem(path)), []).append(path)
        return by_stem

    def _python_files(self, stem: str) -> list[str]:
        named = [path for path in self._by_stem.get(posixpath.basename(stem), ()) if path.endswith(".py")]
        exact = [path for path in named if _stem(path) == stem]
        return exact or [path for path in named if _stem(path).endswith(f"/{stem}") or stem.endswith(f"/{_stem(path)}")]

    def _node_imports(self, path: str, surely: bool) -> Iterator[str]:
        text = self.texts.get(path, "")
        if surely:
            text = "\n".join(TOP_LEVEL_IMPORT.findall(text))
        return filter(None, (self._specifiers.resolve(path, specifier) for specifier in NODE_IMPORT.findall(text)))


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix("/__init__")
