"""What a chart does to its axes, as a list of steps that another process can repeat."""

import io
import pickle
from collections.abc import Callable, Iterator, Sequence
from operator import call, getitem
from typing import Any, NoReturn


class _StandIn:
    """Takes the place of the axes, or of what a step returned, and notes each use of itself."""

    def __init__(self, steps: list[bytes]) -> None:
        self._steps = steps
        self._number = len(steps)

    def __getattr__(self, name: str) -> "_StandIn":
        if name.startswith("_"):
            raise AttributeError(name)
        return self._note(getattr, self, name)

    def __getitem__(self, key: object) -> "_StandIn":
        return self._note(getitem, self, key)

    def __call__(self, *arguments: Any, **keywords: Any) -> "_StandIn":
        return self._note(call, self, *arguments, **keywords)

    def _note(self, action: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> "_StandIn":
        step = io.BytesIO()
        _Writer(step).dump((action, [*map(_plain, arguments)], keywords))
        self._steps.append(step.getvalue())
        return _StandIn(self._steps)

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("This chart reads from its axes, so it can't be recorded.")

    __bool__ = __eq__ = __format__ = __iter__ = __str__ = _refuse


def _plain(value: Any) -> Any:
    """A polars series as an array, or the other process would have to import polars."""
    if isinstance(value, Iterator):
        return list(value)
    return value.to_numpy() if hasattr(type(value), "to_numpy") else value


class _Writer(pickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        return value._number if isinstance(value, _StandIn) else None


class _Reader(pickle.Unpickler):
    def __init__(self, step: bytes, results: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(step))
        self._results = results

    def persistent_load(self, number: int) -> Any:
        return self._results[number]


def record(draw: Callable[[Any], object]) -> list[bytes] | None:
    """The steps that `draw` takes; or None if it needs real axes, or passes them a closure."""
    steps: list[bytes] = []
    try:
        draw(_StandIn(steps))
    except (TypeError, AttributeError, ValueError, pickle.PicklingError):
        return None
    return steps


def replay(steps: Sequence[bytes], axes: Any) -> None:
    results = [axes]
    for step in steps:
        action, arguments, keywords = _Reader(step, results).load()
        results.append(action(*arguments, **keywords))
