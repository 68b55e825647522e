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
    """Pull the highest mean + sqrt(exploration · log T / n), after Auer, Cesa-Bianchi and Fischer.

    An arm has n rewards. For Gaussian rewards the second term is multiplied by 2 sigma. Without a
    horizon, this is UCB1.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    horizon : int, optional
        The number of pulls T that you plan to make. By default T is the number of rewards so far.
    exploration : float, default 2
        A larger value explores more.
    family : {"bernoulli", "gaussian"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.UCB(2, horizon=1_000)
    >>> policy.tell_many([0, 1] * 20, [0, 1] * 20)  # only arm 1 has paid
    >>> policy.ask()
    1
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
    """Pull the highest mean + sqrt(log⁺(T / (K n)) / n), after Audibert and Bubeck.

    There are K arms, and an arm has n rewards.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    horizon : int, optional
        The number of pulls T that you plan to make. By default T is the number of rewards so far.
    family : {"bernoulli", "gaussian"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.MOSS(2, horizon=1_000)
    >>> policy.tell_many([0, 1] * 20, [0, 1] * 20)  # only arm 1 has paid
    >>> policy.ask()
    1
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
    """Pull the arm with the highest q such that n KL(mean, q) <= level, after Garivier and Cappé.

    There are K arms, and an arm has n of the t rewards so far.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    level : {"log", "log+3loglog", "log-plus"}, default "log"
        The level is log t, log t + 3 log log t, or log⁺(T / (K n)).
    horizon : int, optional
        The number of pulls T that you plan to make, which only "log-plus" uses. By default T is t.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.KLUCB(2)
    >>> policy.tell_many([0, 1] * 20, [0, 1] * 20)  # only arm 1 has paid
    >>> policy.ask()
    1
    """

    level: str = "log"
    horizon: int | None = None

    def _start(self) -> OptimismState:
        rule, limit = LEVELS.index(checks.one_of("level", self.level, LEVELS)), _limit(self.horizon)
        state = unsolved(self._tally(OptimismState, rows=3))
        return state._replace(rule=rule, limit=limit if rule == LOG_PLUS else 0.0)
