"""A command as a job's name. A secret can take any shape, so only what reads as plain words is shown."""

import re

from cronctl.text.secrets import HIDDEN, hide_secrets

LONGEST_NAME = 80
LONGEST_COMMAND = 4000
SUBSTITUTION = r"\$\([^)]*\)|`[^`]*`|\{\{[^}]*\}\}"
TOKEN = re.compile(rf"""(?:"[^"]*"?|'[^']*'?|{SUBSTITUTION}|\\.|[^\s;&|])++|[;&|]+""")
SHELL = re.compile(r"""(?<!\S)(?:\S*/)?(?:ba|z)?sh (?:-l )?-\w*c (["'])(.*?)\1""")
PREPARATION = re.compile(r"^(?:(?:cd|\.|source|export) \S+ ?(?:&&|;) ?)+|(?<!\S)(?:\S*/)?flock (?:-\S+ (?:\d+ )?)*\S+ ")
REDIRECTION = re.compile(r" ?(?:(?<= )[\d&])?>>?(?:&\d| ?[^\s;&|)]+)| \| ?(?:\S*/)?(?:logger|tee|ts)\b[^;&|]*")
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
PROGRAM = re.compile(r"(?:[^:]*/)?([\w.+-]+)")
SCRIPT = re.compile(r"(?:[^:]*/)?([\w.-]+\.(?:py|sh|php|[cm]?js|ts|rb|sql)|python[\d.]*)")
OWN_SCRIPT = re.compile(r".*(?<!manage)\.(?:sh|py|php|[cm]?js|rb)")  # Django's takes several words of command
URL = re.compile(r"(?P<host>\w+://(?:[^/@]*@)?[\w.${}-]+(?::\d+)?)(?P<path>[/?].*)?")
WORD = r"(?:(?:[A-Z]?[a-z]{2,20}+)++|[a-z]{0,2}\d{1,2}+|\d{1,3}[a-z]?|[a-z])"  # send, SendMail, s3, 30d
PLAIN = re.compile(rf"(?:\.?{WORD}(?:[_:.-]{WORD}){{0,9}}|\$\{{?[A-Z_]+\}}?|[.~\[\]]|)")
SHORT_OPTIONS = re.compile(r"-[A-Za-z]{1,4}")
NAMES_SECRET = re.compile(r"pass|pw|key|secret|token|auth|cred|sig|hash|user|header|data", re.IGNORECASE)
# A monitor's ping address and a bare token are secrets with no name beside them.
UNNAMED_SECRET = re.compile(
    r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|(?<![^\W_])(?=[A-Za-z]*\d)[A-Za-z\d]{16,}", re.IGNORECASE
)


def name_of_command(command: str) -> str:
    """`cd /srv && /usr/bin/python /srv/manage.py bill >> /log 2>&1` is `python manage.py bill`."""
    text = hide_secrets(" ".join(command[:LONGEST_COMMAND].split()))
    text = REDIRECTION.sub("", PREPARATION.sub("", SHELL.sub(r"\2", text)))
    shown = []
    words: list[str] = []  # of the simple command so far
    for token in TOKEN.findall(text):
        if token.startswith("#"):
            break
        if token[0] in ";&|":
            shown.append(token)
            words = []
        elif not ASSIGNMENT.match(token):
            word = token.strip("\"'")
            shown.append(_shown(word, words))
            words.append(word)
    name = UNNAMED_SECRET.sub(HIDDEN, " ".join(shown)).replace(" ;", ";").strip("; &")
    if len(name) > LONGEST_NAME:
        return name[: LONGEST_NAME - 3] + "..."
    return name


def name_of_route(route: str) -> str:
    """`/api/cron?job=digest&key=x` is `/api/cron?job=digest&key=***`."""
    path, mark, query = route.partition("?")
    return UNNAMED_SECRET.sub(HIDDEN, path) + mark + _query(query)


def _shown(word: str, before: list[str]) -> str:
    program = (SCRIPT if before else PROGRAM).fullmatch(word)
    if program:
        return program[1]
    url = URL.fullmatch(word)
    if url:
        path, mark, query = (url["path"] or "").partition("?")
        return url["host"] + _path(path) + mark + _query(query)
    if word.startswith("--"):
        return "--" + _pair(word[2:])
    if SHORT_OPTIONS.fullmatch(word):
        return word
    if word.startswith("-"):  # -uann:x
        return word[:2] + HIDDEN
    if before and _may_take_secret(before):
        return HIDDEN
    return _path(word)


def _may_take_secret(before: list[str]) -> bool:
    option = before[-1]
    if option.startswith("--"):
        return "=" not in option and bool(NAMES_SECRET.search(option))
    if len(before) > 1 and OWN_SCRIPT.fullmatch(before[-2]) and not option.startswith("-"):  # sync.sh admin PASSWORD
        return True
    if option == "-m":  # python -m shop.bill
        return False
    return bool(SHORT_OPTIONS.fullmatch(option)) or before[0].endswith(("echo", "printf"))


def _path(path: str) -> str:
    if "@" in path:  # scott/tiger@db
        return HIDDEN
    return "/".join(map(_plain, path.split("/")))


def _query(query: str) -> str:
    return "&".join(map(_pair, query.split("&")))


def _pair(pair: str) -> str:
    name, equals, value = pair.partition("=")
    if equals and (len(name) == 1 or NAMES_SECRET.search(name)):
        return f"{_plain(name)}={HIDDEN}"
    return _plain(name) + equals + _path(value)


def _plain(word: str) -> str:
    return word if PLAIN.fullmatch(word) else HIDDEN
