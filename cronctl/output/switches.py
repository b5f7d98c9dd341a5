"""Switches in words and tables: what is off, and what a flag stops."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from textwrap import shorten

from cronctl.backends.stores import Stores
from cronctl.config import Config
from cronctl.jobs import Place
from cronctl.operate.job_index import KnownJob
from cronctl.operate.switches import FlagExplanation, SwitchStatus, describe_environment_override
from cronctl.output.table import GAP, Cell, print_table
from cronctl.output.terminal import Style, Styled, say, say_wrapped
from cronctl.text.secrets import hide_secrets
from cronctl.text.words import format_moment, format_relative, plural

LONGEST_SOURCE_LINE = 200
STYLES: dict[str, Style] = {"on": "green", "off": "yellow", "unknown": "dim"}


def print_switches(
    switches: Sequence[SwitchStatus], stores: Stores, config: Config, now: datetime, *, every: bool
) -> None:
    off = [switch for switch in switches if switch.state == "off"]
    shown = [switch for switch in switches if every or switch.state == "off"]
    if shown:
        print_switch_table(shown, now)
        print()
    places = [f"{store.profile.title} in {store.location}" for store in stores.schedulers]
    has_flags = any("flag" in store.traits.kinds and store.is_set_up for store in stores.switchable)
    if has_flags:
        places.insert(0, f"{stores.flag_store.traits.title} in {stores.name}")
    if has_flags or not places:
        _print_caveats(switches, config, has_flags=has_flags)
    if any(switch.disabled_at is None for switch in off):
        say_wrapped("A change by other means than cronctl leaves no who, when or why.", "dim")
    count = f"{len(off) or 'No'} switch is off"
    if len(off) > 1:
        count = f"{len(off)} switches are off"
    say_wrapped(f"{count}. Read {' and '.join(places) or f'cron_lease in {stores.name}'}.")


def _print_caveats(switches: Sequence[SwitchStatus], config: Config, *, has_flags: bool) -> None:
    has_own_list = config.switches.setting is not None
    if not (switches and has_flags) and not has_own_list:
        say_wrapped("An application's own list is read only where cronctl.yaml names it, under `switches.setting`.")
    unknown = [switch for switch in switches if switch.state == "unknown"]
    if unknown:
        line = f"The state of {plural(len(unknown), 'flag')} is not known. For {unknown[0].name}, {unknown[0].problem}."
        if not has_own_list:
            line += " Name the application's list under `switches.setting`."
        say_wrapped(line, "yellow")
    say_wrapped(describe_environment_override(config.roles.disabled), "dim")


def print_switch_table(switches: Sequence[SwitchStatus], now: datetime) -> None:
    headers = ("SWITCH", "STATE", "STOPS", "SINCE", "REVIEW", "BY", "WHY", "NOTE")
    print_table(headers, [_row(switch, now) for switch in switches], prose=("WHY", "NOTE"))


def _row(switch: SwitchStatus, now: datetime) -> tuple[Cell, ...]:
    stops = since = note = None
    if switch.known is not None:
        stops = plural(len(switch.jobs), "job")
    if switch.disabled_at:
        since = format_relative(switch.disabled_at, now)
    if switch.state == "off":
        note = Styled(switch.problem or "", "red")
    state = Styled(switch.state, STYLES[switch.state])
    return switch.subject, state, stops, since, _review(switch, now), switch.disabled_by, switch.reason, note


def _review(switch: SwitchStatus, now: datetime) -> Styled | None:
    if switch.ends_at:
        return Styled(f"ends {format_relative(switch.ends_at, now)}")
    if switch.review_at is None:
        return None
    if switch.review_due:
        return Styled(f"was due {format_relative(switch.review_at, now)}", "red")
    return Styled(format_relative(switch.review_at, now))


def state_words(switch: SwitchStatus, now: datetime) -> str:
    if switch.state == "unknown":
        return f"not known: {switch.problem}"
    if switch.state == "on":
        return "on in the database"
    words = "off"
    if switch.disabled_at:
        words += f" since {format_moment(switch.disabled_at, now)}"
    if switch.disabled_by:
        words += f", by {switch.disabled_by}"
    review = _review(switch, now)
    if review:
        words += f", {review.text}" if switch.ends_at else f", review {review.text}"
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


def print_explanation(flag: FlagExplanation, root: Path | None, *, is_store_unread: bool) -> None:
    """`root` is the source's folder, and None for a saved inventory, whose lines may have moved since."""
    say(Styled(flag.value, "bold"))
    for declared in flag.declarations:
        name = ".".join(filter(None, (declared.enum, declared.key)))
        say(f"Declared as {name} at {declared.file}:{declared.line}")
    if flag.switch:
        say_wrapped(state_words(flag.switch, datetime.now(UTC)), label=Styled("State: "))
    elif is_store_unread:
        say("State: not known")
    print()
    _print_stopped_jobs(flag.jobs)
    print()
    _print_inline_checks(flag, root)
    if flag.may_stop_more:
        say_wrapped("Some jobs or flags could not be read, so it may stop more.", "yellow")


def _print_stopped_jobs(jobs: Sequence[KnownJob]) -> None:
    if not jobs:
        say(Styled("It stops no job.", "bold"))
        return
    say(Styled(f"It stops {plural(len(jobs), 'job')}:", "bold"))
    rows = []
    for job in jobs:
        place = Styled(str(job.place or "registered in the database"), "dim")
        rows.append((job.name, place, "never runs anyway" if job.registered is False else None))
    print_table(("JOB", "FILE", "NOTE"), rows)


def _print_inline_checks(flag: FlagExplanation, root: Path | None) -> None:
    if flag.checks is None:
        say_wrapped("The source is not at hand, so inline checks are not known.", "yellow")
        return
    if not flag.checks:
        say(Styled("No inline check was found.", "bold"), " Other code that does the same work is not stopped.")
        return
    say(Styled(f"It is checked inline in {plural(len(flag.checks), 'place')}:", "bold"))
    for check in flag.checks:
        say(check.method or "", "  " if check.method else "", Styled(str(check), "dim"))
        say_wrapped(_source_line(check, root), indent=GAP, hanging=GAP)
    if flag.checks_notice:
        say_wrapped("There the code decides what off means: it may skip work, or skip a safety check.")
    else:
        say_wrapped("Only cronctl's scheduler reads cronctl's table, so the switch changes nothing there.")


def _source_line(place: Place, root: Path | None) -> str:
    if root is None:
        return ""
    try:
        line = (root / place.file).read_bytes().split(b"\n")[place.line - 1]
    except (OSError, IndexError):  # changed since it was read
        return ""
    return shorten(hide_secrets(line.decode(errors="replace")), LONGEST_SOURCE_LINE, placeholder=" ...")
