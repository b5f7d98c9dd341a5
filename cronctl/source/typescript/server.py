"""Which files run in the server, and not in a browser or a script."""

import re

from cronctl.source.typescript.lang.program import Program

FRONT_END = re.compile(
    rb"""from ['"](?:react|preact|vue|svelte|solid-js|@angular)[/'"-]|\b(?:window|document|navigator)\.[a-z]"""
)
NOT_THE_SERVER = re.compile(
    r"(?:^|/)(?:public|static|assets|client|frontend|scripts?|tools|bin|migrations?)/|\.[jt]sx$"
)


def is_server_code(program: Program, path: str) -> bool:
    inside = path.removeprefix(program.packages.source_root(path))
    return not NOT_THE_SERVER.search(inside) and not FRONT_END.search(program.data(path))
