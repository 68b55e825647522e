"""LinUCB: a ridge regression for each arm, on what is known of the user."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.dispatch import Choice, register
from halfseen.bandits.linear.ridge import THETA, regress, whiten
from halfseen.bandits.policy import Policy
from halfseen.bandits.streams import Stream, highest, new_stream
from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import routine
from halfseen.core.errors import InputError

MAX_CELLS = 50_000_000  # arms × features², which take 400 MB
_COUNT, _MEAN, _SQUARES = range(3)  # entries of `moments`


class LinUCBState(NamedTuple):
    stream: Stream
    context: Floats  # the caller fills it in before each step
    features: Floats  # the context, then a constant
    roots: Floats  # for each arm, as in `Ridge`
    vectors: Floats
    whitened: Floats  # scratch
    scores: Floats
    counts: Floats
    totals: Floats
    moments: Floats  # of all the rewards
    alpha: float
    ridge: float
    rescale: bool


@routine
def _read_context(state: LinUCBState) -> None:
    for k in range(len(state.context)):
        state.features[k] = state.context[k]


@routine
def _centre_and_spread(state: LinUCBState) -> tuple[float, float]:
    if not state.rescale:
        return 0.0, 1.0
    n, mean, squares = state.moments[_COUNT], state.moments[_MEAN], state.moments[_SQUARES]
    # Rewards that have not varied yet say nothing of their spread but its order of size.
    return mean, math.sqrt(squares / n) if squares > 0 else abs(mean) or 1.0


def _choose(state: LinUCBState, available: Mask) -> Choice:
    _read_context(state)
    centre, spread = _centre_and_spread(state)
    for arm in range(len(state.scores)):
        root = state.roots[arm]
        bound = state.alpha * spread * math.sqrt(whiten(root, state.features, state.whitened))
        for k in range(len(state.features)):
            bound += state.vectors[arm, THETA, k] * state.features[k]
            # What the prediction gains if the constant's weight is shrunk towards the centre.
            bound += centre * state.ridge * state.whitened[k] * root[k, -1]
        state.scores[arm] = bound
    return highest(state.stream, state.scores, available, 0.0)


def _update(state: LinUCBState, arm: int, reward: float) -> None:
    _read_context(state)
    regress(state.roots[arm], state.vectors[arm], state.features, reward)
    state.counts[arm] += 1
    state.totals[arm] += reward
    moments, deviation = state.moments, reward - state.moments[_MEAN]
    moments[_COUNT] += 1
    moments[_MEAN] += deviation / moments[_COUNT]
    moments[_SQUARES] += deviation * (reward - moments[_MEAN])


register(LinUCBState, _choose, _update)


@dataclass(eq=False)
class LinUCB(Policy):
    """Pull the arm with the highest bound for this context, after Li, Chu, Langford and Schapire.

    Each arm has its own ridge regression on the context and a constant. The features should be
    of order 1.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    n_features : int
        The length of a context.
    alpha : float, default 1
        The bound is the prediction plus alpha times its standard error for unit noise.
    ridge : float, default 1
        The penalty of the regressions.
    rescale : bool, default False
        Whether to centre and scale the rewards by the mean and standard deviation of all those so
        far, so that their unit doesn't matter. As published, they are taken to be from 0 to 1.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.LinUCB(n_arms=2, n_features=1)
    >>> policy.tell_many([0, 1, 0, 1] * 9, [1, 0, 0, 1] * 9, contexts=[[-1], [-1], [1], [1]] * 9)
    >>> policy.ask([-1]), policy.ask([1])
    (0, 1)
    """

    n_arms: int
    n_features: int
    _: KW_ONLY
    alpha: float = 1.0
    ridge: float = 1.0
    rescale: bool = False

    def ask(self, context: ArrayLike, available: ArrayLike | None = None) -> int:  # type: ignore[override]
        """Choose the arm to pull for this context.

        Parameters
        ----------
        context : array-like of shape (n_features,)
            What is known of the user.
        available : array-like, optional
            The arms to choose among, as a list of their numbers or a mask of booleans.

        Returns
        -------
        int
        """
        return self.ask_with_probability(context, available)[0]

    def ask_with_probability(  # type: ignore[override]
        self, context: ArrayLike, available: ArrayLike | None = None
    ) -> tuple[int, float | None]:
        """Choose the arm to pull for this context, and give the probability that it had.

        Parameters
        ----------
        context, available
            As for `ask`.

        Returns
        -------
        arm : int
        probability : float
            It is 1 unless arms tie.
        """
        self._show(context)
        return super().ask_with_probability(available)

    def tell(self, arm: int, reward: float, context: ArrayLike) -> None:  # type: ignore[override]
        """Learn one reward.

        Parameters
        ----------
        arm : int
            The arm that was pulled.
        reward : float
            What it paid.
        context : array-like of shape (n_features,)
            The context that it was pulled for.
        """
        self._show(context)
        super().tell(arm, reward)

    def tell_many(self, arms: ArrayLike, rewards: ArrayLike, contexts: ArrayLike) -> None:  # type: ignore[override]
        """Learn several rewards in turn. If one is refused, none is learned.

        Parameters
        ----------
        arms, rewards : array-like of shape (n,)
            The arms that were pulled, and what each pull paid.
        contexts : array-like of shape (n, n_features)
            The context of each pull.
        """
        if checks.floats("arms", arms).size or checks.floats("rewards", rewards).size:
            pulled = self._arms(arms).tolist()
            values = checks.array("rewards", rewards, 1, len(pulled))
            rows = checks.array("contexts", contexts, 2, len(pulled))
            for arm, reward, context in zip(pulled, values, rows, strict=True):
                self.tell(arm, reward, context)

    def _show(self, context: ArrayLike) -> None:
        self.state.context[:] = checks.array("context", context, 1, len(self.state.context))

    def _start(self) -> LinUCBState:
        n = self.arm_count = checks.whole("n_arms", self.n_arms, 1, checks.MAX_ARMS)
        width = checks.whole("n_features", self.n_features, 1, checks.MAX_FEATURES) + 1
        if n * width**2 > MAX_CELLS:
            raise InputError(f"LinUCB needs arms × features² to be at most {MAX_CELLS:,}.")
        root = np.eye(width) / math.sqrt(checks.positive("ridge", self.ridge))
        return LinUCBState(
            stream=new_stream(),
            context=np.zeros(width - 1),
            features=np.ones(width),
            roots=np.tile(root, (n, 1, 1)),
            vectors=np.zeros((n, 3, width)),
            whitened=np.zeros(width),
            scores=np.zeros(n),
            counts=np.zeros(n),
            totals=np.zeros(n),
            moments=np.zeros(3),
            alpha=checks.number("alpha", self.alpha, 0),
            ridge=float(self.ridge),
            rescale=checks.flag("rescale", self.rescale),
        )
