"""Whether Nest makes a call while the application starts."""

from tree_sitter import Node

from cronctl.source.typescript.lang.callers import callers
from cronctl.source.typescript.lang.conditions import both, branches_around, condition_of, either
from cronctl.source.typescript.lang.loops import looped_over
from cronctl.source.typescript.lang.syntax import CLASSES, FUNCTIONS, name_of
from cronctl.source.typescript.lang.values import Declaration, Expression
from cronctl.source.typescript.nest.copies import Copy
from cronctl.source.typescript.nest.module_graph import ModuleHolder, is_module
from cronctl.source.typescript.nest.registration import Explorer, Registry, Verdict

BOOT_METHODS = {"constructor", "onModuleInit", "onApplicationBootstrap"}
MAX_BOOT_DEPTH = 3
UNTRACED = Verdict(None, "it is registered when its code runs, which was not traced to boot")


def runs_at_boot(registry: Registry, call: Expression, depth: int = 0) -> Verdict:
    """True if the call is made at boot, where its `condition` holds. Any other may be made, and so is unknown."""
    verdict = _traced(registry, call, depth)
    verdict = verdict._replace(condition=both(verdict.condition, condition_of(call)))
    if branches_around(call):  # branches may exclude each other, so its name clashes in no application
        return verdict._replace(application=None)
    return verdict


def _traced(registry: Registry, call: Expression, depth: int) -> Verdict:
    method = _calling_method(call)
    cls = call.file.enclosing(call.node, CLASSES)
    if not method or not cls or depth > MAX_BOOT_DEPTH:
        return UNTRACED
    if name_of(method) not in BOOT_METHODS:  # onModuleInit() { this.schedule(); }
        calls = [at for at in callers(registry.evaluator, call._replace(node=method)) if at.file is call.file]
        verdicts = [runs_at_boot(registry, at, depth + 1) for at in calls]
        certain = [verdict for verdict in verdicts if verdict.registered]
        if not certain:
            return UNTRACED
        return certain[0]._replace(condition=either(verdict.condition for verdict in certain))
    module = call.file.binding_of(cls)
    if module and is_module(cls):
        loaders = registry.graph.loaders(ModuleHolder(module))
        objects = tuple(Copy(each, condition, call.place, "", module.name) for each, condition in loaders.items())
        if not objects:
            return UNTRACED
        return Verdict(True, application=objects[0].application.file, instances=objects)
    return registry.verdict(Declaration(call.file, cls), None, Explorer(name_of(method), skips_per_request=False))


def _calling_method(call: Expression) -> Node | None:
    """The method that makes a call itself or in a `forEach`. A call in any other callback may come later, or never."""
    for outer in call.file.ancestors(call.node):
        if outer.type == "method_definition":
            return outer
        if outer.type in FUNCTIONS and not looped_over(call._replace(node=outer)):
            return None
    return None
