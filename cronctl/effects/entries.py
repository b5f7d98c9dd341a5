"""Where running starts: a job's handler, a request, or an event."""

from collections.abc import Iterator

from tree_sitter import Node

from cronctl.effects.classes import Class
from cronctl.effects.declarations import Declarations
from cronctl.effects.functions import evaluate
from cronctl.effects.routines import Routines
from cronctl.effects.values import ClassInstance, Function, Text, Value, bare, item_of, options_of
from cronctl.jobs import Place
from cronctl.source.search import holds, paths_holding
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import FUNCTIONS, argument_nodes, decorator_name, line, name_of, text

ROUTES = {"Get", "Post", "Put", "Patch", "Delete", "All", "Head", "Options", "Sse"}
ROUTES |= {"Query", "Mutation", "Subscription", "ResolveField", "SubscribeMessage"}
# A method that Nest calls for each request, and the word in the class's heading that makes it so.
HOOKS = {
    "canActivate": "",
    "intercept": "",
    "handleConnection": "",
    "handleDisconnect": "",
    "use": "Middleware",
    "validate": "PassportStrategy",
    "transform": "PipeTransform",
}
BUS_HANDLERS = {"CommandHandler": "execute", "QueryHandler": "execute", "EventsHandler": "handle"}
SERVES = (b"@Controller", b"@Resolver", b"Gateway(", b"canActivate", b"intercept(", b"Middleware", b"PassportStrategy")


def is_front_end(data: bytes) -> bool:
    """Angular has guards, interceptors and subscriptions too."""
    return holds(data, b"@angular/")


def _classes(declarations: Declarations, *words: bytes) -> Iterator[Class]:
    program = declarations.program
    holding = paths_holding(program.sources, *words)
    for file in program.files(path for path in holding if not is_front_end(program.sources[path])):
        yield from (cls for cls in declarations.objects.classes_in(file) if not cls.is_stand_in)


def _on_each_object(declarations: Declarations, cls: Class, name: str) -> list[Function]:
    """A method, as each concrete class that inherits it runs it."""
    concrete = [one for one in (cls, *declarations.objects.subtypes(cls.file, cls.node)) if not one.is_abstract] or [
        cls
    ]
    methods = [bare(declarations.member(declarations.objects.singleton(one), name)) for one in concrete]
    return [method for method in methods if type(method) is Function]


def request_entries(declarations: Declarations) -> Iterator[Function]:
    for cls in _classes(declarations, *SERVES, b"PipeTransform"):
        heading = cls.name + text(cls.extends) + text(cls.implements)
        for name, member in cls.members.items():
            decorators = {decorator_name(decorator) for decorator in cls.decorated.get(member, ())}
            # @Endpoint(...) on a controller is the project's own wrapper of a route
            is_wrapped = "Controller" in cls.decorators and any(map(_is_route_like, decorators))
            if decorators & ROUTES or is_wrapped or (name in HOOKS and HOOKS[name] in heading):
                yield from _on_each_object(declarations, cls, name)


def _is_route_like(name: str) -> bool:
    return name.endswith((*ROUTES, "Route", "Endpoint"))


def register_handlers(routines: Routines) -> None:
    """Notes who listens to each event, command and subject."""
    declarations = routines.declarations
    for cls in _classes(declarations, b"@OnEvent", b"Handler("):
        for name, method in BUS_HANDLERS.items():
            for message in _decorator_arguments(routines, cls, cls.decorators.get(name)):
                if type(message) is ClassInstance:
                    routines.listeners.by_message[message.cls] += _on_each_object(declarations, cls, method)
        for member, decorators in cls.decorated.items():
            for decorator in decorators:
                if decorator_name(decorator) == "OnEvent":
                    for event in _event_names(_decorator_arguments(routines, cls, decorator)):
                        routines.listeners.by_event[event] += _on_each_object(declarations, cls, name_of(member))
    for cls in _classes(declarations, b".subscribe("):
        for name, member in cls.members.items():
            if cls.file.data.find(b".subscribe(", *member.byte_range) >= 0:
                for function in _on_each_object(declarations, cls, name):
                    routines.summary(function)


def _decorator_arguments(routines: Routines, cls: Class, decorator: Node | None) -> list[Value]:
    nodes = argument_nodes(decorator and decorator.named_children[0])
    return [bare(evaluate(routines, cls.file, node, routines.declarations.objects.static(cls), cls)) for node in nodes]


def _event_names(arguments: list[Value]) -> list[str]:
    """A name that cannot be read may be any."""
    events = arguments[:1] if type(arguments[0]) is Text else options_of(item_of(arguments[0]))
    return [event.text if type(event) is Text and "${" not in event.text else "*" for event in events]


def job_handlers(declarations: Declarations, file: File, handler: Place) -> list[Function]:
    """The method at this place, on each object that has it; or the function there."""
    for cls in declarations.objects.classes_in(file):
        if not line(cls.node) <= handler.line <= cls.node.end_point[0] + 1:
            continue
        for name, member in cls.members.items():
            if line(member) == handler.line and name != "constructor" and member.type == "method_definition":
                return _on_each_object(declarations, cls, name)
        return _function_at(file, cls.node, handler, declarations.objects.singleton(cls), cls)
    return []


def _function_at(file: File, within: Node, handler: Place, this: ClassInstance, cls: Class) -> list[Function]:
    functions = [node for node in file.descendants(within, FUNCTIONS) if line(node) == handler.line]
    return [Function(file, node, f"a callback in {cls.name}", this, cls) for node in functions[-1:]]
