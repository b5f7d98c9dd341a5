"""The failures that are not bugs. Each message gives the cause and the next step, in a line or two."""

from collections.abc import Iterable


class CronctlError(Exception):
    """cronctl could not check or act."""

    exit_code = 2


class Refused(CronctlError):
    """The action was understood, and would have made things worse."""

    exit_code = 1


def did_you_mean(given: str, known: Iterable[str]) -> str:
    """A sentence to append that names the nearest known names, or nothing when none is near."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    folded = given.casefold()
    near = get_close_matches(folded, by_folded, n=3)  # a typo
    if not near and len(folded) > 3:  # `payout`, for PayoutService::processOrders
        near = sorted(name for name in by_folded if folded in name)[:3]
    if not near:
        return ""
    return f" Did you mean {' or '.join(by_folded[name] for name in near)}?"


def missing_extra(extra: str) -> CronctlError:
    return CronctlError(f"This needs cronctl's `{extra}` extra. In cronctl's checkout, run: pip install '.[{extra}]'")
