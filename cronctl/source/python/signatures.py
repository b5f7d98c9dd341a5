"""Whether a call's arguments fit what it calls."""

from collections.abc import Collection

from cronctl import rules
from cronctl.errors import did_you_mean
from cronctl.jobs import Fault
from cronctl.source.python.declarations import PythonJob, fault_at
from cronctl.source.python.lang.arguments import bind
from cronctl.source.python.lang.syntax import field, name_of, one_line
from cronctl.source.python.lang.values import Arguments, Definition, DictValue, Expr, ListValue, as_dict, as_list


def rejected_keyword(title: str, keywords: DictValue, known: Collection[str]) -> str | None:
    """Why a library's call raises TypeError, where it is sure to be given a keyword that it does not take."""
    for entry in keywords.entries:
        keyword = entry.key.value
        if isinstance(keyword, str) and keyword not in known and entry.is_certain:
            return f"{title} takes no `{keyword}`, and raises TypeError.{did_you_mean(keyword, known)}"
    return None


def passed_arguments(args: Expr | None, kwargs: Expr | None) -> Arguments:
    """What a scheduler calls a job with, given its `args` and `kwargs`."""
    positional, keywords = ListValue(), DictValue()
    if args and isinstance(args.value, str):  # ("eu") lacks its comma, and is unpacked letter by letter
        positional = ListValue(tuple(map(args.with_value, args.value)))
    elif args and args.value is not None:
        positional = as_list(args)
    if kwargs and kwargs.value is not None:
        keywords = as_dict(kwargs)
    return Arguments(positional, keywords)


def wrong_arguments(job: PythonJob, function: Definition) -> Fault | None:
    passed = job.passes
    if not passed or not passed.positional.is_fully_known or not passed.keywords.is_exact:
        return None
    if function.is_class or passed.keywords.unknown_keys or bind(function, passed, job.at):
        return None
    node = function.at.node
    given = [f"{len(passed.positional.items)} by position"] if passed.positional.items else []
    given += [f"`{keyword}`" for keyword in passed.keywords.by_key]
    signature = name_of(node) + one_line(field(node, "parameters"))
    detail = f"`{signature}` at {function.at.place} is given {', '.join(given) or 'no arguments'}"
    message = "{jobs} passes arguments that its function does not take"
    return fault_at(job.at, rules.WRONG_ARGUMENTS, message, detail, "correct the job's `args` or `kwargs`")
