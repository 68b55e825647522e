"""Fitting the weights of a basis, and with them the priors that the evidence favours."""

import math
from typing import NamedTuple

import numpy as np

from halfseen.bandits.contextual.basis import Basis
from halfseen.bandits.contextual.posteriors import RelatedArms, SeparateArms, Working
from halfseen.core.arrays import Floats, Ints, Singles

Posterior = SeparateArms | RelatedArms

_CONSTANT_PRECISION = 0.25
_PRECISIONS = (1e-3, 1e4)  # the prior may not fix a part at zero, nor leave it wholly free
_FIRST_STEPS = 6  # of Newton's method
_LATER_STEPS = 2  # when it starts from a model of nearly the same rewards
_LONGEST_STEP = 10.0  # in log odds


class Arms(NamedTuple):
    """`actions` has each arm's features, and `signs` its group as ±1, where there are such."""

    size: int
    actions: Floats | None = None
    signs: Floats | None = None


class Fit(NamedTuple):
    posterior: Posterior
    precisions: Floats  # of the priors: shared and contrast, by straight and curved
    curvature: float  # how many of the bumps' weights the data have settled


def regress(
    basis: Basis,
    inputs: Floats,
    chosen: Ints,
    rewards: Floats,
    arms: Arms,
    is_logistic: bool,
    precisions: Floats,
    scores: Floats | None,
) -> Fit:
    """Newton's method, with one of MacKay's updates of the priors after each step."""
    columns = basis.transform(inputs)
    steps = _FIRST_STEPS if scores is None else _LATER_STEPS
    scores = np.zeros(len(rewards)) if scores is None else scores
    precisions, determined = precisions.copy(), 0.0
    posterior: Posterior
    for _ in range(steps):
        prior = np.full((2, columns.shape[1]), _CONSTANT_PRECISION)
        prior[0, 0] /= arms.size
        for part, span in enumerate(basis.parts):
            prior[:, span] = precisions[:, [part]]
        if is_logistic:
            chances = logistic(scores)
            # A floor keeps a confident mistake from throwing the step far off.
            hessians = np.maximum(
                chances * (1 - chances), np.abs(rewards - chances) / _LONGEST_STEP
            )
            hessians = np.maximum(hessians, 1e-9)
            step = Working(columns, chosen, hessians, scores + (rewards - chances) / hessians)
        else:
            freedom = max(len(rewards) - determined, 1.0)
            noise = (np.square(rewards - scores).sum() + 1) / (freedom + 1)
            step = Working(columns, chosen, np.full(len(rewards), 1 / noise), rewards)
        if arms.actions is None:
            posterior, moments = SeparateArms.fit(step, prior, arms.size)
        else:
            signs = np.zeros(arms.size) if arms.signs is None else arms.signs
            posterior, moments = RelatedArms.fit(step, prior, _standardised(arms.actions), signs)
        scores, determined = fitted(posterior, columns, chosen), float(moments.determined.sum())
        for part, span in enumerate(basis.parts):
            settled = moments.determined[:, span].sum(axis=1).clip(0)
            # One imagined weight of size 1 steadies the estimate while rewards are few.
            squares = moments.squares[:, span].sum(axis=1)
            precisions[:, part] = (settled + 1) / (squares + 1)
        precisions = precisions.clip(*_PRECISIONS)
    return Fit(posterior, precisions, float(moments.determined[:, basis.parts[1]].sum()))


def fitted(posterior: Posterior, basis: Singles, chosen: Ints) -> Floats:
    worths = np.vecdot(basis, posterior.weights.astype(np.float32)[chosen])
    return np.asarray(worths + posterior.shifts[chosen])


def _standardised(actions: Floats) -> Floats:
    varying = actions[:, np.ptp(actions, axis=0) > 0]
    scaled = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    return np.column_stack([np.ones(len(actions)), scaled / math.sqrt(max(varying.shape[1], 1))])


def logistic(scores: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(scores / 2))
