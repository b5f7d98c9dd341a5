"""Which of a deployment's containers are the application."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from cronctl.config.deployment import Deployment
from cronctl.deployment.processes import Container, Replicas
from cronctl.errors import CronctlError, did_you_mean

# These often share an env file with the application, and so receive its role without reading it.
STOCK_IMAGES = re.compile(
    r"(?:.*/)?(?:postgres(?:ql)?|postgis|pgvector|timescaledb(?:-ha)?|pgbouncer|pgadmin4|mysql|mariadb|mongo(?:db)?"
    r"|redis(?:-stack(?:-server)?)?|valkey|memcached|rabbitmq|(?:cp-)?kafka|nats|clickhouse-server|elasticsearch"
    r"|opensearch|meilisearch|minio|nginx(?:-unprivileged)?|caddy|traefik|haproxy|envoy|cloudflared|cloud-sql-proxy"
    r"|fluent-bit|promtail|prometheus|grafana|opentelemetry-collector(?:-contrib)?|adminer|mailhog|mailpit)"
)
TAG = re.compile(r"(?::[^/@]*)?(?:@.*)?$")


def application(containers: list[Container], deciding: Sequence[str], deployment: Deployment) -> list[Container]:
    """Those that set a deciding variable, those made like one of them, and those that the user names."""
    known = {name for one in containers for name in _names(one)}
    for name in (*deployment.processes, *deployment.ignore, *deployment.scale):
        if name not in known:
            raise CronctlError(f"This deployment has no {name}.{did_you_mean(name, known)}")
    candidates = [one for one in containers if _names(one).isdisjoint(deployment.ignore)]
    own = [one for one in candidates if one.build or not STOCK_IMAGES.fullmatch(_repository(one))]
    setting = [one for one in own if one.certain or any(_sets(one, name) for name in deciding)]
    chosen = _with_alike(setting, candidates)
    chosen = _with_alike([*chosen, *_named(candidates, own, chosen, deployment.processes)], candidates)
    # Where nothing is seen to set it, whatever may receive it from out of sight is unresolved rather than missing.
    chosen = chosen or [one for one in own if any(name in one.settings for name in deciding)]
    shared = Counter(one.name for one in chosen)
    chosen = [_scaled(one, deployment) for one in chosen]
    return [replace(one, name=f"{one.name}/{one.part}") if shared[one.name] > 1 else one for one in chosen]


def _names(container: Container) -> set[str]:
    return {container.name, f"{container.name}/{container.part}"} if container.part else {container.name}


def _repository(container: Container) -> str:
    """The image without its tag: a worker that was left on an older release is still the application."""
    return TAG.sub("", container.image or "", count=1).removeprefix("docker.io/")


def _sets(container: Container, name: str) -> bool:
    found = container.settings.get(name)
    return found is not None and not found.guessed


def _named(
    containers: list[Container], own: list[Container], chosen: list[Container], names: Iterable[str]
) -> Iterable[Container]:
    """A workload's name means the application's container in it, not its sidecars."""
    for name in names:
        yield from islice((one for one in chain(chosen, own, containers) if name in _names(one)), 1)


def _with_alike(chosen: list[Container], containers: list[Container]) -> list[Container]:
    """The chosen and whatever shares an image or a build with them, in the order of `containers`."""
    origins = [{_repository(one), one.build or ""} - {""} for one in containers]
    sharing: dict[str, list[int]] = {}
    for index, own in enumerate(origins):
        for origin in own:
            sharing.setdefault(origin, []).append(index)
    identities = set(map(id, chosen))
    reached = [index for index, one in enumerate(containers) if id(one) in identities]
    for index in reached:
        reached += (other for origin in origins[index] for other in sharing.pop(origin, ()))
    return [containers[index] for index in sorted(set(reached))]


def _scaled(container: Container, deployment: Deployment) -> Container:
    if (count := deployment.scale.get(container.name)) is None:
        return container
    return replace(container, replicas=Replicas(count, count, why="scaled outside the files"))
