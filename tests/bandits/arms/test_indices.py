"""Each pull maximises the published index, worked out here in full with SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from halfseen import bandits

HORIZON = 1_200
MEANS = [0.55, 0.5, 0.3, 0.5, 0.1]
SIGMA = 0.7
FAMILIES = ["bernoulli", "gaussian", "poisson", "exponential"]


def history(family, policy, means=MEANS):
    """The pulls after the first round, with the counts and sums that preceded each."""
    run = bandits.trace(bandits.Arms(means, family, SIGMA), policy, HORIZON, random_state=5)
    arms, k = run["arm"].to_numpy(), len(means)
    assert sorted(arms[:k]) == list(range(k))
    pulled = np.eye(k)[arms]
    counts, totals = pulled.cumsum(0), (pulled * run["reward"].to_numpy()[:, None]).cumsum(0)
    return arms[k:], counts[k - 1 : -1], totals[k - 1 : -1], np.arange(k, HORIZON)[:, None]


def assert_maximal(arms, indices):
    assert indices[np.arange(len(arms)), arms] == pytest.approx(indices.max(axis=1), rel=1e-9)


def divergence(family, p, q):
    if family == "bernoulli":
        return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)
    if family == "gaussian":
        return (p - q) ** 2 / (2 * SIGMA**2)
    return special.kl_div(p, q) if family == "poisson" else p / q - 1 - np.log(p / q)


@pytest.mark.parametrize(
    ("name", "bonus"),
    [
        ("ucb", lambda t, n: np.sqrt(2 * np.log(HORIZON) / n)),
        ("ucb1", lambda t, n: np.sqrt(2 * np.log(t) / n)),
        ("ucb-hoeffding", lambda t, n: np.sqrt(np.log(t) / (2 * n))),
        ("moss", lambda t, n: np.sqrt(np.log(HORIZON / (5 * n)).clip(0) / n)),
    ],
)
@pytest.mark.parametrize(("family", "scale"), [("bernoulli", 1), ("gaussian", 2 * SIGMA)])
def test_hoeffding_indices(name, bonus, family, scale):
    arms, n, totals, t = history(family, name)
    assert_maximal(arms, totals / n + scale * bonus(t, n))


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("klucb", lambda t, n: np.log(t)),
        ("klucb-loglog", lambda t, n: np.log(t) + 3 * np.log(np.log(t))),
        ("klucb-plus", lambda t, n: np.log(HORIZON / (n.shape[1] * n)).clip(0)),
        ("auto", lambda t, n: np.log(t / (n.shape[1] * n)).clip(0)),
    ],
)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("means", [MEANS, [0.999, 0.99, 0.9, 0.01] * 4])
def test_kl_indices(name, level, family, means):
    arms, n, totals, t = history(family, name, means)
    low = totals / n
    high = low + (1 - low if family == "bernoulli" else 1e8)
    for _ in range(70):
        middle = (low + high) / 2
        inside = n * divergence(family, totals / n, middle) <= level(t, n)
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    # Where the level is 0, bisection on a flat minimum is only good to the root of rounding.
    assert_maximal(arms, np.where(level(t, n) > 0, low, totals / n))


@pytest.mark.parametrize("family", FAMILIES)
def test_bayes_ucb(family):
    arms, n, totals, t = history(family, "bayes-ucb")
    posterior = {
        "bernoulli": lambda: stats.beta(1 + totals, 1 + n - totals),
        "gaussian": lambda: stats.norm(totals / n, SIGMA / np.sqrt(n)),
        "poisson": lambda: stats.gamma(0.5 + totals, scale=1 / n),
        "exponential": lambda: stats.invgamma(n, scale=totals),
    }[family]()
    assert_maximal(arms, posterior.ppf(1 - 1 / (t + 1)))


@pytest.mark.parametrize("family", FAMILIES)
def test_imed(family):
    arms, n, totals, _ = history(family, "imed")
    best = (totals / n).max(axis=1, keepdims=True)
    assert_maximal(arms, -n * divergence(family, totals / n, best) - np.log(n))


def test_med_probabilities():
    policy = bandits.MED(2, random_state=0)
    policy.tell_many([0] * 10 + [1] * 5, [1] * 6 + [0] * 4 + [1, 1, 0, 0, 0])
    weight = np.exp(-5 * divergence("bernoulli", 0.4, 0.6))
    chances = dict(policy.ask_with_probability() for _ in range(50))
    assert chances == pytest.approx({0: 1 / (1 + weight), 1: weight / (1 + weight)})


def test_successive_elimination_drops_an_arm_when_the_intervals_part():
    run = bandits.trace(bandits.Bernoulli([1, 0, 1]), "successive-elimination", HORIZON)
    pulls = np.bincount(run["arm"])
    assert pulls[1] == np.ceil(8 * np.log(HORIZON))
    assert abs(pulls[0] - pulls[2]) <= 1


def test_ucbc_runs_ucb_on_the_published_bins():
    run = bandits.trace(bandits.Continuum([0, 1, 0.2]), "ucbc", HORIZON)
    k = int(np.ceil(np.cbrt(HORIZON / np.log(HORIZON))))
    bins, within = np.divmod(run["arm"].to_numpy() * k, 1)
    pulled = np.eye(k)[bins.astype(int)]
    n = pulled.cumsum(0)[k - 1 : -1]
    totals = (pulled * run["reward"].to_numpy()[:, None]).cumsum(0)[k - 1 : -1]
    assert_maximal(bins[k:].astype(int), totals / n + np.sqrt(2 * np.log(HORIZON) / n))
    assert stats.kstest(within, "uniform").pvalue > 0.001


@pytest.mark.parametrize("n", range(10, 30))
def test_arms_that_tie_at_a_level_of_zero_share_the_chance(n):
    policy = bandits.KLUCB(2, level="log-plus", horizon=10, random_state=0)
    policy.tell_many([0] * n, np.arange(n) < 1)
    policy.tell_many([1] * 2 * n, np.arange(2 * n) < 2)
    assert [policy.ask_with_probability()[1] for _ in range(3)] == [0.5] * 3


def test_many_arms_with_the_same_record():
    arms, n, totals, t = history("bernoulli", "klucb", np.linspace(0, 0.05, 60))
    assert_maximal(arms, bandits.kl_upper_bound(totals / n, n, np.log(t)))
