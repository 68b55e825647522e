import numba
import numpy as np
import pytest
from scipy import stats

from halfseen.bandits import streams


@numba.njit
def draws(law, parameter, n):
    stream, out = np.full(1, 7, np.uint64), np.empty(n)
    for i in range(n):
        if law == 0:
            out[i] = streams.normal(stream)
        elif law == 1:
            out[i] = streams.gamma(stream, parameter)
        else:
            out[i] = streams.poisson(stream, parameter)
    return out


def test_normals_are_normal_into_the_tails():
    sample = draws(0, 0.0, 4_000_000)
    edges = np.concatenate([[-np.inf], np.linspace(-4.2, 4.2, 43), [np.inf]])
    expected = len(sample) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(sample, edges)[0], expected).pvalue > 1e-3


@pytest.mark.parametrize("shape", [0.5, 1.0, 2.5, 1e6])
def test_gammas(shape):
    assert stats.kstest(draws(1, shape, 200_000), stats.gamma(shape).cdf).pvalue > 1e-3


@pytest.mark.parametrize("mean", [0.0, 0.3, 7.0, 5_000.5])
def test_poissons(mean):
    values, counts = np.unique(draws(2, mean, 200_000), return_counts=True)
    assert np.cumsum(counts) / 200_000 == pytest.approx(stats.poisson.cdf(values, mean), abs=0.004)
