"""Which deployments to check: the files given, else those of cronctl.yaml, else those that lie here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from glob import glob
from pathlib import Path

from cronctl.config import Config
from cronctl.config.deployment import Deployment
from cronctl.errors import CronctlError, did_you_mean
from cronctl.text.words import join_truncated

DEPLOYMENT_FILE = re.compile(r"(?:docker-)?compose[\w.-]*\.ya?ml|Procfile|[Dd]ockerfile")
CLUSTER_FOLDER = re.compile(r"k8s|kube|kubernetes|kustomize|manifests|helm|charts?")
DEVELOPMENT = re.compile(r"(?:^|[./_-])(?:dev|development|devcontainer|local|tests?|e2e|ci)(?:$|[./_-])")


@dataclass(frozen=True)
class SelectedDeployment:
    deployment: Deployment
    name: str | None = None  # in cronctl.yaml
    found_by_search: bool = False  # as Compose searches when it is given no file


@dataclass(frozen=True)
class DeploymentOptions:
    """What the command line says. It overrides what cronctl.yaml says of a deployment."""

    files: Sequence[str] = ()
    names: Sequence[str] = ()
    env_files: Sequence[str] = ()
    profiles: Sequence[str] = ()
    scale: dict[str, int] = field(default_factory=dict)
    processes: Sequence[str] = ()
    ignore: Sequence[str] = ()

    def select(self, config: Config, source: Path | None = None) -> list[SelectedDeployment]:
        """`source` is searched where the working folder has no deployment."""
        if self.files and self.names:
            raise CronctlError("Give files or --deployment, not both.")
        if self.files:
            return [SelectedDeployment(self._override(Deployment(tuple(self.files))))]
        names = self.names or list(config.deployments)
        if names:
            return [SelectedDeployment(self._override(_configured(name, config)), name) for name in names]
        from cronctl.deployment.compose.project import compose_files_in, default_files

        paths = default_files([Path(file) for file in self.env_files]) or list(Path().glob("Procfile"))
        if not paths and source:
            paths = compose_files_in(source) or list(source.glob("Procfile"))
        if not paths:
            return []
        deployment = Deployment(tuple(map(str, paths)))
        return [SelectedDeployment(self._override(deployment), found_by_search=True)]

    def _override(self, deployment: Deployment) -> Deployment:
        return replace(
            deployment,
            env_files=tuple(self.env_files) or deployment.env_files,
            profiles=tuple(self.profiles) or deployment.profiles,
            scale=deployment.scale | self.scale,
            processes=(*deployment.processes, *deployment.runs_jobs, *self.processes),
            ignore=(*deployment.ignore, *self.ignore),
        )


def files_to_try(tried: Sequence[str] = ()) -> str:
    """A sentence that names the deployment files near the working folder, the likeliest first."""
    found = [path for path in _nearby() if DEPLOYMENT_FILE.fullmatch(Path(path).name) and path not in tried]
    found += cluster_folders()
    found.sort(key=lambda path: (bool(DEVELOPMENT.search(path)), path.endswith("ockerfile")))
    return f"\nThese may start the application: {join_truncated(found, 4)}." if found else ""


def cluster_folders() -> list[str]:
    """Such as `k8s/` and `deploy/helm/`: no search reads them, though they are likely to be production."""
    named = [Path(path) for path in _nearby() if CLUSTER_FOLDER.fullmatch(Path(path).name)]
    outermost = [folder for folder in named if set(folder.parents).isdisjoint(named)]
    return [f"{folder}/" for folder in outermost if any(folder.rglob("*.y*ml"))]


def _nearby() -> list[str]:
    return [path for depth in ("*", "*/*", "*/*/*") for path in sorted(glob(depth)) if "node_modules" not in path]


def _configured(name: str, config: Config) -> Deployment:
    if name not in config.deployments:
        raise CronctlError(f"cronctl.yaml has no deployment {name}.{did_you_mean(name, config.deployments)}")
    deployment = config.deployments[name]
    files = tuple(str(config.root / file) for file in deployment.files)
    env_files = tuple(str(config.root / file) for file in deployment.env_files)
    return replace(deployment, files=files, env_files=env_files)
