"""UCB, kl-UCB and MOSS: one algorithm, with different divergences and exploration levels."""

from dataclasses import dataclass

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy, Tally
from halfseen.bandits.arms.optimism import LOG, LOG_PLUS, OptimismState, unsolved
from halfseen.bandits.divergence import BERNOULLI, GAUSSIAN
from halfseen.core.errors import InputError

LEVELS = ("log", "log+3loglog", "log-plus")


def proxy_variance(policy: ArmPolicy, state: Tally) -> float:
    """The variance in Hoeffding's bound: 1/4 for rewards from 0 to 1."""
    if state.family not in (BERNOULLI, GAUSSIAN):
        raise InputError(
            f"{type(policy).__name__} needs bounded or Gaussian rewards, not {policy.family} ones. "
            "Use kl-UCB, Thompson or IMED."
        )
    return 0.25 if state.family == BERNOULLI else state.variance


def _limit(horizon: int | None) -> float:
    return 0.0 if horizon is None else float(checks.whole("horizon", horizon))


@dataclass(eq=False, kw_only=True)
class UCB(ArmPolicy):
    """The highest mean + sqrt(exploration · log T / n), after Auer, Cesa-Bianchi and Fischer.

    Without a `horizon` T, the number of rewards so far stands in for it: that is UCB1.
    For Gaussian rewards the second term is multiplied by 2 sigma.
    """

    horizon: int | None = None
    exploration: float = 2.0

    def _start(self) -> OptimismState:
        state = unsolved(self._tally(OptimismState, rows=3))
        variance = (
            2 * checks.positive("exploration", self.exploration) * proxy_variance(self, state)
        )
        return state._replace(
            family=GAUSSIAN, variance=variance, rule=LOG, limit=_limit(self.horizon)
        )


@dataclass(eq=False, kw_only=True)
class MOSS(ArmPolicy):
    """The highest mean + sqrt(log⁺(T / (K n)) / n), after Audibert and Bubeck.

    Without a `horizon` T, the number of rewards so far stands in for it.
    """

    horizon: int | None = None

    def _start(self) -> OptimismState:
        state = unsolved(self._tally(OptimismState, rows=3))
        variance = 2 * proxy_variance(self, state)
        return state._replace(
            family=GAUSSIAN, variance=variance, rule=LOG_PLUS, limit=_limit(self.horizon)
        )


@dataclass(eq=False, kw_only=True)
class KLUCB(ArmPolicy):
    """The highest q with n KL(mean, q) <= level, after Garivier and Cappé.

    `level` is "log" for log t, "log+3loglog" for log t + 3 log log t, or "log-plus" for
    log⁺(T / (K n)). Only the last uses `horizon`, and takes t for T without one.
    """

    level: str = "log"
    horizon: int | None = None

    def _start(self) -> OptimismState:
        rule, limit = LEVELS.index(checks.one_of("level", self.level, LEVELS)), _limit(self.horizon)
        state = unsolved(self._tally(OptimismState, rows=3))
        return state._replace(rule=rule, limit=limit if rule == LOG_PLUS else 0.0)
