from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from networks_support import AFFILIATION, KINDS, MASKS, dense, planted
from scipy.special import xlogy
from sklearn.metrics import adjusted_rand_score

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.blocks.graphon import graphon_k
from halfseen.networks.graph import sparse
from halfseen.networks.graph.covariates import Covariates


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mask", MASKS)
def test_planted_blocks_and_their_number_are_recovered(kind, mask):
    graph, labels, _ = planted(kind, MASKS[mask], n=240)
    model = hs.BlockModel(restarts=1).fit(graph)
    assert (model.k_, model.degree_corrected_) == (labels.max() + 1, False)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert model.sampling_.name == MASKS[mask].name


def test_a_random_network_has_one_block_and_its_density():
    graph = hs.simulate_blocks(300, [[0.05]], sampling=designs.Dyad(0.7)).graph
    model = hs.BlockModel().fit(graph)
    assert model.k_ == 1
    assert model.predict_proba([(0, 1)])[0] == pytest.approx(graph.density, rel=0.01)
    assert "can't tell" in model.sampling_note_


def test_uneven_degrees_call_for_degree_correction():
    weights = np.random.default_rng(0).gamma(2, 0.5, 600)
    graph, labels, _ = hs.simulate_blocks(600, AFFILIATION / 3, weights=weights)
    model = hs.BlockModel().fit(graph)
    assert (model.k_, model.degree_corrected_) == (3, True)
    assert adjusted_rand_score(labels, model.labels_) > 0.9
    assert np.corrcoef(weights, model.weights_[0])[0, 1] > 0.95


def test_k_is_not_capped_at_a_dozen():
    graph, labels, _ = hs.simulate_blocks(900, 0.005 + 0.5 * np.eye(30))
    model = hs.BlockModel().fit(graph)
    assert model.k_ == 30
    assert adjusted_rand_score(labels, model.labels_) > 0.99


def test_ml_var_is_the_mean_of_observed_pairs_by_label():
    graph = planted(sampling=designs.Dyad(0.5)).graph
    model = hs.BlockModel(k=3, estimator="ml-var").fit(graph)
    member = np.eye(3)[model.labels_]
    means = (member.T @ graph.links @ member) / (member.T @ dense(graph.observed) @ member)
    np.testing.assert_allclose(model.connectivity_, means)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("estimator", ["restricted", "least-squares"])
def test_hard_estimators_reach_the_exhaustive_optimum(estimator, seed):
    graph = hs.simulate_blocks(8, [[0.45]], sampling=designs.Dyad(0.85), random_state=seed).graph
    links, seen = graph.links.toarray(), dense(graph.observed)
    bounds = (0.1, 0.7) if estimator == "restricted" else None

    def objective(p):
        terms = xlogy(links, p) + xlogy(1 - links, 1 - p) if bounds else -((links - p) ** 2)
        return (seen * terms).sum()

    def best_rates(labels):
        member = np.eye(3)[[0, *labels]]
        rates = (member.T @ links @ member) / np.maximum(member.T @ seen @ member, 1)
        return member @ rates.clip(*(bounds or (0, 1))) @ member.T

    model = hs.BlockModel(k=3, estimator=estimator, bounds=bounds).fit(graph)
    found = objective(model.connectivity_[np.ix_(model.labels_, model.labels_)])
    assert found == pytest.approx(
        max(objective(best_rates(z)) for z in product(range(3), repeat=7))
    )


def test_adaptive_bounds_bracket_the_density_as_the_thesis_says():
    graph = planted(n=300).graph
    model = hs.BlockModel(k=3, estimator="restricted").fit(graph)
    low, high = model.bounds_
    assert high / low == pytest.approx(np.log(300) ** 0.4)
    assert np.sqrt(low * high) == pytest.approx(graph.density, rel=0.35)
    assert (model.connectivity_.min(), model.connectivity_.max()) == (low, high)


def test_the_graphon_estimate_approaches_a_smooth_truth():
    position = np.random.default_rng(0).random(400)
    graph = hs.simulate_blocks(400, [[0.6]], weights=0.2 + 0.8 * position).graph
    graphon, at = hs.estimate_graphon(graph), np.linspace(0.01, 0.99, 30)
    truth = 0.6 * np.outer(0.2 + 0.8 * at, 0.2 + 0.8 * at)
    assert (
        np.abs(graphon(at[:, None], at) - truth).mean() < 0.06 < np.abs(truth - truth.mean()).mean()
    )
    assert graphon_k(10_000, 0.01, 1) == 32  # 100 × 0.01^¼, rounded up


def test_covariate_effects_are_recovered_beside_the_blocks():
    labels, team = np.arange(400) % 2, np.arange(400) // 2 % 4
    rates = (0.02 + 0.08 * (labels[:, None] == labels)) * 3.0 ** (team[:, None] == team)
    links = np.triu(np.random.default_rng(0).random((400, 400)) < rates, 1)
    graph = hs.PartialGraph.from_matrix(
        links + links.T, nodes={"id": range(400), "team": [f"t{t}" for t in team]}
    )
    model = hs.BlockModel(covariates=["team"], restarts=1).fit(designs.Dyad(0.8).simulate(graph))
    assert model.effects_["same team"] == pytest.approx(np.log(3), abs=0.1)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert model.predict_proba([(0, 8), (0, 2)]) == pytest.approx([0.3, 0.1], rel=0.15)


@pytest.mark.parametrize(
    ("design", "parameter", "tolerance"),
    [
        (designs.Dyad(0.6), "rate", 0.01),
        (designs.CovarDyad(1.0, {"distance in x": -1.0}), "effects", 0.1),
        (designs.DoubleStandard(0.3, 0.8), "rho1", 0.05),
        (designs.DoubleStandard(0.8, 0.3), "rho1", 0.05),
        (
            designs.BlockDyad(np.array([[0.9, 0.3, 0.6], [0.3, 0.5, 0.8], [0.6, 0.8, 0.4]])),
            "rates",
            0.03,
        ),
        (designs.Node(0.5), "rate", 0.07),
        (designs.Snowball(0.012), "rate", 0.012),
        (designs.CovarNode(0.0, {"x": 1.5}), "effects", 0.4),
        (designs.BlockNode(np.array([0.8, 0.5, 0.2])), "rates", 0.12),
        (designs.Degree(-13.3, 0.2), "slope", 0.06),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_design_is_named_and_its_truth_recovered(design, parameter, tolerance):
    _, labels, whole = planted(n=400)
    whole = replace(whole, covariates=Covariates({"x": np.random.default_rng(5).normal(size=400)}))
    graph = design.simulate(whole, labels, 1)
    model = hs.BlockModel(restarts=1).fit(graph)
    assert (model.sampling_.name, model.k_) == (design.name, 3)
    found, true = (getattr(d, parameter) for d in (model.sampling_, design))
    found, true = (
        np.sort(np.ravel(list(v.values()) if isinstance(v, dict) else v)) for v in (found, true)
    )
    np.testing.assert_allclose(found, true, atol=tolerance)
    np.testing.assert_allclose(model.connectivity_, AFFILIATION, atol=0.03)
    summed = model.probabilities(*graph.unobserved.members()).sum()
    # Where few links are hidden, an error of 0.03 in rho1 is already 20% of them.
    assert summed == pytest.approx(whole.n_links - graph.n_links, rel=0.2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("estimator", ["variational", "saem"])
def test_either_inference_finds_a_double_standard_in_any_kind(kind, estimator):
    graph = planted(kind, designs.DoubleStandard(0.3, 0.8), n=300).graph
    model = hs.BlockModel(
        k=3 + graph.bipartite, sampling="double-standard", estimator=estimator, restarts=1
    )
    design = model.fit(graph).sampling_
    assert (design.rho0, design.rho1) == pytest.approx((0.3, 0.8), abs=0.05)


def test_overdispersed_counts_give_neither_more_blocks_nor_more_links():
    _, labels, whole = planted(n=200)
    i, j, _ = sparse.entries(whole.links, False)
    values = np.random.default_rng(0).geometric(0.2, len(i))
    whole = replace(
        whole,
        links=sparse.from_keys(sparse.pair_keys(i, j, 200, False), 200, False, values),
        counts=True,
    )
    graph = designs.Dyad(0.7).simulate(whole)
    model = hs.BlockModel().fit(graph)
    assert model.k_ == 3 and adjusted_rand_score(labels, model.labels_) > 0.9
    np.testing.assert_allclose(model.connectivity_, 5 * AFFILIATION, rtol=0.2)
    summed = model.probabilities(*graph.unobserved.members()).sum()
    assert summed == pytest.approx(whole.n_links - graph.n_links, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_nodes_sampled_at_random_are_left_alone_where_links_are_often_returned(seed):
    graph = hs.simulate_blocks(
        150, 0.05 + 0.6 * np.eye(2), directed=True, sampling=designs.Node(0.6), random_state=seed
    ).graph
    assert hs.BlockModel(k=2).fit(graph).sampling_.name == "node"


def test_large_counts_survive_a_double_standard():
    design = designs.DoubleStandard(0.4, 0.8)
    graph = hs.simulate_blocks(200, 0.2 + 300 * np.eye(2), counts=True, sampling=design).graph
    model = hs.BlockModel(k=2, sampling=design.name).fit(graph)
    np.testing.assert_allclose(model.connectivity_, 0.2 + 300 * np.eye(2), rtol=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_predicts_the_same(tmp_path, kind):
    model = hs.BlockModel(k=range(2, 5)).fit(planted(kind, designs.DoubleStandard(0.3, 0.8)).graph)
    model.save(tmp_path / "model.npz")
    loaded = hs.BlockModel.load(tmp_path / "model.npz")
    assert loaded.top(30).equals(model.top(30))
    assert loaded.blocks().equals(model.blocks())
    assert loaded.describe() == model.describe()


def test_a_model_saved_in_format_1_opens():
    # Two cliques, abcd and efgh, with the pairs (a, b) and (d, e) unobserved.
    model = hs.BlockModel.load(Path(__file__).with_name("format-1.npz"))
    assert adjusted_rand_score(model.labels_, [0] * 4 + [1] * 4) == 1
    top = model.top(5)
    assert top.select("source", "target").rows() == [("a", "b"), ("d", "e")]
    assert top["probability"].to_list() == pytest.approx([1, 0], abs=0.05)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"k": 500}, "more than the 120 nodes"),
        ({"k": 0}, "between 1 and"),
        ({"k": 2.5}, "whole number"),
        ({"sampling": "double-standard"}, "needs unobserved pairs"),
        ({"sampling": "lottery"}, "No sampling design"),
        ({"estimator": "ml-var", "degree_corrected": True}, "plain model"),
        ({"covariates": ["age"]}, "No covariate 'age'"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(hs.InputError, match=message):
        hs.BlockModel(**parameters).fit(planted().graph)
