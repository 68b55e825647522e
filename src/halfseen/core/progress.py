"""Notes and progress: logged at INFO level under "halfseen", which commands show on stderr."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from functools import cache
from typing import TypeVar

T = TypeVar("T")
LOGGER = logging.getLogger("halfseen")
_SECONDS_BETWEEN_UPDATES = 3.0


def note(text: str) -> None:
    """Tell the user something that they should know about this run."""
    LOGGER.info("%s", text)


@cache
def note_once(text: str) -> None:
    note(text)


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items; once the loop has run for a few seconds, say how far it is."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    last_update = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - last_update > _SECONDS_BETWEEN_UPDATES:
            note(f"{label}: {done:,}" + (f" of {total:,}" if total else ""))
            last_update = time.monotonic()
