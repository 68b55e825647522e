"""Fair Phased Elimination (thesis, Algorithm 11)."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.linear.bias import BiasEstimate, Geometry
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

_LOWER_GROUP, _UPPER_GROUP, _BIAS = -1, 1, 0  # the stages of a phase
_EVALUATION, _GAP, _OMEGA = range(3)  # rows of notes: a·θ̂, the bound on the gap, and z·ω̂


@dataclass(eq=False)
class FairPhasedElimination(StagedPolicy):
    """Gaucher, Carpentier and Giraud's policy for feedback that is biased against one group.

    Each phase halves ε. It eliminates within each group on a G-optimal design, then estimates the
    bias on a Δ-optimal one, until a group is beaten or the bias costs more than it is worth.
    It assumes true rewards within ±1. `delta` defaults to 1 / `horizon`.

    When too little budget is left for a stage, the rest goes to the best debiased action. With
    `leftover="group"` it goes, as printed, to the best of the group whose turn it was.
    """

    groups: Any = field(repr=False)
    _: KW_ONLY
    horizon: int
    delta: float | None = None
    noise: float = 1.0
    leftover: str = "best"

    def bias(self) -> BiasEstimate:
        """The least-squares estimate of the bias from every reward so far."""
        counts, totals = self.state.tallies[[COUNT, TOTAL]]
        return self._geometry.estimate(counts, totals, self.noise)

    def _start(self) -> StageState:
        self._delta = risk(self.delta, self.horizon)
        checks.positive("noise", self.noise)
        self._as_printed = checks.one_of("leftover", self.leftover, ("best", "group")) == "group"
        self._geometry = Geometry.biased(self.actions, self.groups)
        self._largest_gap = self._geometry.largest_gap or 2.0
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
            clock[PHASE] += stage == _LOWER_GROUP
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
        samples, kappa = self._geometry.cheapest_samples(self.state.notes[_GAP])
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
