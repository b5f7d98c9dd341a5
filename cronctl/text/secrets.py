"""Hiding passwords, keys and tokens in other programs' messages, and leaving the rest readable.

An error can hold megabytes, and a regular expression holds the GIL. So every repeat here is possessive or bounded,
and the time is linear in the text.
"""

import re
from functools import lru_cache

HIDDEN = "***"

# A quote that is followed by punctuation or a space ends the string that it is in.
CLOSING_QUOTE = r"""\\{0,4}["'](?:[\s,:;)\]}]|$)"""

# pathlib leaves one slash of a URL that was given in place of a path.
URL = re.compile(rf"(?<![\w+])(?P<scheme>[\w+]++)(?P<slashes>://?)(?P<rest>(?:(?!://|{CLOSING_QUOTE})\S)++)")
HOST_AND_PATH = re.compile(r"(?:\[[^\]]*+\]|[^:/?#@]*+)(?::\d++)?[/?#]")
SCHEMES_WITH_USER_NAMES = ("postgres", "mysql", "mariadb", "ssh", "git+ssh", "sftp", "ftp")

PASSWORD_NAME = re.compile(r"(password|passwd|passphrase|pwd|(db|smtp|mail|redis|ssh|user|require)_?pass)$")
TOKEN_NAME = re.compile(
    r"(secret|token|credentials?|authorization|cookies?|signature|session_?id|secret_key_base|(^|_)(auth|jwt|sig)"
    r"|(api|app|access|account|auth|client|consumer|secret|private|signing|encryption|license|master|subscription)"
    r"_?key)$"
)
QUERY_NAMES = ("key", "pass", "appid")  # secret in a query, and ordinary words elsewhere
WHOLE_LINE_NAMES = ("authorization", "cookie")

NAME = re.compile(
    r"""
    (?<![\w.-]) (?P<name>[\w.-]++)
    (?: (?P<equals> = (?![=>\ ]) | %3D | \)= )            # token=x, token%3Dx, Key (token)=(x)
      | (?P<colon> \ ?= \ ++ | :(?!:) \ *+ )              # token = x, Token: x
      | \\{0,4}["'] \]? \ *+ (?P<key> : | =>? ) \ *+      # "token": x
      | \\{0,4}["'] (?P<comma>,) \ *+ (?=b?\\{0,4}["'])   # '--token', 'x'
      | (?P<space>\ ++)                                   # --token x, PASSWORD 'x'
    )""",
    re.VERBOSE,
)
# One that is never closed, as in text that was cut short, runs to the end.
QUOTED_VALUE = re.compile(r"""b?(?P<quote>\\{0,4}["'])(?P<value>(?:(?!(?P=quote))(?:\\.|.))*+)""", re.DOTALL)
BRACKETED_VALUE = re.compile(r"[(\[](?P<value>[^)\]\n]*+)")
BARE_VALUE = re.compile(rf"(?P<value>(?:(?!{CLOSING_QUOTE}|&[\w.%\[\]-]{{1,64}}=|[,;)\]}}]{{1,4}}(?:[\s\"']|$))\S)++)")
LINE_VALUE = re.compile(rf"(?:(?:Bearer|Basic|Token|Digest) )?(?P<value>(?:(?!{CLOSING_QUOTE})[^\r\n])++)")
NO_VALUE = re.compile(r"(?:None|null|[Tt]rue|[Ff]alse)\b|\{\s*+\\{0,4}[\"'}]|%\(\w++\)s")
PROSE_OR_CODE = re.compile(r"(?:[A-Za-z][a-z]{0,13}|[A-Z]{2,5}|\d{1,3})[.,:]?(?:\s|$)|[A-Za-z_.]{1,80}[(\[]")
EXCEPTION_NAME = re.compile(r"(?:^|\.)(?:[A-Z][a-z]++){2,8}$")

ARGUMENT_GAP = r"""["',\ ]{1,4}"""  # in a shell's line, or in a list of arguments
ARGUMENT = r"""[^\s"']++"""
# In each, the first group is kept and the rest is the secret.
SECRETS_BY_SHAPE = [
    re.compile(pattern)
    for pattern in (
        r"(\b[Bb]earer )(?![A-Za-z]{1,14}\b(?![.~+/=-]\w))[\w.~+/=-]++",
        rf"""((?<![\w-])(?:-u|--user|--proxy-user){ARGUMENT_GAP}[^\s"':]{{0,80}}:)(?!//){ARGUMENT}""",  # curl -u me:x
        rf"""(\b(?:mysql|mariadb)[^\n]{{0,200}}?[ "']-p){ARGUMENT}""",
        rf"""(\b(?:sshpass|docker{ARGUMENT_GAP}login)[^\n]{{0,200}}?[ "']-p{ARGUMENT_GAP}){ARGUMENT}""",
        rf"""(\bredis-cli[^\n]{{0,200}}?[ "']-a{ARGUMENT_GAP}){ARGUMENT}""",
        r"(/services/T\w{1,20}/B\w{1,20}/|/api/webhooks/\d{1,24}/|/bot\d{1,16}:)[\w-]++",  # Slack, Discord, Telegram
        r"((?<![\w-])(?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abps]-|sk-))[\w-]{16,}+",
        r"((?<![\w-]))eyJ[\w-]++\.eyJ[\w.-]++",  # a JSON Web Token
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^-]++",
        r"(header value:? b?'(?:Bearer )?)[^'\n]++",  # requests and httpx, for a key that was read with its newline
        r"(Port could not be cast to integer value as ')[^'\n]++",  # urllib, for a password with a slash in it
        # SQLAlchemy's positional parameters, where the statement names a secret column.
        r"(\[SQL: (?=[^\]]{0,2000}?(?:password|secret|token|api_?key))[^\]]{0,2000}+\]\n\[parameters: \[?\()[^\n]++",
    )
]


def hide_secrets(text: str) -> str:
    """Call it before cutting a text short: half a secret may no longer look like one."""
    text = URL.sub(_hide_credentials, text)
    text = _hide_named_values(text)
    for shape in SECRETS_BY_SHAPE:
        text = shape.sub(rf"\1{HIDDEN}", text)
    return text


def is_secret_name(name: str) -> bool:
    """Such as `api_key`, `X-Auth-Token`, `clientSecret`, `PGPASSWORD` or `STRIPE_KEY`."""
    normal = _normalise(name)
    if normal.startswith("no_"):  # --no-password
        return False
    is_key_variable = name.isupper() and name.endswith("_KEY")
    return is_key_variable or bool(PASSWORD_NAME.search(normal) or TOKEN_NAME.search(normal))


def _normalise(name: str) -> str:
    return _snake_case(name[-64:])


@lru_cache(maxsize=1024)
def _snake_case(name: str) -> str:
    """Without the number that SQLAlchemy gives a parameter: `apiKey_1` is `api_key`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name)
    return words.lower().rstrip("0123456789").strip("_")


def _hide_credentials(url: re.Match[str]) -> str:
    scheme, slashes, rest = url.groups()
    is_web = "http" in scheme.lower()
    address = HOST_AND_PATH.match(rest)
    if address and (is_web or ":" not in address[0]):  # https://shop:8080/users/ann@example.com
        return url[0]
    credentials, _, location = rest.rpartition("@")
    authority = rest.partition("/")[0]
    if is_web and "@" in authority:  # a later @ belongs to the path
        credentials = authority.rpartition("@")[0]
        location = rest[len(credentials) + 1 :]
    user, colon, _ = credentials.partition(":")
    if not credentials:
        return url[0]
    if colon and not is_web:  # on the web the user is often the key, as in https://KEY:@api
        return f"{scheme}{slashes}{user}:{HIDDEN}@{location}"
    if scheme.startswith(SCHEMES_WITH_USER_NAMES):
        return url[0]
    return f"{scheme}{slashes}{HIDDEN}@{location}"


def _hide_named_values(text: str) -> str:
    pieces = []
    copied_to = 0
    for name in NAME.finditer(text):
        if name.start() < copied_to or not _introduces_secret(name):
            continue
        value = _value_after(name)
        if value and value["value"]:
            pieces += [text[copied_to : value.start("value")], HIDDEN]
            copied_to = value.end("value")
    return "".join(pieces) + text[copied_to:]


def _introduces_secret(match: re.Match[str]) -> bool:
    text, name = match.string, match["name"]
    before = text[max(match.start() - 3, 0) : match.start()]
    if match["space"]:
        is_option = name.startswith("-") and not text.startswith("-", match.end())
        is_sql = name == "PASSWORD" and text.startswith("'", match.end())
        return (is_option or is_sql) and is_secret_name(name)
    if match["comma"]:
        is_option = name.startswith("-") and not text.startswith("-", match.end() + 1)
        is_pair = before.endswith(("('", '("', "(b'"))  # ('X-Api-Key', 'x')
        return (is_option or is_pair) and is_secret_name(name)
    if match["equals"] and before.endswith(("?", "&")) and name.lower() in QUERY_NAMES:
        return True
    if match["colon"] and EXCEPTION_NAME.search(name[-64:]) and match["colon"].startswith(":"):
        return is_secret_name(name) and _normalise(name).endswith("key")  # ApiKey: x, but not InvalidToken: why
    return is_secret_name(name)


def _value_after(match: re.Match[str]) -> re.Match[str] | None:
    text, start, name = match.string, match.end(), _normalise(match["name"])
    if NO_VALUE.match(text, start):
        return None
    enclosed = QUOTED_VALUE.match(text, start) or BRACKETED_VALUE.match(text, start)
    if enclosed:
        return enclosed
    if match["colon"] and name.endswith(WHOLE_LINE_NAMES):
        return LINE_VALUE.match(text, start)
    if match["colon"] and not PASSWORD_NAME.search(name) and PROSE_OR_CODE.match(text, start):
        return None  # "could not refresh the token: connection refused"
    return BARE_VALUE.match(text, start)
