"""Restarts, weights, sides, standard errors and confidence."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from groups_support import accuracy_near_90, with_weights
from networks_support import AFFILIATION, KINDS, dense, planted
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm
from sklearn.metrics import adjusted_rand_score

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.blocks.annealing import Annealer
from halfseen.networks.blocks.assurance import Assurance
from halfseen.networks.blocks.em import memberships, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.restarts import Breeder
from halfseen.networks.blocks.search import Tried
from halfseen.networks.blocks.strengths import strength_evidence
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.ties import ties_of


def weighted_problem(graph, corrected):
    ties = ties_of(graph)
    return replace(Problem.of(ties.graph, corrected), strengths=ties.strengths)


def with_parameters_of(start, tau):
    """The ICL of other memberships, under the same priors."""
    fit = replace(tally(start.problem, tau), priors=start.priors)
    if (law := start.law).evidence <= 0:
        return fit.icl - max(fit.law.evidence, 0)
    inside = np.eye(fit.k, dtype=int)
    once = 1 if fit.problem.graph.directed else 1 - inside / 2
    by_entry = strength_evidence(
        once * fit.links, once * fit.strengths, law.noise_variance,
        np.array(law.mean)[inside], np.array(law.spread)[inside],
    )  # fmt: skip
    counted = by_entry if fit.problem.graph.directed else np.triu(by_entry)
    return fit.icl - max(fit.law.evidence, 0) + counted.sum()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("corrected", [False, True])
def test_annealing_ends_where_no_move_raises_the_icl(kind, corrected):
    graph, labels, _ = planted(kind, designs.Dyad(0.8), n=36)
    problem = weighted_problem(graph, corrected)
    start = tally(problem, memberships(labels))
    found = Annealer.of(problem).run(start, np.array([3.0, 2.0]), start.k, start.k, 0)[0]
    tau = tally(problem, found).tau
    ended, best = tau.argmax(axis=1), with_parameters_of(start, tau)
    sides = np.bincount(ended, problem.side) > 0
    for node, block in product(range(0, 36, 2), range(start.k)):
        if sides[block] == problem.side[node] and (ended == ended[node]).sum() > 1:
            moved = memberships(np.where(np.arange(36) == node, block, ended))
            assert with_parameters_of(start, moved) < best + 0.02


def test_the_strengths_evidence_is_the_normal_marginal_likelihood():
    values, (noise, mean, spread) = np.array([0.3, -1.2, 2.0]), (0.6, 0.4, 0.5)
    exact = multivariate_normal.logpdf(values, np.full(3, mean), noise * np.eye(3) + spread)
    exact -= norm.logpdf(values, 0, noise**0.5).sum()
    assert strength_evidence(3, values.sum(), noise, mean, spread) == pytest.approx(exact)


def test_a_merge_gains_what_the_strengths_do():
    graph, labels, _ = planted("counts")
    fit = tally(weighted_problem(graph, False), memberships(3 * labels + np.arange(120) % 3))
    merges = Merges(fit, 2)
    gained = with_parameters_of(fit, merges.memberships(5)) - with_parameters_of(fit, fit.tau)
    assert fit.law.evidence > 0 and merges._path[:4, 2].sum() == pytest.approx(gained, abs=0.3)


def test_every_seed_ends_at_the_same_blocks_where_the_first_search_does_not():
    graph = hs.networks.examples.les_miserables()[0]
    first, *others = (hs.BlockModel(random_state=seed).fit(graph) for seed in range(3))
    assert all(other.icl_ == pytest.approx(first.icl_, abs=0.1) for other in others)
    assert all(np.array_equal(other.labels_, first.labels_) for other in others)
    assert hs.BlockModel(restarts=0).fit(graph).icl_ < first.icl_ - 2


def test_restarts_stop_once_they_agree_but_not_where_the_blocks_are_faint(monkeypatch):
    starts, fresh = [], Breeder.fresh
    monkeypatch.setattr(Breeder, "fresh", lambda *given: starts.append(1) or fresh(*given))
    for rates, expected in ((AFFILIATION, 6), ([[0.05]], 12)):
        starts.clear()
        hs.BlockModel(degree_corrected=False).fit(hs.simulate_blocks(160, rates).graph)
        assert len(starts) == expected


@pytest.mark.parametrize("within_blocks", [False, True])
def test_the_model_that_made_the_degrees_wins_the_race(within_blocks):
    weights = np.random.default_rng(0).lognormal(-0.3, 0.8, 1200) if within_blocks else None
    rates = (0.002 + 0.2 * np.eye(15)) * np.outer(*2 * [np.linspace(0.7, 1.4, 15)])
    graph, labels, _ = hs.simulate_blocks(1200, rates, weights=weights)
    model = hs.BlockModel().fit(graph)
    assert (model.k_, model.degree_corrected_) == (15, within_blocks)
    assert adjusted_rand_score(labels, model.labels_) > 0.9
    curve = model.icl_by_k_["dcsbm" if within_blocks else "sbm"]
    assert max(curve, key=curve.get) == 15 and curve[15] == pytest.approx(model.icl_)
    assert min(curve) == 1 and max(curve) > 15
    if not within_blocks:  # the other curve has the offset of its best fit at every k
        one = hs.BlockModel(k=1, degree_corrected=False).fit(graph)
        assert curve[1] == pytest.approx(one.icl_, rel=0.005)


def test_resuming_without_a_search_moves_nodes_but_keeps_the_blocks():
    graph, labels, _ = planted("undirected")
    start = np.where(np.arange(120) < 6, 1 - labels.clip(0, 1), labels.clip(0, 1))
    kept, searched = (hs.BlockModel().resume(graph, start, search) for search in (False, True))
    assert kept.k_ == 2 and adjusted_rand_score(labels.clip(0, 1), kept.labels_) > 0.95
    assert adjusted_rand_score(labels, searched.labels_) > 0.95


def test_the_variational_estimator_is_a_fixed_point_of_the_published_steps():
    graph = hs.simulate_blocks(60, 0.1 + 0.25 * np.eye(3), sampling=designs.Dyad(0.7)).graph
    model = hs.BlockModel(k=3, degree_corrected=False, estimator="variational").fit(graph)
    tau, links, seen = (
        model.memberships_.astype(float),
        graph.links.toarray(),
        dense(graph.observed),
    )
    rates = (tau.T @ links @ tau) / (tau.T @ seen @ tau)
    np.testing.assert_allclose(model.connectivity_, rates, atol=1e-5)
    scores = links @ tau @ np.log(rates + 1e-12) + (seen - links) @ tau @ np.log1p(-rates)
    np.testing.assert_allclose(tau, softmax(scores + np.log(tau.mean(axis=0)), axis=1), atol=1e-4)
    assert tau.max(axis=1).min() < 0.9


@pytest.mark.parametrize(("directed", "signed"), [(False, False), (True, True)])
def test_weights_alone_can_show_the_blocks(directed, signed):
    graph, labels, _ = hs.simulate_blocks(120, np.full((3, 3), 0.3), directed=directed)
    rng = np.random.default_rng(0)

    def weight(i, j):
        level = rng.normal(np.where(labels[i] == labels[j], -1, 1), 1)
        return level if signed else np.exp(3 * level)

    graph = with_weights(graph, weight)
    model = hs.BlockModel(restarts=2).fit(graph)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert (model.mean_weights_.argmin(axis=1) == np.arange(3)).all()
    expected = model.proportions_ @ model.connectivity_ @ model.proportions_
    assert expected == pytest.approx(graph.density, rel=0.05)


def test_heavy_tailed_counts_do_not_swamp_the_blocks():
    graph, labels, _ = hs.simulate_blocks(200, AFFILIATION / 2)
    draws = with_weights(graph, lambda i, j: np.ceil(np.random.default_rng(0).pareto(0.5, len(i))))
    model = hs.BlockModel(restarts=0).fit(replace(graph, links=draws.weights, counts=True))
    assert model.k_ == 3 and adjusted_rand_score(labels, model.labels_) > 0.95


def test_a_block_that_is_both_denser_and_heavier_stays_whole():
    graph, labels, _ = hs.simulate_blocks(200, [[0.3, 0.01], [0.01, 0.1]])
    graph = with_weights(graph, lambda i, j: np.where(labels[i] + labels[j], 1.0, 9.0))
    assert adjusted_rand_score(labels, hs.BlockModel(restarts=2).fit(graph).labels_) == 1


@pytest.mark.parametrize("restarts", [0, 2])
@pytest.mark.parametrize("wanted", [(2, 4), (5, 1)])
def test_each_side_gets_its_own_k_and_blocks_come_largest_first(wanted, restarts):
    between = 0.05 + 0.6 * np.array([[1, 0, 1, 0], [0, 1, 1, 0]])
    rates = np.block([[np.zeros((2, 2)), between], [between.T, np.zeros((4, 4))]])
    graph, labels, _ = hs.simulate_blocks(200, rates, second_side=[0, 0, 1, 1, 1, 1])
    k = dict(zip(("source", "target"), wanted, strict=True))
    model = hs.BlockModel(k=k, restarts=restarts).fit(graph)
    assert model.facts()["k_by_side"] == k
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    assert wanted != (2, 4) or adjusted_rand_score(labels, model.labels_) > 0.95


def test_standard_errors_match_the_spread_of_the_estimates():
    blocks = np.arange(120) % 2
    team = np.where(np.arange(120) % 10 < 6, blocks, 2)  # partly the same as the blocks
    rates = (0.05 + 0.2 * (blocks[:, None] == blocks)) * 1.5 ** (team[:, None] == team)
    errors = []
    for seed in range(25):
        links = np.triu(np.random.default_rng(seed).random((120, 120)) < rates, 1)
        graph = hs.PartialGraph.from_matrix(links + links.T)
        graph = replace(graph, covariates=Covariates(categories={"team": team}))
        model = hs.BlockModel(k=2, degree_corrected=False, covariates=["team"], restarts=0).fit(
            graph
        )
        errors.append(
            (model.effects_["same team"] - np.log(1.5)) / model.effect_errors_["same team"]
        )
    assert 0.7 < np.sqrt(np.mean(np.square(errors))) < 1.35
    assert "95% interval" in model.describe()


def test_nodes_given_90_percent_are_right_that_often():
    cases = [hs.simulate_blocks(1000, (1 + 4 * np.eye(3)) / 280, random_state=s) for s in range(3)]
    models = [(hs.BlockModel(k=3).fit(graph), labels) for graph, labels, _ in cases]
    assert 0.87 < accuracy_near_90(models) < 0.95


@pytest.mark.parametrize("rival", [[0] * 20 + [1] * 10 + [2] * 30, [0] * 30 + [1] * 30, [0] * 60])
def test_a_rival_that_cuts_or_merges_a_block_halves_the_confidence_of_what_it_moves(rival):
    labels, rival = np.repeat([0, 1], 30), np.array(rival)
    graph = hs.PartialGraph.from_networkx(nx.ring_of_cliques(2, 30))
    assurance = Assurance(Problem.of(graph, False), [Tried(0, labels), Tried(0, rival)], 0, False)
    confidence = assurance.confidence(memberships(labels), labels)
    moved = {3: range(20, 30), 2: [], 1: range(30, 60)}[rival.max() + 1]
    assert confidence == pytest.approx([0.5 if node in moved else 1 for node in range(60)])


def test_covariate_effects_are_those_on_links_and_not_on_negative_ties():
    party = np.arange(150) % 2
    graph = hs.simulate_blocks(150, [[0.3]]).graph
    graph = replace(graph, covariates=Covariates(categories={"party": party}))
    rng = np.random.default_rng(0)
    graph = with_weights(
        graph,
        lambda i, j: np.where(rng.random(len(i)) < np.where(party[i] == party[j], 0.9, 0.3), 1, -1),
    )
    model = hs.BlockModel(k=1, degree_corrected=False, covariates=["party"]).fit(graph)
    assert model.effects_["same party"] == pytest.approx(np.log(3), abs=0.15)


def test_it_says_when_communities_are_better_and_only_then():
    many = hs.PartialGraph.from_networkx(nx.ring_of_cliques(250, 4))
    assert (
        "250 communities describe this network better"
        in hs.BlockModel(restarts=0).fit(many).describe()
    )
    for kind in ("undirected", "directed"):
        assert hs.BlockModel(restarts=0).fit(planted(kind).graph).better_communities_ == 0


def test_a_model_saved_in_format_2_opens():
    # Two cliques with weights of 2 and 5 and the pair (a, b) unobserved; `team` has an effect.
    model = hs.BlockModel.load(Path(__file__).with_name("format-2.npz"))
    assert model.labels_.tolist() == [0] * 5 + [1] * 4 and model.confidence_.min() > 0.9
    assert np.diag(model.mean_weights_) == pytest.approx([2, 5], abs=0.1)
    assert list(model.effect_errors_) == ["same team"]
    assert model.top(1).row(0)[:2] == ("a", "b")


def test_senders_that_are_also_popular_do_not_split_their_groups():
    rng = np.random.default_rng(0)
    weights = np.minimum(1 + rng.pareto(1.5, 1500), 40)
    rates = 0.001 + 0.03 * np.eye(4)
    planted = hs.simulate_blocks(1500, rates, weights=weights / weights.mean(), directed=True)
    model = hs.BlockModel().fit(planted.graph)
    assert (model.k_, model.degree_corrected_) == (4, True)


@pytest.mark.parametrize(("count", "message"), [(2500, "limit is 2,000"), (2, "as many labels")])
def test_labels_that_cannot_be_resumed_from_are_refused(count, message):
    graph = hs.PartialGraph.from_networkx(nx.cycle_graph(2500))
    with pytest.raises(hs.InputError, match=message):
        hs.BlockModel(k=5).resume(graph, np.arange(2500) % count, search=False)
