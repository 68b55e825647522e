"""From features to calibrated log odds: small neural networks, blended with the simple models."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import over_ranges, run_tasks
from halfseen.learning.mlp import Network, Shape
from halfseen.learning.regression import regress
from halfseen.networks.graph import sparse

_MEMBERS = 4
_BATCH = 256
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 8, 450, 3000
_MOST_EPOCHS = 30
_RATE, _DECAY = 0.011, 0.15
_KEPT_PER_ODDS, _LEAST_KEPT, _FEW_CASES = 7.0, 0.05, 4000
_PRIOR_WEIGHT = 0.3  # of each simple model in the blend, until the data say otherwise
_PRIOR_STRENGTH = 10.0
_FEWEST_TO_BEND, _BEND_STRENGTH, _FLATTEST, _FAR = 200, 2.0, 0.1, 1e3


@dataclass(frozen=True, eq=False)
class Stack:
    mean: Floats
    spread: Floats
    low: Floats
    high: Floats
    members: list[Network]
    intercept: float
    blend: Floats  # of the networks' mean, then of the simple models
    bend: tuple[Floats, Floats]  # corners of the rising line from blended to final log odds

    @classmethod
    def train(
        cls, columns: Floats, is_link: Floats, offset: Floats, simple: int, seed: int
    ) -> "Stack":
        """`offset` is the log of how much likelier a link was to be drawn than a like non-link.

        Each network leaves a share of the rows out. The blend is fitted on those left-out scores,
        so it trusts the networks only as far as they generalise, and calibrates them.
        """
        low, high = columns.min(axis=1), columns.max(axis=1)
        rng = np.random.default_rng(seed)
        chance = _worth_keeping(columns[:simple], is_link, offset)
        kept = (is_link > 0) | (rng.random(len(chance)) < chance)
        columns, is_link, offset = columns[:, kept], is_link[kept], (offset - np.log(chance))[kept]
        mean, spread = columns.mean(axis=1), columns.std(axis=1) + np.float32(1e-2)
        x = _inputs(columns, mean, spread, low, high)
        odds = (is_link.sum() + 0.5) / (np.exp(offset) @ (1 - is_link) + 0.5)
        left_out = rng.permutation(len(x)) % _MEMBERS
        task = partial(_member, x, is_link, offset + np.log(odds), left_out, seed)
        members = run_tasks(task, range(_MEMBERS), "Training")
        scores = np.empty(len(x))
        for at in range(_MEMBERS):
            scores[left_out == at] = _mean_output(members[at : at + 1], x[left_out == at])
        prior = np.append(0, np.full(simple, _PRIOR_WEIGHT))
        terms = np.column_stack([scores, columns[:simple].T - mean[:simple]])
        fit = regress(terms, is_link, 1.0, offset=offset + terms @ prior, ridge=_PRIOR_STRENGTH)
        blend = fit.slopes + prior
        bend = _bend(fit.intercept + terms @ blend, is_link, offset)
        return cls(mean, spread, low, high, members, fit.intercept, blend, bend)

    def log_odds(self, columns: Floats) -> Floats:
        def some(start: int, stop: int) -> Floats:
            x = _inputs(columns[:, start:stop], self.mean, self.spread, self.low, self.high)
            total = self.intercept + self.blend[0] * _mean_output(self.members, x).astype(float)
            for at, weight in enumerate(self.blend[1:]):
                total += weight * (columns[at, start:stop] - self.mean[at])
            return np.asarray(np.interp(total, *self.bend))

        return np.concatenate([np.empty(0), *over_ranges(some, columns.shape[1])])


def _worth_keeping(simple: Floats, is_link: Floats, offset: Floats) -> Floats:
    """The chance to keep each non-link. Those that the simple models rule out teach little."""
    fit = regress(simple.T, is_link, 1.0, offset=offset, ridge=_PRIOR_STRENGTH)
    log_odds = fit.intercept + fit.slopes @ simple + offset
    # With few links every case is kept: there is no time to save.
    least = max(_LEAST_KEPT, min(1, _FEW_CASES / len(is_link)))
    return np.asarray(np.clip(_KEPT_PER_ODDS * np.exp(log_odds.clip(max=0)), least, 1))


def _bend(log_odds: Floats, is_link: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Where the best pairs are all alike, those on top are there by noise: this flattens them."""
    corners = np.array([-_FAR, _FAR])
    if is_link.sum() < _FEWEST_TO_BEND:
        return corners, corners
    corners = np.unique(np.append(corners, np.quantile(log_odds[is_link > 0], [0.5, 0.75, 0.92])))
    spans = np.clip(log_odds[:, None], corners[:-1], corners[1:]) - corners[:-1]
    fit = regress(spans[:, 1:], is_link, 1.0, offset=offset + log_odds, ridge=_BEND_STRENGTH)
    slopes = np.append(1, 1 + fit.slopes).clip(_FLATTEST)
    return corners, fit.intercept - _FAR + np.append(0, np.cumsum(slopes * np.diff(corners)))


def _inputs(columns: Floats, mean: Floats, spread: Floats, low: Floats, high: Floats) -> Floats:
    """Rows of standardised features, held near the range seen in training, and a final 1."""
    x = np.ones((len(columns) + 1, columns.shape[1]), np.float32)
    np.clip(columns, (low - spread / 2)[:, None], (high + spread / 2)[:, None], out=x[:-1])
    x[:-1] -= mean[:, None]
    x[:-1] /= spread[:, None]
    return sparse.transposed(x)


def _mean_output(members: list[Network], x: Floats) -> Floats:
    return np.asarray(np.mean([member.predict(x) for member in members], axis=0))


def _member(
    x: Floats, is_link: Floats, offset: Floats, left_out: Ints, seed: int, at: int
) -> Network:
    rng, rows = np.random.default_rng([seed, at]), np.flatnonzero(left_out != at)
    network = Network.initial(Shape(x.shape[1], 64, 16), rng, output_scale=0.3)
    if not len(rows):
        return network
    steps = int(np.clip(_EPOCHS * len(rows) / _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    steps = min(steps, 1 + _MOST_EPOCHS * len(rows) // _BATCH)
    epochs = rng.permuted(np.tile(rows, (1 + steps * _BATCH // len(rows), 1)), axis=1)
    batches = epochs.ravel()[: steps * _BATCH].reshape(steps, -1)
    step = np.arange(steps)
    rates = _RATE * np.minimum((step + 1) / 20, 1 - step / steps)
    return network.trained(x, is_link, batches, rates, _DECAY, "logistic", offset)
