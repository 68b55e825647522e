"""What each arm pays each user, and from that, the chance that each arm is given."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from halfseen.bandits.contextual.basis import Basis, Cells, Context, Encoding
from halfseen.bandits.contextual.fitting import Arms, Posterior, fitted, logistic, regress
from halfseen.core.arrays import Floats, Ints, Mask, Singles
from halfseen.core.errors import InputError
from halfseen.core.parallel import serial_blas

MOST_REWARDS = 50_000  # a fit takes the latest of them
# A model is fitted again when the rewards have grown by a share, which rises as learning slows.
_FIRST_GROWTH = 0.1
_LAST_GROWTH = 0.4
_SLOW_LEARNING = 1000  # rewards
_MOST_COLUMNS = 300
_MOST_PRODUCTS = 500  # of arms' features and basis functions
_ASK_BUDGET = 1_000_000  # multiplications for one user's variances: a fifth of a millisecond
_BUMPS_PER_ROOT = 4  # of the number of rewards
_FEWEST_BUMPS = 50
_BUMPS_PER_WEIGHT = 3
_FIRST_PRECISION = 0.3
_RELEVANCE_POWER = 0.75  # below 1, so that the strongest input does not take everything
_PROBES = 200  # users at whom each input's relevance is measured
_EVEN_RELEVANCE = 0.2  # the share that is spread evenly, so that no input is shut out for good
_OPTIMISM = 1.0  # standard errors that are added to each arm's estimate
_TIE = 0.1  # standard errors; arms this near the most promising one share its users
_EARLY_COST = 0.3  # for each user, in standard deviations over the root of the rewards so far
_CLOSE_GAP = 0.25  # standard deviations of a reward
_CLOSE_SHARE = 0.4  # of an even share, which an arm keeps while it is close behind
_USERS_AT_ONCE = 512


def refit_interval(rewards: int) -> int:
    """How many more rewards a model that has seen this many may wait for."""
    growth = min(_FIRST_GROWTH * math.sqrt(1 + rewards / _SLOW_LEARNING), _LAST_GROWTH)
    return max(3, int(growth * rewards))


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
    posterior: Posterior
    precisions: Floats  # shared and contrast, by straight and curved
    curvature: float
    relevance: Floats  # of each input
    is_logistic: bool
    mean: float
    spread: float
    rewards: int  # how many it was fitted to

    @classmethod
    @serial_blas()  # on matrices this small, BLAS's threads make a fit ten times slower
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
        bumps = _BUMPS_PER_ROOT * math.sqrt(len(rewards))
        is_near = previous is not None and len(rewards) < 2 * previous.rewards
        if previous and is_near:  # rewards that show little curvature need few bumps
            bumps = min(bumps, _FEWEST_BUMPS + _BUMPS_PER_WEIGHT * previous.curvature)
        basis = Basis.fit(
            inputs,
            np.array([known.get(name, 1.0) for name in encoding.names]),
            most_columns(arms),
            int(bumps),
        )
        mean, spread = float(rewards.mean()), float(rewards.std())
        posterior, precisions, curvature = regress(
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
            curvature,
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
        if len(contexts) == 1:  # a single ask is too short to pay for what a batch needs
            yield self._chances(contexts, offered)
            return
        for start in range(0, len(contexts), _USERS_AT_ONCE):
            # Users who are described by a few categories are mostly alike.
            distinct: dict[Context, int] = {}
            block = map(tuple, contexts[start : start + _USERS_AT_ONCE])
            places = [distinct.setdefault(context, len(distinct)) for context in block]
            with serial_blas():
                chances = self._chances(list(distinct), offered)
            yield chances[places]

    def _chances(self, contexts: Sequence[Context], offered: Mask) -> Floats:
        basis = self._expand(Cells.of(contexts))
        users, choices = np.arange(len(contexts))[:, None], np.count_nonzero(offered)
        if not self.spread:  # rewards that have not varied yet favour nothing
            return np.tile(offered / choices, (len(users), 1))
        scores = basis @ self.posterior.weights.T
        variances = np.maximum(self.posterior.variances(basis), 1e-12)
        hopes = scores + _OPTIMISM * np.sqrt(variances)
        leaders = np.where(offered, hopes, -np.inf).argmax(axis=1, keepdims=True)
        errors = np.sqrt(variances + variances[users, leaders])
        behind = np.abs(hopes[users, leaders] - hopes) / (_TIE * errors)
        odds = np.exp(log_odds_behind(behind)) * offered
        # A narrow gap takes many users to prove, and costs little to explore.
        means = self._as_rewards(scores)
        gaps = np.abs(means[users, leaders] - means) / self.spread
        floors = offered * (_CLOSE_SHARE / choices) / (1 + (gaps / _CLOSE_GAP) ** 3)
        # Early on a poor arm gets more, by inverse-gap weighting, in case the model is wrong.
        cost = _EARLY_COST / math.sqrt(self.rewards) / choices
        floors = np.maximum(floors, offered * cost / (gaps + cost * choices / _CLOSE_SHARE))
        rest = 1 - floors.sum(axis=1, keepdims=True)
        return np.asarray(floors + rest * odds / odds.sum(axis=1, keepdims=True))

    def _expand(self, cells: Cells) -> Singles:
        return self.basis.transform(self.encoding.transform(cells))

    def _scores(self, cells: Cells, chosen: Ints) -> Floats:
        return fitted(self.posterior, self._expand(cells), chosen)

    def _as_rewards(self, scores: Floats) -> Floats:
        return logistic(scores) if self.is_logistic else self.mean + self.spread * scores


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
