"""A second process that draws a command's charts.

Importing matplotlib and drawing take longer than fitting a small network. This process imports it
while the command starts, and draws the charts while the command lays out the network.
"""

import gc
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from subprocess import Popen
from typing import Any

from halfseen.core.machine import companion
from halfseen.core.parallel import thread_count
from halfseen.report.charts import Chart, to_svg
from halfseen.report.recording import record, replay

# Fewer are drawn by the time that the command has laid out its network.
_MANY_CHARTS = 3
_printer: ContextVar[Popen[bytes] | None] = ContextVar("printer", default=None)


@contextmanager
def printing_aside() -> Iterator[None]:
    """Start the process. It serves the first page that is written within the block."""
    with companion(__name__) as process:
        token = _printer.set(process)
        try:
            yield
        finally:
            _printer.reset(token)


def start_drawing(charts: Sequence[Chart]) -> Callable[[], list[str]]:
    """Returns a call that waits for each chart's SVG. What wasn't drawn aside, it draws itself."""
    process = _printer.get()
    _printer.set(None)
    orders = [(record(chart.draw), chart.size) for chart in charts] if process else []
    sent = [place for place, (steps, _) in enumerate(orders) if steps is not None]
    if process and process.stdin:
        with suppress(OSError), process.stdin:
            pickle.dump(([orders[place] for place in sent], thread_count()), process.stdin)

    def finish() -> list[str]:
        drawn = {at: to_svg(chart) for at, chart in enumerate(charts) if at not in sent}
        if process and process.stdout and sent:
            with suppress(Exception):  # it has died, or something else wrote to its output
                drawn |= zip(sent, pickle.load(process.stdout), strict=True)
        return [drawn.get(at) or to_svg(chart) for at, chart in enumerate(charts)]

    return finish


def _warm_up(axes: Any) -> None:
    axes.plot([0, 1], ".-", label="line")
    axes.imshow([[0]], interpolation="none")
    axes.legend()


def _drawn(orders: list[Any], cores: int) -> list[str]:
    """Half of many charts go to a fork, which is safe since this process has no threads."""
    if cores < 2 or len(orders) < _MANY_CHARTS or sys.platform != "linux":
        return [to_svg(Chart("", partial(replay, steps), size)) for steps, size in orders]
    half, (reading, writing) = len(orders) // 2, os.pipe()
    if not os.fork():
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(_drawn(orders[half:], cores // 2), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        drawn: list[str] = _drawn(orders[:half], cores // 2) + pickle.load(pipe)
    os.wait()
    return drawn


def _serve() -> None:
    gc.disable()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr  # a stray print must not reach the pipe
    to_svg(Chart("", _warm_up))
    pickle.dump(_drawn(*pickle.load(sys.stdin.buffer)), answers)
    answers.flush()


if __name__ == "__main__":
    _serve()
