"""Phased elimination with G-optimal designs (thesis, Algorithm 5)."""

import math
from dataclasses import dataclass

from halfseen.bandits import checks
from halfseen.bandits.linear.bias import Geometry
from halfseen.bandits.linear.stages import PHASE, StagedPolicy, StageState, risk


@dataclass(eq=False, kw_only=True)
class PhasedElimination(StagedPolicy):
    """Elimination in phases of G-optimal designs, after Lattimore and Szepesvári.

    Phase l learns every remaining action's reward to within ε = 2^-l, and drops those that are
    more than 2ε behind. It assumes mean rewards within ±1.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    horizon : int
        The number of pulls T that you plan to make.
    delta : float, optional
        The probability that the best action may be dropped. The default is 1/T.
    noise : float, default 1
        The standard deviation of a reward.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.PhasedElimination([[1, 0], [0, 1]], horizon=1_000, noise=0.1)
    >>> for _ in range(100):
    ...     arm = policy.ask()
    ...     policy.tell(arm, [0.1, 0.9][arm])
    >>> policy.summary["most_pulled"]
    1
    """

    horizon: int
    delta: float | None = None
    noise: float = 1.0

    def _start(self) -> StageState:
        self._delta = risk(self.delta, self.horizon)
        checks.positive("noise", self.noise)
        geometry = Geometry.of(self.actions, None)
        self._dimension = geometry.actions.shape[1]
        return self._stages(geometry.points, rows=0)

    def replan(self) -> None:
        state = self.state
        alive, phase = state.alive, int(state.clock[PHASE])
        if phase:
            state.estimates[alive] = self._points[alive] @ self._least_squares()
            alive &= state.estimates >= state.estimates[alive].max() - 2 * 2.0**-phase
        state.clock[PHASE] = phase = phase + 1
        level = math.log(self.arm_count * phase * (phase + 1) / self._delta)
        self._begin(self._g_quotas(alive, 2 * self._dimension * self.noise**2 * 4.0**phase * level))
