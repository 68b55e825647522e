"""The kernels that are built on lanes, against NumPy, at widths that leave a part of one over."""

import numpy as np
import pytest
from scipy.sparse import random_array

from halfseen.core.lanes import aligned
from halfseen.learning.mlp import Network, Shape, _layers
from halfseen.networks.graph import sparse
from halfseen.networks.ranking import highest


def test_aligned_arrays_start_on_a_cache_line():
    assert all(aligned(3, size).ctypes.data % 64 == 0 for size in range(1, 40))


@pytest.mark.parametrize("width", [1, 15, 16, 17, 33, 48, 49, 100, 3000])
def test_sparse_products_match_numpy(width):
    rng = np.random.default_rng(width)
    matrix = sparse.tidy(random_array((200, 200), density=0.02, random_state=rng))
    dense = rng.normal(size=(200, width))
    np.testing.assert_allclose(sparse.multiply(matrix, dense), matrix @ dense, atol=1e-5)
    i, j = rng.integers(200, size=(2, 3000))
    expected = (dense @ dense.T)[i, j]
    np.testing.assert_allclose(sparse.row_products(dense, dense, i, j), expected, 1e-5, 1e-3)
    np.testing.assert_array_equal(sparse.lookup(matrix, i, j), matrix.toarray()[i, j])


def by_numpy(weights, shape, inputs):
    net = _layers(weights, shape)
    second = np.maximum(np.maximum(inputs @ net.first, 0) @ net.second + net.second_bias, 0)
    return second @ net.last + inputs @ net.direct[0]


@pytest.mark.parametrize("shape", [Shape(1, 1, 1), Shape(5, 20, 3), Shape(19, 32, 17)])
def test_a_networks_output_and_gradient_match_numpy(shape):
    rng = np.random.default_rng(0)
    weights, inputs = rng.normal(0, 0.2, shape.size), rng.normal(size=(75, shape.inputs))
    network = Network(shape, weights.astype(np.float32), np.zeros(shape.size, np.float32))
    np.testing.assert_allclose(network.predict(inputs), by_numpy(weights, shape, inputs), atol=1e-5)

    def loss(some):
        return np.logaddexp(0, by_numpy(some, shape, inputs)).mean()

    steps = 1e-6 * np.eye(shape.size)
    slopes = np.array([(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps])
    after = network.trained(inputs, np.zeros(75), np.arange(75)[None], np.ones(1), 0, "logistic")
    # After one step, Adam holds a hundredth of each squared slope, and has moved against its sign.
    found = np.sign(network.weights - after.weights) * np.sqrt(100 * after.variance)
    np.testing.assert_allclose(found, slopes, atol=1e-5)

    transform = rng.normal(size=(shape.inputs, shape.inputs))
    expected = network.predict(inputs @ transform)
    np.testing.assert_allclose(network.after(transform).predict(inputs), expected, atol=1e-4)


@pytest.mark.parametrize("count", [None, 1, 30, 499, 2000])
def test_the_quick_sorts_are_stable(count):
    values = np.random.default_rng(0).integers(50, size=1000)
    expected = np.argsort(-values, kind="stable")[:count]
    np.testing.assert_array_equal(highest(values / 7, count), expected)
    np.testing.assert_array_equal(sparse.grouping(values), np.argsort(values, kind="stable"))
