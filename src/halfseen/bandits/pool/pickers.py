"""The two ways to choose a batch from what a sheet says: the default, and UCBF."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.pool.columns import Columns
from halfseen.bandits.pool.doubt import Doubt
from halfseen.bandits.pool.levels import Codes, Column, Features, code_categories, code_numbers
from halfseen.bandits.pool.model import fit_model
from halfseen.bandits.pool.optimism import boldness, optimistic_batch
from halfseen.bandits.pool.outcomes import Outcomes, Scale
from halfseen.bandits.pool.spread import spread_batch
from halfseen.bandits.pool.ucbf import UCBF
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.parallel import run_threads
from halfseen.tables.columns import Values
from halfseen.tables.table import fold


@dataclass(frozen=True)
class Batch:
    """`estimates` has the expected outcome of every row that has none yet, or NaN if unknown."""

    rows: Ints
    estimates: Floats
    influence: dict[str, float] = field(default_factory=dict)
    doubt: Doubt | None = None


class ModelPicker:
    """Fit a model to the tried rows, and choose by its upper confidence bounds."""

    def __init__(self, columns: Columns, n_rows: int) -> None:
        def code(name: str) -> tuple[Column, Codes]:
            values = columns.used[name]
            if isinstance(values, pl.Series):
                return code_categories(name, values)
            return code_numbers(name, values)

        # By name, so that moving a column in the sheet changes nothing.
        coded = run_threads(code, sorted(columns.used, key=fold), "Coding")
        codes = np.array([codes for _, codes in coded], np.uint16).reshape(len(coded), n_rows)
        self.features = Features([column for column, _ in coded], codes)

    def choose(self, outcomes: Outcomes, size: int, budget: int, rng: np.random.Generator) -> Batch:
        features, tried, untried = self.features, outcomes.tried, outcomes.untried
        seen, pending = outcomes.values[tried], np.flatnonzero(outcomes.pending)
        if not (len(seen) and np.ptp(seen) and features.columns):
            return self._without_contrast(outcomes, size, rng)
        binary = outcomes.binary
        scale, target = Scale.fit(seen, outcomes.sign)
        if binary:
            target = 1 - seen if outcomes.minimize else seen
        model = fit_model(features, tried, target, binary, rng)
        unknown = np.concatenate([untried, pending])
        means, scores = model.predict(features.of(unknown), size)
        later = budget - len(tried) - len(pending) - size
        bonus = boldness(len(tried), later, len(features.columns))
        places = optimistic_batch(
            model.additive, features, untried, scores[: len(untried)], pending, size, bonus, rng
        )
        estimates = np.full(len(outcomes.values), np.nan)
        if binary:
            estimates[unknown] = 1 - means if outcomes.minimize else means
            slopes = estimates * (1 - estimates)
        else:
            estimates[unknown] = scale.outcomes(means, model.additive.noise)
            slopes = scale.spread * (estimates if scale.logarithmic else np.ones(len(estimates)))
        doubt = Doubt(model.additive, features, slopes)
        return Batch(untried[places], estimates, model.additive.influence(features), doubt)

    def _without_contrast(self, outcomes: Outcomes, size: int, rng: np.random.Generator) -> Batch:
        """No outcome yet, or all alike."""
        features, tried, untried = self.features, outcomes.tried, outcomes.untried
        seen = outcomes.values[tried]
        guess = seen.mean() if len(seen) else np.nan
        only_hits = outcomes.binary and guess == (0 if outcomes.minimize else 1)
        if len(seen) and outcomes.binary:
            guess = (seen.sum() + 0.5) / (len(seen) + 1)
        pending = np.flatnonzero(outcomes.pending)
        if only_hits and features.columns:
            # Known hits and nothing else: look for their like, with random rows as the contrast.
            others = rng.choice(untried, 4 * len(tried) + 100)
            target = np.r_[np.ones(len(tried)), np.zeros(len(others))]
            model = fit_model(features, np.r_[tried, others], target, True, rng)
            scores = model.predict(features.of(untried), size)[1]
            places = optimistic_batch(
                model.additive, features, untried, scores, pending, size, 1, rng
            )
        else:
            places = spread_batch(features, untried, np.r_[tried, pending], size, rng)
        return Batch(untried[places], np.full(len(outcomes.values), guess))


class UCBFPicker:
    """UCBF on one column and d-UCBF on several, told every outcome in the sheet."""

    def __init__(self, columns: Columns, n_rows: int) -> None:
        if not columns.used:
            raise InputError("UCBF needs a column to learn from, and this table has none.")
        self.covariates = np.empty((n_rows, len(columns.used)))
        for index, values in enumerate(columns.used.values()):
            self.covariates[:, index] = _covariate(values)

    def choose(self, outcomes: Outcomes, size: int, budget: int, rng: np.random.Generator) -> Batch:
        policy = UCBF(self.covariates, horizon=budget, random_state=int(rng.integers(2**32)))
        seen = outcomes.values[outcomes.tried]
        low, width = 0.0, 1.0
        if len(seen) and (seen.min() < 0 or seen.max() > 1):  # the paper's rewards are in [0, 1]
            low, width = float(seen.min()), float(np.ptp(seen)) or 1.0
        rewards = (seen - low) / width
        policy.tell_many(outcomes.tried, 1 - rewards if outcomes.minimize else rewards)
        rows: list[int] = []
        while len(rows) < size:
            if not outcomes.pending[row := policy.ask()]:
                rows.append(row)
        bin_of = policy.state.bin_of
        counts = np.bincount(bin_of[outcomes.tried], minlength=bin_of.max() + 1)
        totals = np.bincount(bin_of[outcomes.tried], seen, len(counts))
        means = np.where(
            counts, totals / np.maximum(counts, 1), seen.mean() if len(seen) else np.nan
        )
        return Batch(np.array(rows, np.intp), means[bin_of])


def make_picker(policy: str, columns: Columns, n_rows: int) -> ModelPicker | UCBFPicker:
    is_default = checks.one_of("The policy", policy, ["auto", "ucbf"]) == "auto"
    return (ModelPicker if is_default else UCBFPicker)(columns, n_rows)


def _covariate(values: Values) -> Floats:
    """Categories go in order of frequency, and gaps take the median."""
    if isinstance(values, pl.Series):
        return code_categories(values.name, values)[1].astype(np.float64)
    return np.where(np.isnan(values), np.nanmedian(values), values)
