"""An inventory saved as JSON, for machines that do not have the source."""

import json
from pathlib import Path

import msgspec

from cronctl.errors import CronctlError
from cronctl.jobs import Inventory


def load_inventory(file: Path) -> Inventory:
    refusal = f"{file} is not the output of `cronctl inventory --format json`"
    try:
        saved = json.loads(file.read_bytes())
        if not isinstance(saved, dict) or "jobs" not in saved:
            raise CronctlError(f"{refusal}: it has no `jobs`.")
        if saved.get("version", Inventory.version) != Inventory.version:
            raise CronctlError(f"{file} has version {saved['version']}, and this cronctl reads {Inventory.version}.")
        if saved.get("filters"):
            raise CronctlError(
                f"{file} was saved with filters, so it lists only some jobs. Save it again without them."
            )
        return msgspec.convert(saved, Inventory)
    except (ValueError, msgspec.ValidationError) as error:
        raise CronctlError(f"{refusal}: {error}.") from None
