"""Where each job must run, as a grouped table; and one job's evidence, as a tree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cronctl.effects.placement import Evidence, GuardFound, JobGroup, Memory, Placement, Step
from cronctl.output.table import as_styled, print_table, without_folders
from cronctl.output.terminal import Style, Styled, say, say_wrapped, width
from cronctl.text.words import plural

HEADINGS: dict[JobGroup, tuple[str, Style]] = {
    JobGroup.ONCE: ("Must run once, and no guard was found", "yellow"),
    JobGroup.GUARDED: ("Must run once, and has a guard", "cyan"),
    JobGroup.REQUESTS: ("Must run where requests are served", "cyan"),
    JobGroup.SPLIT: ("Does both, and must be split", "red"),
    JobGroup.ANYWHERE: ("Runs anywhere", "cyan"),
    JobGroup.UNKNOWN: ("Unknown", "yellow"),
    JobGroup.NOT_ANALYSED: ("Not analysed", "dim"),
}
MAX_CHAINS = 12
PLACE_STYLE: Style = "cyan"


def print_groups(placements: Sequence[Placement]) -> None:
    for group, (heading, style) in HEADINGS.items():
        members = [placement for placement in placements if placement.group is group]
        if not members:
            continue
        say(Styled(heading, style), f" ({len(members)})")
        print_table(
            ["JOB", "DECLARED", "WHY"], [[_name(one), one.job.scope, one.reason] for one in members], prose=["WHY"]
        )
        for limit in dict.fromkeys(one.guard.limit for one in members if one.guard):
            say_wrapped(limit, "dim")
        if group is JobGroup.ONCE:
            _print_unsearched(members)
        say()
    if any(placement.group is not JobGroup.NOT_ANALYSED for placement in placements):
        say_wrapped("`cronctl scope JOB` shows the evidence.", "dim")
        say()


def _name(placement: Placement) -> str:
    job = placement.job
    return f"{job.name} (never runs)" if job.registered is False else job.name


def _print_unsearched(placements: Iterable[Placement]) -> None:
    for via in dict.fromkeys(one.job.via for one in placements if one.job.takes_scope or one.job.takes_flag):
        say_wrapped(f"A lease in the code that registers {via} jobs is not looked for.", "dim")


def coverage(placements: Sequence[Placement]) -> str:
    """`9 jobs (2 unknown, 1 not analysed)`."""
    groups = [placement.group for placement in placements]
    gaps = [gap for gap in (JobGroup.UNKNOWN, JobGroup.NOT_ANALYSED) if gap in groups]
    counts = ", ".join(f"{groups.count(gap)} {HEADINGS[gap][0].lower()}" for gap in gaps)
    return plural(len(groups), "job") + (f" ({counts})" if counts else "")


@dataclass
class Branch:
    label: tuple[str | Styled, ...]
    branches: dict[object, "Branch"] = field(default_factory=dict)

    def add(self, *label: str | Styled) -> "Branch":
        return self.branches.setdefault(label, Branch(label))

    def add_chain(self, evidence: Evidence) -> "Branch":
        """Chains that start alike share their first steps."""
        branch = self
        for step in evidence.chain[:-1]:
            branch = branch.add(*_step(step))
        return branch.add(*_step(evidence.end), "  ", Styled(evidence.what, "bold"))

    def print(self, indent: str = "") -> None:
        for position, branch in enumerate(self.branches.values(), 1):
            is_last = position == len(self.branches)
            say(Styled(indent + ("└ " if is_last else "├ "), "dim"), *_fitted(branch.label, width() - len(indent) - 2))
            branch.print(indent + ("  " if is_last else "│ "))


def _fitted(label: Sequence[str | Styled], room: int) -> list[Styled]:
    """Its place loses its folders where the line would wrap."""
    parts = list(map(as_styled, label))
    if sum(len(part.text) for part in parts) <= room:
        return parts
    return [Styled(without_folders(text) if style == PLACE_STYLE else text, style) for text, style in parts]


def _step(step: Step) -> tuple[str | Styled, ...]:
    return step.name, "  ", Styled(str(step.place), PLACE_STYLE)


def print_evidence(placements: Sequence[Placement]) -> None:
    for placement in placements:
        job = placement.job
        heading, style = HEADINGS[placement.group]
        declared = f"  declared {job.scope}" if job.scope else ""
        say(Styled(job.name, "bold"), "  ", Styled(str(job.place), "cyan"), declared)
        say_wrapped(placement.reason, label=Styled(f"{heading}: ", style), hanging=2)
        _tree(placement).print()
        for limit in dict.fromkeys(guard.limit for guard in (placement.guard, *placement.partial_guards) if guard):
            say_wrapped(limit, "dim")
        if placement.writes and not placement.guard:
            _print_unsearched([placement])
        say()


def _tree(placement: Placement) -> Branch:
    root = Branch(())
    _add_chains(root, "Shared writes", placement.writes, most=None)
    if placement.guard:
        _add_guard(root, "Guard", placement.guard)
    for guard in placement.partial_guards:
        _add_guard(root, "Guard before some of the writes only", guard)
    if placement.writes and not placement.guard and not placement.partial_guards:
        root.add(Styled("No guard found", "yellow"))
    for memory in placement.feeds:
        _add_memory(root, "Memory that requests rely on", memory)
    for memory in placement.needs:
        _add_memory(root, "Memory that requests update", memory)
    # Beside a write, what else it may write changes no answer.
    _add_chains(root, "Calls not followed", placement.unfollowed, most=MAX_CHAINS if placement.writes else None)
    _add_chains(root, "Locks that could not be seen into", placement.unseen_locks, most=MAX_CHAINS)
    _add_chains(root, "Measurements", placement.measures, most=MAX_CHAINS)
    return root


def _add_chains(root: Branch, title: str, chains: Sequence[Evidence], most: int | None) -> None:
    if not chains:
        return
    section = root.add(Styled(title, "bold"), f" ({len(chains)})")
    for evidence in chains[:most]:
        section.add_chain(evidence)
    if most and len(chains) > most:
        section.add(Styled(f"and {len(chains) - most} more, which --format json lists", "dim"))


def _add_guard(root: Branch, title: str, guard: GuardFound) -> None:
    root.add(Styled(title, "bold")).add_chain(guard.evidence)


def _add_memory(root: Branch, title: str, memory: Memory) -> None:
    section = root.add(Styled(title, "bold")).add(*_step(Step(memory.name, memory.place)))
    section.add("this job").add_chain(memory.by_job)
    if memory.by_request:
        section.add_chain(memory.by_request)


def placement_json(placement: Placement, *, with_evidence: bool) -> dict[str, object]:
    job = placement.job
    row: dict[str, object] = {
        "name": job.name,
        "symbol": job.symbol,
        "file": job.file,
        "line": job.line,
        "declared": job.scope,
        "side": placement.side,
        "writes_shared": placement.writes_shared,
        "feeds_requests": placement.feeds_requests,
        "guard": placement.guard and placement.guard.evidence.end.place,
        "group": placement.group,
        "reason": placement.reason,
    }
    if with_evidence:
        parts = ("writes", "guard", "partial_guards", "feeds", "needs", "unfollowed", "unseen_locks", "measures")
        row["evidence"] = {part: getattr(placement, part) for part in parts}
    return row
