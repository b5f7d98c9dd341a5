"""`doctor`'s answer, and the checks behind it."""

from collections.abc import Sequence

from cronctl.backends.checks import Check, CheckVerdict
from cronctl.output.terminal import Style, Styled, say, say_wrapped
from cronctl.text.words import plural

STYLES: dict[CheckVerdict, Style] = {
    CheckVerdict.OK: "green",
    CheckVerdict.WARNING: "yellow",
    CheckVerdict.PROBLEM: "red",
}
MARGIN = 19


def print_checks(checks: Sequence[Check]) -> None:
    verdicts = [check.verdict for check in checks]
    if CheckVerdict.PROBLEM in verdicts:
        say(Styled(f"NOT READY to step in: {plural(verdicts.count(CheckVerdict.PROBLEM), 'problem')}", "red"))
    elif CheckVerdict.WARNING in verdicts:
        say(Styled(f"Ready to step in, with {plural(verdicts.count(CheckVerdict.WARNING), 'warning')}", "yellow"))
    else:
        say(Styled("Ready to step in", "green"))
    say()
    for check in checks:
        first, *rest = check.message.split("\n")
        label = Styled(f"{check.verdict:<9}{check.name}".ljust(MARGIN), STYLES[check.verdict])
        say_wrapped(first, label=label, hanging=MARGIN)
        for line in rest:
            say_wrapped(line, indent=MARGIN)
        for statement in check.sql:
            say(" " * MARGIN, statement)
