"""The tail probabilities, against SciPy and plain summation."""

import numpy as np
import pytest
from scipy import stats

from halfseen.networks.outliers.degree import Unevenness, fit_unevenness, log_tail
from halfseen.networks.outliers.profile import beta_binomial_tail
from halfseen.networks.outliers.scores import discoveries


@pytest.mark.parametrize(
    ("x", "n", "share", "size"),
    [(15, 35, 0.14, 1e5), (4, 9, 0.001, 20), (300, 900, 0.1, 8), (6, 6, 0.3, 2)],
)
def test_beta_binomial_tail(x, n, share, size):
    masses = stats.betabinom.pmf(np.arange(x, n + 1), n, size * share, size * (1 - share))
    assert np.exp(beta_binomial_tail(x, n, share, size)) == pytest.approx(
        masses.sum() - masses[0] / 2, rel=1e-5
    )


@pytest.mark.parametrize(("spread", "tail"), [(0.02, 0.001), (0.5, 0.001), (0.1, 0.5), (1, 0.3)])
@pytest.mark.parametrize("typical", [3.0, 20, 400])
def test_degree_tail(spread, tail, typical):
    logs = np.linspace(-8, 12, 20_001)
    masses = stats.exponnorm.pdf(logs, tail / spread, scale=spread)
    means = typical * np.exp(logs)
    for factor in (1.3, 2, 4):
        degree = round(factor * typical)
        beyond = stats.poisson.sf(degree, means) + stats.poisson.pmf(degree, means) / 2
        expected = np.log(masses @ beyond / (masses @ -np.expm1(-means)) + 1e-300)
        law = Unevenness(*np.array([[0], [spread], [tail]]))
        found = log_tail(np.array([float(degree)]), np.array([typical]), law)[0]
        assert expected < -100 or found == pytest.approx(expected, abs=0.1, rel=0.02)


@pytest.mark.parametrize(("spread", "tail"), [(0, 0), (0.55, 0), (0, 0.5)])
def test_unevenness_is_recovered_despite_hubs(spread, tail):
    rng = np.random.default_rng(0)
    factor = np.exp(spread * rng.normal(size=4000) + tail * (rng.exponential(size=4000) - 1))
    factor[:40] = 12
    degree = rng.poisson(20 * factor).astype(float)
    law = fit_unevenness(degree, np.full(4000, 20.0), np.zeros(4000, int), 1)[0]
    assert (law.spread[0], law.tail[0]) == pytest.approx((spread, tail), abs=0.16)


def test_discoveries_match_scipy():
    p = np.random.default_rng(0).random(500) ** np.repeat([1, 12], [450, 50])
    expected = np.flatnonzero(stats.false_discovery_control(p) <= 0.1)
    assert sorted(discoveries(np.log(p), 0.1)) == list(expected)
