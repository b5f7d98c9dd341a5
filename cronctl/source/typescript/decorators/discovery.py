"""Finding the decorators that declare jobs, among all that a project uses."""

from collections import defaultdict

from cronctl.source.typescript.decorators.job_decorator import JobDecorator, Setting
from cronctl.source.typescript.frameworks.nest_schedule import is_native
from cronctl.source.typescript.lang.decorator_uses import Use, definition, uses_in
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import callee, field
from cronctl.source.typescript.lang.values import Declaration, Expression, External
from cronctl.source.typescript.survey import Survey


class DecoratorFinder:
    def __init__(self, setting: Setting) -> None:
        self.setting, self.evaluator, self.forwarding = setting, setting.evaluator, setting.forwarding
        self.program = self.evaluator.program

    def find(self, survey: Survey) -> list[JobDecorator]:
        suspects = survey.suspects(self.program)
        candidates = self._candidates(suspects)
        # One use was enough to tell what a decorator is. Those that declare jobs are now read wherever they are.
        wanted = [
            candidate for candidate in candidates if candidate.declares_jobs or self._inner(candidate, candidates)
        ]
        names = {use.name for candidate in wanted for use in candidate.uses}
        more = [(p, name) for name in names for p in survey.decorated[name.encode()] if name not in suspects.get(p, ())]
        for path, name in more:
            suspects.setdefault(path, []).append(name)
        candidates = self._candidates(suspects) if more else candidates
        return self._with_shorthands(candidates)

    def _candidates(self, suspects: dict[str, list[str]]) -> list[JobDecorator]:
        groups: defaultdict[object, list[Use]] = defaultdict(list)
        for file in self.program.files(sorted(suspects)):
            for name in suspects[file.path]:
                uses = [self._applied(use) for use in uses_in(self.evaluator, file, name)]
                # On a property, a schedule is a field's default or example, unless it was meant for Nest.
                uses = [use for use in uses if not use.is_on_property or is_native(use.decorator)]
                if uses:
                    made_by = uses[0].decorator
                    outside = made_by if isinstance(made_by, External) else name
                    groups[definition(self.evaluator, uses[0]) or outside] += uses
        return [
            JobDecorator(self.setting, uses, key if isinstance(key, Binding) else None) for key, uses in groups.items()
        ]

    def _applied(self, use: Use) -> Use:
        """`@Nightly`, after `const Nightly = Cron(...)`, is a use of what it was made with."""
        if isinstance(use.decorator, Declaration | External) or use.arguments.fields:
            return use
        made = definition(self.evaluator, use)
        call = field(made.node, "value") if made else None
        if not made or not call or call.type != "call_expression":
            return use
        at = Expression(made.file, call)
        return use._replace(decorator=self.evaluator.value(at.at(callee(call))), arguments=self.evaluator.arguments(at))

    def _inner(self, outer: JobDecorator, candidates: list[JobDecorator]) -> JobDecorator | None:
        """The job decorator of the project's that another one applies."""
        use = outer.uses[0]
        reached = [inner for inner, _ in self.forwarding.reached(use.decorator, use.arguments)][1:]
        others = (other for other in candidates if other is not outer and other.uses[0].decorator in reached)
        return next((other for other in others if other.declares_jobs and not other.forwards), None)

    def _with_shorthands(self, candidates: list[JobDecorator]) -> list[JobDecorator]:
        """A use of `Hourly = (scope) => AppCron(EVERY_HOUR, { scope })` counts as one of AppCron."""
        shorthands = [(outer, inner) for outer in candidates if (inner := self._inner(outer, candidates))]
        for outer, inner in shorthands:
            for use in outer.uses:
                made_by = inner.uses[0].decorator
                given = next(g for each, g in self.forwarding.reached(use.decorator, use.arguments) if each == made_by)
                inner.uses.append(use._replace(decorator=made_by, arguments=given))
        folded = [outer for outer, _ in shorthands]
        return [candidate for candidate in candidates if candidate not in folded and candidate.declares_jobs]
