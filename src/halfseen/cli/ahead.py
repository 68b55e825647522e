"""A first run compiles on two cores.

The command compiles each loop as it reaches it. Meanwhile a second process starts from the last
loop that the command will need, and works backwards. They share nothing but the cache, so a
listed loop that is out of date only wastes the second core. `benchmarks/first_run.py record`
writes the list.
"""

import gc
import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import event

from halfseen.core.machine import companion

PLANS = Path(__file__).with_name("ahead.jsonl")


class _Starter(event.Listener):  # type: ignore[misc]
    """Starts the second process at the first loop that isn't in the cache."""

    def __init__(self, stack: ExitStack, arguments: list[str]) -> None:
        self._stack, self._arguments = stack, arguments
        self._has_started = False

    def on_start(self, _: object) -> None:
        if not self._has_started:
            self._has_started = True
            self._stack.enter_context(companion(__name__, *self._arguments))

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def compiling_ahead(command: str, with_report: bool) -> Iterator[None]:
    arguments = [command, "report"] if with_report else [command]
    with ExitStack() as stack, event.install_listener("numba:compile", _Starter(stack, arguments)):
        yield


def described(kind: Any) -> Any:
    """A numba type as JSON: "int64", "float32 2 C" for an array, or a list for a tuple."""
    if isinstance(kind, types.BaseTuple):
        fields = [described(field) for field in kind]
        named = getattr(kind, "instance_class", None)
        return {f"{named.__module__}:{named.__qualname__}": fields} if named else fields
    if isinstance(kind, types.Array):
        text = f"{kind.dtype} {kind.ndim} {kind.layout}"
        return text if kind.mutable else f"{text} readonly"
    return None if kind == types.none else str(kind)


def numba_type(description: Any) -> Any:
    """The inverse of `described`."""
    if description is None:
        return types.none
    if isinstance(description, list):
        return types.BaseTuple.from_types([*map(numba_type, description)])
    if isinstance(description, dict):
        ((name, fields),) = description.items()
        return types.BaseTuple.from_types([*map(numba_type, fields)], resolve_name(name))
    name, *shape = description.split()
    number = numba.from_dtype(np.dtype(name))
    return types.Array(number, int(shape[0]), shape[1], "readonly" in shape) if shape else number


def plan(*needs: str) -> list[dict[str, Any]]:
    """The loops of a command, and of its report if that is named too, in the order to take them."""
    loops = map(json.loads, PLANS.read_text(encoding="utf-8").splitlines())
    return [loop for loop in loops if set(loop["for"]) <= set(needs)]


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _serve() -> None:
    import scipy.linalg  # noqa: F401  (on Windows, loading it hangs while a thread reads the input)

    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(100_000)
    for loop in plan(*sys.argv[1:]):
        with suppress(Exception):  # the command compiles what it needs, and reports any fault
            resolve_name(loop["kernel"]).compile(tuple(map(numba_type, loop["arguments"])))


if __name__ == "__main__":
    _serve()
