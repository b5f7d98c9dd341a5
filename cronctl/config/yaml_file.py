"""Reading YAML."""

from pathlib import Path
from typing import Any

import yaml

from cronctl.errors import CronctlError


def load_yaml(file: Path) -> Any:
    try:
        return yaml.safe_load(file.read_bytes())
    except yaml.YAMLError as error:
        raise CronctlError(f"{file} is not valid YAML: {getattr(error, 'problem', error)}") from None
