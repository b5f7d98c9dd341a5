"""Which deployments to check: the files given, else those of cronctl.yaml, else what Compose would pick."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cronctl.config import Config
from cronctl.config.deployment import Deployment
from cronctl.errors import CronctlError, did_you_mean


@dataclass(frozen=True)
class Target:
    deployment: Deployment
    name: str | None = None  # in cronctl.yaml
    picked: bool = False  # by Compose's own search


@dataclass(frozen=True)
class Request:
    """What the command line says. It goes over what cronctl.yaml says of a deployment."""

    files: Sequence[str] = ()
    names: Sequence[str] = ()
    env_files: Sequence[str] = ()
    profiles: Sequence[str] = ()
    scale: dict[str, int] = field(default_factory=dict)
    processes: Sequence[str] = ()
    ignore: Sequence[str] = ()

    def targets(self, config: Config) -> list[Target]:
        if self.files and self.names:
            raise CronctlError("Give files or --deployment, not both.")
        if self.files:
            return [Target(self._over(Deployment(tuple(self.files))))]
        if names := self.names or list(config.deployments):
            return [Target(self._over(_configured(name, config)), name) for name in names]
        from cronctl.deployment.compose_project import default_files

        paths = default_files([Path(one) for one in self.env_files])
        return [Target(self._over(Deployment(tuple(map(str, paths)))), picked=True)] if paths else []

    def _over(self, deployment: Deployment) -> Deployment:
        return replace(
            deployment,
            env_files=tuple(self.env_files) or deployment.env_files,
            profiles=tuple(self.profiles) or deployment.profiles,
            scale=deployment.scale | self.scale,
            processes=(*deployment.processes, *self.processes),
            ignore=(*deployment.ignore, *self.ignore),
        )


def _configured(name: str, config: Config) -> Deployment:
    if not (deployment := config.deployments.get(name)):
        raise CronctlError(f"cronctl.yaml has no deployment {name}.{did_you_mean(name, config.deployments)}")
    files, env_files = (
        tuple(str(config.root / one) for one in paths) for paths in (deployment.files, deployment.env_files)
    )
    return replace(deployment, files=files, env_files=env_files)
