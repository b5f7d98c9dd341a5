"""Reading many files, and parsing the few that matter."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

from cronctl.source.files import FileTree
from cronctl.text.progress import counting

T = TypeVar("T")
MAX_THREADS = 4


def scan(
    tree: FileTree, paths: Sequence[str], wanted: Callable[[str, bytes], object], parse: Callable[[str, bytes], T]
) -> dict[str, T]:
    """Parses, in the order of `paths`, the files whose bytes are wanted.

    tree-sitter releases the GIL, so `parse` runs on other threads while this one reads on, and then here too.
    """
    pending: SimpleQueue[tuple[str, bytes] | None] = SimpleQueue()
    parsed: dict[str, T] = {}

    def parse_pending() -> None:
        for path, data in iter(pending.get, None):
            with suppress(Exception):  # it is parsed again below, where the error can be raised
                parsed[path] = parse(path, data)

    threads = [Thread(target=parse_pending) for _ in range(min(os.cpu_count() or 1, MAX_THREADS) - 1)]
    for thread in threads:
        thread.start()
    kept = {}
    try:
        for path in with_progress(paths):
            data = tree.read(path)
            if wanted(path, data):
                kept[path] = data
                pending.put((path, data))
    finally:
        for _ in range(len(threads) + 1):
            pending.put(None)
    parse_pending()
    for thread in threads:
        thread.join()
    return {path: parsed.get(path) or parse(path, data) for path, data in kept.items()}


def with_progress(items: Sequence[T], noun: str = "files") -> Iterator[T]:
    with counting(lambda done: f"Reading source: {done:,} of {len(items):,} {noun}") as advance:
        for item in items:
            yield item
            advance(1)
