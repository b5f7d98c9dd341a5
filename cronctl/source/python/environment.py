"""Values from the environment. They are unknown, except in the reading that takes every variable to be unset."""

from cronctl.source.python.operators import compute
from cronctl.source.python.values import Arguments, Expr, External, Made, Scalar, Unknown, Value

READERS = ("os.environ.get", "os.environ.setdefault", "os.getenv", "decouple.config", "environ.Env", "environs.Env")
REASON = "comes from the environment"


def from_environment(name: str) -> Unknown:
    return Unknown(f"{name} {REASON}", is_cause=True)


def is_reader(callee: Value) -> bool:
    """`os.getenv`, or the `env` and `env.int` of django-environ and environs."""
    if isinstance(callee, External):
        return callee.name.startswith(READERS) and not callee.name.endswith(".Env")
    return isinstance(callee, Made) and callee.maker in READERS


def variable(callee: Value, arguments: Arguments, call: Expr) -> Value:
    name = arguments.get("key", 0)
    # Calling django-environ's `env` itself takes a cast before the default.
    is_cast_first = isinstance(callee, Made) and callee.maker == "environ.Env"
    default = arguments.get("default", 2 if is_cast_first else 1)
    is_optional = default is not None or (isinstance(callee, External) and callee.name.startswith("os."))
    if call.module.project.assumes_defaults and is_optional:
        is_number = arguments.get("cast") == External("builtins.int")
        return compute(int, call, default) if is_number else default
    label = f"`{name}`" if isinstance(name, str) else call.quoted
    return from_environment(f"{label} (default {default!r})" if isinstance(default, str | int | float) else label)


def pydantic_field(declared: Value, at: Expr) -> Value:
    """A field of a settings class, which the variable of its name replaces."""
    if not at.module.project.assumes_defaults:
        return from_environment(at.quoted)
    is_field = isinstance(declared, Made) and declared.maker.endswith(".Field")
    default = declared.arguments.get("default", 0) if isinstance(declared, Made) and is_field else declared
    return default if isinstance(default, Scalar) else at.unknown()
