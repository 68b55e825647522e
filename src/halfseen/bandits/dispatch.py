"""`choose` and `update`: the two steps of every policy, found by the class of its state.

A state is a NamedTuple of arrays and numbers. Compiled callers resolve the two steps when they
are compiled, which keeps numba's disk cache usable; passing them as arguments would not.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba.extending import overload

from halfseen.core.arrays import Mask
from halfseen.core.compiled import INLINED, routine

F = TypeVar("F", bound=Callable[..., Any])
Choice = tuple[int, float]  # an arm and its probability, NaN where that isn't known

EVERY_ARM: Mask = np.empty(0, np.bool_)  # the mask that restricts nothing
REPLAN = -1  # from `choose`: a phase is over, and Python must plan the next
EXHAUSTED = -2  # from `choose`: no arm is left

_STEPS: dict[type, tuple[Callable[..., Choice], Callable[..., None]]] = {}


def register(
    kind: type,
    chooser: Callable[..., Choice],
    updater: Callable[..., None],
    allocates: bool = False,
) -> None:
    """Name the two steps of a class of state."""
    _STEPS[kind] = chooser, updater
    options = {} if allocates else INLINED

    @overload(choose, jit_options=options, strict=False)  # type: ignore[untyped-decorator]
    def _(state: Any, available: Mask) -> Any:
        return chooser if state.instance_class is kind else None

    @overload(update, jit_options=options, strict=False)  # type: ignore[untyped-decorator]
    def _(state: Any, arm: int, reward: float) -> Any:
        return updater if state.instance_class is kind else None


def choose(state: Any, available: Mask) -> Choice:
    """The next arm among those available, and the probability that it had."""
    return _STEPS[type(state)][0](state, available)


def update(state: Any, arm: int, reward: float) -> None:
    """Take in one reward."""
    _STEPS[type(state)][1](state, arm, reward)


@routine
def is_open(available: Mask, arm: int) -> bool:
    return len(available) == 0 or available[arm]
