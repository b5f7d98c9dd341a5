"""An application's error as text that any database can store, and that anybody may read."""

import traceback

from cronctl.text.secrets import hide_secrets

LONGEST = 2000


def describe(error: BaseException | str) -> str:
    text = "".join(traceback.format_exception_only(error)) if isinstance(error, BaseException) else str(error)
    text = hide_secrets(text[: LONGEST * 2])
    return text.strip()[:LONGEST].replace("\0", "\\0").encode(errors="backslashreplace").decode()
