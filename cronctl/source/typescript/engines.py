"""What an engine makes of the values that it is given: its dialect, and the zone that its options mean."""

from typing import Any

from cronctl.source.typescript.fields import NPM_CRON, Values
from cronctl.source.typescript.lang.operators import as_text
from cronctl.source.typescript.lang.packages import FIRST_MAJOR_WITH_MONTHS_FROM_ONE, Packages
from cronctl.source.typescript.lang.values import Unknown

NO_ENGINE = (*NPM_CRON, "bullmq")


def dialect_fields(packages: Packages, path: str, engine: str | None) -> dict[str, Any]:
    """`engine` is the package that a file calls, or None where no call was found."""
    if engine in FIRST_MAJOR_WITH_MONTHS_FROM_ONE:
        dialect = packages.cron_dialect(path, engine)
        return {"dialect": dialect, "candidate_dialects": () if dialect else NPM_CRON}
    if engine == "bullmq":
        return {"dialect": "bullmq", "candidate_dialects": ()}
    return {"dialect": None, "candidate_dialects": () if engine == "" else NO_ENGINE}


def with_zone(values: Values) -> Values:
    """Folds cron's `utcOffset` and BullMQ's `utc` into the zone."""
    values = dict(values)
    offset, utc = values.pop("offset", None), values.pop("utc", None)
    if values.get("timezone") is None:
        if offset == 0 or utc is True:
            values["timezone"] = "UTC"
        elif isinstance(offset, Unknown):
            values["timezone"] = offset
        elif offset is not None:
            values["timezone"] = Unknown(f"it is given as `utcOffset: {as_text(offset)}`, which names no zone")
    return values
