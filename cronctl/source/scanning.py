"""Reading many files, and parsing the few that matter."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    with counting(lambda done: f"Reading source: {done:,} of {len(items):,} {noun}") as advance:
        for item in items:
            yield item
            advance(1)
