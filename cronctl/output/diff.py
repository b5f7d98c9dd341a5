"""The changes between two inventories, for a terminal and for a pull-request comment."""

from collections.abc import Iterator

from cronctl.diff import InventoryDiff, JobPair, aspects, removal_consequence
from cronctl.document.markdown import code, table, text
from cronctl.jobs import Job, Place
from cronctl.output.terminal import Styled, say, say_wrapped
from cronctl.text.words import plural


def print_diff(diff: InventoryDiff, before: str, after: str, why_short: str | None) -> None:
    for job in diff.added:
        _print_job(Styled("+ added   ", "green"), job.name, job.place, [_describe(job)])
    for job in diff.removed:
        _print_job(Styled("- removed ", "red"), job.name, job.place, _removal_lines(job))
    for pair in diff.renamed:
        title = f"{pair.before.name} -> {pair.after.name}"
        _print_job(Styled("~ renamed ", "yellow"), title, pair.after.place, _change_lines(pair))
    for pair in diff.changed:
        _print_job(Styled("~ changed ", "yellow"), pair.after.name, pair.after.place, _change_lines(pair))
    for sign in diff.newly_passed_over:
        _print_job(Styled("? unread  ", "yellow"), sign.what, f"{sign.file}:{sign.line}", [])
    for caveat in _caveats(diff, why_short):
        say_wrapped(caveat, "yellow")
    say_wrapped(f"{_summary(diff)}, from {before} to {after}.")


def diff_markdown(diff: InventoryDiff, before: str, after: str, why_short: str | None) -> str:
    blocks = ["### Scheduled jobs", f"{_summary(diff)}, from {text(before)} to {text(after)}."]
    rows = list(_markdown_rows(diff))
    if rows:
        blocks.append(table(["Change", "Job", "Details", "File"], rows))
    blocks += map(text, _caveats(diff, why_short))
    return "\n\n".join(blocks)


def _summary(diff: InventoryDiff) -> str:
    if not (diff.added or diff.removed or diff.renamed or diff.changed):
        return f"No changes to {plural(diff.unchanged, 'job')}"
    return (
        f"{len(diff.added):,} added, {len(diff.removed):,} removed, {len(diff.renamed):,} renamed, "
        f"{len(diff.changed):,} changed, {diff.unchanged:,} unchanged"
    )


def _caveats(diff: InventoryDiff, why_short: str | None) -> Iterator[str]:
    if diff.uncompared:
        yield f"{plural(len(diff.uncompared), 'unresolved schedule')} could not be compared."
    if why_short:
        yield why_short


def _print_job(label: Styled, title: str, place: Place | str, details: list[str]) -> None:
    say_wrapped(title, "bold", label=label)
    say("  ", Styled(str(place), "cyan"))
    for detail in details:
        say_wrapped(detail, indent=2, hanging=2)
    say()


def _describe(job: Job) -> str:
    """Such as "daily at 09:00, time zone UTC, scope worker, no flag"."""
    values = aspects(job)
    values["time zone"] = job.timezone  # only one that the job gives itself
    parts = [values.pop("schedule") or ""]
    parts += [f"{aspect} {value}" for aspect, value in values.items() if value]
    if job.takes_flag and not values["flag"]:
        parts.append("no flag")
    if job.registered is False:
        parts.append("never registered")
    return ", ".join(parts)


def _removal_lines(job: Job) -> list[str]:
    return [line for line in (_describe(job), removal_consequence(job)) if line]


def _change_lines(pair: JobPair) -> list[str]:
    lines = [f"{change.aspect}: {change.before or 'none'} -> {change.after or 'none'}" for change in pair.changes]
    if pair.consequence:
        lines.append(pair.consequence)
    return lines


def _markdown_rows(diff: InventoryDiff) -> Iterator[tuple[str, str, str, str]]:
    for job in diff.added:
        yield "Added", code(job.name), text(_describe(job)), code(job.file)
    for job in diff.removed:
        yield "**Removed**", code(job.name), "<br>".join(map(text, _removal_lines(job))), code(job.file)
    for pair in diff.renamed:
        names = f"{code(pair.before.name)} → {code(pair.after.name)}"
        yield "Renamed", names, _markdown_changes(pair), code(pair.after.file)
    for pair in diff.changed:
        yield "Changed", code(pair.after.name), _markdown_changes(pair), code(pair.after.file)
    for sign in diff.newly_passed_over:
        yield "**Unread**", "", text(sign.what), code(sign.file)


def _markdown_changes(pair: JobPair) -> str:
    lines = [
        f"{change.aspect}: {text(change.before or 'none')} → **{text(change.after or 'none')}**"
        for change in pair.changes
    ]
    if pair.consequence:
        lines.append(text(pair.consequence))
    return "<br>".join(lines)
