"""From features to calibrated log odds: small neural networks, blended with the simple models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import over_ranges, run_tasks
from halfseen.learning.mlp import Network, Shape
from halfseen.learning.regression import regress
from halfseen.networks.graph import sparse
from halfseen.networks.links.features.columns import Columns, taken

MEMBERS = 4
_HIDDEN = (64, 16)
_BATCH = 256
_MOST_EPOCHS = 30  # however few the steps: after more, it knows the cases by heart
_MOST_STEPS = 3000
_WARM_UP = 20  # steps over which the learning rate rises
_RATE = 0.011
_LEAST_VARIANCE = 0.02  # differences between features that are smaller than this are not stretched
_LINKS_TO_WHITEN = 2000  # with fewer, the fine differences would only be learned by heart
_KEPT_PER_ODDS = 7.0  # non-links kept for each link, among pairs that the simple models rate alike
_LEAST_KEPT = 0.05  # of the non-links that they rule out
_CASES_FOR_THINNING = 40_000  # a rough fit will do, since the offsets allow for it
_FEW_CASES = 4000  # up to this many, all are kept: there is no time to save
_PRIOR_WEIGHT = 0.3  # of each simple model in the blend, until the data say otherwise
_PRIOR_STRENGTH = 10.0
_FEWEST_TO_CALIBRATE = 200  # links
_CALIBRATION_RIDGE = 2.0
_FLATTEST = 0.1  # the calibration always rises, so that it keeps the order
_FAR = 1e3  # log odds that no pair reaches


class Recipe(NamedTuple):
    epochs: int
    fewest_steps: int  # Adam needs some hundreds to settle
    weight_decay: float
    whitens: bool = False
    linear: tuple[str, ...] = ()  # the features of a logistic regression, besides the simple models
    linear_share: float = 0.0  # its weight in the result
    persistence: float = 1.0  # how much of a difference in log odds holds beyond the cases


USUAL = Recipe(epochs=8, fewest_steps=450, weight_decay=0.15)
WHITENED = USUAL._replace(epochs=4, whitens=True)  # quicker and better, given enough links
CAUTIOUS = Recipe(epochs=4, fewest_steps=200, weight_decay=1.5)  # where the cases will have drifted


class Cases(NamedTuple):
    """Pairs to learn from."""

    columns: Columns
    target: Floats  # 0 for a non-link; 1 for a link, or the confidence in it
    offset: Floats  # the log of how much likelier a link was to be drawn than a like non-link
    left_out: Ints  # the member that does not train on it


class Scaling(NamedTuple):
    """Each feature's mean, spread and range in training."""

    names: list[str]
    mean: Floats
    spread: Floats
    low: Floats
    high: Floats

    def inputs(self, columns: Columns, rows: slice = slice(None)) -> Floats:
        """Rows of standardised features, held near the range seen in training, and a final 1."""
        first = columns[self.names[0]][rows]
        table = np.ones((len(self.names) + 1, len(first)), np.float32)
        features, margin = table[:-1], self.spread / 2
        for at, name in enumerate(self.names):
            features[at] = columns[name][rows]
        np.clip(features, (self.low - margin)[:, None], (self.high + margin)[:, None], out=features)
        features -= self.mean[:, None]
        features /= self.spread[:, None]
        return sparse.transposed(table)


@dataclass(frozen=True, eq=False)
class Stack:
    scaling: Scaling
    members: list[Network]
    simple: list[str]  # the features that also enter the blend directly
    intercept: float
    blend: Floats  # the weight of the networks' mean, then of each of those
    calibration: Floats  # the corners of a rising line from blended to final log odds, as two rows
    typical: Floats  # each feature's mean over all non-links

    @classmethod
    def train(
        cls, cases: Cases, simple: Sequence[str], seed: int, recipe: Recipe = USUAL
    ) -> "Stack":
        """Each network leaves a share of the cases out.

        The blend is fitted on those left-out scores, so it trusts the networks only as far as they
        generalise, and calibrates them. A recipe may then average it with a logistic regression.
        """
        names = list(cases.columns)
        low, high = (
            np.array([end(cases.columns[name]) for name in names]) for end in (np.min, np.max)
        )
        columns, target, offset, left_out = _thinned(cases, simple, np.random.default_rng(seed))
        mean, spread = np.array([(each.mean(), each.std()) for each in columns.values()]).T
        scaling = Scaling(names, mean, spread + np.float32(1e-2), low, high)
        stands_for = np.where(target > 0, 0, np.exp(offset))
        shares = (stands_for / (stands_for.sum() + 1e-9)).astype(np.float32)
        typical = np.array([each @ shares for each in columns.values()])
        inputs, odds = scaling.inputs(columns), (target.sum() + 0.5) / (stands_for.sum() + 0.5)
        whitening = np.eye(inputs.shape[1], dtype=np.float32)
        if recipe.whitens:
            whitening = _whitening(inputs, int(np.count_nonzero(target)))
            inputs = inputs @ whitening
        task = partial(_train_member, inputs, target, offset + np.log(odds), left_out, recipe, seed)
        members = run_tasks(task, range(MEMBERS), "Training")
        scores = _left_out_scores(members, inputs, left_out)
        members = [member.after(whitening) for member in members]
        prior = np.append(0, np.full(len(simple), _PRIOR_WEIGHT))
        terms = np.column_stack([scores, *_centred(columns, simple, scaling)])
        fit = regress(terms, target, 1.0, offset=offset + terms @ prior, ridge=_PRIOR_STRENGTH)
        linear, share = [name for name in recipe.linear if name not in simple], recipe.linear_share
        intercept, blend, simple = fit.intercept, fit.slopes + prior, [*simple, *linear]
        if share:
            terms = np.column_stack([scores, *_centred(columns, simple, scaling)])
            spread = scaling.spread[[names.index(name) for name in simple]]
            fit = regress(terms[:, 1:] / spread, target, 1.0, offset=offset, ridge=_PRIOR_STRENGTH)
            intercept += share * (fit.intercept - intercept)
            blend = np.pad(blend, (0, len(linear)))
            blend += share * (np.append(0, fit.slopes / spread) - blend)
        calibration = _fit_calibration(intercept + terms @ blend, target, offset)
        calibration[1] *= recipe.persistence
        return cls(scaling, members, simple, intercept, blend, calibration, typical)

    def log_odds(self, columns: Columns, left_out: Ints | None = None) -> Floats:
        """By all the networks; or each pair by the one that `left_out` says never saw it."""

        def some(start: int, stop: int) -> Floats:
            rows = slice(start, stop)
            inputs = self.scaling.inputs(columns, rows)
            if left_out is None:
                mean = np.mean([each.predict(inputs) for each in self.members], 0, float)
            else:
                mean = _left_out_scores(self.members, inputs, left_out[rows])
            simple = _centred(columns, self.simple, self.scaling, rows)
            blended = self.intercept + self.blend[0] * mean
            for weight, values in zip(self.blend[1:], simple, strict=True):
                blended += weight * values
            return np.asarray(np.interp(blended, *self.calibration))

        count = len(columns[self.scaling.names[0]])
        return np.concatenate([np.empty(0), *over_ranges(some, count)])


def _left_out_scores(members: Sequence[Network], inputs: Floats, left_out: Ints) -> Floats:
    scores = np.empty(len(inputs))
    for at, member in enumerate(members):
        rows = np.flatnonzero(left_out == at)
        scores[rows] = member.predict(inputs.take(rows, 0))
    return scores


def _centred(
    columns: Columns, names: Sequence[str], scaling: Scaling, rows: slice = slice(None)
) -> list[Floats]:
    return [columns[name][rows] - scaling.mean[scaling.names.index(name)] for name in names]


def _thinned(cases: Cases, simple: Sequence[str], rng: np.random.Generator) -> Cases:
    """Non-links that the simple models rule out teach little, so few of them are kept."""
    columns, target, offset, left_out = cases
    terms = np.column_stack([columns[name] for name in simple])
    some = slice(None, None, 1 + len(target) // _CASES_FOR_THINNING)
    fit = regress(terms[some], target[some], 1.0, offset=offset[some], ridge=_PRIOR_STRENGTH)
    log_odds = fit.intercept + terms @ fit.slopes + offset
    least = max(_LEAST_KEPT, min(1, _FEW_CASES / len(target)))
    chance = np.clip(_KEPT_PER_ODDS * np.exp(log_odds.clip(max=0)), least, 1)
    kept = np.flatnonzero((target > 0) | (rng.random(len(chance)) < chance))
    offset = offset - np.log(chance)
    return Cases(taken(columns, kept), target[kept], offset[kept], left_out[kept])


def _whitening(inputs: Floats, links: int) -> Floats:
    """Many features say nearly the same. With their differences stretched, training is quicker."""
    variances, axes = np.linalg.eigh((inputs.T @ inputs).astype(float) / len(inputs))
    floor = _LEAST_VARIANCE + (_LINKS_TO_WHITEN / links) ** 2
    return np.asarray((axes * np.sqrt((1 + floor) / (variances + floor))) @ axes.T, np.float32)


def _fit_calibration(log_odds: Floats, target: Floats, offset: Floats) -> Floats:
    """Where the best pairs are all alike, those on top are there by noise: this flattens them."""
    corners = np.array([-_FAR, _FAR])
    if np.count_nonzero(target) < _FEWEST_TO_CALIBRATE:
        return np.array([corners, corners])
    corners = np.unique(np.append(corners, np.quantile(log_odds[target > 0], [0.5, 0.75, 0.92])))
    spans = np.clip(log_odds[:, None], corners[:-1], corners[1:]) - corners[:-1]
    fit = regress(spans[:, 1:], target, 1.0, offset=offset + log_odds, ridge=_CALIBRATION_RIDGE)
    slopes = np.append(1, 1 + fit.slopes).clip(_FLATTEST)
    heights = fit.intercept - _FAR + np.append(0, np.cumsum(slopes * np.diff(corners)))
    return np.array([corners, heights])


def _train_member(
    inputs: Floats,
    target: Floats,
    offset: Floats,
    left_out: Ints,
    recipe: Recipe,
    seed: int,
    member: int,
) -> Network:
    rng, rows = np.random.default_rng([seed, member]), np.flatnonzero(left_out != member)
    network = Network.initial(Shape(inputs.shape[1], *_HIDDEN), rng, output_scale=0.3)
    if not len(rows):
        return network
    steps = int(np.clip(recipe.epochs * len(rows) / _BATCH, recipe.fewest_steps, _MOST_STEPS))
    steps = min(steps, 1 + _MOST_EPOCHS * len(rows) // _BATCH)
    epochs = rng.permuted(np.tile(rows, (1 + steps * _BATCH // len(rows), 1)), axis=1)
    batches, step = epochs.ravel()[: steps * _BATCH].reshape(steps, -1), np.arange(steps)
    rates = _RATE * np.minimum((step + 1) / _WARM_UP, 1 - step / steps)
    return network.trained(inputs, target, batches, rates, recipe.weight_decay, "logistic", offset)
