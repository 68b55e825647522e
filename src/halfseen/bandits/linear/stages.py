"""The steps of policies that plan a stage of pulls, wait for its rewards, and plan the next."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.designs.exchange import g_weights
from halfseen.bandits.designs.span import Span
from halfseen.bandits.dispatch import REPLAN, Choice, is_open, register
from halfseen.bandits.policy import Policy
from halfseen.bandits.streams import Stream, highest, new_stream, weighted
from halfseen.core.arrays import Floats, Ints, Mask

# Rows of `tallies`: the stage's quotas, asks, rewards and their sums; then the same for all time.
QUOTA, ASKED, HEARD, SUM, COUNT, TOTAL = range(6)
# Entries of `clock`: the first three belong to the steps, the others to the planner.
SUPPORT_SIZE, AWAITED, PULLS, PHASE, STAGE = range(5)
_FOREVER = 1e18  # a quota that no horizon reaches
_DESIGN_TOLERANCE = 1e-3  # rounding the quotas up costs more than this


class StageState(NamedTuple):
    stream: Stream
    tallies: Floats
    support: Ints
    shares: Floats  # scratch
    clock: Floats
    estimates: Floats  # ranks the actions when no action of the stage is available
    alive: Mask
    notes: Floats  # rows of one number an action, for the planner


def _choose(state: StageState, available: Mask) -> Choice:
    if state.clock[AWAITED] <= 0:
        return REPLAN, 0.0
    state.clock[PULLS] += 1
    size = int(state.clock[SUPPORT_SIZE])
    # Once the quotas are asked for, go on with those whose rewards are late or lost.
    for progress in range(ASKED, HEARD + 1):
        total = 0.0
        for place in range(size):
            arm = state.support[place]
            missing = state.tallies[QUOTA, arm] - state.tallies[progress, arm]
            state.shares[place] = max(missing, 0.0) if is_open(available, arm) else 0.0
            total += state.shares[place]
        if total > 0:
            place, chance = weighted(state.stream, state.shares, size, total)
            state.tallies[ASKED, state.support[place]] += 1
            return state.support[place], chance
    return highest(state.stream, state.estimates, available, 0.0)


def _update(state: StageState, arm: int, reward: float) -> None:
    tallies = state.tallies
    if tallies[HEARD, arm] < tallies[QUOTA, arm]:
        state.clock[AWAITED] -= 1
    tallies[HEARD, arm] += 1
    tallies[SUM, arm] += reward
    tallies[COUNT, arm] += 1
    tallies[TOTAL, arm] += reward
    tallies[ASKED, arm] = max(tallies[ASKED, arm], tallies[HEARD, arm])


register(StageState, _choose, _update)


@dataclass(eq=False)
class StagedPolicy(Policy):
    """A stage ends when each of its actions has had its quota of rewards."""

    actions: Any = field(repr=False)

    def _stages(self, points: Floats, rows: int) -> StageState:
        self._points = points
        n = self.arm_count = len(points)
        return StageState(
            stream=new_stream(),
            tallies=np.zeros((6, n)),
            support=np.zeros(n, np.int64),
            shares=np.zeros(n),
            clock=np.zeros(5),
            estimates=np.zeros(n),
            alive=np.ones(n, np.bool_),
            notes=np.zeros((rows, n)),
        )

    def _tallies(self) -> tuple[Floats, Floats]:
        return self.state.tallies[COUNT], self.state.tallies[TOTAL]

    def _begin(self, quotas: Floats) -> None:
        state, support = self.state, np.flatnonzero(quotas)
        state.tallies[[ASKED, HEARD, SUM]] = 0.0
        state.tallies[QUOTA] = quotas.clip(max=_FOREVER)
        state.support[: len(support)] = support
        state.clock[[SUPPORT_SIZE, AWAITED]] = len(support), state.tallies[QUOTA].sum()

    def _commit(self, among: Mask) -> None:
        """Pull the best of these actions from now on."""
        estimates = np.where(among, self.state.estimates, -np.inf)
        self._begin(np.where(estimates == estimates.max(), _FOREVER, 0.0))

    def _g_quotas(self, among: Mask, samples: float) -> Floats:
        quotas = np.zeros(self.arm_count)
        # Several designs may be optimal; shuffled, the solver favours none of them.
        rows = np.random.default_rng(self.state.stream).permutation(np.flatnonzero(among))
        weights = g_weights(Span.among(self._points[rows]).points, _DESIGN_TOLERANCE)
        quotas[rows] = np.ceil(samples * weights)
        return quotas

    def _least_squares(self) -> Floats:
        """The parameter, in the points' coordinates, from this stage's rewards."""
        counts, sums = self.state.tallies[[HEARD, SUM]]
        roots = np.sqrt(counts[counts > 0])
        design = self._points[counts > 0] * roots[:, None]
        return np.asarray(np.linalg.lstsq(design, sums[counts > 0] / roots, rcond=1e-10)[0])


def risk(delta: float | None, horizon: int) -> float:
    """δ, which is 1/T unless given."""
    horizon = checks.whole("horizon", horizon)
    return 1 / horizon if delta is None else checks.positive("delta", delta, 1)
