"""Which of a deployment's containers are the application."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cronctl.config.deployment import Deployment
from cronctl.deployment.code import Code
from cronctl.deployment.launch.follow import programs_of
from cronctl.deployment.processes import Build, Container, Replicas, Startup, sets_any
from cronctl.errors import CronctlError, did_you_mean
from cronctl.jobs import Job
from cronctl.text.words import join_truncated

# These often share an env file with the application, and so receive its role without reading it.
STOCK_IMAGES = re.compile(
    r"(?:.*/)?(?:postgres(?:ql)?|postgis|pgvector|timescaledb(?:-ha)?|pgbouncer|pgadmin4|mysql|mariadb|mongo(?:db)?"
    r"|redis(?:-stack(?:-server)?)?|valkey|memcached|rabbitmq|(?:cp-)?kafka|nats|clickhouse-server|elasticsearch"
    r"|opensearch|meilisearch|minio|nginx(?:-unprivileged)?|caddy|traefik|haproxy|envoy|cloudflared|cloud-sql-proxy"
    r"|fluent-bit|promtail|prometheus|grafana|opentelemetry-collector(?:-contrib)?|adminer|mailhog|mailpit"
    r"|maildev|mailcatcher|kibana|logstash|(?:cp-)?zookeeper|keycloak|localstack|azurite|flower|mc|certbot|watchtower"
    r"|redis-commander|redisinsight|mongo-express|phpmyadmin|pgweb|jaeger|all-in-one|loki|tempo|qdrant"
    r"|metabase|stripe-mock|busybox)"
)
TAG = re.compile(r"(?::[^/@]*)?(?:@.*)?$")  # :1.4, @sha256:...
PART_TAG = re.compile(r":(?!latest|stable|main|master)([a-z]{3,})(?:-[^/]*)?$")  # shop:api, beside shop:frontend-1.4
WORD = re.compile(r"[a-z]+")
APPLICATION_WORDS = {
    *("api", "app", "backend", "server", "web", "webserver"),
    *("beat", "celery", "celerybeat", "celeryworker", "clock", "cron", "jobs", "scheduler", "worker", "workers"),
}


def application_containers(
    containers: list[Container], role_variables: Sequence[str], deployment: Deployment
) -> list[Container]:
    """Those that set a role variable, those made like one of them, and those that the user names.

    For an application without `role_variables`, all that are no stock image.
    """
    _check_names(containers, deployment)
    candidates = [container for container in containers if _names(container).isdisjoint(deployment.ignore)]
    not_stock = [container for container in candidates if not _is_stock(container)]
    chosen = not_stock
    if role_variables:
        chosen = [container for container in chosen if container.is_application or sets_any(container, role_variables)]
    chosen = _with_same_origin(chosen, candidates)

    # A workload's name means the application's container in it, not its sidecars.
    likeliest_first = [*chosen, *not_stock, *candidates]
    for name in deployment.processes:
        matching = [container for container in likeliest_first if name in _names(container)]
        chosen += matching[:1]
    chosen = _with_same_origin(chosen, candidates)

    if not chosen and role_variables:
        # Nothing is seen to set it, so whatever may receive it from out of sight is unresolved rather than missing.
        chosen = [container for container in not_stock if container.variables.keys() & set(role_variables)]
    return _with_distinct_names([_scaled(container, deployment) for container in chosen])


def with_main_images(containers: list[Container], code: Code | None) -> list[Container]:
    main = {container.name for container in _main_images(containers, code.project_name if code else "")}
    return [
        replace(one, is_main_image=True, assumed_build=_assumed_build(one, code)) if one.name in main else one
        for one in containers
    ]


def _assumed_build(container: Container, code: Code | None) -> Build | None:
    """A pulled image of the application is taken to come from the project's own Dockerfile."""
    if not code or not container.place or container.build or container.is_application:  # a Procfile has no image
        return None
    for folder in (code.root, code.top, Path(container.place.file).resolve().parent):
        for name in ("Dockerfile", "dockerfile", "docker/Dockerfile"):
            if (folder / name).is_file():
                build = Build(folder, folder / name)
                # A last stage that starts only nginx is another of the project's images.
                starts_code = programs_of(replace(container, assumed_build=build, startup=Startup()), code.top)
                return build if starts_code else None
    return None


def may_run_jobs(container: Container, jobs: Sequence[Job], code: Code) -> bool:
    """Leaves out a front end with a folder of its own, and another maker's image."""
    if not container.build:
        return (container.is_main_image and bool(container.image)) or is_plausible(container, code)
    if any(may_hold(container, job, code) for job in jobs):
        return True
    return any(program.schedules or program.works_for for program in programs_of(container, code.top))


def may_hold(container: Container, job: Job, code: Code | None) -> bool:
    """An image holds only what is in its build's context."""
    build = container.build
    if not build or not code or container.mounts_source or not build.context.is_dir():
        return True
    return (code.root / job.file).resolve().is_relative_to(build.context)


def is_plausible(container: Container, code: Code | None) -> bool:
    if _is_stock(container):
        return False
    if not code or container.build or container.is_application:
        return True
    if not container.image:  # an override, without the file that it overrides
        return False
    if "$" in container.image or _has_application_name(container, code.project_name):
        return True
    return any(program.language for program in programs_of(container, code.top))


def why_nothing(containers: list[Container], application: list[Container]) -> str:
    if application:
        return f"{application[0].name} {application[0].why_inactive}. Enable it with --profile."
    for container in containers:
        if not container.image and not container.build and not container.is_application:
            return f"{container.name} has no image or build. If this is an override, name its base file before it."
    names = join_truncated([container.name for container in containers], 4)
    return f"none of what it starts ({names}) seems to be the application. If one is, name it with --process."


def _main_images(containers: list[Container], project_name: str) -> list[Container]:
    """Those that are surely made of this source: of the only build, or of the only image that is named like it."""
    if len({container.build for container in containers} - {None}) == 1:
        return _with_same_origin([container for container in containers if container.build], containers)
    pulled = [container for container in containers if not container.build]
    chosen = [container for container in pulled if _is_named_after(container, project_name)]
    if not chosen and len(pulled) == len(containers):
        chosen = [container for container in pulled if _has_application_name(container, project_name)]
    parts = {part for container in chosen for part in PART_TAG.findall(container.image or "")}
    if len(set(map(_repository, chosen))) > 1 or len(parts) > 1:
        return []
    return _with_same_origin(chosen, containers)


def _has_application_name(container: Container, project_name: str) -> bool:
    """By its name or its image's: `worker` or `acme/backend`, and not `bitcoind`."""
    words = {*WORD.findall(container.name.lower()), *_image_words(container)}
    return container.is_application or bool(words & APPLICATION_WORDS) or _is_named_after(container, project_name)


def _is_named_after(container: Container, project_name: str) -> bool:
    own = {word for word in WORD.findall(project_name.lower()) if len(word) > 3} - APPLICATION_WORDS
    return not own.isdisjoint(_image_words(container))


def _image_words(container: Container) -> list[str]:
    return WORD.findall(_repository(container).rpartition("/")[2])


def _check_names(containers: list[Container], deployment: Deployment) -> None:
    known = {name for container in containers for name in _names(container)}
    for name in (*deployment.processes, *deployment.ignore, *deployment.scale):
        if name not in known:
            raise CronctlError(f"This deployment has no {name}.{did_you_mean(name, known)}")


def _names(container: Container) -> set[str]:
    """What a user may call it."""
    if container.name_in_pod:
        return {container.name, f"{container.name}/{container.name_in_pod}"}
    return {container.name}


def _is_stock(container: Container) -> bool:
    return not container.build and bool(STOCK_IMAGES.fullmatch(_repository(container)))


def _repository(container: Container) -> str:
    """The image without its tag: a worker that was left on an older release is still the application."""
    return TAG.sub("", container.image or "", count=1).removeprefix("docker.io/")


def _with_same_origin(chosen: list[Container], containers: list[Container]) -> list[Container]:
    """The chosen and whatever shares an image or a build with them, at any remove, in the order of `containers`."""
    by_origin: dict[object, list[Container]] = {}
    for container in containers:
        for origin in filter(None, (_repository(container), container.build)):
            by_origin.setdefault(origin, []).append(container)
    reached = set()
    waiting = list(chosen)
    while waiting:
        container = waiting.pop()
        reached.add(id(container))
        for origin in (_repository(container), container.build):
            waiting += by_origin.pop(origin, [])
    return [container for container in containers if id(container) in reached]


def _scaled(container: Container, deployment: Deployment) -> Container:
    if container.name not in deployment.scale:
        return container
    count = deployment.scale[container.name]
    return replace(container, replicas=Replicas(count, count, why="scaled outside the files"))


def _with_distinct_names(containers: list[Container]) -> list[Container]:
    """Two containers of one pod become `shop/web` and `shop/jobs`."""
    uses = Counter(container.name for container in containers)
    renamed = []
    for container in containers:
        if uses[container.name] > 1:
            container = replace(container, name=f"{container.name}/{container.name_in_pod}")
        renamed.append(container)
    return renamed
