"""What the K-armed policies share: a tally of each arm, and the first pull of each."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.dispatch import Choice, is_open, register
from halfseen.bandits.divergence import GAUSSIAN, RANGES, family_code
from halfseen.bandits.policy import Policy
from halfseen.bandits.streams import Stream, below, highest, new_stream
from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import routine
from halfseen.core.errors import InputError


class Tally(NamedTuple):
    """Each policy subclasses this, adding nothing: the class says which steps to run."""

    stream: Stream
    told: Floats  # one number: the rewards so far
    turns: Floats  # pulls given to each arm for its turn, rather than for its merit
    counts: Floats
    totals: Floats
    memory: Floats  # rows of one number an arm, for the policy's own use
    scores: Floats
    family: int
    variance: float
    rule: int = 0  # which variant of the policy this is
    limit: float = 0.0  # the policy's one constant, such as its horizon


T = TypeVar("T", bound=Tally)


@routine
def record(state: Tally, arm: int, reward: float) -> None:
    state.told[0] += 1
    state.counts[arm] += 1
    state.totals[arm] += reward


@routine
def count_open(state: Tally, available: Mask) -> int:
    """The number of arms that may be chosen."""
    if len(available) == 0:
        return len(state.counts)
    n = 0
    for is_available in available:
        if is_available:
            n += 1
    return n


@routine
def lacks_data(state: Tally, available: Mask, needed: int) -> bool:
    lacking = False
    for arm in range(len(state.counts)):
        lacking |= state.counts[arm] < needed and is_open(available, arm)
    return lacking


@routine
def take_turns(state: Tally, available: Mask, needed: int) -> Choice:
    """The arms with too few rewards take turns, so a batch asked at once is spread evenly."""
    for arm in range(len(state.counts)):
        state.scores[arm] = -state.turns[arm] if state.counts[arm] < needed else -np.inf
    arm, chance = highest(state.stream, state.scores, available, 0.0)
    state.turns[arm] += 1
    return arm, chance


@dataclass(eq=False)
class ArmPolicy(Policy):
    """Arms are numbered from 0.

    `family` is the law of the rewards: "bernoulli" (any reward from 0 to 1), "gaussian" (with
    standard deviation `sigma`), "poisson" or "exponential".
    """

    n_arms: int
    _: KW_ONLY
    family: str = "bernoulli"
    sigma: float | None = 1.0

    def _tally(self, kind: type[T], rows: int = 0) -> T:
        n = self.arm_count = checks.whole("n_arms", self.n_arms, 1, checks.MAX_ARMS)
        family = family_code(self.family)
        self.reward_range = RANGES[family]
        return kind(
            stream=new_stream(),
            told=np.zeros(1),
            turns=np.zeros(n),
            counts=np.zeros(n),
            totals=np.zeros(n),
            memory=np.zeros((rows, n)),
            scores=np.zeros(n),
            family=family,
            variance=self._variance() if family == GAUSSIAN else 1.0,
        )

    def _variance(self) -> float:
        if self.sigma is None:
            raise InputError(
                f"{type(self).__name__} needs sigma, the standard deviation of Gaussian rewards. "
                "Thompson can do without."
            )
        return checks.positive("sigma", self.sigma) ** 2


class UniformState(NamedTuple):
    stream: Stream
    scores: Floats  # all 0, so that every arm ties
    counts: Floats
    totals: Floats


def _choose_uniformly(state: UniformState, available: Mask) -> Choice:
    if len(available):
        return highest(state.stream, state.scores, available, 0.0)
    return below(state.stream, len(state.scores)), 1 / len(state.scores)


def _count(state: UniformState, arm: int, reward: float) -> None:
    state.counts[arm] += 1
    state.totals[arm] += reward


register(UniformState, _choose_uniformly, _count)


@dataclass(eq=False)
class Uniform(Policy):
    """Every arm is as likely as any other: the baseline, and a plain A/B test.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> arm, probability = hs.bandits.Uniform(4).ask_with_probability()
    >>> probability
    0.25
    """

    n_arms: int

    def _start(self) -> UniformState:
        self.arm_count = checks.whole("n_arms", self.n_arms, 1, checks.MAX_ARMS)
        return UniformState(new_stream(), *np.zeros((3, self.arm_count)))
