"""What makes a command start quickly, in a process that is ours alone.

All of it is done before the arguments are parsed, since parsing them imports the command. So it
only glances at them, and a wrong glance costs nothing but time.
"""

import gc
import importlib.util
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from halfseen.core.machine import core_count

# SciPy touches every attribute of NumPy, and so would import these, for 50 ms.
_UNUSED_PARTS_OF_NUMPY = ("f2py", "testing")


@contextmanager
def quick_start(arguments: Sequence[str], network_commands: Collection[str]) -> Iterator[None]:
    # Sweeping the objects that imports leave, now and at exit, would be a third of a short run.
    gc.set_threshold(100_000)
    # Commands keep BLAS on one thread. Its other threads would spin while the imports go on.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    line = " ".join(arguments)
    is_demo = line.startswith("demo")
    command = arguments[0] if arguments else ""
    if is_demo:
        command = arguments[1] if re.match(r"demo \w", line) else "links"
    with_report = is_demo or bool(re.search(r" --report\b", line))
    has_spare_core = core_count() > 1 and not re.search(r" --jobs[ =]1\b", line)
    with ExitStack() as stack:
        stack.callback(gc.freeze)
        if with_report and has_spare_core:
            from halfseen.report.printer import printing_aside

            stack.enter_context(printing_aside())
        if command in network_commands:
            _import_command(command)
            if has_spare_core:
                from halfseen.cli.ahead import compiling_ahead

                stack.enter_context(compiling_ahead(command, with_report))
        yield


def _import_command(command: str) -> None:
    """With no sweeps for garbage, since imports leave next to none."""
    gc.disable()
    _put_off_unused_numpy()
    importlib.import_module(f"halfseen.cli.{command}")
    gc.freeze()
    gc.enable()


def _put_off_unused_numpy() -> None:
    """They are imported on first use instead."""
    import numpy as np

    for part in _UNUSED_PARTS_OF_NUMPY:
        name = f"numpy.{part}"
        if name not in sys.modules and (spec := importlib.util.find_spec(name)) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, part, module)
