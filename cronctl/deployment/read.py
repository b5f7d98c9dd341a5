"""Tells what kind of deployment some files are, and hands them to its reader."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from cronctl.deployment.compose.containers import read_compose
from cronctl.deployment.compose.project import compose_files_in, project_variables
from cronctl.deployment.files import STDIN, DeploymentFiles, display_path
from cronctl.deployment.kubernetes.containers import read_kubernetes
from cronctl.deployment.processes import Build, Container, Startup
from cronctl.deployment.procfile import read_procfile
from cronctl.deployment.selection import SelectedDeployment
from cronctl.errors import CronctlError
from cronctl.formats.kubernetes import is_manifest
from cronctl.formats.nodes import Node, UnrenderedTemplate
from cronctl.formats.variables import Variables, from_shell, look_up
from cronctl.jobs import Place

YAML_SUFFIXES = (".yaml", ".yml", ".json")
TEMPLATE_ROOTS = ("Chart.yaml", "kustomization.yaml", "kustomization.yml", "Kustomization")
ENV_FILE_NAME = re.compile(r"(?:^|[._-])env(?:$|[._-])", re.IGNORECASE)  # .env.prod, worker.env
STARTS_WITH_ASSIGNMENT = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s+|#.*)*+(?:export\s+)?[\w.]+\s*=")


class DeploymentKind(StrEnum):
    COMPOSE = "Compose"
    KUBERNETES = "Kubernetes"
    ENV_FILE = "env"
    PROCFILE = "Procfile"
    DOCKERFILE = "Dockerfile"


@dataclass(frozen=True)
class DeploymentContents:
    paths: list[Path]
    containers: list[Container]
    is_partial: bool = False  # it describes one process of a deployment, and not the whole
    is_image: bool = False  # what one container runs by default, beside which there may be others


def read_deployment(selected: SelectedDeployment, names: Sequence[str], files: DeploymentFiles) -> DeploymentContents:
    """Of each container's variables, only `names` are worked out."""
    deployment = selected.deployment
    paths = [path for file in deployment.files for path in _expand_folder(Path(file))]
    by_kind: dict[DeploymentKind, list[Path]] = {}
    for path in paths:
        kind = _file_kind(path, files)
        if kind:
            by_kind.setdefault(kind, []).append(path)
    kinds = set(by_kind)
    env_files = [Path(file) for file in deployment.env_files]

    if kinds == {DeploymentKind.ENV_FILE}:
        containers = [_env_file_container(path, names, files) for path in by_kind[DeploymentKind.ENV_FILE]]
        return DeploymentContents(paths, containers, is_partial=len(paths) == 1)
    if kinds - {DeploymentKind.ENV_FILE} == {DeploymentKind.PROCFILE} and len(by_kind[DeploymentKind.PROCFILE]) == 1:
        env_files += by_kind.get(DeploymentKind.ENV_FILE, [])
        return DeploymentContents(paths, read_procfile(by_kind[DeploymentKind.PROCFILE][0], env_files, names, files))
    if kinds == {DeploymentKind.DOCKERFILE} and len(paths) == 1:
        return DeploymentContents(paths, [_image_container(paths[0], env_files, names, files)], is_image=True)
    if kinds == {DeploymentKind.KUBERNETES}:
        documents = [document for path in paths for document in files.documents(path)]
        return DeploymentContents(paths, read_kubernetes(documents, names))
    if kinds == {DeploymentKind.COMPOSE}:
        outside: Variables = from_shell
        if selected.found_by_search:
            # Compose's own search has read the working folder's .env by the time it knows the project's folder.
            outside = project_variables(Path(), env_files, files)
        variables = project_variables(paths[0].parent, env_files, files, outside)
        return DeploymentContents(paths, read_compose(paths, variables, deployment.profiles, names, files))
    if not kinds:
        raise CronctlError(f"Nothing to check in {', '.join(map(display_path, paths))}: no services and no manifests.")
    listed = " and ".join(f"{display_path(found[0])} ({kind})" for kind, found in by_kind.items())
    raise CronctlError(
        f"{listed} are not one deployment. Check each by itself; Compose's env files go with --env-file."
    )


def _env_file_container(path: Path, names: Sequence[str], files: DeploymentFiles) -> Container:
    name = display_path(path)
    return Container(name, Place(name, 1), look_up(names, files.dotenv_variables([path])), is_application=True)


def _image_container(path: Path, env_files: list[Path], names: Sequence[str], files: DeploymentFiles) -> Container:
    files.content(path)  # for its comments, and an error if it is not there
    name, variables = display_path(path), files.dotenv_variables(env_files)
    build = Build(Path.cwd(), path.resolve())
    startup = Startup(variables=variables, folder=path.parent)
    given = look_up(names, variables)
    return Container(name, Place(name, 1), given, build=build, is_application=True, startup=startup)


def _expand_folder(path: Path) -> list[Path]:
    """A folder stands for its Compose files, else its Procfile, else its manifests."""
    if path.name in TEMPLATE_ROOTS:
        raise UnrenderedTemplate(Place(display_path(path), 1))
    if path == STDIN or not path.is_dir():
        return [path]
    found = compose_files_in(path) or list(path.glob("Procfile"))
    if found:
        return found
    found = sorted(file for file in path.iterdir() if file.suffix in YAML_SUFFIXES or file.name in TEMPLATE_ROOTS)
    if not found:
        raise CronctlError(f"Nothing to check in {display_path(path)}: it has no Compose file, Procfile or manifest.")
    return [manifest for file in found if file.is_file() for manifest in _expand_folder(file)]


def _file_kind(path: Path, files: DeploymentFiles) -> DeploymentKind | None:
    """None for a file that declares nothing."""
    if path.name.startswith("Procfile"):
        return DeploymentKind.PROCFILE
    if "dockerfile" in path.name.lower().split("."):
        return DeploymentKind.DOCKERFILE
    if _is_env_file(path, files):
        return DeploymentKind.ENV_FILE
    kinds = set(map(_document_kind, files.documents(path))) - {None}
    if len(kinds) > 1:
        raise CronctlError(
            f"{display_path(path)} holds both Compose services and Kubernetes manifests. Check each by itself."
        )
    return next(iter(kinds), None)


def _is_env_file(path: Path, files: DeploymentFiles) -> bool:
    if path.suffix in YAML_SUFFIXES:
        return False
    return bool(ENV_FILE_NAME.search(path.name) or STARTS_WITH_ASSIGNMENT.match(files.content(path)))


def _document_kind(document: Node) -> DeploymentKind | None:
    if not document.is_mapping:
        raise CronctlError(f"{document.file} is not a Compose file, a Kubernetes manifest, an env file or a Procfile.")
    if is_manifest(document):
        if document["apiVersion"].text.startswith("kustomize.config.k8s.io/"):
            raise UnrenderedTemplate(document["kind"].place)
        return DeploymentKind.KUBERNETES
    if "services" in document or "include" in document:
        return DeploymentKind.COMPOSE
    return None
