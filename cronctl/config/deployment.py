"""Which environment variables give a process its role, and which files describe each deployment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cronctl.errors import CronctlError
from cronctl.jobs import Role

COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")  # in Compose's order
GATE_ON = "true"
GATE_OFF = "false"


class BadRole(CronctlError):
    """The role variable or the gate would abort the boot. `value` is None where it is not set."""

    def __init__(self, variable: str, value: str | None, allowed: tuple[str, ...]) -> None:
        self.variable = variable
        self.value = value
        self.allowed = allowed
        if value is None:
            state = "not set"
        elif value == "":
            state = "empty"
        else:
            state = repr(value)
        self.expected = f"{', '.join(allowed[:-1])} or {allowed[-1]}"
        super().__init__(f"{variable} is {state}. Set it to {self.expected}.")


@dataclass(frozen=True)
class Roles:
    variable: str | None = None
    gate: str | None = None
    gate_on: bool | None = None  # the value with which jobs run, if not true: false for DISABLE_CRON_JOBS
    disabled: str = "DISABLED_PROCESSES"

    def __post_init__(self) -> None:
        if "" in self.names or "" in (self.variable, self.gate) or len(set(self.names)) < len(self.names):
            raise ValueError("variable, gate and disabled must be different names of environment variables")

    @property
    def role_variable(self) -> str | None:
        """None for an application that has only a gate."""
        if self.variable or self.gate:
            return self.variable
        return "CRON_ROLE"

    @property
    def deciding(self) -> tuple[str, ...]:
        """The variables that decide the role, in the order in which they are consulted."""
        return tuple(name for name in (self.gate, self.role_variable) if name)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.deciding, self.disabled)

    def role_in(self, environment: Mapping[str, str]) -> Role | None:
        """The role of a process with this environment; None where its gate is off. Raises BadRole."""
        if self.gate:
            gate = environment.get(self.gate, GATE_OFF)
            if gate not in (GATE_ON, GATE_OFF):
                raise BadRole(self.gate, gate, (GATE_ON, GATE_OFF))
            if (gate == GATE_ON) == (self.gate_on is False):
                return None
        if not self.role_variable:
            return Role.ALL
        value = environment.get(self.role_variable)
        if value is None or value not in tuple(Role):
            raise BadRole(self.role_variable, value, tuple(Role))
        return Role(value)


@dataclass(frozen=True)
class Deployment:
    files: tuple[str, ...]
    env_files: tuple[str, ...] = ()  # as Compose's --env-file
    profiles: tuple[str, ...] = ()
    scale: dict[str, int] = field(default_factory=dict)  # replicas that are set outside the files
    processes: tuple[str, ...] = ()  # application processes, besides those that the files give away
    ignore: tuple[str, ...] = ()  # what looks like one and is not, such as a migration
    runs_jobs: tuple[str, ...] = ()  # the user's word, where the files do not show which processes run the jobs

    def __post_init__(self) -> None:
        if not self.files:
            raise ValueError("a deployment needs at least one file")
        if any(count < 0 for count in self.scale.values()):
            raise ValueError("a scale cannot be negative")
