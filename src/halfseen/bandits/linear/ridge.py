"""OFUL and linear Thompson sampling, on ridge regression updated one reward at a time."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.dispatch import Choice, register
from halfseen.bandits.linear.bias import Geometry
from halfseen.bandits.policy import Policy, constant
from halfseen.bandits.streams import Stream, highest, new_stream, normal
from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import routine

_ROUNDING = 1e-12  # relative: bounds this close are ties
THETA, _ROOTED, _DIRECTION = range(3)  # rows of `vectors`
_SCORES, _MEANS, _VARIANCES = range(3)  # rows of `per_action`


class Ridge(NamedTuple):
    stream: Stream
    observed: Floats  # one row an action
    worth: Floats  # one column an action: the vectors by which actions are compared
    root: Floats  # R with RᵀR = V⁻¹; updating V⁻¹ itself would let it go indefinite
    vectors: Floats
    per_action: Floats
    counts: Floats
    totals: Floats
    level: Floats  # one number: 2 log(1/δ) + log(det V / det λI)
    noise: float
    prior_radius: float


class OFULState(Ridge):
    __slots__ = ()


class LinearThompsonState(Ridge):
    __slots__ = ()


R = TypeVar("R", bound=Ridge)


@routine
def combine(rows: Floats, weights: Floats, out: Floats) -> None:
    """out = weights @ rows, in an order that vectorises and is the same on every machine."""
    for j in range(len(out)):
        out[j] = 0.0
    for k in range(len(weights)):
        weight = weights[k]
        for j in range(len(out)):
            out[j] += weight * rows[k, j]


@routine
def _rows(state: Ridge) -> tuple[Floats, Floats, Floats]:
    return state.per_action[_SCORES], state.per_action[_MEANS], state.per_action[_VARIANCES]


@routine
def whiten(root: Floats, features: Floats, out: Floats) -> float:
    """out = R x. Its squared length, which is returned, is the variance xᵀV⁻¹x."""
    variance = 0.0
    for k in range(len(features)):
        entry = 0.0
        for j in range(len(features)):
            entry += root[k, j] * features[j]
        out[k] = entry
        variance += entry * entry
    return variance


@routine
def regress(root: Floats, vectors: Floats, features: Floats, reward: float) -> tuple[float, float]:
    """Potter's update of θ and R. It leaves V⁻¹x, for the old V, in the row _DIRECTION."""
    variance, residual = whiten(root, features, vectors[_ROOTED]), reward
    for k in range(len(features)):
        residual -= features[k] * vectors[THETA, k]
    combine(root, vectors[_ROOTED], vectors[_DIRECTION])
    gain, shrink = residual / (1 + variance), 1 / (1 + variance + math.sqrt(1 + variance))
    for k in range(len(features)):
        vectors[THETA, k] += gain * vectors[_DIRECTION, k]
        entry = shrink * vectors[_ROOTED, k]
        for j in range(len(features)):
            root[k, j] -= entry * vectors[_DIRECTION, j]
    return variance, gain


@routine
def _learn(state: Ridge, arm: int, reward: float) -> tuple[float, float]:
    state.counts[arm] += 1
    state.totals[arm] += reward
    return regress(state.root, state.vectors, state.observed[arm], reward)


def _choose_oful(state: OFULState, available: Mask) -> Choice:
    radius = state.noise * math.sqrt(state.level[0]) + state.prior_radius
    scores, means, variances = _rows(state)
    for arm in range(len(scores)):
        scores[arm] = means[arm] + radius * math.sqrt(abs(variances[arm]))
    return highest(state.stream, scores, available, _ROUNDING * radius * math.sqrt(variances[0]))


def _update_oful(state: OFULState, arm: int, reward: float) -> None:
    variance, gain = _learn(state, arm, reward)
    cross, means, variances = _rows(state)
    combine(state.worth, state.vectors[_DIRECTION], cross)
    variances[arm], shrink = variance, 1 / (1 + variance)
    for other in range(len(cross)):
        means[other] += gain * cross[other]
        variances[other] = abs(variances[other] - shrink * cross[other] * cross[other])
    state.level[0] += math.log1p(variance)


def _choose_thompson(state: LinearThompsonState, available: Mask) -> Choice:
    draws, sample = state.vectors[_ROOTED], state.vectors[_DIRECTION]
    for k in range(len(draws)):
        draws[k] = state.noise * normal(state.stream)
    combine(state.root, draws, sample)
    for k in range(len(draws)):
        sample[k] += state.vectors[THETA, k]
    combine(state.worth, sample, state.per_action[_SCORES])
    return highest(state.stream, state.per_action[_SCORES], available, 0.0)[0], np.nan


def _update_thompson(state: LinearThompsonState, arm: int, reward: float) -> None:
    _learn(state, arm, reward)


register(OFULState, _choose_oful, _update_oful)
register(LinearThompsonState, _choose_thompson, _update_thompson)


@dataclass(eq=False)
class RidgePolicy(Policy):
    """The arms are the rows of `actions`. `noise` is the standard deviation of a reward."""

    actions: Any = field(repr=False)
    _: KW_ONLY
    noise: float = 1.0
    ridge: float = 1.0

    def coefficients(self) -> Floats:
        """Give the ridge estimate of θ.

        Returns
        -------
        numpy.ndarray
            One weight for each feature; with groups, the bias follows.
        """
        return np.array(self.state.vectors[THETA])

    def _ridge(self, kind: type[R], observed: Floats, worth: Floats) -> R:
        self.arm_count, dimension = observed.shape
        ridge = checks.positive("ridge", self.ridge)
        per_action = np.zeros((3, self.arm_count))
        per_action[_VARIANCES] = np.square(worth).sum(axis=1) / ridge
        return kind(
            stream=new_stream(),
            observed=constant(observed),
            worth=constant(worth.T),
            root=np.eye(dimension) / math.sqrt(ridge),
            vectors=np.zeros((3, dimension)),
            per_action=per_action,
            counts=np.zeros(self.arm_count),
            totals=np.zeros(self.arm_count),
            level=np.zeros(1),
            noise=checks.positive("noise", self.noise),
            prior_radius=0.0,
        )


@dataclass(eq=False, kw_only=True)
class OFUL(RidgePolicy):
    """Linear UCB, after Abbasi-Yadkori, Pál and Szepesvári.

    It pulls the action whose reward could be highest, for θ within a confidence ellipsoid.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    noise : float, default 1
        The standard deviation of a reward.
    ridge : float, default 1
        The penalty λ of the ridge regression.
    horizon : int, optional
        The number of pulls T that you plan to make.
    delta : float, optional
        The probability that the ellipsoid may miss θ. The default is d/T with d features, as in
        Theorem I.7, or 0.01 without a horizon.
    norm_bound : float, default 1
        A bound on the length of θ.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.OFUL([[1, 0], [0, 1]], noise=0.1)
    >>> policy.tell_many([0, 1] * 50, [0.1, 0.9] * 50)
    >>> policy.ask()
    1
    """

    horizon: int | None = None
    delta: float | None = None
    norm_bound: float = 1.0

    def _start(self) -> OFULState:
        actions = checks.action_matrix(self.actions)
        state = self._ridge(OFULState, actions, actions)
        delta = 0.01
        if self.horizon is not None:
            delta = min(1.0, actions.shape[1] / checks.whole("horizon", self.horizon))
        if self.delta is not None:
            delta = checks.positive("delta", self.delta, 1)
        state.level[0] = -2 * math.log(delta)
        radius = math.sqrt(self.ridge) * checks.positive("norm_bound", self.norm_bound)
        return state._replace(prior_radius=radius)


@dataclass(eq=False, kw_only=True)
class LinearThompson(RidgePolicy):
    """Pull the best action for a draw of θ from its posterior.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    noise : float, default 1
        The standard deviation of a reward.
    ridge : float, default 1
        The prior of each weight is normal, with mean 0 and variance noise² / ridge.
    groups : array-like of shape (n_actions,), optional
        One of two labels for each action. The policy then learns a bias between the groups, and
        chooses without it. It can settle on the wrong group for good, since it never pulls a poor
        action to learn the bias: use `FairIDS` instead.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.LinearThompson([[1, 0], [0, 1]], noise=0.1, random_state=0)
    >>> policy.tell_many([0, 1] * 50, [0.1, 0.9] * 50)
    >>> policy.ask()
    1
    """

    groups: Any = field(default=None, repr=False)

    def _start(self) -> LinearThompsonState:
        observed = worth = checks.action_matrix(self.actions)
        if self.groups is not None:
            signs = Geometry.of(worth, self.groups).signs
            observed, worth = np.column_stack([worth, signs]), np.column_stack([worth, 0 * signs])
        return self._ridge(LinearThompsonState, observed, worth)
