"""Which argument of a project's own decorator is the schedule, the scope, the flag and so on, from its uses."""

import re
from collections.abc import Callable

from cronctl.jobs import Scope
from cronctl.source.spec import Unknown
from cronctl.source.typescript.lang.decorator_uses import Use
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import FUNCTIONS
from cronctl.source.typescript.lang.values import Declaration, EnumMember, Record, Value, plain
from cronctl.source.typescript.options import looks_like_cron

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
    """By their paths: `0` and `1.scope` for `(at, { scope }) => ...`."""
    if not isinstance(decorator, Declaration) or decorator.node.type not in FUNCTIONS:
        return {}
    return {".".join(parameter.keys): parameter for parameter in decorator.file.scope(decorator.node).values()}


def arguments_of(evaluator: Evaluator, use: Use) -> Arguments:
    """Every argument and option of a use, with the defaults of the decorator's parameters."""
    found: Arguments = {position: evaluator.get(use.arguments, position) for position in use.arguments.fields}
    for path, parameter in parameters(use.decorator).items():
        if found.get(path) is None and "..." not in path:
            found[path] = evaluator.value_of(parameter, {parameter.node.id: use.arguments})
    for position, value in list(found.items()):
        if isinstance(value, Record) and not value.is_array and "." not in position:
            found |= {f"{position}.{key}": evaluator.get(value, key) for key in value.fields}
    return found


class Inference:
    """An argument's label is its key or its parameter's name, in lower case."""

    def __init__(self, decorator: Value, uses: list[Arguments]) -> None:
        self.given: dict[str, list[Value]] = {}
        for arguments in uses:
            for path, value in arguments.items():
                values = self.given.setdefault(path, [])
                if value is not None and not isinstance(value, Record):
                    values.append(value)
        names = {path: parameter.name for path, parameter in parameters(decorator).items()}
        self.labels = {path: _label(path.partition(".")[2] or names.get(path, "")) for path in self.given}
        self._paths: dict[str, str] = {}

    def schedules(self) -> list[str]:
        """The arguments that are somewhere given a schedule, the commonest first. `example: '0 3 * * *'` is none."""
        counts = {path: sum(looks_like_cron(plain(value)) for value in values) for path, values in self.given.items()}
        paths = [path for path, count in counts.items() if count and not SAMPLE_LABEL.fullmatch(self.labels[path])]
        return sorted(paths, key=lambda path: -counts[path])

    def names_a_schedule(self) -> bool:
        return bool(self._labelled_schedules() or self._labelled("every", float))

    def infer(self, *, trusts_labels: bool, has_queues: bool) -> dict[str, str]:
        """`trusts_labels`: other evidence says that this is a job decorator, so `cron` may be unknown everywhere."""
        self._assign("schedule", self.schedules())  # @Job('0 3 * * *')
        if trusts_labels:
            self._assign("schedule", self._labelled_schedules())  # @Job({ cron: process.env.AT })
        if trusts_labels or self._paths:
            self._assign("every", self._labelled("every", float))  # @Job({ intervalMs: 1000 })
        self._assign("scope", self._labelled("scope", str) + self._mostly(_is_scope))  # { runsOn: 'worker' }
        for option, kind in (("name", str), ("timezone", str), ("timeout", float), ("timeout_ms", float)):
            self._assign(option, self._labelled(option, kind))
        lanes = [path for path in self._labelled("lane", str) if has_queues or self.labels[path] == "lane"]
        self._assign("lane", lanes)
        self._infer_flag()
        self._infer_from_position(has_queues)
        return self._paths

    def _infer_flag(self) -> None:
        texts = [path for path, values in self.given.items() if values and _may_be(values, str)]
        self._assign("flag", [path for path in texts if FLAG_LABEL.fullmatch(self.labels[path])])  # { feature: 'pay' }
        enums = self._mostly(_is_enum_member)  # { guard: Process.PAY }, and not { priority: Priority.HIGH }
        self._assign("flag", [path for path in enums if not NOT_FLAG_LABEL.fullmatch(self.labels[path])])

    def _infer_from_position(self, has_queues: bool) -> None:
        """`@Job('Billing.collect', '* * * * *', 'billing')`: a name before the schedule, and a queue after it."""
        schedule = self._paths.get("schedule", "")
        if not schedule.isdigit():
            return
        texts = [path for path in self._mostly(lambda value: isinstance(plain(value), str)) if path.isdigit()]
        self._assign("name", [path for path in texts if path < schedule])
        if has_queues:
            self._assign("lane", [path for path in texts if path > schedule and path in self._mostly(_is_one_word)])

    def _assign(self, option: str, paths: list[str]) -> None:
        """The first of these arguments that is still free holds the option, unless another already does."""
        free = [path for path in paths if path not in self._paths.values()]
        if free:
            self._paths.setdefault(option, free[0])

    def _labelled_schedules(self) -> list[str]:
        return [path for path in self._labelled("schedule", str) if path not in self._mostly(_is_unlike_cron)]

    def _labelled(self, option: str, kind: type) -> list[str]:
        paths = [path for path, label in self.labels.items() if re.fullmatch(LABELS[option], label)]
        return [path for path in paths if not self.given[path] or _may_be(self.given[path], kind)]

    def _mostly(self, test: Callable[[Value], bool]) -> list[str]:
        """The arguments of whose known values more than half pass."""
        paths = []
        for path, values in self.given.items():
            known = [value for value in values if not isinstance(value, Unknown)]
            if sum(map(test, known)) > len(known) / 2:
                paths.append(path)
        return paths


def option_labelled(name: str) -> str | None:
    """`timezone` for `tz`, and `lane` for `queueName`."""
    return next((option for option, labels in LABELS.items() if re.fullmatch(labels, _label(name))), None)


def _is_one_word(value: Value) -> bool:
    written = plain(value)
    return isinstance(written, str) and " " not in written


def _is_unlike_cron(value: Value) -> bool:
    """A mistyped schedule still has a star, a number or an `@`. `schedule: 'own'` is something else."""
    written = plain(value)
    return isinstance(written, str) and not re.search(r"[*@\d]", written)


def _label(name: str) -> str:
    return name.lower().replace("_", "")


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
    scope = as_scope(value)
    return isinstance(scope, str) and scope in SCOPES


def _is_enum_member(value: Value) -> bool:
    return isinstance(value, EnumMember) and value.owner.node.type == "enum_declaration"
