"""Reading many files, and parsing the few that matter."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cronctl.source.files import FileTree
from cronctl.text.progress import counting

T = TypeVar("T")
MAX_THREADS = 4


def scan(
    tree: FileTree, paths: Sequence[str], wanted: Callable[[str, bytes], object], parse: Callable[[str, bytes], T]
) -> dict[str, T]:
    """Parses, in the order of `paths`, the files whose bytes are wanted.

    tree-sitter releases the GIL, so `parse` runs on other threads while this one reads on.
    """
    parsing = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        for path in with_progress(paths):
            data = tree.read(path)
            if wanted(path, data):
                parsing[path] = pool.submit(parse, path, data)
        return {path: future.result() for path, future in parsing.items()}


def with_progress(items: Sequence[T], noun: str = "files") -> Iterator[T]:
    with counting(lambda done: f"Reading source: {done:,} of {len(items):,} {noun}") as advance:
        for item in items:
            yield item
            advance(1)
