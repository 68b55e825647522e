"""What each arm pays each user, and from that, the chance that each arm is given."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halfseen.bandits.contextual.basis import Basis, Cells, Context, Encoding
from halfseen.bandits.contextual.posteriors import RelatedArms, SeparateArms, Working
from halfseen.core.arrays import Floats, Ints, Mask, Singles
from halfseen.core.errors import InputError

MOST_REWARDS = 50_000  # the latest; a fit takes about a second at most
_REFIT_GROWTH = 0.12  # the model is fitted again when the rewards have grown by this share
_MOST_COLUMNS = 300
_MOST_PRODUCTS = 500  # of arms' features and basis functions
_ASK_BUDGET = 1_000_000  # multiplications for one user's variances: a fifth of a millisecond
_BUMPS_PER_ROOT = 4  # of the number of rewards
_CONSTANT_PRECISION = 0.25
_FIRST_PRECISION = 0.3
_PRECISIONS = (1e-3, 1e4)  # the prior may not fix a part at zero, nor leave it wholly free
_FIRST_STEPS = 6  # of Newton's method
_LATER_STEPS = 2  # when it starts from a model of nearly the same rewards
_LONGEST_STEP = 10.0  # in log odds
_RELEVANCE_POWER = 0.75  # below 1, so that the strongest input does not take everything
_PROBES = 200  # users at whom each input's relevance is measured
_EVEN_RELEVANCE = 0.2  # the share that is spread evenly, so that no input is shut out for good
_OPTIMISM = 1.0  # standard errors that are added to each arm's estimate
_TIE = 0.1  # standard errors; arms this near the most promising one share its users
_EARLY_COST = 0.3  # for each user, in standard deviations over the root of the rewards so far
_CLOSE_GAP = 0.25  # standard deviations of a reward
_CLOSE_SHARE = 0.4  # of an even share, which an arm keeps while it is close behind
_USERS_AT_ONCE = 512


class Arms(NamedTuple):
    """`actions` has each arm's features, and `signs` its group as ±1, where there are such."""

    size: int
    actions: Floats | None = None
    signs: Floats | None = None


def refit_interval(rewards: int) -> int:
    """How many more rewards a model that has seen this many may wait for."""
    return max(3, int(_REFIT_GROWTH * min(rewards, MOST_REWARDS)))


def log_odds_behind(z: Floats) -> Floats:
    """The log odds that an arm which trails by `z` standard errors is in truth ahead.

    Page's cubic gives the normal law to within 0.0002.
    """
    return -z * (1.5976 + 0.070566 * z * z)


@dataclass(frozen=True)
class RewardModel:
    """A Gaussian process for each arm, logistic for rewards of 0 or 1, by Laplace's method.

    The evidence sets how much is straight or curved, and how much is shared between the arms.
    """

    encoding: Encoding
    basis: Basis
    posterior: SeparateArms | RelatedArms
    precisions: Floats  # shared and contrast, by straight and curved
    relevance: Floats  # of each input
    is_logistic: bool
    mean: float
    spread: float
    rewards: int  # how many it was fitted to

    @classmethod
    def fit(
        cls,
        contexts: Sequence[Context],
        chosen: Ints,
        rewards: Floats,
        arms: Arms,
        previous: "RewardModel | None" = None,
    ) -> "RewardModel":
        """Start from the `previous` model, if any."""
        order = np.argsort(chosen, kind="stable")
        contexts, chosen, rewards = [contexts[row] for row in order], chosen[order], rewards[order]
        # A bias adds to the reward itself, not to its log odds.
        is_logistic = arms.signs is None and bool(np.all((rewards == 0) | (rewards == 1)))
        if previous and (previous.is_logistic != is_logistic or not previous.spread):
            previous = None
        cells = Cells.of(contexts)
        encoding = Encoding.fit(cells)
        inputs, known = encoding.transform(cells), {}
        if previous:
            known = dict(zip(previous.encoding.names, previous.relevance, strict=True))
        basis = Basis.fit(
            inputs,
            np.array([known.get(name, 1.0) for name in encoding.names]),
            most_columns(arms),
            int(_BUMPS_PER_ROOT * math.sqrt(len(rewards))),
        )
        is_near = previous is not None and len(rewards) < 2 * previous.rewards
        mean, spread = float(rewards.mean()), float(rewards.std())
        posterior, precisions = _regress(
            basis,
            inputs,
            chosen,
            rewards if is_logistic else (rewards - mean) / (spread or 1.0),
            arms,
            is_logistic,
            previous.precisions if previous else np.full((2, 2), _FIRST_PRECISION),
            previous._scores(cells, chosen) if is_near and previous else None,
        )
        contrasts = posterior.weights - posterior.weights.mean(axis=0)
        effects = basis.sensitivities(
            inputs[:: 1 + len(inputs) // _PROBES], contrasts[:: 1 + arms.size // 30]
        )
        effects = effects**_RELEVANCE_POWER
        shares = effects / (effects.mean() if effects.any() else 1.0)
        relevance = _EVEN_RELEVANCE + (1 - _EVEN_RELEVANCE) * shares
        return cls(
            encoding,
            basis,
            posterior,
            precisions,
            relevance,
            is_logistic,
            mean,
            spread,
            len(rewards),
        )

    def predict(self, contexts: Sequence[Context]) -> Floats:
        """Each arm's mean reward for each user, without any bias."""
        return self._as_rewards(self._expand(Cells.of(contexts)) @ self.posterior.weights.T)

    def chances(self, contexts: Sequence[Context], offered: Mask) -> Iterator[Floats]:
        """The probability of each of the `offered` arms: a row for each user, in blocks."""
        for start in range(0, len(contexts), _USERS_AT_ONCE):
            yield self._chances(contexts[start : start + _USERS_AT_ONCE], offered)

    def _chances(self, contexts: Sequence[Context], offered: Mask) -> Floats:
        basis, users, choices = (
            self._expand(Cells.of(contexts)),
            np.arange(len(contexts)),
            offered.sum(),
        )
        if not self.spread:  # rewards that have not varied yet favour nothing
            return np.tile(offered / choices, (len(users), 1))
        scores = basis @ self.posterior.weights.T
        variances = np.maximum(self.posterior.variances(basis), 1e-12)
        hopes = scores + _OPTIMISM * np.sqrt(variances)
        leaders = np.where(offered, hopes, -np.inf).argmax(axis=1)
        errors = np.sqrt(variances + variances[users, leaders][:, None])
        behind = np.abs(hopes[users, leaders][:, None] - hopes) / (_TIE * errors)
        odds = np.exp(log_odds_behind(behind)) * offered
        # A narrow gap takes many users to prove, and costs little to explore.
        means = self._as_rewards(scores)
        gaps = np.abs(means[users, leaders][:, None] - means) / self.spread
        floors = offered * (_CLOSE_SHARE / choices) / (1 + (gaps / _CLOSE_GAP) ** 3)
        # Early on a poor arm gets more, by inverse-gap weighting, in case the model is wrong.
        cost = _EARLY_COST / math.sqrt(self.rewards) / choices
        floors = np.maximum(floors, offered * cost / (gaps + cost * choices / _CLOSE_SHARE))
        rest = 1 - floors.sum(axis=1, keepdims=True)
        return np.asarray(floors + rest * odds / odds.sum(axis=1, keepdims=True))

    def _expand(self, cells: Cells) -> Floats:
        return self.basis.transform(self.encoding.transform(cells))

    def _scores(self, cells: Cells, chosen: Ints) -> Floats:
        return _fitted(self.posterior, self._expand(cells), chosen)

    def _as_rewards(self, scores: Floats) -> Floats:
        return _logistic(scores) if self.is_logistic else self.mean + self.spread * scores


def most_columns(arms: Arms) -> int:
    """The size of the basis, so that an ask stays quick however many arms there are."""
    if arms.actions is None:
        return min(_MOST_COLUMNS, math.isqrt(_ASK_BUDGET // arms.size))
    most: int = _MOST_PRODUCTS // (arms.actions.shape[1] + 1)
    if most < 2:
        raise InputError(
            f"With a context, the arms may have at most {_MOST_PRODUCTS // 2 - 1} features."
        )
    return most


def _regress(
    basis: Basis,
    inputs: Floats,
    chosen: Ints,
    rewards: Floats,
    arms: Arms,
    is_logistic: bool,
    precisions: Floats,
    scores: Floats | None,
) -> tuple[SeparateArms | RelatedArms, Floats]:
    """Newton's method, with one of MacKay's updates of the priors after each step."""
    columns = basis.transform(inputs).astype(np.float32)
    steps = _FIRST_STEPS if scores is None else _LATER_STEPS
    scores = np.zeros(len(rewards)) if scores is None else scores
    precisions, determined = precisions.copy(), 0.0
    posterior: SeparateArms | RelatedArms
    for _ in range(steps):
        prior = np.full((2, columns.shape[1]), _CONSTANT_PRECISION)
        prior[0, 0] /= arms.size
        for part, span in enumerate(basis.parts):
            prior[:, span] = precisions[:, [part]]
        if is_logistic:
            chances = _logistic(scores)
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
        scores, determined = _fitted(posterior, columns, chosen), float(moments.determined.sum())
        for part, span in enumerate(basis.parts):
            settled = moments.determined[:, span].sum(axis=1).clip(0)
            # One imagined weight of size 1 steadies the estimate while rewards are few.
            squares = moments.squares[:, span].sum(axis=1)
            precisions[:, part] = (settled + 1) / (squares + 1)
        precisions = precisions.clip(*_PRECISIONS)
    return posterior, precisions


def _fitted(posterior: SeparateArms | RelatedArms, basis: Floats | Singles, chosen: Ints) -> Floats:
    worths = np.einsum("ud,ud->u", basis, posterior.weights.astype(basis.dtype)[chosen])
    return np.asarray(worths + posterior.shifts[chosen])


def _standardised(actions: Floats) -> Floats:
    varying = actions[:, np.ptp(actions, axis=0) > 0]
    scaled = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    return np.column_stack([np.ones(len(actions)), scaled / math.sqrt(max(varying.shape[1], 1))])


def _logistic(scores: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(scores / 2))
