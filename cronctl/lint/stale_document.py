"""The generated document, held against the source."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from cronctl import rules
from cronctl.document.content import region
from cronctl.document.region import Document
from cronctl.errors import CronctlError
from cronctl.findings import Finding
from cronctl.jobs import Job
from cronctl.lint.application import Application
from cronctl.lint.flags import reasons_for_no_flag
from cronctl.source.read import no_jobs


def stale_doc(application: Application) -> Iterator[Finding]:
    if not application.sees_everything:
        return
    current = read_document(application)
    name = application.config.document
    file = application.relative(current.file)
    try:
        if current.region is None:
            return
        content = expected_region(application)
        if current.holds(content):
            return
    except CronctlError as error:
        yield rules.STALE_DOC.finding(f"{name} has broken markers", file, current.line, detail=str(error))
    else:
        detail = "\n".join(current.difference(content))
        help = "run `cronctl inventory --write`"
        yield rules.STALE_DOC.finding(f"{name} is out of date", file, current.line, detail=detail, help=help)


def require_whole(application: Application) -> None:
    """A document of some of the jobs would pass for one of them all."""
    if not application.own_jobs and application.inventory.complete:
        raise CronctlError(no_jobs(application.path, application.inventory.notices))
    if not application.whole or len(application.own_jobs) < len(application.inventory.jobs):
        raise CronctlError(
            f"{application.path} is only part of a project, and the document covers every job.\n"
            f"Name {application.config.root}, or make this folder a project with `cronctl init`."
        )
    if not application.inventory.complete:
        raise CronctlError("A file that may hold a job was not read, so the document's content is not known.")


def read_document(application: Application) -> Document:
    return Document.read(application.config.root / application.config.document)


def expected_region(application: Application) -> str:
    """The same whichever folder was named, since its paths start at the project's top."""
    base = application.root.relative_to(application.config.root).as_posix()

    def from_top(job: Job) -> Job:
        return replace(job, file=posixpath.normpath(f"{base}/{job.file}"))

    reasons = {from_top(job): reason for job, reason in reasons_for_no_flag(application).items()}
    notices = [replace(sign, file=posixpath.normpath(f"{base}/{sign.file}")) for sign in application.inventory.notices]
    return region([from_top(job) for job in application.inventory.jobs], reasons, notices)
