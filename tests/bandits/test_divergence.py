import numpy as np
import pytest
from scipy import stats

from halfseen import InputError
from halfseen.bandits import kl_divergence, kl_lower_bound, kl_upper_bound


def test_divergences_match_their_definitions():
    counts = np.arange(80)
    poisson = stats.entropy(stats.poisson.pmf(counts, 2), stats.poisson.pmf(counts, 5))
    exponential = stats.expon(0, 2).expect(lambda x: np.log(5 / 2) - x / 2 + x / 5)
    assert kl_divergence(0.1, 0.4) == pytest.approx(stats.entropy([0.1, 0.9], [0.4, 0.6]))
    assert kl_divergence(2, 5, "poisson") == pytest.approx(poisson)
    assert kl_divergence(2, 5, "exponential") == pytest.approx(exponential)
    assert kl_divergence(1, 4, "gaussian", sigma=2) == 9 / 8
    assert kl_divergence([0, 1, 0.5], [0, 1, 1]).tolist() == [0, 0, np.inf]


@pytest.mark.parametrize("family", ["bernoulli", "gaussian", "poisson", "exponential"])
def test_bounds_are_where_the_divergence_reaches_the_level(family):
    rng = np.random.default_rng(0)
    means = rng.uniform(0.01, 0.9, 5_000) * (1 if family == "bernoulli" else 30)
    n = 10 ** rng.uniform(1.5, 8, 5_000)
    upper, lower = kl_upper_bound(means, n, 3, family), kl_lower_bound(means, n, 3, family)
    assert (lower < means).all() and (means < upper).all()
    assert n * kl_divergence(means, upper, family) == pytest.approx(3, rel=1e-5)
    assert n * kl_divergence(means, lower, family) == pytest.approx(3, rel=1e-5)


def test_bounds_at_the_edges():
    assert kl_upper_bound(0, 10, 3) == pytest.approx(1 - np.exp(-0.3), rel=1e-12)
    assert kl_lower_bound(1, 10, 3) == pytest.approx(np.exp(-0.3), rel=1e-12)
    assert kl_upper_bound(0, 10, 3, "poisson") == pytest.approx(0.3)
    assert kl_upper_bound([1, 0.999, 0.4], 1, [5, 50, 0]).tolist() == [1, 1, 0.4]
    assert kl_divergence(0.9, kl_upper_bound(0.9, 1, 1.5)) == pytest.approx(1.5, rel=1e-6)


def test_the_bound_covers_and_is_tighter_than_hoeffding():
    n, level, successes = 40, np.log(20), np.arange(41)
    bounds = kl_upper_bound(successes / n, n, level)
    assert (bounds <= successes / n + np.sqrt(level / (2 * n))).all()
    for mean in np.linspace(0.01, 0.99, 50):
        assert stats.binom.pmf(successes, n, mean)[bounds < mean].sum() <= 0.05


@pytest.mark.parametrize("arguments", [(1.2, 5, 1), (np.nan, 5, 1), (0.5, 0, 1), (0.5, 5, -1)])
def test_bad_arguments(arguments):
    with pytest.raises(InputError):
        kl_upper_bound(*arguments)
