from collections import Counter

import networkx as nx
import numpy as np
import polars as pl
import pytest
from networks_support import KINDS, planted
from sklearn.metrics import adjusted_rand_score

import halfseen as hs
from halfseen.networks import designs, model
from halfseen.networks.graph import sparse
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.networks.probing.latent import LatentSpace
from halfseen.networks.probing.replay import rand_index
from halfseen.networks.probing.working import WorkingBlocks


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("goal", ["links", "blocks"])
@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_a_batch_is_untested_distinct_and_within_the_cap(kind, goal, rate):
    graph = planted(kind, designs.Dyad(rate), n=80).graph
    batch = hs.probe(graph, 50, goal=goal, per_node=2)
    i, j = locate_pairs(graph, batch)
    assert graph.pair_matrix(i, j).nnz == 50 * (2 - graph.directed)
    assert graph.unobserved.contains(i, j).all()
    assert max(Counter([*i, *j]).values()) == 2


def test_results_appended_to_a_plain_edge_list_keep_the_search_good():
    whole = hs.networks.examples.les_miserables()[1]
    known = whole.names.pairs_frame(*sparse.entries(whole.links, False)[:2])
    results = known.sample(200, seed=0).with_columns(link=True)
    for _ in range(2):
        batch = hs.probe(hs.PartialGraph.from_edges(results), 15).drop("probability")
        batch = batch.with_columns(link=whole.has_link(*locate_pairs(whole, batch)))
        assert batch["link"].sum() >= 8
        failed = pl.DataFrame({"source": "Valjean", "target": "Joly", "link": False})
        results = pl.concat([results, batch, failed])
    graph = hs.PartialGraph.from_edges(results)
    top = hs.BlockModel().fit(graph).top(None)
    assert top.height == graph.n_unobserved and top["probability"].mean() < 0.05


def test_it_starts_from_no_link_at_all():
    graph = hs.PartialGraph.from_edges({"source": [0], "target": [1], "link": [0]}, nodes=range(30))
    assert hs.probe(graph, 10).height == 10


def test_a_replay_finds_far_more_links_than_random_tests():
    graph = hs.PartialGraph.from_networkx(nx.powerlaw_cluster_graph(150, 5, 0.6, seed=0))
    last = hs.replay_probe(graph, 60, rounds=8).row(-1, named=True)
    assert last["tests"] == 480
    assert last["random"] == pytest.approx(480 * graph.density, abs=15)
    assert last["found"] > 3 * last["random"]


def test_probing_for_blocks_learns_them_sooner():
    last = hs.replay_probe(planted(n=200).graph, 400, rounds=4, start=0.12, goal="blocks").row(
        -1, named=True
    )
    assert last["found"] > last["random"] + 0.05


def test_the_latent_search_finds_pairs_as_good_as_scoring_all(monkeypatch):
    fitted = LatentSpace().fit(planted(sampling=designs.Dyad(0.2), n=300).graph)
    best = fitted.top(50)["probability"].sum()
    monkeypatch.setattr(model, "SCORE_ALL_BELOW", 0)
    assert fitted.top(50)["probability"].sum() > 0.97 * best


def test_the_rand_index_is_scikit_learns():
    one, other = np.random.default_rng(0).integers(3, size=(2, 50))
    assert rand_index(one, one + other) == pytest.approx(adjusted_rand_score(one, one + other))


def test_a_batch_is_a_frame_that_reports_and_exports_itself(tmp_path):
    graph = hs.networks.examples.les_miserables(hide=0.8)[0]
    batch = hs.probe(graph, 10)
    assert isinstance(batch, pl.DataFrame)
    assert batch.summary["expected_links"] == pytest.approx(batch["probability"].sum())
    assert "pair to test" in batch.report(tmp_path / "r.html").read_text(encoding="utf-8")
    edges = graph.to_networkx(batch).edges
    assert [edges[a, b]["probability"] for a, b, _ in batch.rows()] == list(batch["probability"])


def test_a_replay_marks_the_links_that_it_found(tmp_path):
    whole = hs.networks.examples.les_miserables()[1]
    rounds = hs.replay_probe(whole, 20, rounds=3)
    marks = [mark for *_, mark in whole.to_networkx(rounds).edges(data="predicted")]
    assert (len(marks), sum(marks)) == (whole.n_links, rounds.summary["found"])
    assert "found by probing" in rounds.report(tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("design", [designs.Dyad(0.4), designs.DESIGNS["node"](0.3)])
def test_a_replay_tests_only_pairs_whose_results_are_known(design):
    graph = planted(sampling=design, n=40).graph
    last = hs.replay_probe(graph, 150, rounds=10, start=0).row(-1, named=True)
    assert last["tests"] == graph.observed.size < graph.possible.size / 1.5
    assert last["found"] == last["random"] == graph.n_links


def test_faint_groups_are_seen_although_two_blocks_fit_worse_than_one():
    found = []
    for seed in range(4):
        rates, sampling = 0.2 + 0.3 * np.eye(4), designs.Dyad(0.16)
        graph, labels, _ = hs.simulate_blocks(400, rates, sampling=sampling, random_state=seed)
        found.append(rand_index(labels, WorkingBlocks().fit(graph).fit_.labels))
    assert min(found) > 0.3


@pytest.mark.parametrize("goal", ["links", "blocks"])
def test_a_note_says_when_covariates_go_unused(goal, caplog):
    tests = {"source": [0, 1, 2], "target": [1, 2, 3], "link": [1, 0, 0]}
    nodes = pl.DataFrame({"node": range(20), "age": range(20, 40)})
    with caplog.at_level("INFO", "halfseen"):
        hs.probe(hs.PartialGraph.from_edges(tests, nodes=nodes), 3, goal=goal)
    assert "What is known of the nodes" in caplog.text
