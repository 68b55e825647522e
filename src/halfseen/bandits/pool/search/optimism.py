"""A batch by the additive model's upper confidence bounds, for hits and for large searches."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from halfseen.bandits.pool.models.additive import Additive, weighted_gram
from halfseen.bandits.pool.models.basis import design_matrix
from halfseen.bandits.pool.models.levels import Features
from halfseen.core.arrays import Floats, Ints

_DIRECTIONS = 32  # of the sketch that stands in for the posterior covariance
_PARTS = 6  # of a batch; each costs a pass over the shortlist
# Noise on each row's bonus, so that exploring rows spread over a doubtful region and can hit a
# narrow peak in it, instead of piling up where the doubt is greatest.
_SCATTER = 0.12
_SHORTLIST = 6  # times the batch
_MAX_IMAGINED = 5000  # pending rows whose information is summed; a sample stands for more


def boldness(tried: int, later: int, columns: int) -> float:
    """Posterior standard deviations to add to a score, with `later` tries after this batch.

    What is learned now pays in proportion to the tries still to come, so the last batch is greedy.
    With many columns a row's doubt is mostly its own, and resolving it says less of other rows.
    """
    return float(1.05 * columns**-0.55 * np.sqrt(2 * np.log1p(later / max(tried, 1))))


def optimistic_batch(
    additive: Additive,
    features: Features,
    candidates: Ints,
    scores: Floats,
    pending: Ints,
    size: int,
    bonus: float,
    rng: np.random.Generator,
) -> Ints:
    """Positions in `candidates`, chosen in parts by score plus `bonus` standard deviations.

    Pending rows and earlier parts count as if their outcomes were known already, which removes the
    doubt around them and sends the next part elsewhere.
    """
    scores = scores + 1e-9 * rng.random(len(scores))  # equal rows are equally likely
    if bonus == 0:
        return highest(scores, size)
    width = len(additive.precision)
    # A few orthogonal directions give every row's variance to within a quarter or so.
    sketch = np.linalg.qr(rng.normal(size=(width, min(width, _DIRECTIONS))))[0]
    sketch *= np.sqrt(width / sketch.shape[1])
    precision = additive.precision + _information(additive, features, pending, rng)
    open_places = np.arange(len(candidates))
    parts: list[Ints] = []
    for count in np.diff(np.linspace(0, size, min(size, _PARTS) + 1).astype(int)):
        directions = solve_triangular(cholesky(precision.T), sketch)
        doubt = additive.deviations(features, candidates[open_places], directions)
        bounds = scores[open_places] + bonus * doubt * (1 + _SCATTER * rng.gumbel(size=len(doubt)))
        best = highest(bounds, count)
        stays = np.ones(len(bounds), np.bool_)
        if not parts and len(bounds) > 4 * _SHORTLIST * size:
            stays = rng.random(len(bounds)) < max(_SHORTLIST * size, 500) / len(bounds)
            stays[highest(bounds, _SHORTLIST * size)] = stays[highest(scores, 2 * size)] = True
        stays[best] = False
        parts.append(open_places[best])
        open_places = open_places[stays]
        precision += _information(additive, features, candidates[parts[-1]], rng)
    return np.concatenate(parts)


def highest(values: Floats, count: int) -> Ints:
    """Where the `count` highest values are, best first."""
    top = np.argpartition(-values, count - 1)[:count]
    return top[np.argsort(-values[top], kind="stable")]


def _information(
    additive: Additive, features: Features, rows: Ints, rng: np.random.Generator
) -> Floats:
    """What the outcomes of these rows will add to the posterior precision."""
    sample = rows if len(rows) <= _MAX_IMAGINED else rng.choice(rows, _MAX_IMAGINED, replace=False)
    design = design_matrix(additive.terms, features.of(sample))
    weights = additive.information(design @ additive.coefficients)
    return weighted_gram(design, weights * len(rows) / max(len(sample), 1))
