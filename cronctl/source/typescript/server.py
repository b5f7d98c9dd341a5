"""Which files run in the server, and not in a browser or a script."""

import re

from cronctl.source.typescript.lang.program import Program

FRONT_END_IMPORT = re.compile(rb"""from ['"](?:react|preact|vue|svelte|solid-js|@angular)[/'"-]""")
# `window.location`. Each starts with its literal, which is many times as quick to search for.
BROWSER_GLOBALS = [re.compile(rb"%b\.(?<!\w%b\.)[a-z]" % (n, n)) for n in (b"window", b"document", b"navigator")]
NOT_THE_SERVER = re.compile(
    r"(?:^|/)(?:public|static|assets|client|frontend|scripts?|tools|bin|migrations?)/|\.[jt]sx$"
)


def is_server_code(program: Program, path: str) -> bool:
    inside = path.removeprefix(program.packages.source_root(path))
    if NOT_THE_SERVER.search(inside):
        return False
    return not any(sign.search(program.data(path)) for sign in (FRONT_END_IMPORT, *BROWSER_GLOBALS))
