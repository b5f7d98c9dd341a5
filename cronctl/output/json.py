"""The one object that `--format json` prints."""

import json
from dataclasses import fields
from datetime import date
from pathlib import PurePath
from typing import Any


def print_json(result: object) -> None:
    """Takes dataclasses, dates and paths besides JSON's own types."""
    print(json.dumps(result, default=_plain))


def _plain(value: Any) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, PurePath):
        return str(value)
    return {field.name: getattr(value, field.name) for field in fields(value)}
