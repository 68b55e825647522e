"""Notes and progress: logged at INFO level under "halfseen", which commands show on stderr."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from functools import cache
from typing import TypeVar

T = TypeVar("T")
LOGGER = logging.getLogger("halfseen")
_SECONDS_BETWEEN_UPDATES = 3.0
_last_note = time.monotonic()


def note(text: str) -> None:
    """Tell the user something that they should know about this run."""
    global _last_note
    _last_note = time.monotonic()
    LOGGER.info("%s", text)


@cache
def note_once(text: str) -> None:
    note(text)


def stage(text: str) -> None:
    """Say what is happening, if the user has heard nothing for a few seconds."""
    if time.monotonic() - _last_note > _SECONDS_BETWEEN_UPDATES:
        note(f"{text}...")


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items; in a long run, say how far the loop is."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    stage(label)
    for done, item in enumerate(items, start=1):
        yield item
        stage(f"{label}: {done:,} of {total:,}" if total else label)
