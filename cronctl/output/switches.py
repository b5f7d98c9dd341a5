"""Switches in words and tables: what is off, and what a flag stops."""

from collections.abc import Sequence

from cronctl.backends.stores import Stores
from cronctl.config import Config
from cronctl.operate.job_index import KnownJob
from cronctl.operate.switches import FlagExplanation, SwitchStatus, describe_environment_override
from cronctl.output.prose import say_wrapped
from cronctl.output.records import print_records
from cronctl.output.table import Cell
from cronctl.output.terminal import Style, Styled, say
from cronctl.text.words import format_time, plural

STYLES: dict[str, Style] = {"on": "green", "off": "yellow", "unknown": "dim"}


def print_switches(switches: Sequence[SwitchStatus], stores: Stores, config: Config, *, every: bool) -> None:
    off = [switch for switch in switches if switch.state == "off"]
    shown = [switch for switch in switches if every or switch.state == "off"]
    if shown:
        print_switch_table(shown)
        print()
    if len(off) > 1:
        count = f"{len(off)} switches are off"
    else:
        count = f"{len(off) or 'No'} switch is off"
    places = [f"{store.profile.title} in {store.location}" for store in stores.schedulers]
    has_flags = any("flag" in store.traits.kinds and store.is_set_up for store in stores.switchable)
    if has_flags:
        places.insert(0, f"{stores.flag_store.traits.title} in {stores.name}")
    say_wrapped(f"{count}. Read {' and '.join(places) or f'cron_lease in {stores.name}'}.")
    if places and not has_flags:
        return

    has_own_list = config.switches.setting is not None
    if not (switches and has_flags) and not has_own_list:
        say_wrapped("An application's own list is read only where cronctl.yaml names it, under `switches.setting`.")
    unknown = [switch for switch in switches if switch.state == "unknown"]
    if unknown:
        line = f"The state of {plural(len(unknown), 'flag')} is not known. For {unknown[0].name}, {unknown[0].problem}."
        if not has_own_list:
            line += " Name the application's list under `switches.setting`."
        say_wrapped(line, "yellow")
    if any(switch.disabled_at is None for switch in off):
        say_wrapped(
            "Who, when and why come from the audit records, which a change by other means does not leave.", "dim"
        )
    say_wrapped(describe_environment_override(config.roles.disabled), "dim")


def print_switch_table(switches: Sequence[SwitchStatus]) -> None:
    headers = ("SWITCH", "STATE", "STOPS", "SINCE", "BY", "WHY", "REVIEW", "NOTE")
    print_records(headers, [_row(switch) for switch in switches], columns=5)


def _row(switch: SwitchStatus) -> tuple[Cell, ...]:
    stops = since = note = None
    if switch.known is not None:
        stops = plural(len(switch.jobs), "job")
    if switch.disabled_at:
        since = format_time(switch.disabled_at)
    if switch.state == "off":
        note = Styled(switch.problem or "", "red")
    state = Styled(switch.state, STYLES[switch.state])
    return switch.subject, state, stops, since, switch.disabled_by, switch.reason, _review(switch), note


def _review(switch: SwitchStatus) -> Styled | None:
    if switch.ends_at:
        return Styled(f"ends {format_time(switch.ends_at)}")
    if switch.review_at is None:
        return None
    if switch.review_due:
        return Styled(f"was due {format_time(switch.review_at)}", "red")
    return Styled(format_time(switch.review_at))


def state_words(switch: SwitchStatus) -> str:
    if switch.state == "unknown":
        return f"not known: {switch.problem}"
    if switch.state == "on":
        return "on in the database"
    words = "off"
    if switch.disabled_at:
        words += f" since {format_time(switch.disabled_at)}"
    if switch.disabled_by:
        words += f", by {switch.disabled_by}"
    review = _review(switch)
    if switch.ends_at:
        words += f", until {format_time(switch.ends_at)}"
    elif review:
        words += f", review {review.text}"
    if switch.problem:
        words += f", but {switch.problem}"
    if switch.reason:
        words += f": {switch.reason}"
    return words


def explanation_json(flag: FlagExplanation) -> dict[str, object]:
    jobs = [
        {"name": job.name, "file": job.place and job.place.file, "line": job.place and job.place.line}
        for job in flag.jobs
    ]
    return {"flag": flag.value, "key": flag.key, "jobs": jobs, "checks": flag.checks, "switch": flag.switch}


def print_explanation(flag: FlagExplanation, *, is_store_unread: bool) -> None:
    say(Styled(flag.value, "bold"))
    for declared in flag.declarations:
        name = ".".join(filter(None, (declared.enum, declared.key)))
        say(f"Declared as {name} at {declared.file}:{declared.line}")
    if flag.switch:
        say_wrapped(state_words(flag.switch), label=Styled("State: "))
    elif is_store_unread:
        say("State: not known")
    print()
    _print_stopped_jobs(flag.jobs)
    print()
    _print_inline_checks(flag)
    if flag.may_stop_more:
        say_wrapped("Some jobs or flags could not be read, so it may stop more.", "yellow")


def _print_stopped_jobs(jobs: Sequence[KnownJob]) -> None:
    if not jobs:
        say(Styled("It stops no job.", "bold"))
        return
    say(Styled(f"It stops {plural(len(jobs), 'job')}:", "bold"))
    for job in jobs:
        place = "registered in the database"
        if job.place:
            place = f"{job.place.file}:{job.place.line}"
        say(f"  {job.name}  ", Styled(place, "dim"), "  (never runs anyway)" if job.registered is False else "")


def _print_inline_checks(flag: FlagExplanation) -> None:
    if flag.checks is None:
        say_wrapped("The source is not at hand, so inline checks are not known.", "yellow")
        return
    if not flag.checks:
        say(Styled("No inline check was found.", "bold"), " Other code that does the same work is not stopped.")
        return
    say(Styled(f"It is checked inline in {plural(len(flag.checks), 'place')}:", "bold"))
    for check in flag.checks:
        say(f"  {check.file}:{check.line}")
    if flag.checks_notice:
        say_wrapped("There the code decides what off means: it may skip work, or skip a safety check.")
    else:
        say_wrapped("Only cronctl's scheduler reads cronctl's table, so the switch changes nothing there.")
