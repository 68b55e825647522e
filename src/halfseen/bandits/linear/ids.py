"""Information-directed sampling, for linear rewards with or without a bias."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.linear import ids_steps as steps
from halfseen.bandits.linear.bias import BiasEstimate, Geometry
from halfseen.bandits.policy import Policy, constant
from halfseen.bandits.streams import new_stream
from halfseen.core.errors import InputError


@dataclass(eq=False)
class IDS(Policy):
    """The mix of actions with the least (expected regret)² / (information on the best action).

    The prior is as wide as the rewards are large, and `noise=None` estimates the noise, so the
    units of features and rewards don't matter. `caution` widens the posterior. With `groups`,
    rewards are taken to be biased by group and actions are compared without the bias.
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


@dataclass(eq=False)
class FairIDS(IDS):
    """The default under biased feedback: IDS with a wider posterior, so that it goes on testing
    the bias for as long as the better group is in doubt.
    """

    groups: Any = field(repr=False)
    _: KW_ONLY
    caution: float = 1.4

    def bias(self) -> BiasEstimate:
        """The least-squares estimate of the bias from every reward so far."""
        counts, totals, squares = self.state.tallies[[steps.COUNT, steps.TOTAL, steps.SQUARES], :-1]
        noise = self.noise or self._geometry.noise(counts, totals, float(squares.sum()))
        return self._geometry.estimate(counts, totals, noise)

    def _start(self) -> steps.IDSState:
        if self.groups is None:
            raise InputError("FairIDS needs each action's group. Without a bias, use IDS.")
        return super()._start()
