"""Tells what kind of deployment some files are, and hands them to its reader."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cronctl.deployment.compose import read_compose
from cronctl.deployment.compose_project import files_in, project_variables
from cronctl.deployment.env_file import application_variables
from cronctl.deployment.files import STDIN, Files, shown
from cronctl.deployment.interpolation import shell
from cronctl.deployment.kubernetes import read_kubernetes
from cronctl.deployment.nodes import Node, is_manifest, unrendered
from cronctl.deployment.processes import Container
from cronctl.deployment.procfile import read_procfile
from cronctl.deployment.request import Target
from cronctl.errors import CronctlError
from cronctl.jobs import Place

COMPOSE, KUBERNETES, ENV_FILE, PROCFILE = "Compose", "Kubernetes", "env", "Procfile"
YAML_SUFFIXES = (".yaml", ".yml", ".json")
TEMPLATE_ROOTS = ("Chart.yaml", "kustomization.yaml", "kustomization.yml", "Kustomization")
ENV_NAME = re.compile(r"(?:^|[._-])env(?:$|[._-])", re.IGNORECASE)
FIRST_ASSIGNMENT = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s+|#.*)*+(?:export\s+)?[\w.]+\s*=")


@dataclass(frozen=True)
class Reading:
    paths: list[Path]
    containers: list[Container]
    lone: bool = False  # it describes one process of a deployment, and not the whole


def read_deployment(target: Target, names: Sequence[str], files: Files) -> Reading:
    deployment = target.deployment
    paths = [path for file in deployment.files for path in _within(Path(file))]
    kinds: dict[str, list[Path]] = {}
    for path in paths:
        if kind := _kind(path, files):
            kinds.setdefault(kind, []).append(path)
    env_files = [Path(one) for one in deployment.env_files]
    if set(kinds) == {ENV_FILE}:
        return Reading(paths, [_env_file_process(path, names, files) for path in kinds[ENV_FILE]], lone=len(paths) == 1)
    if set(kinds) - {ENV_FILE} == {PROCFILE} and len(kinds[PROCFILE]) == 1:
        return Reading(paths, read_procfile(kinds[PROCFILE][0], env_files + kinds.get(ENV_FILE, []), names, files))
    if set(kinds) == {KUBERNETES}:
        return Reading(paths, read_kubernetes((one for path in paths for one in files.documents(path)), names))
    if set(kinds) == {COMPOSE}:
        # Compose's own search has read the working folder's .env by the time it knows the project's folder.
        outside = project_variables(Path(), env_files, files) if target.picked else shell
        variables = project_variables(paths[0].parent, env_files, files, outside)
        return Reading(paths, read_compose(paths, variables, deployment.profiles, names, files))
    if not kinds:
        raise CronctlError(f"Nothing to check in {', '.join(map(shown, paths))}: no services and no manifests.")
    listed = " and ".join(f"{shown(found[0])} ({kind})" for kind, found in kinds.items())
    raise CronctlError(
        f"{listed} are not one deployment. Check each by itself; Compose's env files go with --env-file."
    )


def _env_file_process(path: Path, names: Sequence[str], files: Files) -> Container:
    variables = application_variables([path], files)
    settings = {name: found for name in names if (found := variables.own(name))}
    return Container(shown(path), Place(shown(path), 1), settings, certain=True)


def _within(path: Path) -> list[Path]:
    """A folder stands for its Compose files, else its Procfile, else its manifests."""
    if path.name in TEMPLATE_ROOTS:
        raise unrendered(shown(path), 1)
    if path == STDIN or not path.is_dir():
        return [path]
    if found := files_in(path) or list(path.glob(PROCFILE)):
        return found
    found = sorted(one for one in path.iterdir() if one.suffix in YAML_SUFFIXES or one.name in TEMPLATE_ROOTS)
    if not found:
        raise CronctlError(f"Nothing to check in {shown(path)}: it has no Compose file, Procfile or manifest.")
    return [one for file in found if file.is_file() for one in _within(file)]


def _kind(path: Path, files: Files) -> str | None:
    """None for a file that declares nothing."""
    if path.name.startswith(PROCFILE):
        return PROCFILE
    if path.suffix not in YAML_SUFFIXES and (ENV_NAME.search(path.name) or files.starts_like(path, FIRST_ASSIGNMENT)):
        return ENV_FILE
    kinds = {kind for document in files.documents(path) if (kind := _document_kind(document))}
    if len(kinds) > 1:
        raise CronctlError(f"{shown(path)} holds both Compose services and Kubernetes manifests. Check each by itself.")
    return next(iter(kinds), None)


def _document_kind(document: Node) -> str | None:
    if not document.is_mapping:
        raise CronctlError(f"{document.file} is not a Compose file, a Kubernetes manifest, an env file or a Procfile.")
    if is_manifest(document):
        if document["apiVersion"].text.startswith("kustomize.config.k8s.io/"):
            raise unrendered(document.file, document["kind"].line)
        return KUBERNETES
    return COMPOSE if "services" in document or "include" in document else None
