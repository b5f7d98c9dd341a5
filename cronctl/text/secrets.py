"""Passwords in other programs' error messages."""

import re

URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S+@")
KEYWORD_PASSWORD = re.compile(r"(password=)('[^']*'[^\s&]*|[^\s&]+)", re.IGNORECASE)


def hide_secrets(text: str) -> str:
    return KEYWORD_PASSWORD.sub(r"\1***", URL_PASSWORD.sub(r"\1***@", text))
