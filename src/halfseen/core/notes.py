"""Notes and progress: logged at INFO level under "halfseen", which commands show on stderr."""

import logging
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from pathlib import Path
from typing import NamedTuple, TypeVar

from halfseen.core.errors import InputWarning
from halfseen.core.options import on_command_line

T = TypeVar("T")
Messages = list[Callable[[], None]]
LOGGER = logging.getLogger("halfseen")
_PACKAGE = str(Path(__file__).parents[1])
_QUIET_SECONDS = 1.5  # a shorter wait needs no news
_SECONDS_BETWEEN_UPDATES = 0.25


class Progress(NamedTuple):
    """How far the current stage is. Its `total` is None if that can't be known."""

    stage: str
    done: int = 0
    total: int | None = None
    seconds: float = 0.0  # spent on the stage so far

    @property
    def time_left(self) -> str:
        if not (self.total and 0 < self.done < self.total):
            return ""
        left = max(1.0, self.seconds * (self.total - self.done) / self.done)
        return f"about {left:.0f} s left" if left < 100 else f"about {left / 60:.0f} min left"

    def __str__(self) -> str:
        if not self.time_left:
            return f"{self.stage}..."
        return f"{self.stage}: {self.done:,} of {self.total:,}, {self.time_left}"


class _Speaker(threading.local):
    """Only the main thread's outermost loop tells of its progress."""

    is_in_loop = False
    next_update = time.monotonic() + _QUIET_SECONDS

    @property
    def may_speak(self) -> bool:
        return not self.is_in_loop and threading.current_thread() is threading.main_thread()

    def tell(self, progress: Progress) -> None:
        if (now := time.monotonic()) >= self.next_update:
            self.next_update = now + _SECONDS_BETWEEN_UPDATES
            LOGGER.info("%s", progress, extra={"progress": progress})


_speaker = _Speaker()
_held: ContextVar[Messages | None] = ContextVar("held", default=None)


@contextmanager
def holding_messages() -> Iterator[Messages]:
    """Keep this thread's notes and warnings as calls, for the process that the user watches."""
    messages: Messages = []
    token = _held.set(messages)
    try:
        yield messages
    finally:
        _held.reset(token)


def _may_be_held(tell: Callable[[str], None]) -> Callable[[str], None]:
    @wraps(tell)
    def tell_or_hold(text: str) -> None:
        if (messages := _held.get()) is None:
            tell(text)
        else:
            messages.append(partial(tell_or_hold, text))

    return tell_or_hold


@_may_be_held
def note(text: str) -> None:
    """Tell the user something that they should know about this run. Its summary keeps it too."""
    _say(text, is_note=True)


@_may_be_held
def warn(text: str) -> None:
    """Tell the user of a choice that may be wrong: a note, or in Python an `InputWarning`."""
    if on_command_line():
        note(text)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1  # the warning points at the user's own line
    warnings.warn(text, InputWarning, stacklevel=level)


@_may_be_held
@cache
def note_once(text: str) -> None:
    note(text)


def status(text: str) -> None:
    """Say what the program is doing. Unlike a note, it is not about the data, and is not kept."""
    _say(text, is_note=False)


def _say(text: str, is_note: bool) -> None:
    _speaker.next_update = time.monotonic() + _QUIET_SECONDS
    LOGGER.info("%s", text, extra={"is_note": is_note})


def stage(text: str) -> None:
    """Name a step whose length is not known."""
    if _speaker.may_speak:
        _speaker.tell(Progress(text))


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items; in a long run, say how far the loop is and how long it has to go."""
    if not _speaker.may_speak:
        yield from items
        return
    if total is None and isinstance(items, Sized):
        total = len(items)
    start = time.monotonic()
    _speaker.tell(Progress(label, 0, total))
    _speaker.is_in_loop = True
    try:
        for done, item in enumerate(items, start=1):
            yield item
            _speaker.tell(Progress(label, done, total, time.monotonic() - start))
    finally:
        _speaker.is_in_loop = False
