import numpy as np
import pytest
from networks_support import KINDS, planted
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import halfseen as hs
from halfseen.networks.evaluation import splits
from halfseen.networks.evaluation.metrics import Recovery


def test_the_baseline_has_skill_on_a_bipartite_network():
    table = hs.evaluate(planted("bipartite").graph, []).table
    assert table["auc"][0] > 0.75 and table["log_loss"][0] < table["log_loss"][1]


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_sample_of_non_links_scores_as_all_of_them_do(kind, monkeypatch):
    graph = planted(kind, n=400, weights=np.linspace(0.05, 0.9, 400)).graph
    exact = hs.evaluate(graph, [], told=False)
    monkeypatch.setattr(splits, "_SAMPLED_NON_LINKS", (15_000, 15_000))
    sampled = hs.evaluate(graph, [], told=False)
    assert sampled.recoveries[0].weight.max() > 1
    assert sampled.hidden_pairs == pytest.approx(exact.hidden_pairs, rel=0.03)
    for name in ("auc", "average_precision"):
        assert sampled.table[name][0] == pytest.approx(exact.table[name][0], rel=0.05)


def test_metrics_match_scikit_learn_with_ties_and_weights():
    rng = np.random.default_rng(0)
    p, weight = rng.integers(1, 10, 500) / 10, rng.integers(1, 4, 500) * 1.0
    truth = rng.random(500) < p
    scores = Recovery.of("any", p, truth, weight, 0).scores(100)
    for name, metric in (
        ("auc", roc_auc_score),
        ("average_precision", average_precision_score),
        ("log_loss", log_loss),
    ):
        assert scores[name] == pytest.approx(metric(truth, p, sample_weight=weight))


@pytest.mark.parametrize("told", [True, False])
def test_evaluation_leaks_nothing(told):
    graph = hs.simulate_blocks(300, [[0.06]]).graph
    table = hs.evaluate(graph, hide=0.3, told=told).table
    assert table["model"].to_list() == ["auto", "sbm", "dcsbm", "resource_allocation", "constant"]
    assert table["auc"].is_between(0.45, 0.55).all()
