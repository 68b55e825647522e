"""The Gaussian process, against scikit-learn's, finite differences and refits."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from halfseen.learning.covariance import Evidence
from halfseen.learning.factors import Categories, Points, Sets
from halfseen.learning.gaussian_process import fit_gaussian_process

RNG = np.random.default_rng(0)
X, KIND = RNG.random((300, 3)), RNG.integers(4, size=300)
TRUTH = np.sin(4 * X[:, 0]) * (1 + X[:, 1]) + 0.5 * (KIND == 2) - 0.7
TARGET = (TRUTH + 0.1 * RNG.normal(size=300))[:70]
FACTORS = [Points.scaled(np.arange(300), x[:, None], np.ones(300)) for x in X.T]
FACTORS.append(Categories(KIND, 4))
ROWS = np.arange(70)


def test_the_posterior_is_scikit_learns_at_the_same_covariance():
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern, PairwiseKernel

    process = fit_gaussian_process(FACTORS, ROWS, TARGET)
    scales, mains, joint, noise = process.covariance
    blocks = [each.coordinates for each in FACTORS[:3]] + [np.eye(4)[KIND] / np.sqrt(2)]
    stretched = np.hstack([block * np.sqrt(s) for block, s in zip(blocks, scales, strict=True)])
    matrix = 1 + joint * Matern(1.0, nu=2.5)(stretched)
    matrix += sum(
        v * Matern(3**-0.5, nu=2.5)(block) for v, block in zip(mains, blocks, strict=True)
    )
    kernel = PairwiseKernel(metric=lambda a, b, gamma: matrix[int(a[0]), int(b[0])])
    peer = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(ROWS[:, None], TARGET)
    asked = np.arange(70, 100)
    mean, covariance = peer.predict(asked[:, None], return_cov=True)
    assert process.predict(asked)[0] == pytest.approx(mean, abs=1e-3)
    assert process.predict(asked)[1] == pytest.approx(covariance.diagonal(), abs=1e-3)
    assert process.posterior_covariance(asked) == pytest.approx(
        covariance + noise * np.eye(30), abs=1e-3
    )
    others = ROWS[1:]
    refit = matrix[0, others] @ np.linalg.solve(matrix[1:70, 1:70] + noise * np.eye(69), TARGET[1:])
    assert process.held_out[0] == pytest.approx(refit, abs=1e-4)


def test_the_gradient_of_the_evidence():
    evidence, logs = Evidence(FACTORS, ROWS, TARGET), np.random.default_rng(1).normal(size=8)
    slopes = approx_fprime(logs, lambda at: evidence.loss(at)[0], 1e-6)
    assert evidence.loss(logs)[1] == pytest.approx(slopes, abs=1e-3)


def test_it_finds_the_noise_and_the_idle_factor():
    process = fit_gaussian_process(FACTORS, ROWS, TARGET)
    assert process.covariance.noise_variance == pytest.approx(0.01, rel=0.6)
    assert process.covariance.inverse_squared_scales.argmin() == 2
    assert np.std(process.predict(np.arange(300))[0] - TRUTH) < 0.12


def test_sets_are_at_jaccards_distance():
    members = np.random.default_rng(2).random((9, 40)) < 0.3
    sets = Sets(np.arange(9), 9, csr_array(members.astype(np.float32)))
    expected = cdist(members, members[[4, 1]], "jaccard")
    assert sets.squared_distances(np.arange(9), np.array([4, 1])) == pytest.approx(expected)
