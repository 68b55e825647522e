"""Notes and progress: logged at INFO level under "halfseen", which commands show on stderr."""

import logging
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Sized
from functools import cache
from pathlib import Path
from typing import TypeVar

from halfseen.core.errors import InputWarning
from halfseen.core.options import on_command_line

T = TypeVar("T")
LOGGER = logging.getLogger("halfseen")
_PACKAGE = str(Path(__file__).parents[1])
_SECONDS_BETWEEN_UPDATES = 3.0
_last_note = time.monotonic()


def note(text: str) -> None:
    """Tell the user something that they should know about this run. Its summary keeps it too."""
    _log(text, is_progress=False)


def warn(text: str) -> None:
    """Tell the user of a choice that may be wrong: a note, or in Python an `InputWarning`."""
    if on_command_line():
        note(text)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1  # the warning points at the user's own line
    warnings.warn(text, InputWarning, stacklevel=level)


@cache
def note_once(text: str) -> None:
    note(text)


def status(text: str) -> None:
    """Say what the program is doing. Unlike a note, it is not about the data, and is not kept."""
    _log(text, is_progress=True)


def stage(text: str) -> None:
    """Say what is happening, if the user has heard nothing for a few seconds."""
    if time.monotonic() - _last_note > _SECONDS_BETWEEN_UPDATES:
        status(f"{text}...")


def _log(text: str, is_progress: bool) -> None:
    global _last_note
    _last_note = time.monotonic()
    LOGGER.info("%s", text, extra={"is_progress": is_progress})


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items; in a long run, say how far the loop is."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    stage(label)
    for done, item in enumerate(items, start=1):
        yield item
        stage(f"{label}: {done:,} of {total:,}" if total else label)
