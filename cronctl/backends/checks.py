"""One answer of `cronctl doctor`."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from cronctl.audit import Audit, audit_file
from cronctl.errors import CronctlError


class CheckVerdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"  # some command would fail, or stop nothing


class Check(NamedTuple):
    """The fields are `doctor`'s JSON."""

    name: str
    verdict: CheckVerdict
    message: str
    sql: Sequence[str] = ()  # for the database's owner to run


def check_audit_file(store: str, advice: str) -> Check:
    try:
        Audit(store, "doctor", None).check_file()
    except CronctlError as error:
        return Check("audit", CheckVerdict.PROBLEM, str(error))
    return Check(
        "audit", CheckVerdict.WARNING, f"Not shared: writes to {store} are recorded in {audit_file()}. {advice}"
    )
