import numpy as np
import pytest
from scipy.special import expit

from halfseen.learning.mlp import Network, Shape


def problem(rows=4000):
    rng = np.random.default_rng(0)
    inputs = np.column_stack([np.ones(rows), rng.normal(size=(rows, 2))])
    network = Network.initial(Shape(3, 32, 8), rng, output_scale=0.3)
    batches = rng.integers(rows, size=(1200, 128))
    return rng, inputs, inputs[:, 1] * inputs[:, 2], network, batches, np.linspace(0.02, 0, 1200)


def test_the_logistic_loss_learns_log_odds_net_of_the_offset():
    rng, inputs, truth, network, batches, rates = problem()
    offset = rng.normal(2, 1, len(truth))
    target = rng.random(len(truth)) < expit(truth + offset)
    network = network.trained(inputs, target, batches, rates, 0.1, "logistic", offset)
    assert np.abs(network.predict(inputs) - truth).mean() < 0.25


def test_the_huber_loss_ignores_wild_targets_and_training_can_go_on():
    rng, inputs, truth, network, batches, rates = problem()
    target = truth + 1000 * (rng.random(len(truth)) < 0.03)
    first = network.trained(inputs, target, batches[:600], rates[:600], 0.01, "huber")
    second = first.trained(inputs, target, batches[600:], rates[600:], 0.01, "huber")
    assert (network.steps, first.steps, second.steps) == (0, 600, 1200)
    assert np.abs(second.predict(inputs) - truth).mean() < 0.1


def test_inputs_of_another_width_are_refused():
    with pytest.raises(ValueError, match="don't fit"):
        problem()[3].predict(np.ones((2, 5)))
