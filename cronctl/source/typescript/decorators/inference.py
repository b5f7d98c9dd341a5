"""Which argument of a project's own decorator is the schedule, the scope, the flag and so on, from its uses."""

import re
from collections import defaultdict
from collections.abc import Callable

from cronctl.jobs import Scope
from cronctl.source.typescript.fields import looks_like_cron
from cronctl.source.typescript.lang.decorator_uses import Use
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import FUNCTIONS
from cronctl.source.typescript.lang.values import Declaration, EnumMember, Record, Unknown, Value, plain
from cronctl.source.typescript.lang.variables import value_of

Arguments = dict[str, Value]  # one use's, by `0` or `1.scope`
SCOPES = frozenset(Scope)
LABELS = {
    "schedule": r"cron|(?:cron|schedule)?(?:expr|expression|pattern)|crontime|schedule",
    "every": r"(?:every|interval|period)(?:ms|millis)?",
    "name": r"(?:job|task|scheduler)?(?:name|id|key)",
    "scope": r"(?:cron|job)?scope",
    "timeout": r"timeout(?:s|secs?|seconds)?",
    "timeout_ms": r"timeout(?:ms|millis|milliseconds)",
    "timezone": r"tz|(?:time)?zone",
    "lane": r"lane|queue(?:name)?",
}
FLAG_LABEL = re.compile(r"process|feature|\w*(?:flag|switch|toggle)(?:name|key|id)?")
NOT_FLAG_LABEL = re.compile(r"priority|level|severity|mode|type|policy|strategy|unit|env|environment|queue")
SAMPLE_LABEL = re.compile(r"examples?|default(?:value)?|description|summary|placeholder")


def parameters(decorator: Value) -> dict[str, Binding]:
    if not isinstance(decorator, Declaration) or decorator.node.type not in FUNCTIONS:
        return {}
    return {".".join(key for key, _ in p.steps): p for p in decorator.file.scope(decorator.node).values()}


def arguments_of(evaluator: Evaluator, use: Use) -> Arguments:
    """Every argument and option of a use, with the defaults of the decorator's parameters."""
    found: Arguments = {position: evaluator.get(use.arguments, position) for position in use.arguments.fields}
    for path, parameter in parameters(use.decorator).items():
        if found.get(path) is None and "..." not in path:
            found[path] = value_of(evaluator, parameter, {parameter.node.id: use.arguments})
    for position, value in list(found.items()):
        if isinstance(value, Record) and not value.is_array and "." not in position:
            found |= {f"{position}.{key}": evaluator.get(value, key) for key in value.fields}
    return found


def argument(evaluator: Evaluator, use: Use, arguments: Arguments, path: str) -> Value:
    found = arguments.get(path)
    return evaluator.get(use.arguments, *path.split(".")) if found is None else found


class Inference:
    def __init__(self, decorator: Value, uses: list[Arguments]) -> None:
        self.given: defaultdict[str, list[Value]] = defaultdict(list)
        for arguments in uses:
            for path, value in arguments.items():
                self.given[path] += [] if value is None or isinstance(value, Record) else [value]
        named = parameters(decorator)
        self.labels = {
            path: _label(path.partition(".")[2] or (named[path].name if path in named else "")) for path in self.given
        }
        self.roles: dict[str, str] = {}

    def schedules(self) -> list[str]:
        """The arguments that are somewhere given a schedule, the commonest first."""
        counts = {path: sum(looks_like_cron(plain(value)) for value in values) for path, values in self.given.items()}
        paths = [path for path, count in counts.items() if count and not SAMPLE_LABEL.fullmatch(self.labels[path])]
        return sorted(paths, key=lambda path: -counts[path])

    def names_a_schedule(self) -> bool:
        return bool(self._labelled_schedules() or self._labelled("every", float))

    def infer(self, *, trusts_labels: bool, has_queues: bool) -> dict[str, str]:
        """`trusts_labels`: other evidence says that this is a job decorator, so `cron` may be unknown everywhere."""
        self._take("schedule", self.schedules())
        if trusts_labels:
            self._take("schedule", self._labelled_schedules())
        if trusts_labels or self.roles:
            self._take("every", self._labelled("every", float))
        self._take("scope", self._labelled("scope", str) + self._where(_is_scope))
        for role, kind in (("name", str), ("timezone", str), ("timeout", float), ("timeout_ms", float)):
            self._take(role, self._labelled(role, kind))
        self._take("lane", [path for path in self._labelled("lane", str) if has_queues or self.labels[path] == "lane"])
        flags = [path for path, values in self.given.items() if values and _may_be(values, str)]
        self._take("flag", [path for path in flags if FLAG_LABEL.fullmatch(self.labels[path])])
        enums = self._where(_is_enum_member)
        self._take("flag", [path for path in enums if not NOT_FLAG_LABEL.fullmatch(self.labels[path])])
        if (position := self.roles.get("schedule", "")).isdigit():
            texts = [path for path in self._where(lambda value: isinstance(plain(value), str)) if path.isdigit()]
            self._take("name", [path for path in texts if path < position])
            words = self._where(lambda value: isinstance(text := plain(value), str) and " " not in text)
            self._take("lane", [path for path in texts if path > position and has_queues and path in words])
        return self.roles

    def _take(self, role: str, paths: list[str]) -> None:
        if free := [path for path in paths if path not in self.roles.values()]:
            self.roles.setdefault(role, free[0])

    def _labelled_schedules(self) -> list[str]:
        """A mistyped schedule still has a star, a number or an `@`. `schedule: 'own'` is something else."""
        words = self._where(lambda value: isinstance(text := plain(value), str) and not re.search(r"[*@\d]", text))
        return [path for path in self._labelled("schedule", str) if path not in words]

    def _labelled(self, role: str, kind: type) -> list[str]:
        paths = [path for path, label in self.labels.items() if re.fullmatch(LABELS[role], label)]
        return [path for path in paths if not self.given[path] or _may_be(self.given[path], kind)]

    def _where(self, test: Callable[[Value], bool]) -> list[str]:
        """The arguments whose known values mostly pass."""
        known = {path: [v for v in values if not isinstance(v, Unknown)] for path, values in self.given.items()}
        return [path for path, values in known.items() if 2 * sum(map(test, values)) > len(values)]


def _label(name: str) -> str:
    return name.lower().replace("_", "")


def role_of(name: str) -> str | None:
    return next((role for role, labels in LABELS.items() if re.fullmatch(labels, _label(name))), None)


def _may_be(values: list[Value], kind: type) -> bool:
    return any(
        isinstance(value, EnumMember) or not isinstance(value, str | float | bool) or type(value) is kind
        for value in values
    )


def as_scope(value: Value) -> Value:
    """An enum may spell `worker` as 'WORKER', or as the number behind `Worker`."""
    if isinstance(value, EnumMember):
        spellings = (str(value.value).lower(), value.key.lower())
        return next((spelling for spelling in spellings if spelling in SCOPES), plain(value))
    return value


def _is_scope(value: Value) -> bool:
    return isinstance(scope := as_scope(value), str) and scope in SCOPES


def _is_enum_member(value: Value) -> bool:
    return isinstance(value, EnumMember) and value.owner.node.type == "enum_declaration"
