"""An application's error as text that any database can store, and that anybody may read."""

import re
import traceback

LONGEST = 2000
URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)(?!\d+/)\S+@")
KEYWORD_PASSWORD = re.compile(r"(password=)('[^']*'|[^\s&]+)", re.IGNORECASE)


def hide_passwords(text: str) -> str:
    return KEYWORD_PASSWORD.sub(r"\1***", URL_PASSWORD.sub(r"\1***@", text))


def describe(error: BaseException | str) -> str:
    text = "".join(traceback.format_exception_only(error)) if isinstance(error, BaseException) else str(error)
    text = hide_passwords(text[: LONGEST * 2])
    return text.strip()[:LONGEST].replace("\0", "\\0").encode(errors="backslashreplace").decode()
