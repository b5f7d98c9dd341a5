"""The `crons` of a vercel.json, each of which requests a path."""

from collections.abc import Iterator

from cronctl.errors import CronctlError
from cronctl.formats.nodes import parse_nodes
from cronctl.formats.yaml import InvalidYaml
from cronctl.schedulers import VERCEL
from cronctl.source.files import FileTree
from cronctl.source.schedule_files.entries import NOT_INSTALLED
from cronctl.source.schedule_files.names import name_of_route
from cronctl.source.spec import JobSpec


def find(tree: FileTree, path: str, text: str) -> Iterator[JobSpec]:
    try:
        documents, _ = parse_nodes(text.replace("\t", " ").encode(), path)  # YAML reads JSON, and keeps its lines
    except InvalidYaml as error:
        raise CronctlError(f"it is not valid JSON, near line {error.line}") from None
    for document in documents:
        for entry in document["crons"].items():
            yield JobSpec(
                file=path,
                line=entry["schedule"].line,
                via="vercel.json",
                scheduler=VERCEL,
                schedule=entry["schedule"].text,
                timezone="UTC",
                name=name_of_route(entry["path"].text),
                why_unregistered=NOT_INSTALLED,
            )
