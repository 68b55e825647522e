"""Fair Phased Elimination (thesis, Algorithm 11)."""

import math
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.linear.bias import BiasEstimate, Geometry
from halfseen.bandits.linear.report import add_bias
from halfseen.bandits.linear.stages import (
    COUNT,
    PHASE,
    PULLS,
    STAGE,
    TOTAL,
    StagedPolicy,
    StageState,
    risk,
)
from halfseen.core.arrays import Floats, Mask
from halfseen.report.page import Page

_LOWER_GROUP, _UPPER_GROUP, _BIAS = -1, 1, 0  # the stages of a phase
_EVALUATION, _GAP, _OMEGA = range(3)  # rows of notes: a·θ̂, the bound on the gap, and z·ω̂
_DESIGNS_KEPT = 16


def _bias_design(geometry: Geometry, gaps: bytes) -> tuple[Floats, float]:
    return geometry.cheapest_samples(np.frombuffer(gaps))


@dataclass(eq=False)
class FairPhasedElimination(StagedPolicy):
    """Gaucher, Carpentier and Giraud's policy for feedback that is biased against one group.

    Each phase halves ε. It eliminates within each group on a G-optimal design, then estimates the
    bias on a Δ-optimal one, until a group is beaten or the bias costs more than it is worth.
    It assumes true rewards within ±1.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    groups : array-like of shape (n_actions,)
        Each action's group, as one of two labels. The label that sorts last counts as +1.
    horizon : int
        The number of pulls T that you plan to make.
    delta : float, optional
        The probability that the best action may be dropped. The default is 1/T.
    noise : float, default 1
        The standard deviation of a reward.
    leftover : {"best", "group"}, default "best"
        Where the budget goes when too little is left for a stage: to the best debiased action, or,
        as printed, to the best of the group whose turn it was.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.FairPhasedElimination([[1.0], [1.0], [0.0]], [1, -1, 1], horizon=99)
    >>> policy.tell_many([0, 1, 2] * 5, [0.7, 0.3, 0.2] * 5)  # 0 and 1 differ only by group
    >>> round(policy.bias().value, 3)
    0.2
    """

    groups: Any = field(repr=False)
    _: KW_ONLY
    horizon: int
    delta: float | None = None
    noise: float = 1.0
    leftover: str = "best"

    def bias(self) -> BiasEstimate:
        """Estimate the bias by least squares, from every reward so far.

        Returns
        -------
        BiasEstimate
        """
        counts, totals = self.state.tallies[[COUNT, TOTAL]]
        return self._geometry.estimate(counts, totals, self.noise)

    @property
    def summary(self) -> dict[str, Any]:
        """The facts that every policy gives, and the estimate of the bias."""
        return super().summary | self.bias().summary

    def _page(self) -> Page:
        return add_bias(super()._page().section("The bias"), *self.bias())

    def _start(self) -> StageState:
        self._delta = risk(self.delta, self.horizon)
        checks.positive("noise", self.noise)
        self._as_printed = checks.one_of("leftover", self.leftover, ("best", "group")) == "group"
        self._geometry = Geometry.biased(self.actions, self.groups)
        self._largest_gap = self._geometry.largest_gap or 2.0
        # The runs of a simulation meet the same gaps again and again in their early phases.
        self._design_for = lru_cache(_DESIGNS_KEPT)(partial(_bias_design, self._geometry))
        state = self._stages(self._geometry.points, rows=3)
        state.notes[_GAP] = self._largest_gap
        return state

    def replan(self) -> None:
        clock = self.state.clock
        stage = int(clock[STAGE])
        if stage != _BIAS:
            self._eliminate_within(stage)
        elif clock[PHASE]:
            self._compare_groups()
        self.state.estimates[:] = self.state.notes[_EVALUATION] - self.state.notes[_OMEGA]
        while True:
            stage = {_BIAS: _LOWER_GROUP, _LOWER_GROUP: _UPPER_GROUP, _UPPER_GROUP: _BIAS}[stage]
            if stage == _LOWER_GROUP:
                clock[PHASE] += 1
            needed = (_LOWER_GROUP, _UPPER_GROUP) if stage == _BIAS else (stage,)
            if all(self._group(sign).any() for sign in needed):
                break
        clock[STAGE] = stage
        quotas = self._bias_quotas() if stage == _BIAS else self._group_quotas(stage)
        elapsed = max(clock[PULLS], self.state.tallies[COUNT].sum())
        if quotas is None or elapsed + quotas.sum() > self.horizon:
            self._commit(self._group(stage) if self._as_printed and stage else self.state.alive)
        else:
            self._begin(quotas)

    @property
    def _precision(self) -> float:
        return float(self._largest_gap * 2.0 ** (1 - self.state.clock[PHASE]))

    def _samples(self, events: int) -> float:
        """How many samples of unit variance bring this many estimates within ε."""
        phase = float(self.state.clock[PHASE])
        level = math.log(events * phase * (phase + 1) / self._delta)
        return 2 * level * (self.noise / self._precision) ** 2

    def _group(self, sign: int) -> Mask:
        return np.asarray(self.state.alive & (self._geometry.signs == sign))

    def _group_quotas(self, sign: int) -> Floats:
        dimension = self._geometry.actions.shape[1] + 1
        return self._g_quotas(self._group(sign), dimension * self._samples(self.arm_count))

    def _bias_quotas(self) -> Floats | None:
        """None once the bias is too dear to learn further: the recovery phase."""
        samples, kappa = self._design_for(self.state.notes[_GAP].tobytes())
        if self._precision**3 <= self.noise**2 * kappa * math.log(self.horizon) / self.horizon:
            return None
        return np.asarray(np.ceil(samples * self._samples(1)))

    def _eliminate_within(self, sign: int) -> None:
        members = self._group(sign)
        evaluations = self._points[members] @ self._least_squares()
        self.state.notes[_EVALUATION, members] = evaluations
        self.state.alive[members] = evaluations >= evaluations.max() - 3 * self._precision

    def _compare_groups(self) -> None:
        alive, notes, margin = self.state.alive, self.state.notes, 4 * self._precision
        notes[_OMEGA] = self._geometry.signs * (self._geometry.bias @ self._least_squares())
        worth = notes[_EVALUATION] - notes[_OMEGA]
        best = worth[alive].max()
        notes[_GAP, alive] = np.minimum(best - worth[alive] + margin, self._largest_gap)
        for members in (self._group(_LOWER_GROUP), self._group(_UPPER_GROUP)):
            if worth[members].max() <= best - margin:
                alive[members] = False
