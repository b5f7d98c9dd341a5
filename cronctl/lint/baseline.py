"""The findings that a team has accepted for now: a saved output of `lint --format json`."""

import json
from pathlib import Path

from cronctl.errors import CronctlError
from cronctl.findings import Finding

HOW = "`cronctl lint --format json`"


def load_baseline(file: Path) -> list[Finding]:
    import msgspec

    if not file.exists():
        raise CronctlError(f"{file} does not exist. Save the output of {HOW} there.")
    try:
        saved = json.loads(file.read_bytes())  # which also takes the UTF-16 that PowerShell's > writes
        return msgspec.convert(saved["findings"], list[Finding])
    except (ValueError, KeyError, TypeError, msgspec.ValidationError):
        raise CronctlError(f"{file} is not the output of {HOW}. Save it again, without --baseline.") from None
