"""The generated document, held against the source."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cronctl.document.content import region
from cronctl.document.region import Document
from cronctl.errors import CronctlError
from cronctl.findings import Finding, Rule, Severity
from cronctl.jobs import Job
from cronctl.lint.application import Application
from cronctl.lint.flags import excuses
from cronctl.source.selection import no_jobs

STALE_DOC = Rule("stale-doc", Severity.ERROR, "The generated document is out of date.")
RULES = (STALE_DOC,)


def check(application: Application) -> Iterator[Finding]:
    if not application.whole or not application.inventory.complete:
        return
    current = read_document(application)
    file = Path(os.path.relpath(current.file, application.root)).as_posix()
    try:
        if current.region is None or current.holds(content := expected_region(application)):
            return
    except CronctlError as error:
        yield STALE_DOC.finding(f"{file} has broken markers", file, current.line, detail=str(error))
    else:
        detail = "\n".join(current.difference(content))
        help = "run `cronctl inventory --write`"
        yield STALE_DOC.finding(f"{file} is out of date", file, current.line, detail=detail, help=help)


def require_whole(application: Application) -> None:
    """A document of some of the jobs would pass for one of them all."""
    if not application.whole:
        raise CronctlError(
            f"{application.path} is only part of a project, and the document covers every job.\n"
            "Name the project's folder, or make this one a project with `cronctl init`."
        )
    if not application.inventory.complete:
        raise CronctlError("A file that may hold a job was not read, so the document's content is not known.")
    if not application.inventory.jobs:
        raise CronctlError(no_jobs(application.path))


def read_document(application: Application) -> Document:
    return Document.read(application.config.root / application.config.document)


def expected_region(application: Application) -> str:
    """The same whichever folder was named, since its paths start at the project's top."""
    base = application.root.relative_to(application.config.root).as_posix()

    def from_top(job: Job) -> Job:
        return job if base == "." else replace(job, file=posixpath.join(base, job.file))

    reasons = {from_top(job): reason for job, reason in excuses(application).items()}
    return region([from_top(job) for job in application.inventory.jobs], reasons)
