"""Every result gives a summary of plain values, a figure, a page and a notebook display."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest

from halfseen import InputError, bandits

DOSES = np.vander(np.linspace(-1, 1, 9), 3, increasing=True)


def told(policy, arms, rewards):
    policy.tell_many(arms, rewards)
    return policy


RESULTS = {
    "design": lambda: bandits.delta_optimal(DOSES, gaps=1.5 - DOSES[:, 1]),
    "table": lambda: bandits.design_table({"x": DOSES[:, 1], "y": DOSES[:, 2]}, samples=6),
    "bias": lambda: bandits.estimate_bias([[1], [1]], [1, -1], [50, 50], [35, 15]),
    "game": lambda: bandits.observability([[1, 0], [0, 1]], [None, None]),
    "trace": lambda: bandits.trace(bandits.Bernoulli([0.2, 0.6]), "klucb", 50),
    "simulation": lambda: bandits.simulate(bandits.Bernoulli([0.2, 0.6]), "klucb", 50, 3),
    "policy": lambda: told(bandits.KLUCB(3), [0, 1, 1], [0, 1, 0]),
    "fair": lambda: told(bandits.FairIDS([[1], [1]], [1, -1]), [0, 1] * 3, [3, 1, 2, 2, 4, 0]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_shows_itself(name, tmp_path):
    result = RESULTS[name]()
    assert json.loads(json.dumps(result.summary, allow_nan=False)).keys() == result.summary.keys()
    assert pickle.loads(pickle.dumps(result)).summary == result.summary
    assert "<table" in result._repr_html_()
    figure = result.plot()
    assert result.report(tmp_path / "r.html").read_text().count("<svg") == len(figure.axes) > 0
    plt.close(figure)


@pytest.mark.parametrize(
    "policy",
    [
        bandits.Uniform(3),
        bandits.Thompson(3),
        bandits.OFUL(np.eye(3)),
        bandits.IDS(np.eye(3)),
        bandits.PhasedElimination(np.eye(3), horizon=99),
    ],
    ids=lambda policy: type(policy).__name__,
)
def test_a_policy_tallies_what_it_was_told(policy, tmp_path):
    assert "no reward yet" in policy.report(tmp_path / "r.html").read_text()
    with pytest.raises(InputError, match="nothing to draw"):
        policy.plot()
    policy.tell_many([2, 0, 2], [1.0, 0.25, 0.0])
    assert policy.table.rows() == [(0, 1, 0.25), (1, 0, None), (2, 2, 0.5)]
    assert (policy.summary["rewards"], policy.summary["most_pulled"]) == (3, 2)


def test_equal_shares_are_judged_on_the_designs_scale():
    design = bandits.delta_optimal(np.eye(2), gaps=[1, 3], c=[0, 1])
    assert (design.value, design.summary["uniform_value"]) == pytest.approx((3, 4))
