"""Cuts long sequences into parts that can be held, or sent, at once."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Iterable[T], size: int = 1000) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def chunks_of_bytes(sized: Iterable[tuple[T, int]], full_bytes: int) -> Iterator[list[T]]:
    """Each item comes with its size. A chunk ends with the item that makes it full."""
    chunk, total = [], 0
    for item, size in sized:
        chunk.append(item)
        total += size
        if total >= full_bytes:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
