"""Information-directed sampling, for linear rewards with or without a bias."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.linear import ids_steps as steps
from halfseen.bandits.linear.bias import BiasEstimate, Geometry
from halfseen.bandits.linear.report import add_bias
from halfseen.bandits.policy import Policy, constant
from halfseen.bandits.streams import new_stream
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.report.page import Page


@dataclass(eq=False)
class IDS(Policy):
    """Information-directed sampling: the default for linear rewards.

    It plays the mix of actions with the least (expected regret)² / (information on the best
    action). The prior is as wide as the rewards are large, so the units of features and rewards
    don't matter.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    groups : array-like of shape (n_actions,), optional
        One of two labels for each action. Rewards are then taken to be biased by group, and
        actions are compared without the bias.
    noise : float, optional
        The standard deviation of a reward. By default it is estimated.
    caution : float, default 1
        The factor by which the posterior is widened.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.IDS([[1, 0], [0, 1]], random_state=0)
    >>> policy.tell_many([0, 1] * 50, [0.1, 0.9] * 50)
    >>> policy.ask()
    1
    """

    actions: Any = field(repr=False)
    groups: Any = field(default=None, repr=False)
    _: KW_ONLY
    noise: float | None = None
    caution: float = 1.0

    def _start(self) -> steps.IDSState:
        geometry = self._geometry = Geometry.of(self.actions, self.groups)
        self.arm_count, rank = geometry.points.shape
        tallies = np.zeros((steps.SCRATCH + 1, self.arm_count + 1))
        plan = np.zeros(steps.RESTRICTED + 1)
        tallies[steps.OPEN], plan[steps.DRIFT] = 1.0, np.inf
        return steps.IDSState(
            stream=new_stream(),
            columns=constant(np.vstack([geometry.points, geometry.bias]).T),
            signs=constant(geometry.signs),
            tallies=tallies,
            whitened=np.zeros((rank, self.arm_count + 1)),
            square=np.zeros((rank, rank)),
            vector=np.zeros(rank),
            plan=plan,
            noise=0.0 if self.noise is None else checks.positive("noise", self.noise),
            caution=checks.number("caution", self.caution, 0.1, 100),
        )

    def _tallies(self) -> tuple[Floats, Floats]:
        return self.state.tallies[steps.COUNT, :-1], self.state.tallies[steps.TOTAL, :-1]


@dataclass(eq=False)
class FairIDS(IDS):
    """The default under biased feedback: IDS with a wider posterior.

    It goes on testing the bias for as long as the better group is in doubt.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    groups : array-like of shape (n_actions,)
        Each action's group, as one of two labels. The label that sorts last counts as +1.
    noise : float, optional
        The standard deviation of a reward. By default it is estimated.
    caution : float, default 1.4
        The factor by which the posterior is widened.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.FairIDS([[1.0], [1.0], [0.0]], groups=[1, -1, 1])
    >>> policy.tell_many([0, 1, 2] * 5, [0.7, 0.3, 0.2] * 5)  # 0 and 1 differ only by group
    >>> round(policy.bias().value, 3)
    0.2
    """

    groups: Any = field(repr=False)
    _: KW_ONLY
    caution: float = 1.4

    def bias(self) -> BiasEstimate:
        """Estimate the bias by least squares, from every reward so far.

        Returns
        -------
        BiasEstimate
        """
        counts, totals, squares = self.state.tallies[[steps.COUNT, steps.TOTAL, steps.SQUARES], :-1]
        noise = self.noise or self._geometry.noise(counts, totals, float(squares.sum()))
        return self._geometry.estimate(counts, totals, noise)

    @property
    def summary(self) -> dict[str, Any]:
        """The facts that every policy gives, and the estimate of the bias."""
        return super().summary | self.bias().summary

    def _page(self) -> Page:
        return add_bias(super()._page().section("The bias"), *self.bias())

    def _start(self) -> steps.IDSState:
        if self.groups is None:
            raise InputError("FairIDS needs each action's group. Without a bias, use IDS.")
        return super()._start()
