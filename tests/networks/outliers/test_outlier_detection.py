"""Planted outliers are found and named, and ordinary networks are left alone."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

import halfseen as hs
from halfseen.networks.designs import DESIGNS, Dyad
from halfseen.networks.outliers.finding import find_outliers
from halfseen.networks.outliers.partitions import LARGE, Partitioner

RATES = 0.01 + 0.04 * np.eye(3)


def with_outliers(rows, count=20, seed=0, **options):
    """The thesis's 1,000 inliers, and a block of outliers for each row of rates to their blocks."""
    rows = np.atleast_2d(rows)
    rates = np.block([[RATES, rows.T], [rows, np.full((len(rows),) * 2, 0.01)]])
    shares = [1000 / 3] * 3 + [count / len(rows)] * len(rows)
    options.setdefault("sampling", Dyad(0.8))
    graph, labels, _ = hs.simulate_blocks(1000 + count, rates, shares, random_state=seed, **options)
    return graph, labels, set(np.flatnonzero(labels > 2))


def assert_finds(planted, graph, false=3):
    flagged = set(hs.RobustLowRank().fit(graph).outliers_)
    assert set(planted) <= flagged
    assert len(flagged - set(planted)) <= false


@pytest.mark.parametrize(
    ("rows", "count", "kind", "power"),
    [
        ([0.05] * 3, 20, "hub", 0.9),
        (0.06 - 0.05 * np.eye(3), 20, "mixed", 0.7),
        ([0.2] * 3, 100, "hub", 1),
        (0.3 - 0.29 * np.eye(3), 100, "mixed", 1),
    ],
)
def test_thesis_simulation(rows, count, kind, power):
    graph, labels, planted = with_outliers(rows, count)
    found = find_outliers(graph)
    flagged = found.table.filter("outlier")
    right = flagged.filter(flagged["node"].is_in(planted))
    assert right.height >= power * len(planted)
    assert right.height >= 0.85 * flagged.height
    assert (right["kind"] == kind).mean() >= 0.85
    assert flagged["node"].to_list() == found.model.outliers_
    assert found.blocks.k_ == 3
    inliers = np.flatnonzero(labels < 3)
    i, j = (inliers[at] for at in np.triu_indices(len(inliers), 1))
    assert ((found.model.probabilities(i, j) - RATES[labels[i], labels[j]]) ** 2).mean() < 2e-5


def test_a_mixed_node_is_placed_between_its_two_groups_with_its_own_rates():
    graph, labels, planted = with_outliers([0.3, 0.3, 0.01], 10)
    found = find_outliers(graph)
    fitted = found.model.fit_.labels
    joined = "+".join(sorted(str(np.bincount(fitted[labels == b]).argmax()) for b in (0, 1)))
    assert set(found.table.filter(found.table["node"].is_in(planted))["between"]) == {joined}
    everyone = np.arange(graph.n_nodes)
    chance = np.mean([found.model.probabilities(0 * everyone + at, everyone) for at in planted], 0)
    assert [chance[labels == b].mean() for b in range(3)] == pytest.approx(
        [0.3, 0.3, 0.01], abs=0.02
    )


def test_a_scattered_node_with_an_ordinary_degree_is_no_hub():
    rates = np.full((7, 7), 0.05)
    rates[:6, :6] = 0.005 + 0.3 * np.eye(6)
    graph, labels, _ = hs.simulate_blocks(900, rates, [150] * 6 + [8])
    table = find_outliers(graph).table
    odd = table.filter(table["node"].is_in(np.flatnonzero(labels == 6)))
    assert odd["outlier"].all()
    assert (odd["kind"] == "other").mean() > 0.7


@pytest.mark.parametrize("options", [{"directed": True}, {"counts": True, "sampling": None}])
def test_other_kinds_of_network(options):
    graph, _, planted = with_outliers([0.08] * 3, **options)
    assert_finds(planted, graph)


@pytest.mark.parametrize("rate", [0.06, 0.1])
def test_hubs_are_told_from_a_core_with_as_many_links(rate):
    rates = [[0.4, 0.05, rate], [0.05, 0.01, rate], [rate] * 3]
    graph, labels, _ = hs.simulate_blocks(1010, rates, [80, 920, 10])
    assert_finds(np.flatnonzero(labels == 2), graph)


@pytest.mark.parametrize("incoming", [False, True])
def test_bots_whose_links_run_one_way(incoming):
    rates = np.zeros((4, 4))
    rates[:3, :3], rates[3, :3] = RATES, 0.025  # as many links out as anyone
    graph, labels, _ = hs.simulate_blocks(
        1020, rates.T if incoming else rates, [333] * 3 + [20], directed=True
    )
    table = find_outliers(graph).table.filter("outlier")
    bots = table.filter(table["node"].is_in(np.flatnonzero(labels == 3)))
    assert table.height - 3 <= bots.height == (labels == 3).sum()
    assert "mixed" not in bots["kind"]


def test_bots_that_fill_a_block_as_large_as_the_groups():
    rates = np.full((31, 31), 0.04)
    rates[:30, :30] = 0.002 + 0.7 * np.eye(30)
    graph, labels, _ = hs.simulate_blocks(620, rates)
    assert_finds(np.flatnonzero(labels == 30), graph)


def test_nodes_without_a_link_change_nothing_for_the_others():
    links = with_outliers([0.05] * 3, sampling=None)[0].links
    padded = scipy.sparse.block_diag([links, scipy.sparse.csr_array((3000, 3000))])
    alone, beside = (find_outliers(hs.PartialGraph.from_matrix(a)) for a in (links, padded))
    assert len(alone.model.outliers_) > 15
    assert beside.model.outliers_ == alone.model.outliers_
    assert beside.table["p_value"].to_list() == [*alone.table["p_value"], *[1] * 3000]


def test_a_hub_of_many_cliques_gets_its_true_rate_to_each():
    cliques = nx.disjoint_union_all([nx.complete_graph(8)] * 20)
    cliques.add_edges_from((160, node) for node in range(0, 160, 2))
    graph = hs.PartialGraph.from_matrix(nx.to_numpy_array(cliques), unlisted="absent")
    model = hs.RobustLowRank().fit(graph)
    assert model.outliers_ == [160]
    assert model.probabilities(np.full(160, 160), np.arange(160)) == pytest.approx(0.5, abs=0.05)


def test_the_seed_hardly_changes_a_real_list(shared_data):
    graph = hs.read_graph(shared_data / "networks" / "email_eu_core" / "edges.csv", directed=True)
    lists = [set(hs.RobustLowRank(random_state=seed).fit(graph).outliers_) for seed in range(4)]
    assert len(set.intersection(*lists)) >= 0.7 * max(map(len, lists)) > 0


def test_bipartite_network():
    rates = np.zeros((5, 5))
    rates[:3, 3:] = [[0.15, 0.01], [0.01, 0.15], [0.15, 0.15]]
    graph, labels, _ = hs.simulate_blocks(
        800, rates + rates.T, [250, 250, 12, 150, 150], second_side=[0, 0, 0, 1, 1]
    )
    assert_finds(np.flatnonzero(labels == 2), graph, false=2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": np.random.default_rng(0).lognormal(-0.125, 0.5, 1000)},
        {"weights": np.random.default_rng(1).lognormal(-0.5, 1, 1000)},
        {"weights": (1 + np.random.default_rng(2).pareto(2, 1000)) / 2},
        {"sampling": DESIGNS["node"](0.4)},
        {"sampling": DESIGNS["degree"](-4.6, 0.2)},
        {"sampling": DESIGNS["block-dyad"]([[0.9, 0.3, 0.6], [0.3, 0.5, 0.8], [0.6, 0.8, 0.4]])},
        {"connectivity": 0.01 + np.diag([0.04, 0.04, 0.4]), "proportions": [48, 48, 4]},
        {"connectivity": 0.05 - 0.045 * np.eye(3)},
        {"connectivity": [[0.4, 0.05], [0.05, 0.01]], "proportions": [8, 92]},
        {"directed": True, "weights": np.random.default_rng(3).lognormal(-0.25, 0.7, 1000)},
        {
            "connectivity": [[0, 0, 0], [0.08, 0, 0], [0.02, 0.2, 0]],
            "proportions": [50, 30, 20],
            "directed": True,
            "weights": np.random.default_rng(4).lognormal(-0.25, 0.7, 1000),
        },
    ],
    ids=[
        "even",
        "uneven",
        "very uneven",
        "power law",
        "by node",
        "by degree",
        "by pair of blocks",
        "small group",
        "opposites",
        "core",
        "directed",
        "food web",
    ],
)
def test_ordinary_networks_raise_no_alarm(options):
    table = find_outliers(hs.simulate_blocks(1000, **{"connectivity": RATES} | options).graph).table
    assert table["outlier"].sum() <= 2
    assert 0.01 < (table["p_value"] < 0.1).mean() < 0.125


def test_a_power_laws_largest_nodes_may_run_out_of_partners_at_home():
    weights = np.minimum(1 + np.random.default_rng(0).pareto(1.5, 3000), 120)
    rates = 0.0016 + 0.075 * np.eye(20)
    graph = hs.simulate_blocks(3000, rates, weights=weights / weights.mean()).graph
    assert graph.degrees.max() > 2 * 150  # twice its group
    assert hs.RobustLowRank().fit(graph).outliers_ == []


@pytest.mark.parametrize("seed", range(4))
def test_valjean_leads(seed):
    graph = hs.PartialGraph.from_networkx(nx.les_miserables_graph())
    table = find_outliers(graph, random_state=seed).table
    assert table.select("node", "outlier", "kind", "degree").row(0) == ("Valjean", True, "hub", 36)
    assert table["outlier"].sum() <= 4


@pytest.mark.parametrize(("most", "k"), [(None, 4), (3, 3)])
def test_a_large_network_resumes_from_the_groups_of_the_test(most, k):
    graph, labels, _ = hs.simulate_blocks(1000, 0.03 + 0.4 * np.eye(4))
    blocks = find_outliers(graph, max_rank=most).blocks
    assert graph.n_links > LARGE
    assert blocks.k_ == k
    assert len(set(zip(labels[blocks.graph_.nodes], blocks.labels_, strict=True))) == 4


def test_one_start_is_enough_only_for_groups_that_no_split_improves():
    plain = 0.01 + 0.4 * np.eye(4)
    halved = np.kron(plain, np.ones((2, 2))) + 0.55 * np.eye(8)  # modularity sees four groups
    for rates, k in ((plain, 4), (halved, 8)):
        partitioner = Partitioner.of(hs.simulate_blocks(1000, rates).graph, 0)
        assert partitioner.grouping(0, 0).labels.max() + 1 == k
        assert partitioner.beyond_doubt or k == 8


def test_max_rank_limits_the_blocks():
    graph = hs.simulate_blocks(200, 0.02 + 0.5 * np.eye(4)).graph
    assert [hs.RobustLowRank(max_rank=most).fit(graph).rank_ for most in (2, 9)] == [2, 4]


def test_threads_change_nothing():
    graph, tables = with_outliers([0.05] * 3)[0], []
    for jobs in (1, 3):
        with hs.workers(jobs):
            tables.append(find_outliers(graph).table)
    assert tables[0].equals(tables[1])


TINY = {
    "one link": nx.path_graph(2),
    "path": nx.path_graph(30),
    "star": nx.star_graph(60),
    "complete": nx.complete_graph(12),
    "pieces": nx.disjoint_union_all([nx.complete_graph(5), nx.path_graph(2), nx.empty_graph(9)]),
    "one arc": nx.path_graph(2, nx.DiGraph),
    "out-star": nx.bfs_tree(nx.star_graph(40), 0),
}


@pytest.mark.filterwarnings("ignore::halfseen.networks.lowrank.objective.FitWarning")
@pytest.mark.parametrize("shape", TINY)
def test_degenerate_networks_give_finite_answers(shape):
    graph = hs.PartialGraph.from_networkx(TINY[shape])
    found = find_outliers(graph)
    assert found.table["p_value"].is_between(0, 1, "right").all()
    assert set(found.model.outliers_) <= ({0} if "star" in shape else set())
    i, j = graph.possible.members()
    others = hs.LowRank(), hs.LowRank(method="usvt"), hs.RobustLowRank(solver="proximal")
    for model in (found.model, *(other.fit(graph) for other in others)):
        chance = model.probabilities(i, j)
        assert ((chance >= 0) & (chance <= 1)).all()
