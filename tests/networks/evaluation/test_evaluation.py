import numpy as np
import pytest
from networks_support import KINDS, planted
from sklearn.metrics import average_precision_score, log_loss, ndcg_score, roc_auc_score

import halfseen as hs
from halfseen.networks import designs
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


def test_the_default_test_is_the_task_that_the_network_poses():
    whole = planted(n=60).graph
    new = np.arange(6).repeat(60), np.tile(np.arange(60), 6)
    graphs = {
        "links": whole,
        "pairs": designs.Dyad(0.8).simulate(whole),
        "nodes": whole.hiding(*new),
    }
    for kind, graph in [*graphs.items(), ("nodes", designs.Node(0.5).simulate(whole))]:
        result = hs.evaluate(graph, [])
        split = result.splits[0]
        assert result.summary["test"] == kind
        assert bool(split.graph.n_unobserved) == bool(graph.n_unobserved)
        assert not split.graph.has_link(split.i, split.j).any()
        assert (graph.has_link(split.i, split.j) == split.is_link).all()


@pytest.mark.parametrize("told", [True, False])
def test_an_arc_is_hidden_with_its_twin(told):
    links = hs.simulate_blocks(150, [[0.1]]).graph.links
    graph = hs.PartialGraph.from_edges(np.column_stack(links.nonzero()), directed=True)
    table = hs.evaluate(graph, ["auto"], hide=0.3, told=told).table
    assert table["auc"].is_between(0.44, 0.56).all()
    assert table["log_loss"][0] < 1.02 * table["log_loss"][-1]  # nor did training lean on twins


def test_repeats_give_means_and_their_standard_errors():
    result = hs.evaluate(planted(n=60).graph, [], repeats=4)
    each = [run[0].scores(100)["auc"] for run in result.runs]
    assert len(set(each)) == 4
    assert result.table["auc"][0] == pytest.approx(np.mean(each))
    assert result.table["auc_se"][0] == pytest.approx(np.std(each, ddof=1) / 2)


@pytest.mark.parametrize("marked", [False, True])
def test_own_test_pairs_are_scored_as_a_dense_count_scores_them(marked):
    whole = planted("bipartite", n=80).graph
    i, j = whole.possible.sample(0.25, np.random.default_rng(0))
    is_link, users = whole.has_link(i, j), ~whole.names.second_side
    graph = whole.with_unrecorded(i, j)
    test = graph.oriented_frame(i, j).with_columns(label=is_link.astype(int))
    test = test if marked else test.filter(is_link).drop("label")
    unfitted = hs.LowRank()
    row = hs.evaluate(graph, [unfitted], test=test, top=10, per_node=5).table.row(0, named=True)
    if not marked:
        i, j = graph.candidates.members()
    truth, scores = np.zeros((2, 80, 80))
    truth[i, j], scores[i, j] = whole.has_link(i, j), 1e-9 + unfitted.fit(graph).probabilities(i, j)
    links, others = scores[truth > 0], scores[i, j][truth[i, j] == 0]
    assert row["hits_at_10"] == pytest.approx((links > np.sort(others)[-10]).mean())
    truth, scores = ((x + x.T)[users & (truth + truth.T).any(axis=1)] for x in (truth, scores))
    found = np.take_along_axis(truth, np.argsort(-scores)[:, :5], axis=1).sum(axis=1)
    assert row["recall_at_5"] == pytest.approx((found / truth.sum(axis=1)).mean(), abs=0.01)
    assert row["ndcg_at_5"] == pytest.approx(ndcg_score(truth, scores, k=5), abs=0.01)


def test_a_tie_at_the_end_of_the_exact_top_keeps_its_non_links(monkeypatch):
    rates = np.diag([0.9, 0.15]) + 1e-4
    graph = hs.simulate_blocks(300, rates, proportions=[0.1, 0.9]).graph
    exact = hs.evaluate(graph, [hs.BlockModel(k=2, degree_corrected=False)])
    monkeypatch.setattr(splits, "_SAMPLED_NON_LINKS", (15_000, 15_000))
    sampled = hs.evaluate(graph, [hs.BlockModel(k=2, degree_corrected=False)])
    assert sampled.recoveries[0].weight.sum() == pytest.approx(exact.hidden_pairs, rel=0.05)
