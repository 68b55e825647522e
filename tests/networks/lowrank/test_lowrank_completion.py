import numpy as np
import pytest

import halfseen as hs
from halfseen.networks import model as base
from halfseen.networks.designs import Dyad
from halfseen.networks.lowrank.objective import FitWarning

RATES = 0.05 + 0.4 * np.eye(2)
KINDS = {
    "undirected": {"connectivity": RATES},
    "directed": {"connectivity": [[0.45, 0.2], [0.02, 0.3]], "directed": True},
    "bipartite": {"connectivity": np.kron(1 - np.eye(2), RATES), "second_side": [0, 0, 1, 1]},
}
MODELS = [hs.LowRank(), hs.LowRank(method="usvt"), hs.RobustLowRank(), hs.RobustLowRank(lambda1=7)]


def planted(kind, observed, n=200):
    return hs.simulate_blocks(n, **KINDS[kind], sampling=Dyad(observed), random_state=1)


def dense(graph):
    i, j = np.indices((graph.n_nodes,) * 2).reshape(2, -1)
    return graph.links.toarray().astype(float), graph.observed.contains(i, j).reshape(
        graph.n_nodes, -1
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("observed", "penalty"), [(0.8, 5), (0.25, 3)])
def test_softimpute_matches_the_textbook_iteration(kind, observed, penalty):
    graph = planted(kind, observed, 70).graph
    (links, seen), low = dense(graph), np.zeros((70, 70))
    for _ in range(200):
        u, sizes, v = np.linalg.svd(np.where(seen, links, low))
        low = u * (sizes - penalty).clip(0) @ v
    model = hs.LowRank(penalty=penalty, tolerance=1e-5).fit(graph)
    i, j = graph.possible.members()
    assert model.probabilities(i, j) == pytest.approx(low[i, j].clip(0, 1), abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_usvt_matches_a_full_svd(kind):
    graph = planted(kind, 0.7).graph
    model = hs.LowRank(method="usvt").fit(graph)
    u, sizes, v = np.linalg.svd(dense(graph)[0])
    low = u * (sizes * (sizes > model.penalty_)) @ v * graph.possible.size / graph.observed.size
    i, j = graph.possible.members()
    assert model.rank_ == 2
    assert model.probabilities(i, j) == pytest.approx(low[i, j].clip(0, 1), abs=2e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("observed", [0.9, 0.3])
@pytest.mark.parametrize("model", MODELS[:3], ids=["softimpute", "usvt", "robust"])
def test_defaults_recover_planted_probabilities(kind, observed, model):
    graph, labels, _ = planted(kind, observed, 300)
    i, j = graph.unobserved.members()
    truth = np.array(KINDS[kind]["connectivity"])[labels[i], labels[j]]
    found = model.fit(graph).probabilities(i, j)
    assert ((found - truth) ** 2).mean() < (0.8 if model is MODELS[1] else 0.6) * truth.var()
    assert found.mean() == pytest.approx(truth.mean(), rel=0.12)


@pytest.mark.filterwarnings("ignore::halfseen.networks.lowrank.objective.FitWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("model", MODELS, ids=["softimpute", "usvt", "robust", "penalised"])
def test_search_finds_the_pairs_that_scoring_all_would(kind, model, monkeypatch):
    weights = np.random.default_rng(0).uniform(0.3, 1, 200)
    graph = hs.simulate_blocks(200, **KINDS[kind], weights=weights).graph
    expected = model.fit(graph).top(20)["probability"].to_numpy()
    monkeypatch.setattr(base, "SCORE_ALL_BELOW", 0)
    assert model.top(20)["probability"].to_numpy() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("kind", [hs.LowRank, hs.RobustLowRank])
def test_a_plain_edge_list_scales_with_the_missing_rate(kind):
    complete = hs.simulate_blocks(200, RATES / 4).graph
    graph = hs.PartialGraph.from_edges(np.argwhere(complete.links.toarray()))
    low, high = (kind(missing_rate=rate).fit(graph).top(5) for rate in (0.1, 0.2))
    ratio = (high["probability"] / low["probability"]).to_numpy()
    assert ratio == pytest.approx(0.25 * 9, rel=0.01)


def test_threads_change_nothing():
    graph, found = planted("undirected", 0.7).graph, []
    for jobs in (1, 3):
        with hs.workers(jobs):
            found.append(hs.LowRank().fit(graph).top(30))
    assert found[0].equals(found[1])


def test_limits_and_bad_settings_are_reported():
    graph = planted("undirected", 0.3).graph
    with pytest.warns(FitWarning, match="has not converged"):
        assert not hs.LowRank(penalty=3, max_iterations=2).fit(graph).converged_
    assert hs.LowRank(penalty=3, max_rank=4, tolerance=0.1).fit(graph).facts()["rank_capped"]
    with pytest.raises(hs.InputError, match="must be below"):
        hs.LowRank(penalty=500).fit(graph)
    with pytest.raises(hs.InputError, match="softimpute"):
        hs.LowRank(method="svd").fit(graph)
