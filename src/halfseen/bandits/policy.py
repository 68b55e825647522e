"""The Python face of every policy: checks, then the same compiled steps that the simulator runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from halfseen.bandits import checks
from halfseen.bandits.dispatch import EVERY_ARM, REPLAN, Choice, choose, update
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel
from halfseen.core.errors import InputError

_CACHE_LINE = 128


@kernel(**NO_HEAP)
def _ask(state: Any, available: Mask) -> Choice:
    return choose(state, available)


@kernel(**NO_HEAP)
def _tell(state: Any, arms: Ints, rewards: Floats) -> None:
    for index in range(len(arms)):
        update(state, arms[index], rewards[index])


@dataclass(eq=False, kw_only=True)
class Policy:
    """`ask` for an arm and `tell` its reward, in any order. Not for two threads at once.

    Everything learned, and the position of the random stream, is in the arrays of `get_state`.
    With `random_state=None` the choices differ from one object to the next.
    """

    random_state: int | np.random.Generator | None = None

    def __post_init__(self) -> None:
        self.reward_range = (-checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
        self.arm_count = 0
        self.state: Any = isolated(self._start())
        self._arm, self._reward = np.zeros(1, np.int64), np.zeros(1)
        self._ask: Any = self._bind_and_ask
        self._tell: Any = self._bind_and_tell
        self.reseed(checks.seed(self.random_state))

    def ask(self, available: ArrayLike | None = None) -> int:
        """The arm to pull next. `available` is a list of arm numbers, or a mask of booleans."""
        mask = EVERY_ARM if available is None else self._mask(available)
        arm: int = self._ask(self.state, mask)[0]
        return arm if arm >= 0 else self._ask_again(arm, mask)[0]

    def ask_with_probability(self, available: ArrayLike | None = None) -> tuple[int, float | None]:
        """As `ask`, with the chance that this arm had; None if the policy can't give it."""
        mask = EVERY_ARM if available is None else self._mask(available)
        arm, chance = self._ask(self.state, mask)
        if arm < 0:
            arm, chance = self._ask_again(arm, mask)
        return arm, self._probability(arm, mask) if np.isnan(chance) else chance

    def tell(self, arm: int, reward: float) -> None:
        """Learn one reward, early or late, asked for or not. A refused one changes nothing."""
        low, high = self.reward_range
        usual = type(arm) is int and 0 <= arm < self.arm_count and isinstance(reward, float)
        if not (usual and low <= reward <= high):
            arm, reward = self.check_arm(arm), self.check_reward(reward)
        self._arm[0], self._reward[0] = arm, reward
        self._tell(self.state, self._arm, self._reward)

    def tell_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """As `tell` for each pair in turn. If one is refused, none is learned."""
        if checks.floats("arms", arms).size or checks.floats("rewards", rewards).size:
            pulled = self._arms(arms)
            values = checks.array("rewards", rewards, 1, len(pulled))
            self.check_reward(values.min())
            self.check_reward(values.max())
            self._tell(self.state, pulled, values)

    def check_arm(self, arm: Any) -> int:
        return checks.whole("The arm", arm, 0, self.arm_count - 1)

    def check_reward(self, reward: Any) -> float:
        """The reward as a float; an InputError if it is NaN or outside `reward_range`."""
        value = float(reward) if isinstance(reward, bool | np.bool_) else reward
        return checks.number(f"A reward for {type(self).__name__}", value, *self.reward_range)

    def reseed(self, seed: int | None) -> None:
        """Restart the random stream; what was learned stays."""
        entropy = checks.seed(seed)
        self.state.stream[:] = np.random.SeedSequence(entropy).generate_state(1, np.uint64)

    def get_params(self) -> dict[str, Any]:
        """The arguments that build this policy afresh."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def get_state(self) -> dict[str, NDArray[Any]]:
        """Copies of every array that changes."""
        return {name: values.copy() for name, values in changing_arrays(self.state)}

    def set_state(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Resume from the `get_state` of a policy with the same parameters and release."""
        own = dict(changing_arrays(self.state))
        given = {name: np.asarray(values) for name, values in arrays.items()}
        if _layout(own) != _layout(given):
            raise InputError(f"This state is not that of a {type(self).__name__} of this size.")
        for name, values in own.items():
            values[...] = given[name]

    def replan(self) -> None:
        """Plan the next phase. Only policies whose `choose` returns REPLAN have one."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self.get_params(), self.get_state())

    def _start(self) -> NamedTuple:
        """Check the parameters, set `arm_count` and `reward_range`, and return a new state."""
        raise NotImplementedError

    def _probability(self, arm: int, available: Mask) -> float | None:
        return None

    def _ask_again(self, signal: int, available: Mask) -> Choice:
        while signal == REPLAN:
            self.replan()
            signal, chance = self._ask(self.state, available)
            if signal >= 0:
                return signal, chance
        raise InputError("Nothing is left to choose: every available item was chosen before.")

    def _arms(self, arms: ArrayLike) -> Ints:
        values = checks.array("arms", arms, 1)
        for suspect in (values.min(), values.max(), values[np.argmax(values % 1)]):
            checks.whole("An arm", float(suspect), 0, self.arm_count - 1)
        return values.astype(np.int64)

    def _mask(self, available: Any) -> Mask:
        is_typed = isinstance(available, np.ndarray) and available.dtype != object
        try:
            given = np.array(available if is_typed else list(available))
        except (TypeError, ValueError) as error:
            raise InputError(
                "Give the available arms as a list of numbers, or a mask of booleans."
            ) from error
        if not (given.any() if given.dtype == bool else given.size):
            raise InputError("No arm is available to choose from.")
        if given.dtype == bool:
            if given.shape != (self.arm_count,):
                raise InputError(f"The mask of available arms needs {self.arm_count:,} entries.")
            return given
        arms, mask = Policy._arms(self, given), np.zeros(self.arm_count, np.bool_)
        mask[arms] = True
        if len(arms) == self.arm_count and arms.max() <= 1 and not mask.all():
            raise InputError(
                "These 0s and 1s could be arm numbers or a mask. Give each arm's number once, "
                "or a mask of True and False."
            )
        return mask

    # Numba would work out the state's type on every call, which takes longer than the call.
    def _bind_and_ask(self, *arguments: Any) -> Any:
        self._ask = _entry_point(_ask, numba.typeof(arguments))
        return self._ask(*arguments)

    def _bind_and_tell(self, *arguments: Any) -> None:
        self._tell = _entry_point(_tell, numba.typeof(arguments))
        self._tell(*arguments)


@cache
def _entry_point(function: Any, arguments: Any) -> Any:
    return function.compile(tuple(arguments))


def _restore(kind: type[Policy], params: dict[str, Any], arrays: dict[str, Any]) -> Policy:
    policy = kind(**params)
    policy.set_state(arrays)
    return policy


def _layout(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    return {name: (values.shape, values.dtype) for name, values in arrays.items()}


def constant(values: NDArray[Any]) -> NDArray[Any]:
    """A part of a state that never changes, and so is not stored with it."""
    frozen = np.ascontiguousarray(values).view()
    frozen.flags.writeable = False
    return frozen


def changing_arrays(state: Any, prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, part in zip(state._fields, state, strict=True):
        if isinstance(part, tuple):
            yield from changing_arrays(part, f"{prefix}{name}.")
        elif isinstance(part, np.ndarray) and part.flags.writeable:
            yield prefix + name, part


def isolated(part: Any) -> Any:
    """A state whose arrays share no cache line with another thread's, which would slow both."""
    if isinstance(part, tuple):
        return type(part)(*map(isolated, part))
    if not (isinstance(part, np.ndarray) and part.flags.writeable):
        return part
    margin = _CACHE_LINE // part.itemsize
    padded = np.empty(part.size + 2 * margin, part.dtype)[margin:-margin].reshape(part.shape)
    padded[...] = part
    return padded
