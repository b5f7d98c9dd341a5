"""Reading a few lines of Python without touching the disk."""

from pathlib import Path
from textwrap import dedent

from cronctl.config import Config
from cronctl.source.files import FileTree
from cronctl.source.project import ProjectPaths
from cronctl.source.read import read_project
from cronctl.source.storage import ListedFiles


def storage_of(files):
    files = {"app.py": files} if isinstance(files, str) else files
    stored = {
        path: code if isinstance(code, bytes) else dedent(code).lstrip("\n").encode() for path, code in files.items()
    }
    return ListedFiles(stored, stored.__getitem__)


def tree_of(files):
    return FileTree(storage_of(files))


def read(files, *, jobs_only=False, **settings):
    """`files` is {path: code}, or the code of a single file."""
    config = Config(Path(), Path("cronctl.yaml"), settings)
    paths = ProjectPaths(top=Path(), base="", reported=("",), ignores=(), excludes=())
    return read_project(paths, config, storage_of(files), jobs_only=jobs_only)


def schedules(files, **config):
    """Each job's name with its cron string or its seconds, or None where that is unresolved."""
    jobs = sorted(read(files, **config).jobs, key=lambda job: (job.file, job.line))
    assert all(("schedule" in job.unread) == (job.cron is None and job.every_seconds is None) for job in jobs)
    return [(job.name, job.cron or job.every_seconds) for job in jobs]


def only_job(files, **config):
    (job,) = read(files, **config).jobs
    return job


def zone(files):
    job = only_job(files)
    return "unknown" if "timezone" in job.unread else job.timezone


def signs(files):
    return [(seen.sign.value, seen.subject, seen.line) for seen in read(files).observations]
