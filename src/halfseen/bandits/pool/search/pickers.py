"""The two ways to choose a batch from what a sheet says: the default, and UCBF."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.special import logit

from halfseen.bandits import checks
from halfseen.bandits.pool.models.belief import Belief, fit_belief
from halfseen.bandits.pool.models.inputs import Inputs
from halfseen.bandits.pool.models.levels import code_categories
from halfseen.bandits.pool.models.model import fit_model
from halfseen.bandits.pool.models.ranges import floored, group_ranges, outcome_ranges
from halfseen.bandits.pool.outcomes import Outcomes
from halfseen.bandits.pool.search.gains import Gains, diverse_batch
from halfseen.bandits.pool.search.optimism import boldness, highest, optimistic_batch
from halfseen.bandits.pool.search.spread import spread_batch
from halfseen.bandits.pool.sheet.aims import Search
from halfseen.bandits.pool.sheet.columns import Columns
from halfseen.bandits.pool.ucbf import UCBF
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.tables.columns import Values

COST_TOLERANCE = 1 + 1e-9  # 0.1 and 0.2 fit a budget of 0.3
_EVERY_ROW = slice(None)
_BLIND_SHARE = 0.25  # of the budget, at most, for a batch that no outcome guides


@dataclass(frozen=True)
class Batch:
    """The rows to try, and what the picker believed when it chose them."""

    rows: Ints
    beliefs: dict[str, Belief] = field(default_factory=dict)  # of outcomes that are not all alike
    groups: Ints | None = None  # for UCBF, each row's bin
    inputs: Inputs | None = None

    def estimates(self, outcomes: Outcomes, rows: Ints | slice = _EVERY_ROW) -> Floats:
        """The rows' expected outcomes; NaN while there is none to go by."""
        tried = np.flatnonzero(~np.isnan(outcomes.ordinary))
        seen, count = outcomes.ordinary[tried], len(outcomes.values[rows])
        if belief := self.beliefs.get(outcomes.name):
            return floored(belief.estimates(rows), seen)
        if not len(seen):
            return np.full(count, np.nan)
        if self.groups is None:
            guess = (seen.sum() + 0.5) / (len(seen) + 1) if outcomes.binary else seen.mean()
            return np.full(count, guess)
        counts = np.bincount(self.groups[tried], minlength=self.groups.max() + 1)
        totals = np.bincount(self.groups[tried], seen, len(counts))
        return np.where(counts, totals / np.maximum(counts, 1), seen.mean())[self.groups[rows]]

    def ranges(self, outcomes: Outcomes) -> Floats:
        """The low and the high end for each row of the batch."""
        rows = np.flatnonzero(~np.isnan(outcomes.ordinary))
        if self.inputs and (belief := self.beliefs.get(outcomes.name)):
            return outcome_ranges(belief, self.inputs, self.rows)
        if not len(rows):
            return np.full((2, len(self.rows)), np.nan)
        groups = np.zeros(len(outcomes.values), int) if self.groups is None else self.groups
        ends = group_ranges(
            outcomes.ordinary[rows], groups[rows], groups.max() + 1, outcomes.binary
        )
        return ends[:, groups[self.rows]]


class ModelPicker:
    """Fit models to the tried rows, and choose by their upper confidence bounds."""

    def __init__(self, columns: Columns, n_rows: int) -> None:
        self.inputs = Inputs(columns, n_rows)

    def choose(self, search: Search, size: int, budget: float, rng: np.random.Generator) -> Batch:
        """Up to `size` rows; fewer, or none, if the budget doesn't pay for them."""
        candidates, left = search.untried, budget - search.spent
        if search.costs is not None:
            candidates = candidates[search.costs[candidates] <= left * COST_TOLERANCE]
        if not (size := min(size, len(candidates))):
            return Batch(candidates)
        is_plain = len(search.measured) == 1 and search.costs is None and not search.seeks_best
        is_plain &= not search.requirements
        fitted = (
            fit_belief(self.inputs, each, size, not is_plain, rng) for each in search.measured
        )
        beliefs = {belief.outcomes.name: belief for belief in fitted if belief}
        first = beliefs.get(search.first.name)
        if not any(aim.name in beliefs for aim in search.aims):
            rows = self._without_contrast(search, candidates, size, left, rng)
        elif is_plain and first and (first.outcomes.binary or not first.process):
            rows = self._by_additive_bounds(search, first, size, int(left), rng)
        else:
            usual_cost = search.cost_of(candidates) / len(candidates)
            share_later = max(left - size * usual_cost, 0) / budget

            def choose_among(rows: Ints, count: int) -> Ints:
                return diverse_batch(Gains(search, beliefs, share_later, rng), rows, count, rng)

            rows = _within_budget(search, candidates, size, left, choose_among)
        return Batch(rows, beliefs, inputs=self.inputs)

    def _by_additive_bounds(
        self, search: Search, belief: Belief, size: int, left: int, rng: np.random.Generator
    ) -> Ints:
        assert belief.model
        features, untried = self.inputs.features, search.untried
        shown = sum(column.is_shown for column in features.columns)
        bonus = boldness(len(search.tried), left - size, max(shown, 1))
        additive, scores = belief.model.additive, belief.scores(untried)
        return untried[
            optimistic_batch(additive, features, untried, scores, search.pending, size, bonus, rng)
        ]

    def _without_contrast(
        self, search: Search, candidates: Ints, size: int, left: float, rng: np.random.Generator
    ) -> Ints:
        """No outcome yet, or all alike."""
        features, first = self.inputs.features, search.first
        seen = first.values[first.tried]
        if len(seen) and (seen == (0 if first.minimize else 1)).all() and features.columns:
            # Known hits and nothing else: look for their like, with random rows as the contrast.
            others = rng.choice(candidates, 4 * len(seen) + 100)
            target = np.r_[np.ones(len(seen)), np.zeros(len(others))]
            model = fit_model(features, np.r_[first.tried, others], target, True, rng)

            def choose_among(rows: Ints, count: int) -> Ints:
                scores = logit(model.predict(features.of(rows), count).clip(1e-12, 1 - 1e-12))
                return rows[
                    optimistic_batch(
                        model.additive, features, rows, scores, search.pending, count, 1, rng
                    )
                ]

            return _within_budget(search, candidates, size, left, choose_among)
        if search.costs is not None:
            costs = search.costs[candidates]
            cheap = max(int(np.count_nonzero(costs <= _BLIND_SHARE * left / size)), 4 * size)
            candidates = candidates[costs <= costs[highest(-costs, min(cheap, len(costs)))].max()]
        taken = np.r_[search.tried, search.pending]
        return _within_budget(
            search,
            candidates,
            size,
            left,
            lambda rows, count: spread_batch(features, rows, taken, count, rng),
        )


def _within_budget(
    search: Search, candidates: Ints, size: int, left: float, choose: Callable[[Ints, int], Ints]
) -> Ints:
    """The rows that `choose` gives as far as `left` pays for them, then cheaper ones."""
    if search.costs is None:
        return choose(candidates, size)
    batch = candidates[:0]
    while len(batch) < size and len(candidates):
        rows = choose(candidates, min(size - len(batch), len(candidates)))
        rows = rows[np.cumsum(search.costs[rows]) <= left * COST_TOLERANCE]
        batch, left = np.r_[batch, rows], left - search.cost_of(rows)
        is_open = ~np.isin(candidates, rows) & (search.costs[candidates] <= left * COST_TOLERANCE)
        candidates = candidates[is_open]
    return batch


class UCBFPicker:
    """UCBF on one column and d-UCBF on several, told every outcome in the sheet."""

    def __init__(self, columns: Columns, n_rows: int) -> None:
        if not columns.used:
            raise InputError("UCBF needs a column to learn from, and this table has none.")
        self.covariates = np.empty((n_rows, len(columns.used)))
        for index, values in enumerate(columns.used.values()):
            self.covariates[:, index] = _covariate(values)

    def choose(self, search: Search, size: int, budget: float, rng: np.random.Generator) -> Batch:
        outcomes, seed = search.first, int(rng.integers(2**32))
        policy = UCBF(self.covariates, horizon=int(budget), random_state=seed)
        seen = outcomes.ordinary[search.tried]
        seen[np.isnan(seen)] = 1 if outcomes.minimize else 0  # nothing but failed runs
        low, width = 0.0, 1.0
        if len(seen) and (seen.min() < 0 or seen.max() > 1):  # the paper's rewards are in [0, 1]
            low, width = float(seen.min()), float(np.ptp(seen)) or 1.0
        rewards = (seen - low) / width
        policy.tell_many(search.tried, 1 - rewards if outcomes.minimize else rewards)
        passed_over = {*search.pending.tolist(), *search.skipped.tolist()}
        rows: list[int] = []
        while len(rows) < size:
            if (row := policy.ask()) not in passed_over:
                rows.append(row)
        return Batch(np.array(rows, np.intp), groups=policy.state.bin_of)


def picker_class(policy: str, search: Search) -> type[ModelPicker] | type[UCBFPicker]:
    """The picker that a policy names, provided that it can serve the search."""
    if checks.one_of("The policy", policy, ["auto", "ucbf"]) == "auto":
        return ModelPicker
    if (
        search.goal == "best"
        or search.n_aims > 1
        or search.requirements
        or search.costs is not None
    ):
        raise InputError(
            "UCBF seeks the total of one outcome, with no requirement and no cost. "
            f"Leave out {option('policy', 'ucbf')}."
        )
    return UCBFPicker


def stream(random_state: int | None, taken: int) -> np.random.Generator:
    """Fresh draws for each batch of a search, from one seed."""
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng([checks.whole("The seed", random_state, 0, 2**128), taken])


def total_budget(search: Search, budget: float | None, batch: int, usual_batches: int) -> float:
    """The budget as given, or enough for some more batches; at most what the whole table costs."""
    everything = search.spent + search.cost_of(search.untried)
    if budget is None:
        usual_cost = search.cost_of(search.untried) / len(search.untried)
        budget = search.spent + usual_batches * batch * usual_cost
    elif search.costs is None:
        budget = checks.whole("The budget", budget)
    else:
        budget = checks.positive("The budget", budget)
    return min(budget, everything) if search.costs is not None else round(min(budget, everything))


def _covariate(values: Values) -> Floats:
    """Categories go in order of frequency, and gaps take the median."""
    if isinstance(values, pl.Series):
        return code_categories(values.name, values)[1].astype(np.float64)
    return np.where(np.isnan(values), np.nanmedian(values), values)
