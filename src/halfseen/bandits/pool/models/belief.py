"""The belief about one outcome: a Gaussian process and the trees, weighed by held-out error."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erfcx, logit

from halfseen.bandits.pool.models.inputs import Inputs
from halfseen.bandits.pool.models.model import Model, fit_model
from halfseen.bandits.pool.models.scale import Scale
from halfseen.bandits.pool.outcomes import Outcomes
from halfseen.core.arrays import Floats, Ints
from halfseen.learning.gaussian_process import GaussianProcess, fit_gaussian_process

MAX_PROCESS_ROWS = 300  # its fit grows with the cube of this
_MAX_ROWS_FOR_HITS = 60  # with more yes/no outcomes it costs time and finds no more hits
_FEWEST_FOR_TREES = 20  # with leaves of five rows, fewer leave nothing to split
# The process's weight before any evidence, and how many outcomes that opinion is worth.
_USUAL_WEIGHT = {"numbers": 1.0, "yes or no": 0.3}
_PRIOR_SAMPLE_SIZE = 5.0
_ROUNDS_FOR_BOUNDS = 2
_LEAST_SHARE = 0.2  # of the trees' chance of a hit, or of a miss: the process knows no 0 and 1


@dataclass(frozen=True)
class Belief:
    """Means and variances are those of the standardised target, for every row of the table."""

    outcomes: Outcomes
    scale: Scale
    rows: Ints  # learned from
    target: Floats
    held_out: Floats  # the mean of each of those rows, had it been left out
    mean: Floats
    variance: Floats | None  # the process's, noise included
    process: GaussianProcess | None
    model: Model | None
    process_weight: float

    def estimates(self, rows: Ints | slice) -> Floats:
        """The rows' expected outcomes."""
        if self.variance is None or self.outcomes.binary:
            return self.scale.expected(self.mean[rows], self.held_out_variance)
        return self.scale.expected(self.mean[rows], self.variance[rows])

    @property
    def held_out_variance(self) -> float:
        return float(np.mean((self.target - self.held_out) ** 2))

    def scores(self, rows: Ints) -> Floats:
        """The means on the additive model's scale, which is log-odds for yes/no outcomes."""
        if not self.outcomes.binary:
            return self.mean[rows]
        return np.asarray(logit(_chances(self.scale, self.mean[rows]).clip(1e-12, 1 - 1e-12)))


def fit_belief(
    inputs: Inputs, outcomes: Outcomes, batch: int, needs_process: bool, rng: np.random.Generator
) -> Belief | None:
    """None while the outcomes are all alike. `needs_process` fits one even to very many."""
    values = outcomes.ordinary
    rows = np.flatnonzero(~np.isnan(values))
    if not (len(rows) and np.ptp(values[rows]) and inputs.features.columns):
        return None
    most = MAX_PROCESS_ROWS
    if outcomes.binary:
        # On one column the additive model is a process already, and one that knows what a hit is.
        most = _MAX_ROWS_FOR_HITS if len(inputs.features.columns) > 1 else 0
    with_process = needs_process or len(rows) <= most
    warps = with_process and not outcomes.binary
    scale, target = Scale.fit(values[rows], outcomes.sign, "bad side" if warps else "none")
    learner = _Learner(inputs, outcomes, scale, rows, with_process, rng)
    sides = outcomes.sides[rows]
    belief, bounds = learner.fit(target), target
    for _ in range(_ROUNDS_FOR_BOUNDS if sides.any() and not outcomes.binary else 0):
        belief = learner.fit(np.where(sides, _beyond(belief, bounds, sides), bounds))
    return learner.predict(belief, batch)


def _beyond(belief: Belief, bounds: Floats, sides: Floats) -> Floats:
    """Each row's expected target, given the other rows and that it lies past its bound."""
    deviation = np.sqrt(belief.held_out_variance) + 1e-9
    shortfall = sides * (bounds - belief.held_out) / deviation
    excess = np.sqrt(2 / np.pi) / erfcx(shortfall / np.sqrt(2))  # the inverse Mills ratio
    return np.asarray(belief.held_out + sides * deviation * excess)


def _chances(scale: Scale, targets: Floats) -> Floats:
    """For yes/no outcomes, the chance of the one that is wanted."""
    low, high = scale.targets_at_knots
    return np.asarray((targets - low) / (high - low))


@dataclass(frozen=True)
class _Learner:
    inputs: Inputs
    outcomes: Outcomes
    scale: Scale
    rows: Ints
    with_process: bool
    rng: np.random.Generator

    def fit(self, target: Floats) -> Belief:
        """A belief with no predictions yet."""
        rows, binary = self.rows, self.outcomes.binary
        model = process = None
        if binary or len(rows) >= _FEWEST_FOR_TREES:
            learned = _chances(self.scale, target).round() if binary else target
            model = fit_model(self.inputs.features, rows, learned, binary, self.rng)
            held_out, weight = self._standardised(model.held_out), 0.0
        if self.with_process:
            process, by_process = self._fit_process(target)
            if model is None:
                held_out, weight = by_process, 1.0
            else:
                weight = self._weight(by_process - held_out, target - held_out)
                held_out = self._mixed(held_out, by_process, weight)
        parts = self.outcomes, self.scale, rows, target, held_out
        return Belief(*parts, np.empty(0), None, process, model, weight)

    def predict(self, belief: Belief, batch: int) -> Belief:
        is_open = np.ones(len(self.outcomes.values), np.bool_)
        is_open[self.rows] = False
        rows, mean, variance = np.flatnonzero(is_open), np.zeros(len(is_open)), None
        if belief.process:
            mean[rows], doubt = belief.process.predict(rows)
            variance = np.full(len(mean), belief.process.covariance.noise_variance)
            variance[rows] += doubt
        if belief.model and belief.process_weight < 1:
            by_trees = belief.model.predict(self.inputs.features.of(rows), batch)
            mean[rows] = self._mixed(
                self._standardised(by_trees), mean[rows], belief.process_weight
            )
        mean[self.rows] = belief.target
        return replace(belief, mean=mean, variance=variance)

    def _fit_process(self, target: Floats) -> tuple[GaussianProcess, Floats]:
        """Of too many rows it sees the best, and a sample of the others."""
        kept = np.arange(len(target))
        if len(kept) > MAX_PROCESS_ROWS:
            order, best = np.argsort(-target, kind="stable"), MAX_PROCESS_ROWS // 2
            others = self.rng.choice(order[best:], MAX_PROCESS_ROWS - best, replace=False)
            kept = np.r_[order[:best], others]
        factors = self.inputs.factors(self.rows[kept], target[kept])
        process = fit_gaussian_process(factors, self.rows[kept], target[kept])
        held_out = process.predict(self.rows)[0] if len(kept) < len(target) else target.copy()
        held_out[kept] = process.held_out
        return process, held_out

    def _weight(self, changes: Floats, errors: Floats) -> float:
        """Ridge regression of the trees' held-out errors on the process's changes to them."""
        usual = _USUAL_WEIGHT["yes or no" if self.outcomes.binary else "numbers"]
        ridge = _PRIOR_SAMPLE_SIZE * np.mean(errors**2) + 1e-12
        weight = (changes @ errors + ridge * usual) / (changes @ changes + ridge)
        return float(np.clip(weight, 0, 1 - _LEAST_SHARE if self.outcomes.binary else 1))

    def _standardised(self, predictions: Floats) -> Floats:
        low, high = self.scale.targets_at_knots[[0, -1]]
        return np.asarray(low + (high - low) * predictions) if self.outcomes.binary else predictions

    def _mixed(self, by_trees: Floats, by_process: Floats, weight: float) -> Floats:
        if self.outcomes.binary:
            by_process = by_process.clip(*self.scale.targets_at_knots)
        return by_trees + weight * (by_process - by_trees)
