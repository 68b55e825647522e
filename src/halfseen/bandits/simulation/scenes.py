"""What changes from step to step in a problem: the arms' means, and the user's context.

The loop calls `set_scene` before each choice and `paid` after it. Like a policy's steps, they are
found by the class of the scene.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from halfseen.bandits.streams import Stream, normal
from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import INLINED, NO_HEAP, kernel, routine
from halfseen.core.errors import InputError

ABRUPT, GRADUAL, LISTED = range(3)


class Scene(NamedTuple):
    """The means come from `rows`: a row each step if LISTED, else a row each stretch of steps."""

    means: Floats  # at this step
    context: Floats
    motion: int
    rows: Floats
    contexts: Floats  # one for each row
    schedule: Ints  # LISTED: the rows in the order of play. Else the step that reaches each row
    stream: Stream
    walk: float  # the standard deviation of a step of each arm's random walk
    offsets: Floats  # where the walks have got to
    lowest: float  # the range of a mean
    highest: float


class CustomScene(NamedTuple):
    means: Floats
    context: Floats
    state: Any
    moment: Any  # a function that fills in the context, and returns the means
    reward: Any
    rng: np.random.Generator
    reward_rng: np.random.Generator  # apart, so that every policy meets the same means
    mean_range: tuple[float, float]
    reward_range: tuple[float, float]


@routine
def copy_into(target: Floats, source: Floats) -> None:
    for k in range(len(target)):
        target[k] = source[k]


@routine
def _stretch(reached: Ints, step: int) -> int:
    """The last row that this step has reached."""
    low, high = 0, len(reached)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if reached[middle] <= step else (low, middle)
    return low


@routine
def _wander(scene: Scene) -> None:
    """A mean that would leave its range bounces back."""
    for arm in range(len(scene.means)):
        mean = scene.means[arm] + scene.offsets[arm]
        if mean < scene.lowest:
            mean = min(2 * scene.lowest - mean, scene.highest)
        elif mean > scene.highest:
            mean = max(2 * scene.highest - mean, scene.lowest)
        scene.offsets[arm] = mean - scene.means[arm] + scene.walk * normal(scene.stream)
        scene.means[arm] = mean


def _set_ours(scene: Scene, step: int) -> None:
    if scene.motion == LISTED:
        row = scene.schedule[step % len(scene.schedule)]
        copy_into(scene.means, scene.rows[row])
        copy_into(scene.context, scene.contexts[row])
        return
    reached, row = scene.schedule, _stretch(scene.schedule, step)
    copy_into(scene.means, scene.rows[row])
    if scene.motion == GRADUAL and row + 1 < len(reached):
        progress = (step - reached[row]) / (reached[row + 1] - reached[row])
        for arm in range(len(scene.means)):
            scene.means[arm] += progress * (scene.rows[row + 1, arm] - scene.rows[row, arm])
    if scene.walk:
        _wander(scene)


def _set_custom(scene: CustomScene, step: int) -> None:
    means = scene.moment(scene.state, step, scene.rng, scene.context)
    if len(means) != len(scene.means):
        raise InputError("The environment must give the same number of means at every step.")
    low, high = scene.mean_range
    for arm in range(len(scene.means)):
        if not low <= means[arm] <= high:
            raise InputError(
                "The environment gave a mean that its family doesn't allow. For means outside "
                "0 to 1, give it another family, such as gaussian."
            )
        scene.means[arm] = means[arm]


def _paid_as_drawn(scene: Scene, arm: int, drawn: float) -> float:
    return drawn


def _paid_by_custom(scene: CustomScene, arm: int, drawn: float) -> float:
    # numba's float() refuses True and False, which are natural rewards.
    reward = float(np.float64(scene.reward(scene.state, arm, drawn, scene.reward_rng)))
    if not scene.reward_range[0] <= reward <= scene.reward_range[1]:
        raise InputError(
            "The environment gave a reward that its family doesn't allow. For rewards outside "
            "0 to 1, give it another family, such as gaussian."
        )
    return reward


_set_ours_from_python = kernel(**NO_HEAP)(_set_ours)


def set_scene(scene: Scene | CustomScene, step: int) -> None:
    """Fill in the means and the context of this step, counted from 0."""
    if isinstance(scene, Scene):
        _set_ours_from_python(scene, step)
    else:
        _set_custom(scene, int(step))


def paid(scene: Scene | CustomScene, arm: int, drawn: float) -> float:
    """The reward of a pull, given what the loop drew for it."""
    return drawn if isinstance(scene, Scene) else _paid_by_custom(scene, arm, drawn)


def _register(kind: type, setter: Any, payer: Any, options: dict[str, Any]) -> None:
    @overload(set_scene, jit_options=options, strict=False)  # type: ignore[untyped-decorator]
    def _(scene: Any, step: int) -> Any:
        return setter if scene.instance_class is kind else None

    @overload(paid, jit_options=options, strict=False)  # type: ignore[untyped-decorator]
    def _(scene: Any, arm: int, drawn: float) -> Any:
        return payer if scene.instance_class is kind else None


_register(Scene, _set_ours, _paid_as_drawn, INLINED)
_register(CustomScene, _set_custom, _paid_by_custom, {})
