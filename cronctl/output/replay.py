"""What a replay will do and what it did, for a terminal and as JSON."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC

from cronctl.lifecycle.day import format_transitions
from cronctl.lifecycle.replay import Replay
from cronctl.lifecycle.rewind import Rewind
from cronctl.lifecycle.selection import TenantSelection
from cronctl.output.table import print_table
from cronctl.output.terminal import Styled, complain
from cronctl.text.progress import counting
from cronctl.text.words import plural

MAX_LISTED = 20
MAX_NAMED = 5
STOPPED_ADVICE = (
    "Write through `tenant.db`, and give the rest to `tenant.after_commit`. "
    "For a request that only reads, there is --allow-network."
)


def rewind_notes(rewind: Rewind) -> list[str]:
    notes = []
    if rewind.already_behind:
        notes.append(f"Already behind, and so left alone: {_organisations(rewind.already_behind)}.")
    if rewind.steps or rewind.already_behind:
        tick = rewind.stamp.tick_after(rewind.now).astimezone(UTC).isoformat(timespec="seconds")
        when = f"{'at' if rewind.stamp.timing else 'by'} {tick}"
        notes.append(f"If the application is running, it runs today's pass at its next tick, {when}.")
        if rewind.stamp.caveat:
            notes.append(rewind.stamp.caveat)
    too_late = rewind.past_midnight()
    if too_late:
        notes.append(f"That can be past midnight for {_organisations(too_late)}, where the new day would run instead.")
    if rewind.steps:
        notes.append("Notices that were sent are not sent again; `cronctl lifecycle resend` does that.")
    return notes


def rewound_notes(rewind: Rewind) -> list[str]:
    notes = []
    changed = rewind.changed_meanwhile
    if changed:
        notes.append(f"Left alone, because the stamp changed after the preview: {_organisations(changed)}.")
    if len(rewind.done) > MAX_NAMED:
        notes.append("To undo it before that tick, put back the stamps that `cronctl audit` lists.")
    return notes


def replay_notes(replay: Replay, *, is_sqlite: bool) -> list[str]:
    notes = [f"The days of {replay.daily_pass.name} run in order, stamped or not, against the rows as they are now."]
    gaps = {tenant.id: tenant.position.first_due for tenant in replay.tenants if tenant.leaves_gap}
    if gaps:
        notes.append(
            f"Earlier days have not run yet, so the stamp stays where it is for {_organisations(list(gaps))}. "
            f"--from {min(gaps.values())} would include them."
        )
    if replay.dry_run:
        locks = "SQLite's write lock, in place of row locks," if is_sqlite else "row locks on what the pass writes,"
        return [
            *notes,
            "This dry run really runs them, then rolls them back and drops their after-commit effects. "
            f"Meanwhile it holds {locks} one organisation at a time.",
        ]
    behind = [tenant.id for tenant in replay.tenants if tenant.final_stamp < tenant.position.today]
    if behind:
        notes.append(f"The next tick goes on from the stamp, up to today, for {_organisations(behind)}.")
    return [*notes, "What the days write and send cannot be undone. --dry-run shows it first."]


def progress(replay: Replay) -> AbstractContextManager[Callable[[int], None]]:
    total = sum(tenant.length for tenant in replay.tenants)
    return counting(lambda done: f"Days: {done:,} of {total:,}", total)


def print_days(replay: Replay) -> None:
    rows = [
        (
            total.day.isoformat(),
            str(total.tenants),
            format_transitions(total.transitions) or Styled("-", "dim"),
            str(total.effects or ""),
            Styled(str(total.failures or ""), "red"),
        )
        for total in replay.totals
    ]
    if rows:
        effects = "EFFECTS DROPPED" if replay.dry_run else "EFFECTS"
        print()
        print_table(("DAY", "ORGS", "TRANSITIONS", effects, "FAILURES"), rows, prose=("TRANSITIONS",))
        print()


def summary(replay: Replay, *, allow_network: bool) -> str:
    days_run = sum(tenant.days_run for tenant in replay.tenants)
    days_wanted = sum(tenant.length for tenant in replay.tenants)
    days = plural(days_wanted, "day")
    if days_run != days_wanted:
        days = f"{days_run:,} of {days}"
    transitions = plural(sum(total.transitions.total() for total in replay.totals), "transition")
    text = f"Ran {days} in {plural(len(replay.tenants), 'organisation')}: {transitions}."
    stopped = [tenant.id for tenant in replay.tenants if tenant.stopped_at]
    if stopped:
        text += f" Not finished: {_organisations(stopped)}."
    if replay.dry_run:
        text += " Dry run: its writes were rolled back, and "
        if allow_network:
            text += "no other database write or child process was let through, but requests and mail were."
        else:
            text += "no other database write, request, mail or child process was let through."
        text = text.removesuffix(".") + "; logs, files, and I/O in other C libraries, are not watched."
    return text


def replay_json(replay: Replay) -> dict[str, object]:
    tenants = [
        {
            "id": str(tenant.id),
            "from": tenant.first,
            "to": tenant.last,
            "days_run": tenant.days_run,
            "stopped_at": tenant.stopped_at,
            "stamped_day": tenant.stamp,
        }
        for tenant in replay.tenants
    ]
    return {"pass": replay.daily_pass.name, "days": replay.totals, "tenants": tenants, "failures": replay.failures}


def print_failures(replay: Replay) -> None:
    _complain([f"organisation {each.tenant}, {each.day}: {each.part} failed: {each.error}" for each in replay.failures])
    if replay.stopped:
        complain("note", STOPPED_ADVICE)


def print_invalid_tenants(selection: TenantSelection) -> None:
    _complain([f"organisation {row.id} is left out: {why.reason}." for row, why in selection.invalid])


def _complain(errors: Sequence[str]) -> None:
    for error in errors[:MAX_LISTED]:
        complain("error", error)
    if len(errors) > MAX_LISTED:
        complain("note", f"There are {len(errors) - MAX_LISTED:,} more, which --format json lists.")


def _organisations(ids: Sequence[object]) -> str:
    if len(ids) > MAX_NAMED:
        return plural(len(ids), "organisation")
    if len(ids) == 1:
        return f"organisation {ids[0]}"
    return f"organisations {', '.join(map(str, ids))}"
