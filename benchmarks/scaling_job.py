"""One job of the scaling benchmark, and how it is measured."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from networks_common import command


class Job(NamedTuple):
    """A command and the same work in Python, or a call alone.

    `inputs(scale)` writes the files, and returns what `call` is given. Its docstring describes
    them at scale 1. `line` is formatted with the same value. `reset` undoes an earlier run.
    """

    name: str
    inputs: Callable
    line: str | None
    call: Callable
    reset: Callable = lambda: None


class Cost(NamedTuple):
    clock: float
    cpu: float
    megabytes: int


def cost_of_command(*arguments):
    """The whole process, with its start-up."""
    before = sum(os.times()[2:4])
    clock, megabytes = command(*arguments)
    return Cost(clock, sum(os.times()[2:4]) - before, megabytes)


def cost_of_call(call, inputs):
    """The memory is what the call adds to the process at its peak (on Linux)."""
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present
    held, clock, cpu = _peak_megabytes(), time.perf_counter(), time.process_time()
    call(inputs)
    return Cost(time.perf_counter() - clock, time.process_time() - cpu, _peak_megabytes() - held)


def _peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024
