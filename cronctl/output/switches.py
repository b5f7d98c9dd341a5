"""Switches in words and tables: what is off, what a flag stops, and what a change will do."""

from collections.abc import Sequence

from cronctl.config import Config
from cronctl.db.catalogue import Catalogue
from cronctl.db.switch_list import Listed
from cronctl.db.switches import Key
from cronctl.db.switching import Plan
from cronctl.output.prose import say_wrapped
from cronctl.output.records import print_records
from cronctl.output.terminal import Style, Styled, say
from cronctl.text.words import format_time, join_truncated, plural

STYLES: dict[str, Style] = {"on": "green", "off": "yellow", "unknown": "dim"}
NAMES_SHOWN = 8


def print_switches(switches: Sequence[Listed], database: str, config: Config, *, every: bool) -> None:
    off = [switch for switch in switches if switch.state == "off"]
    if shown := switches if every else off:
        print_switch_table(shown)
        print()
    setting = config.switches.setting
    place = f"the row {setting.key} of {setting.table}" if setting else "cronctl's table"
    say_wrapped(
        f"{len(off) or 'No'} {'switches are' if len(off) > 1 else 'switch is'} off. Read {place} in {database}."
    )
    if not switches and not setting:
        say_wrapped("An application's own list is read only where cronctl.yaml names it, under `switches.setting`.")
    if unknown := [switch for switch in switches if switch.state == "unknown"]:
        say_wrapped(f"The state of {plural(len(unknown), 'flag')} is not known. {_why_unknown(unknown[0])}", "yellow")
    if any(switch.stored_in == "setting" and not switch.disabled_at for switch in off):
        say_wrapped(
            "Who, when and why come from the audit records, which a change by other means does not leave.", "dim"
        )
    say_wrapped(_kept_off(config), "dim")


def print_switch_table(switches: Sequence[Listed]) -> None:
    rows = [
        (
            f"job {switch.name}" if switch.kind == "job" else switch.name,
            Styled(switch.state, STYLES[switch.state]),
            None if switch.known is None else plural(len(switch.jobs), "job"),
            format_time(switch.disabled_at) if switch.disabled_at else None,
            switch.disabled_by,
            switch.reason,
            _review(switch),
            Styled(switch.problem or "", "red") if switch.state == "off" else None,
        )
        for switch in switches
    ]
    print_records(("SWITCH", "STATE", "STOPS", "SINCE", "BY", "WHY", "REVIEW", "NOTE"), rows, columns=5)


def _review(switch: Listed) -> Styled | None:
    if switch.review_at and switch.review_due:
        return Styled(f"was due {format_time(switch.review_at)}", "red")
    return Styled(format_time(switch.review_at)) if switch.review_at else None


def _why_unknown(switch: Listed) -> str:
    step = "" if switch.stored_in == "setting" else " Name the application's list under `switches.setting`."
    return f"For {switch.name}, {switch.problem}.{step}"


def _kept_off(config: Config) -> str:
    return (
        f"A process's {config.roles.disabled}, or the application's own code, can keep a flag off "
        "whatever the database says."
    )


def state_words(switch: Listed) -> str:
    if switch.state == "unknown":
        return f"not known: {switch.problem}"
    if switch.state == "on":
        return "on in the database"
    words = [switch.state + (f" since {format_time(switch.disabled_at)}" if switch.disabled_at else "")]
    words += [f"by {switch.disabled_by}"] if switch.disabled_by else []
    words += [f"review {review.text}"] if (review := _review(switch)) else []
    words += [f"but {switch.problem}"] if switch.problem else []
    return ", ".join(words) + (f": {switch.reason}" if switch.reason else "")


def print_explanation(value: str, catalogue: Catalogue, state: str | None) -> None:
    say(Styled(value, "bold"))
    for flag in catalogue.declarations[value]:
        say(f"Declared as {flag.enum + '.' if flag.enum else ''}{flag.key} at {flag.file}:{flag.line}")
    if state:
        say_wrapped(state, label=Styled("State: "))
    jobs, checks = catalogue.stopped_by(value), catalogue.checks(value)
    print()
    say(Styled(f"It stops {plural(len(jobs), 'job')}:" if jobs else "It stops no job.", "bold"))
    for job in jobs:
        place = f"{job.place.file}:{job.place.line}" if job.place else "registered in the database"
        say(f"  {job.name}  ", Styled(place, "dim"), "  (never runs anyway)" if job.registered is False else "")
    print()
    if catalogue.inventory is None:
        say_wrapped("The source is not at hand, so inline checks are not known.", "yellow")
    elif checks:
        say(Styled(f"It is checked inline in {plural(len(checks), 'place')}:", "bold"))
        for check in checks:
            say(f"  {check.file}:{check.line}")
        if catalogue.why_unread(value, listed=False):
            say_wrapped("There the code decides what off means: it may skip work, or skip a safety check.")
        else:
            say_wrapped("Only cronctl's scheduler reads cronctl's table, so the switch changes nothing there.")
    else:
        say(Styled("No inline check was found.", "bold"), " Other code that does the same work is not stopped.")
    if catalogue.inventory and not catalogue.has_every("flag"):
        say_wrapped("Some jobs or flags could not be read, so it may stop more.", "yellow")


def preview_notes(plan: Plan) -> list[str]:
    changing = plan.changes(plan.before)
    notes = [_effect(plan, key) for key in list(changing)[:NAMES_SHOWN]]
    if len(changing) > NAMES_SHOWN:
        jobs = sum(len(_jobs(plan, key)) if key.kind == "flag" else 1 for key in changing)
        notes = [f"These switch {plural(jobs, 'job')}."]
    if checked := [key for key in changing if key.kind == "flag" and plan.catalogue.checks(key.name)]:
        effect = "will notice too" if checked[0].listed else "goes on as it is, since it does not read cronctl's table"
        names = ", ".join(key.name for key in checked)
        notes.append(f"Other code checks {names} inline, and {effect}. `cronctl switch explain` shows where.")
    if same := [key.subject for key in plan.keys if key not in changing]:
        notes.append(f"Already {'off' if plan.off else 'on'}: {join_truncated(same)}.")
    if plan.setting and any(key.listed for key in changing):
        notes.append(f"The list is the row {plan.setting.key} of {plan.setting.table}.")
        notes += ["That row will be created, so be sure that the application reads this very key."] * plan.new_row
    return notes + (_not_stopped(plan) if plan.off else []) + (_beyond_all(plan.catalogue) if plan.all_flags else [])


def _not_stopped(plan: Plan) -> list[str]:
    """Where the jobs on cronctl's scheduler, as this database has them, differ from what the switches suggest."""
    catalogue, notes = plan.catalogue, []
    flags = {key.name for key in plan.keys if key.kind == "flag"}
    own = {key.name for key in plan.keys if key.kind == "job"}
    flagged = {name for job in catalogue.jobs if job.on_cronctl and job.flag in flags for name in job.runs_as}
    missed = {name for value in flags for name in catalogue.deployed_without(value)}
    if plan.setting:
        jobs = (*catalogue.deployed.values(), *(job for job in catalogue.jobs if job.on_cronctl))
        missed |= {job.name for job in jobs if job.flag in flags or (plan.all_flags and job.flag)}
    if missed := missed - own - {key.name for key in plan.before if key.kind == "job"}:
        why = "cronctl's scheduler does not read the list" if plan.setting else "the deployed code lacks the flag"
        notes.append(f"NOT stopped, since {why}: {', '.join(sorted(missed))}. Name each with --job.")
    if absent := sorted((own | flagged) - catalogue.deployed.keys() - missed):
        notes.append(
            f"No process has registered {join_truncated(absent)} here. If it is running, it uses another database."
        )
    return notes


def _beyond_all(catalogue: Catalogue) -> list[str]:
    flags = ", ".join(value for value in catalogue.declarations if value not in catalogue.by_flag)
    jobs = ", ".join(job.name for job in catalogue.jobs if not job.flag and job.registered is not False)
    notes = [f"Left as they are, since no job has them and they may guard a safety check: {flags}."] if flags else []
    return notes + ([f"Not stopped, since no flag of theirs is known: {jobs}."] if jobs else [])


def _jobs(plan: Plan, flag: Key) -> list[str]:
    return list(dict.fromkeys(job.name for job in plan.catalogue.stopped_by(flag.name, listed=flag.listed)))


def _effect(plan: Plan, key: Key) -> str:
    if key.kind == "job":
        return f"The switch of {key.name} concerns that job alone."
    if key.name not in plan.catalogue.declarations:
        return f"{key.name} is stored, but matches no flag that is known here."
    if jobs := _jobs(plan, key):
        return f"{key.name} switches {plural(len(jobs), 'job')}: {join_truncated(jobs)}."
    if key.name in plan.catalogue.by_flag or plan.catalogue.checks(key.name):
        return f"{key.name} switches no job."
    return f"{key.name} is on no job, and no inline check of it was found, so it may change nothing."


def result_notes(plan: Plan, config: Config, *, changed: bool, in_file: bool) -> list[str]:
    notes = []
    if changed and any(key.listed for key in plan.keys):
        notes.append("It takes effect as each process next reads the list, typically within 30 s.")
    if changed and not all(key.listed for key in plan.keys):
        notes.append("It takes effect from the next tick, and within 5 s for jobs of scope `both`.")
    if changed and plan.off:
        notes.append("Running jobs finish. `cronctl lease list` shows them.")
    if changed and plan.review_at:
        who = " for this user on this machine" if in_file else ""
        notes.append(
            f"From {format_time(plan.review_at)}, `switch list --check` fails{who}. Nothing enables it by itself."
        )
    if not plan.off and (held := plan.still_stopped()):
        notes.append(f"Still stopped by another switch: {join_truncated(held)}.")
    return [*notes, _kept_off(config)] if changed or not plan.off else notes
