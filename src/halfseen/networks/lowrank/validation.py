"""softImpute's penalty, and the scale of its scores, from pairs that the fit did not see."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from halfseen.core.arrays import Floats, Mask
from halfseen.learning.regression import regress
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.lowrank import proximal
from halfseen.networks.lowrank.objective import emptying_lambda1
from halfseen.networks.lowrank.operator import Factored, Observations, Trial
from halfseen.networks.lowrank.subspace import Subspace

_HELD = 0.1  # the share of the pairs that a fold hides
_MOST_HELD_NON_LINKS = 300_000  # the error on the others follows from the fit's norm
_ENOUGH_LINKS = 400  # small networks get several folds, to hold out about this many
_MOST_FOLDS = 5
_RATIO = 0.7  # between one penalty and the next
_PENALTIES = 16  # the last is 0.3% of the first, and a fit stalls long before that
_STEPS = 4  # at each penalty: the next one starts from there
TOLERANCE = 0.02  # closer fits rank the pairs no better


class Calibration(NamedTuple):
    """An increasing map from scores to probabilities."""

    scale: float
    intercept: float
    slope: float

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(expit(self.intercept + self.slope * np.arcsinh(scores / self.scale)))


class Choice(NamedTuple):
    penalty: float
    errors: dict[float, float]  # mean squared error by penalty
    calibration: Calibration
    start: Factored


class _Fold:
    """A tenth of the links, and of the non-links unless that is too many, hidden from one fit."""

    def __init__(self, graph: Graph, held: Mask, most: int, seed: list[int]) -> None:
        rng, (i, j, _) = np.random.default_rng(seed), sparse.entries(graph.links, graph.directed)
        self.share = min(_HELD, _MOST_HELD_NON_LINKS / max(1, graph.n_non_links))
        a, b = graph.non_links.sample(self.share, rng)
        self.i, self.j = np.append(i[held], a), np.append(j[held], b)
        self.linked = np.arange(len(self.i)) < held.sum()
        self.data = Observations(graph.hiding(self.i, self.j))
        self.j = self.j + (self.data.n - graph.n_nodes)
        self.space, self.low = Subspace(self.data.n, most, rng), Factored.zero(self.data.n)

    def error(self, penalty: float) -> float:
        """The squared error on a tenth of all pairs at this penalty, with the shrinkage undone."""
        trial = proximal.complete(
            self.data, penalty, self.low, self.space, TOLERANCE, _STEPS
        ).point.trial
        self.low = trial.low
        scores = self.low.at(self.i, self.j)
        square = scores @ scores + (_HELD - self.share) / (1 - self.share) * _on_non_links(trial)
        return float(self.linked.sum() - max(scores @ self.linked, 0) ** 2 / (square + 1e-30))


def choose(graph: Graph, data: Observations, most: int, seed: int) -> Choice:
    """Lower the penalty from where the fit is empty, until the held-out error stops falling."""
    rng = np.random.default_rng(seed)
    tenth = rng.permutation(graph.n_links) % 10
    count = min(_MOST_FOLDS, -(-10 * _ENOUGH_LINKS // graph.n_links), graph.n_links)
    penalty = emptying_lambda1(data, rng)
    if graph.n_links < 20:  # too few to spare any
        return Choice(penalty / 2, {}, _calibrated(graph, [], []), Factored.zero(data.n))
    folds = [_Fold(graph, tenth == at, most, [seed, at]) for at in range(count)]
    errors: dict[float, float] = {}
    least, best, fits = np.inf, penalty, [fold.low for fold in folds]
    for _ in range(_PENALTIES):
        penalty *= _RATIO
        # The noise in a fold's matrix is that of nine tenths of the pairs.
        error = sum(fold.error(penalty * (1 - _HELD) ** 0.5) for fold in folds)
        errors[penalty] = error / (count * _HELD * graph.observed.size)
        stalled = error > least * (1 - 2e-3) and any(fold.space.full for fold in folds)
        if error < least:
            least, best, fits = error, penalty, [fold.low for fold in folds]
        if stalled or error > least * (1 + 1e-4):
            break
    return Choice(best, errors, _calibrated(graph, folds, fits), fits[0])


def _on_non_links(trial: Trial) -> float:
    on_links = trial.listed[trial.data.link_at]
    return float(trial.observed_square / 2 - on_links @ on_links)


def _calibrated(graph: Graph, folds: list[_Fold], fits: list[Factored]) -> Calibration:
    """Shrunken scores run low and may be negative, so they are no probabilities as they stand."""
    density = (graph.n_links + 0.5) / (graph.observed.size + 1)
    if not folds:
        return Calibration(density, float(np.log(density / (1 - density))) - 0.5, 1.0)
    scores = np.concatenate([low.at(f.i, f.j) for f, low in zip(folds, fits, strict=True)])
    linked = np.concatenate([fold.linked for fold in folds])
    weight = np.where(linked, 1, _HELD / folds[0].share)
    levels, level = np.unique(np.round(50 * np.arcsinh(scores * 10 / density)), return_inverse=True)
    centres = np.sinh(levels / 50) * density / 10
    hits, trials = np.bincount(level, linked).astype(float), np.bincount(level, weight)
    tried = {
        scale: regress(np.arcsinh(centres / scale), hits, trials, ridge=0.1)
        for scale in density * 3.0 ** np.arange(-2, 7)
    }
    scale = max(tried, key=lambda scale: tried[scale].objective)
    return Calibration(scale, tried[scale].intercept, max(float(tried[scale].slopes[0]), 0.01))
