"""The best rows so far, the chance that a better one remains, and whether to go on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cholesky

from halfseen.bandits.pool.models.belief import Belief
from halfseen.bandits.pool.search.gains import Gains
from halfseen.bandits.pool.search.optimism import highest
from halfseen.bandits.pool.search.pickers import Batch
from halfseen.bandits.pool.sheet.aims import Search
from halfseen.bandits.pool.sheet.ceiling import capped
from halfseen.core.arrays import Floats, Ints, Mask

_DRAWS = 400
_CONTENDERS = 600  # rows; where the others matter, the chance is near 1 anyway
_MOST_RIVALS = 200  # rows of a front that a draw is held against
# Both were set so that the chances come true on replayed searches.
_WIDENING = 1.1  # of the model's errors: it is too sure of the rows that it did not choose
_DISTRUST = 0.6  # the chance that it is no guide at all, for each unit of its held-out variance
_TAIL_ROWS = 5  # the best rows, whose spacing says how much a new record would gain
_FEWEST_TO_STOP = 15  # outcomes; fewer can't show how rough the table is
_SMALL_CHANCE = 0.1
_SMALL_GAIN = 0.01  # of the span of the outcomes so far


@dataclass(frozen=True)
class Prospects:
    """With several outcomes, a better row is one that no tried row matches in all of them."""

    chance_better: float  # that the table holds a better row
    chance_found: float  # that the rest of the budget finds one, were nothing more learned
    expected_gain: float | None  # of the best, from the rest of the budget; for one outcome
    go_on: bool


def best_rows(search: Search) -> Ints:
    """The acceptable rows, best first; with several outcomes, those on the trade-off front."""
    rows = search.acceptable
    signed = np.array([aim.sign * aim.values[rows] for aim in search.aims])
    # A row that is known only to be worse than some value may be worse than any other.
    signed[np.array([aim.sides[rows] < 0 for aim in search.aims])] = -np.inf
    order = np.lexsort(-signed[::-1])
    if search.n_aims == 1:
        return rows[order]
    front = []
    while len(order):  # the first of those that remain is beaten by no row
        best = signed[:, order[:1]]
        is_equal = (signed[:, order] == best).all(axis=0)
        front += order[is_equal].tolist()
        order = order[(signed[:, order] > best).any(axis=0)]
    return rows[np.array(front, np.intp)]


def assess(search: Search, batch: Batch, tries_left: int, ceiling: float) -> Prospects | None:
    """None unless every aim has outcomes that differ, and the first is a number."""
    beliefs, rng = batch.beliefs, np.random.default_rng(0)
    if any(aim.name not in beliefs for aim in search.aims) or search.first.binary:
        return None
    rows = _contenders(search, beliefs, rng)
    drawn = {name: _draws(belief, rows, rng) for name, belief in beliefs.items()}
    drawn[search.first.name] = capped(drawn[search.first.name], search.first, ceiling)
    is_better: Mask = np.ones((_DRAWS, len(rows)), np.bool_)
    for requirement in search.requirements:
        if requirement.name in drawn:
            is_better &= requirement.met_by(drawn[requirement.name])
    best = best_rows(search)
    for rival in best[:1] if search.n_aims == 1 else rng.permutation(best)[:_MOST_RIVALS]:
        beats = [aim.sign * (drawn[aim.name] - aim.values[rival]) > 0 for aim in search.aims]
        is_better &= np.any(beats, axis=0)
    affordable = highest(is_better.mean(axis=0), min(tries_left + len(search.pending), len(rows)))
    first, is_single = search.first, search.n_aims == 1 and len(best) > 0
    if is_single and first.sign * first.values[best[0]] >= ceiling:
        return Prospects(0.0, 0.0, 0.0, go_on=False)

    # If the model is no guide, any row is as likely as any other to be the best.
    blind, tried = _chance_of_no_guide(search, beliefs), len(search.tried)
    n_open = len(search.untried) + len(search.pending)
    coming = min(tries_left + len(search.pending), n_open)

    def mixed(by_model: ArrayLike, by_luck: float) -> float:
        return float((1 - blind) * np.asarray(by_model).mean() + blind * by_luck)

    chance_better = mixed(is_better.any(axis=1), n_open / (tried + n_open))
    lucky_find = coming / (tried + coming)
    chance_found, gain = mixed(is_better[:, affordable].any(axis=1), lucky_find), None
    go_on = chance_found >= _SMALL_CHANCE
    if is_single:
        gains = np.where(is_better, np.abs(drawn[first.name] - first.values[best[0]]), 0)
        top = first.sign * first.values[best[:_TAIL_ROWS]]
        step = min(float(top.mean() - top.min()), ceiling - float(top[0]))
        gain = mixed(gains[:, affordable].max(axis=1), lucky_find * step)
        go_on = gain >= _SMALL_GAIN * float(np.ptp(first.ordinary[first.tried]))
    go_on = bool(go_on or tried < _FEWEST_TO_STOP or not len(best))
    return Prospects(chance_better, chance_found, gain, go_on)


def _chance_of_no_guide(search: Search, beliefs: dict[str, Belief]) -> float:
    """The chance that the model says nothing about where the very best rows lie."""
    chances = []
    for aim in search.aims:
        belief = beliefs[aim.name]
        # The model learns an outcome far above all others as a lesser one, and can't expect more.
        is_clipped = belief.scale.clips(aim.ordinary[belief.rows])
        chances.append(1.0 if is_clipped else _DISTRUST * min(belief.held_out_variance, 1.0))
    return max(chances)


def _contenders(search: Search, beliefs: dict[str, Belief], rng: np.random.Generator) -> Ints:
    """The rows without an outcome that are likeliest to be better."""
    rows = np.concatenate([search.untried, search.pending])
    variances = {
        name: np.full(len(search), each.held_out_variance)
        if each.variance is None
        else each.variance
        for name, each in beliefs.items()
    }
    worth = Gains(search, beliefs, 0.5, rng, goal="best").of_all(rows, variances)
    return rows[highest(worth, min(_CONTENDERS, len(rows)))]


def _draws(belief: Belief, rows: Ints, rng: np.random.Generator) -> Floats:
    """Outcomes that these rows may turn out to have, one draw a row of the result."""
    normal = rng.normal(size=(_DRAWS, len(rows)))
    if belief.outcomes.binary:
        chances = belief.scale.outcomes(belief.mean[rows])
        return np.where(rng.random(normal.shape) < chances, 1.0, 0.0)
    if belief.process:
        errors = normal @ cholesky(belief.process.posterior_covariance(rows))
    else:
        errors = normal * np.sqrt(belief.held_out_variance)
    return belief.scale.outcomes(belief.mean[rows] + _WIDENING * errors)
