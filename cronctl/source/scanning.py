"""Reading many files, and parsing the few that matter."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

from cronctl.source.files import Tree

T = TypeVar("T")
QUIET_SECONDS = 0.7
MAX_THREADS = 4


def scan(
    tree: Tree, paths: Sequence[str], wanted: Callable[[str, bytes], object], parse: Callable[[str, bytes], T]
) -> dict[str, T]:
    """Parses, in the order of `paths`, the files whose bytes are wanted. Only `parse` runs on other threads."""
    files = ((path, tree.read(path)) for path in with_progress(paths))
    return on_threads(((path, data) for path, data in files if wanted(path, data)), parse)


def on_threads(files: Iterable[tuple[str, bytes]], parse: Callable[[str, bytes], T]) -> dict[str, T]:
    """Parses files while more are being found. concurrent.futures would do, but it imports logging."""
    queue: SimpleQueue[tuple[str, bytes] | None] = SimpleQueue()
    order: list[str] = []
    results: dict[str, T] = {}
    failures: list[Exception] = []

    def work() -> None:
        try:
            for path, data in iter(queue.get, None):
                results[path] = parse(path, data)
        except Exception as error:
            failures.append(error)

    threads = [Thread(target=work, daemon=True) for _ in range(min(os.cpu_count() or 1, MAX_THREADS) - 1)]
    for thread in threads:
        thread.start()
    for file in files:
        order.append(file[0])
        queue.put(file)
    for _ in range(len(threads) + 1):
        queue.put(None)
    work()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    return {path: results[path] for path in order}


def with_progress(items: Sequence[T], noun: str = "files") -> Iterator[T]:
    """Counts the items on a terminal, once the wait is long enough to notice."""
    if not sys.stderr.isatty():
        yield from items
        return
    due, shown = time.monotonic() + QUIET_SECONDS, ""
    try:
        for done, item in enumerate(items):
            if time.monotonic() > due:
                due, shown = time.monotonic() + 0.1, f"Reading source: {done:,} of {len(items):,} {noun}"
                print(f"\r{shown}", end="", file=sys.stderr, flush=True)
            yield item
    finally:
        if shown:
            print("\r" + " " * len(shown) + "\r", end="", file=sys.stderr, flush=True)
