"""Values from the environment. They are unknown, except in the reading that takes every variable to be unset."""

from cronctl.source.python.lang.operators import compute
from cronctl.source.python.lang.syntax import quoted
from cronctl.source.python.lang.values import Arguments, CallResult, Expr, ExternalName, Scalar, Value
from cronctl.source.spec import from_environment

ENV_CLASSES = ("environ.Env", "environs.Env")  # of django-environ and environs
READERS = ("os.environ.get", "os.environ.setdefault", "os.getenv", "decouple.config", *ENV_CLASSES)


def reads_environment(callee: Value) -> bool:
    """`os.getenv`, or `env` and `env.int` after `env = environ.Env()`."""
    if isinstance(callee, ExternalName):
        return callee.name.startswith(READERS) and not callee.name.endswith(".Env")
    return isinstance(callee, CallResult) and callee.made_by in ENV_CLASSES


def read_variable(callee: Value, arguments: Arguments, call: Expr) -> Value:
    name = arguments.get("key", 0)
    default = arguments.get("default", 1)
    if isinstance(callee, CallResult) and callee.made_by == "environ.Env":  # env("N", int, 5)
        default = arguments.get("default", 2)
    is_optional = default is not None or (isinstance(callee, ExternalName) and callee.name.startswith("os."))
    if call.program.assumes_defaults and is_optional:
        if arguments.get("cast") == ExternalName("builtins.int"):
            return compute(int, call, default)
        return default
    variable, label = None, quoted(call.node)
    if isinstance(name, str):
        variable, label = name, f"`{name}`"
    return from_environment(label, variable)


def settings_field(name: str, declared: Value, at: Expr) -> Value:
    """A field of pydantic's BaseSettings, which the variable of its name replaces."""
    if not at.program.assumes_defaults:
        return from_environment(quoted(at.node), name)
    if isinstance(declared, CallResult) and declared.made_by.endswith(".Field"):
        declared = declared.arguments.get("default", 0)
    if isinstance(declared, Scalar):
        return declared
    return at.unknown()
