"""What stands between a decorated method and its first run: other decorators, its options and the wiring."""

from dataclasses import replace

from cronctl.jobs import Place, State
from cronctl.source.spec import JobSpec, Unknown
from cronctl.source.typescript.decorators.job_decorator import JobDecorator
from cronctl.source.typescript.faults import never_registered
from cronctl.source.typescript.frameworks.nest_schedule import is_native, with_native_options
from cronctl.source.typescript.lang.conditions import negated, source_of
from cronctl.source.typescript.lang.decorator_uses import Use
from cronctl.source.typescript.lang.syntax import text
from cronctl.source.typescript.lang.values import Expression, Record
from cronctl.source.typescript.nest.registration import Verdict
from cronctl.source.typescript.nest.replaced_method import replacement_above
from cronctl.source.typescript.nest.schedule_module import SWITCHES, ScheduleModules
from cronctl.source.typescript.nest.starts import on_condition, with_own_scheduler, with_schedule_module
from cronctl.source.typescript.options import JobOptions


def when_started(
    spec: JobSpec, verdict: Verdict, modules: ScheduleModules, decorator: JobDecorator, use: Use, options: JobOptions
) -> JobSpec:
    scope = verdict.request_scope
    if scope and verdict.why:
        help = "move the job to a singleton, which can get a request-scoped service from ModuleRef.resolve()"
        return never_registered(spec, verdict.why, scope.cause, help, is_proved=scope.is_proved)
    if spec.registered is False:
        return spec
    spec = _with_method_checked(spec, decorator, use)
    if spec.registered is False:
        return spec
    if not decorator.forwards:
        return with_own_scheduler(spec, verdict, modules.program)
    spec = with_native_options(spec, options, modules.program.packages, text(use.node))
    spec = _with_disabled(spec, decorator, use, options)
    spec = on_condition(spec, decorator.context.forwarding.condition(use.decorator))
    switch = next((SWITCHES[option] for option in SWITCHES if option in options), SWITCHES["schedule"])
    return with_schedule_module(spec, verdict, modules, switch)


def _with_method_checked(spec: JobSpec, decorator: JobDecorator, use: Use) -> JobSpec:
    replacement = replacement_above(decorator.evaluator, use)
    if replacement is None:
        return spec
    definition = decorator.declaration and text(decorator.declaration.node)
    if not decorator.forwards and "SetMetadata" not in (definition or ""):  # it may store the job on the class
        return spec
    why = f"{replacement.decorator} replaces the method after {spec.via} has stored its schedule on it"
    help = f"put {spec.via} above {replacement.decorator}"
    return never_registered(spec, why, Place(spec.file, spec.line), help, is_proved=replacement.is_proved)


def _with_disabled(spec: JobSpec, decorator: JobDecorator, use: Use, options: JobOptions) -> JobSpec:
    disabled = options.get("disabled")
    if isinstance(disabled, Unknown):
        return on_condition(spec, (negated(_disabled_as_written(decorator, use)),))
    if disabled is not True:
        return spec
    why = "it is declared with `disabled: true`, and runs only if other code starts it"
    return replace(spec, registered=None, why_unregistered=why, state=State.DISABLED, condition="disabled: true")


def _disabled_as_written(decorator: JobDecorator, use: Use) -> str:
    for function, arguments in decorator.context.forwarding.applied(use.decorator, use.arguments):
        options = decorator.evaluator.get(arguments, "1")
        if is_native(function) and isinstance(options, Record):
            written = options.fields.get("disabled")
            if isinstance(written, Expression):
                return source_of(written.file, written.node, decorator.evaluator.program)
    return "its options have `disabled`"
