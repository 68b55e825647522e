"""Words, similarities, embeddings and weights: used where they tell, and dropped where not."""

from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl
import pytest
from networks_support import planted
from sklearn.metrics import roc_auc_score

import halfseen as hs
from halfseen.networks.graph import sparse
from halfseen.networks.links.features import likeness
from halfseen.networks.links.features.columns import Memo
from halfseen.networks.links.features.side import SideData
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.proximity.partners import best_in_product
from halfseen.networks.proximity.weighted import weighted_paths

N = 90


def edges_of(graph):
    return graph.oriented_frame(*sparse.entries(graph.links, graph.directed)[:2])


def described(groups, how):
    """Reading options that describe each node by its group, with noise."""
    rng, ids = np.random.default_rng(0), np.arange(len(groups))
    words = [[f"topic{g}word{w}" for w in rng.choice(8, 4)] + ["common"] for g in groups]
    points = 3 * np.eye(groups.max() + 1, 20)[groups] + rng.normal(0, 0.4, (len(groups), 20))
    if how == "text":
        return {"nodes": {"id": ids, "title": [" ".join(w) for w in words]}, "text": "title"}
    if how == "features":
        rows = pl.DataFrame({"node": ids, "feature": words}).explode("feature").unique()
        return {"nodes": {"id": ids}, "features": rows}
    if how == "embedding":
        return {"nodes": {"id": ids} | {f"e{at}": x for at, x in enumerate(points.T)}}
    i, j = np.triu_indices(len(ids), 1)
    value = np.exp(-np.linalg.norm(points[i] - points[j], axis=1))
    return {"nodes": {"id": ids}, "similarity": pl.DataFrame({"a": i, "b": j, "value": value})}


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        ("text", "undirected"),
        ("features", "directed"),
        ("embedding", "undirected"),
        ("similarity", "undirected"),
    ],
)
def test_a_node_with_no_link_gets_offers_and_is_told_what_it_resembles(how, kind):
    whole, groups, _ = planted(kind, n=N)
    options = described(np.append(groups, 0), how)
    graph = hs.PartialGraph.from_edges(edges_of(whole), directed=whole.directed, **options)
    model = hs.LinkPredictor().fit(graph)
    offers = hs.find_links(model, top=10, for_nodes=N, reasons=True)
    usual = np.bincount(groups[whole.links[groups == 0].indices]).argmax()
    assert offers["source"].cast(int).to_list() == 10 * [N]
    assert (groups[offers["target"].cast(int)] == usual).all()
    assert offers["reason"].str.contains(f"{N} resembles").all()


def test_new_nodes_on_both_sides_are_placed_by_each_side_s_similarity():
    whole, groups, _ = planted("bipartite", n=N)
    side, new = whole.names.second_side, np.arange(N) % 6 == 0
    alike = (groups[:, None] == groups) + np.random.default_rng(0).random((N, N))
    parts = [alike * np.outer(own, own) * (1 - np.eye(N)) for own in (side, ~side)]
    i, j = whole.possible.members()
    graph = whole.hiding(i[new[i] | new[j]], j[new[i] | new[j]])
    model = hs.LinkPredictor().fit(replace(graph, similarities=tuple(map(sparse.tidy, parts))))
    for pairs in (new[i] ^ new[j], new[i] & new[j]):
        truth, p = whole.has_link(i[pairs], j[pairs]), model.probabilities(i[pairs], j[pairs])
        assert roc_auc_score(truth, p) > 0.75
        assert p.mean() == pytest.approx(truth.mean(), rel=0.3)


def test_useless_side_data_change_nothing():
    whole, groups, _ = planted(n=N)
    rng, edges = np.random.default_rng(1), edges_of(whole)
    options = described(rng.permutation(groups), "text")
    options["similarity"] = described(rng.permutation(groups), "similarity")["similarity"]
    noisy = edges.with_columns(score=rng.random(edges.height))
    model = hs.LinkPredictor().fit(hs.PartialGraph.from_edges(noisy, weights="score", **options))
    assert model.summary["side_data_left_out"] == ["words", "similarity 1", "weights"]
    assert model.top().equals(hs.LinkPredictor().fit(hs.PartialGraph.from_edges(edges)).top())


def with_false_links(count):
    """A clustered network with some random links added, and which links those are."""
    whole = hs.PartialGraph.from_networkx(nx.random_geometric_graph(150, 0.14, seed=0))
    share = count / whole.non_links.size
    false = whole.pair_matrix(*whole.non_links.sample(share, np.random.default_rng(0)))
    return replace(whole, links=sparse.tidy(whole.links + false)), false


def test_planted_false_links_are_the_most_doubtful():
    graph, false = with_false_links(30)
    model = hs.LinkPredictor().fit(graph)
    doubtful = model.doubtful(20)
    assert doubtful["probability"].is_sorted()
    planted_here = sparse.lookup(false, doubtful.details.i, doubtful.details.j) > 0
    assert planted_here.mean() >= 0.75  # of all links, one in twenty is false
    reasons = hs.explain(doubtful, model)["reason"].filter(planted_here)
    assert reasons.str.starts_with("no shared neighbour").all()


def test_low_confidence_counts_against_a_link():
    graph, false = with_false_links(300)
    rng, (i, j, _) = np.random.default_rng(0), sparse.entries(graph.links, False)
    is_false = sparse.lookup(false, i, j) > 0
    score = np.where(is_false, rng.beta(1, 4, len(i)), rng.beta(4, 1, len(i)))
    weights = sparse.from_keys(sparse.pair_keys(i, j, 150, False), 150, False, score)
    ranked = []
    for each in (graph, replace(graph, weights=weights)):
        found = hs.LinkPredictor().fit(each).doubtful(None).details
        ranked.append(roc_auc_score(sparse.lookup(false, found.i, found.j), -found.probability))
    assert 1 - ranked[1] < 0.5 * (1 - ranked[0])


def test_negative_ties_inform_and_are_never_offered():
    rng, (i, j) = np.random.default_rng(0), np.triu_indices(200, 1)
    same = i % 2 == j % 2
    tied = rng.random(len(i)) < np.where(same, 0.03, 0.15)
    edges = pl.DataFrame({"source": i, "target": j, "rating": np.where(same, 1, -1)}).filter(tied)
    model = hs.LinkPredictor().fit(hs.PartialGraph.from_edges(edges, weights="rating"))
    assert model.graph_.n_links == (tied & same).sum()
    assert model.top(None).height == (~tied).sum()
    p = model.predict_proba(np.column_stack([i, j])[~tied])
    assert roc_auc_score(same[~tied], p) > 0.98


def test_weighted_paths_and_best_products_match_dense_formulas():
    graph, rng = planted(n=50).graph, np.random.default_rng(0)
    weights = np.triu(rng.random((50, 50)), 1)
    weights = (weights + weights.T) * graph.links.toarray()
    values = np.tile(sparse.tidy(weights).data[:, None], 4)
    i, j = graph.non_links.members()
    two, three = weighted_paths(Neighbourhoods(graph), values, i, j)[:, 0]
    step = weights / graph.degrees
    np.testing.assert_allclose(two, (step @ weights)[i, j], rtol=1e-4)
    np.testing.assert_allclose(three, (step @ step @ weights)[i, j], rtol=1e-4)
    best = best_in_product(sparse.tidy(step), sparse.tidy(weights), graph.non_links, np.full(50, 3))
    dense = step @ weights * (weights == 0) * (1 - np.eye(50))
    np.testing.assert_allclose(
        np.sort(best.score.reshape(50, 3)), np.sort(dense)[:, -3:], rtol=1e-4
    )


def test_the_nearest_are_found_among_many_nodes_without_comparing_all(monkeypatch):
    graph, groups, _ = planted(n=600)
    graph = hs.PartialGraph.from_edges(edges_of(graph), **described(groups, "embedding"))
    exact = SideData.of(graph, Memo()).likenesses[0].voters
    monkeypatch.setattr(likeness, "_ALL_PAIRS_BELOW", 0)
    monkeypatch.setattr(likeness, "_CELL_SIZE", 150)
    found = SideData.of(graph, Memo()).likenesses[0].voters
    assert (found.node[:, 0] == exact.node[:, 0]).mean() > 0.95
