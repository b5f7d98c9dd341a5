"""The changes between two inventories, for a terminal and for a pull-request comment."""

from cronctl.diff import Change, Difference, Pair, aspects, removal_consequence
from cronctl.document.markdown import code, table, text
from cronctl.jobs import Job
from cronctl.output.prose import say_wrapped
from cronctl.output.terminal import Style, Styled, say
from cronctl.text.words import plural


def summary(difference: Difference) -> str:
    kinds = {kind: len(getattr(difference, kind)) for kind in ("added", "removed", "renamed", "changed")}
    if not any(kinds.values()):
        return f"No changes to {plural(difference.unchanged, 'job')}"
    return ", ".join(f"{count:,} {kind}" for kind, count in (kinds | {"unchanged": difference.unchanged}).items())


def _uncompared(difference: Difference) -> str:
    return f"{plural(len(difference.uncompared), 'unresolved schedule')} could not be compared."


def print_difference(difference: Difference, before: str, after: str) -> None:
    for job in difference.added:
        _print_job("+ added   ", "green", job.name, job, [_described(job)])
    for job in difference.removed:
        _print_job("- removed ", "red", job.name, job, _removal(job))
    for pair in difference.renamed:
        _print_job("~ renamed ", "yellow", f"{pair.before.name} -> {pair.after.name}", pair.after, _changes(pair))
    for pair in difference.changed:
        _print_job("~ changed ", "yellow", pair.after.name, pair.after, _changes(pair))
    say_wrapped(f"{summary(difference)}, from {before} to {after}.")
    if difference.uncompared:
        say(_uncompared(difference))


def _print_job(label: str, style: Style, title: str, job: Job, details: list[str]) -> None:
    say_wrapped(title, "bold", label=Styled(label, style))
    say("  ", Styled(f"{job.file}:{job.line}", "cyan"))
    for detail in details:
        say_wrapped(detail, indent=2, hanging=2)
    say()


def _described(job: Job) -> str:
    found = aspects(job)
    parts = [found.pop("schedule") or ""]
    found["time zone"] = job.timezone
    parts += [f"{aspect} {value}" for aspect, value in found.items() if value]
    parts += ["no flag"] if job.takes_flag and not found["flag"] else []
    return ", ".join([*parts, *(["never registered"] if job.registered is False else [])])


def _removal(job: Job) -> list[str]:
    return [line for line in (_described(job), removal_consequence(job)) if line]


def _changes(pair: Pair) -> list[str]:
    lines = [f"{change.aspect}: {change.before or 'none'} -> {change.after or 'none'}" for change in pair.changes]
    return [*lines, pair.consequence] if pair.consequence else lines


def difference_markdown(difference: Difference, before: str, after: str) -> str:
    blocks = ["### Scheduled jobs", f"{summary(difference)}, from {text(before)} to {text(after)}."]
    rows = [
        *(("Added", code(job.name), text(_described(job)), code(job.file)) for job in difference.added),
        *(
            ("**Removed**", code(job.name), "<br>".join(map(text, _removal(job))), code(job.file))
            for job in difference.removed
        ),
        *(_pair_row("Renamed", pair) for pair in difference.renamed),
        *(_pair_row("Changed", pair) for pair in difference.changed),
    ]
    blocks += [table(["Change", "Job", "Details", "File"], rows)] if rows else []
    blocks += [text(_uncompared(difference))] if difference.uncompared else []
    return "\n\n".join(blocks)


def _pair_row(kind: str, pair: Pair) -> tuple[str, str, str, str]:
    names = " → ".join(map(code, dict.fromkeys((pair.before.name, pair.after.name))))
    details = [*map(_change_markdown, pair.changes), *([text(pair.consequence)] if pair.consequence else [])]
    return kind, names, "<br>".join(details), code(pair.after.file)


def _change_markdown(change: Change) -> str:
    return f"{change.aspect}: {text(change.before or 'none')} → **{text(change.after or 'none')}**"
