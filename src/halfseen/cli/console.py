"""What a command shows on stderr while it runs: notes, and one progress bar."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from halfseen.core.notes import LOGGER, Progress

_SECONDS_BETWEEN_LINES = 15  # of progress, where there is no terminal to draw a bar on


class Console(logging.StreamHandler[TextIO]):
    """Shows what the library says, and keeps its notes for the summary."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self.notes: list[str] = []
        self._bar: Any = None
        self._last_line = -float("inf")

    def emit(self, record: logging.LogRecord) -> None:
        progress = getattr(record, "progress", None)
        if progress is None:
            if getattr(record, "is_note", True):
                self.notes.append(record.getMessage())
            self.clear()
            super().emit(record)
        elif self.stream.isatty():
            self._draw(progress)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            super().emit(record)

    def clear(self) -> None:
        """Take the bar away. It comes back with the next news of progress."""
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _draw(self, progress: Progress) -> None:
        from rich import console
        from rich import progress as bars

        if self._bar is None:
            self._bar = bars.Progress(
                bars.TextColumn("{task.description}", markup=False),
                bars.BarColumn(),
                bars.TextColumn("{task.fields[left]}", markup=False),
                console=console.Console(file=self.stream),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bar.start()
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(
            progress.stage, total=progress.total, completed=progress.done, left=progress.time_left
        )


@contextmanager
def showing_notes() -> Iterator[None]:
    console = Console(sys.stderr)
    LOGGER.addHandler(console)
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        console.clear()
        LOGGER.removeHandler(console)
        LOGGER.setLevel(logging.NOTSET)


def consoles() -> list[Console]:
    """The running command's console, if there is one."""
    return [handler for handler in LOGGER.handlers if isinstance(handler, Console)]
