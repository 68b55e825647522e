"""The Python face of every policy: checks, then the same compiled steps that the simulator runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from halfseen.bandits import checks
from halfseen.bandits.dispatch import EVERY_ARM, REPLAN, Choice, choose, update
from halfseen.bandits.report import policy_page
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel
from halfseen.core.errors import InputError
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

_CACHE_LINE = 128  # bytes: the longest in use, on Apple's processors


@kernel(brief=True, **NO_HEAP)
def _ask(state: Any, available: Mask) -> Choice:
    return choose(state, available)


@kernel(brief=True, **NO_HEAP)
def _tell(state: Any, arms: Ints, rewards: Floats) -> None:
    for index in range(len(arms)):
        update(state, arms[index], rewards[index])


@dataclass(eq=False, kw_only=True)
class Policy(Reportable):
    """The base of every policy: `ask` for an arm and `tell` its reward, in any order.

    Everything learned, and the position of the random stream, is in the arrays of `get_state`.
    Two threads must not use one policy at once.

    Parameters
    ----------
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Attributes
    ----------
    arm_count : int
        The number of arms.
    reward_range : tuple of float
        The lowest and the highest reward that `tell` accepts.

    Examples
    --------
    >>> policy = hs.bandits.make_policy("thompson", n_arms=3, random_state=0)
    >>> arm = policy.ask()
    >>> policy.tell(arm, 1.0)
    >>> policy.summary["rewards"]
    1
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
        """Choose the arm to pull next.

        Parameters
        ----------
        available : array-like, optional
            The arms to choose among, as a list of their numbers or a mask of booleans.

        Returns
        -------
        int
            The arm's number.
        """
        mask = EVERY_ARM if available is None else self._mask(available)
        arm: int = self._ask(self.state, mask)[0]
        return arm if arm >= 0 else self._ask_again(arm, mask)[0]

    def ask_with_probability(self, available: ArrayLike | None = None) -> tuple[int, float | None]:
        """Choose the arm to pull next, and give the probability that it had.

        Parameters
        ----------
        available : array-like, optional
            The arms to choose among, as a list of their numbers or a mask of booleans.

        Returns
        -------
        arm : int
        probability : float or None
            None if the policy can't work it out.
        """
        mask = EVERY_ARM if available is None else self._mask(available)
        arm, chance = self._ask(self.state, mask)
        if arm < 0:
            arm, chance = self._ask_again(arm, mask)
        return arm, self._probability(arm, mask) if np.isnan(chance) else chance

    def tell(self, arm: int, reward: float) -> None:
        """Learn one reward, early or late, asked for or not. A refused one changes nothing.

        Parameters
        ----------
        arm : int
            The arm that was pulled.
        reward : float
            What it paid, within `reward_range`.
        """
        low, high = self.reward_range
        usual = type(arm) is int and 0 <= arm < self.arm_count and isinstance(reward, float)
        if not (usual and low <= reward <= high):
            arm, reward = self.check_arm(arm), self.check_reward(reward)
        self._arm[0], self._reward[0] = arm, reward
        self._tell(self.state, self._arm, self._reward)

    def tell_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Learn several rewards in turn. If one is refused, none is learned.

        Parameters
        ----------
        arms : array-like
            The arms that were pulled.
        rewards : array-like
            What each pull paid.
        """
        if checks.floats("arms", arms).size or checks.floats("rewards", rewards).size:
            pulled = self._arms(arms)
            values = checks.array("rewards", rewards, 1, len(pulled))
            self.check_reward(values.min())
            self.check_reward(values.max())
            self._tell(self.state, pulled, values)

    def check_arm(self, arm: Any) -> int:
        """Raise an InputError unless `tell` would accept this arm.

        Parameters
        ----------
        arm : int
            An arm's number.

        Returns
        -------
        int
        """
        return checks.whole("The arm", arm, 0, self.arm_count - 1)

    def check_reward(self, reward: Any) -> float:
        """Raise an InputError if this reward is NaN or outside `reward_range`.

        Parameters
        ----------
        reward : float
            A reward. True and False count as 1 and 0.

        Returns
        -------
        float
        """
        value = float(reward) if isinstance(reward, bool | np.bool_) else reward
        return checks.number(f"A reward for {type(self).__name__}", value, *self.reward_range)

    def reseed(self, seed: int | None) -> None:
        """Restart the random stream. What was learned stays.

        Parameters
        ----------
        seed : int or None
            The new seed, or None for a fresh one.
        """
        entropy = checks.seed(seed)
        self.state.stream[:] = np.random.SeedSequence(entropy).generate_state(1, np.uint64)

    def get_params(self) -> dict[str, Any]:
        """Give the arguments that build this policy afresh.

        Returns
        -------
        dict
        """
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def get_state(self) -> dict[str, NDArray[Any]]:
        """Copy everything that the policy has learned, and its random stream.

        Returns
        -------
        dict of numpy.ndarray
        """
        return {name: values.copy() for name, values in changing_arrays(self.state)}

    def set_state(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Resume from a saved state.

        Parameters
        ----------
        arrays : mapping of arrays
            What `get_state` gave, for a policy with the same parameters and of the same release.
        """
        own = dict(changing_arrays(self.state))
        given = {name: np.asarray(values) for name, values in arrays.items()}
        if _layout(own) != _layout(given):
            raise InputError(f"This state is not that of a {type(self).__name__} of this size.")
        for name, values in own.items():
            values[...] = given[name]

    def replan(self) -> None:
        """Plan the next phase. Only policies whose `choose` returns REPLAN have one."""
        raise NotImplementedError

    @property
    def table(self) -> pl.DataFrame:
        """Each arm's number of `rewards` and their `mean`; on a continuum or a pool, each bin's."""
        counts, totals = self._tallies()
        means = np.divide(totals, counts, out=np.full(len(counts), np.nan), where=counts > 0)
        unit = "bin" if hasattr(self.state, "bins") else "arm"
        columns = {unit: np.arange(len(counts)), "rewards": counts.astype(np.int64), "mean": means}
        return pl.DataFrame(columns).fill_nan(None)

    @property
    def summary(self) -> dict[str, Any]:
        """The policy's name and options, its rewards so far, and the arm that has had the most."""
        counts, totals = self._tallies()
        told = int(counts.sum())
        options = {name: value for name, value in self.get_params().items() if np.isscalar(value)}
        return {
            "policy": type(self).__name__,
            **{name: np.asarray(value).item() for name, value in options.items()},
            "rewards": told,
            "mean_reward": float(totals.sum()) / told if told else None,
            "most_pulled": int(counts.argmax()) if told else None,
        }

    def _page(self) -> Page:
        return policy_page(self.summary, self.table)

    def _tallies(self) -> tuple[Floats, Floats]:
        """The number of rewards of each arm or bin, and their sum."""
        state = getattr(self.state, "bins", self.state)
        return state.counts, state.totals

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
