"""The operator and both solvers, against dense arithmetic."""

import numpy as np
import pytest

import halfseen as hs
from halfseen.networks.lowrank.objective import FitWarning
from halfseen.networks.lowrank.operator import Factored, Observations, Trial


def small(seed, n=40, missing=0.2, directed=False):
    """Two groups and two hubs, with NaN where unobserved."""
    rng = np.random.RandomState(seed)
    group = np.arange(n) % 2
    chance = np.where(group[:, None] == group, 0.5, 0.05)
    chance[:2] = chance[:, :2] = 0.85
    matrix = (rng.random_sample((n, n)) < chance).astype(float)
    matrix[rng.random_sample((n, n)) < missing] = np.nan
    if not directed:
        matrix = np.triu(matrix, 1) + np.triu(matrix, 1).T
    np.fill_diagonal(matrix, np.nan)
    return matrix


def dense_minimum(matrix, lambda1, lambda2, epsilon):
    """Plain accelerated proximal gradient on (L, S) together, with a full SVD."""
    seen, links = ~np.isnan(matrix), np.nan_to_num(matrix)
    point = ahead = np.zeros((2, *matrix.shape))
    for step in range(1500):
        residual = seen * (links - ahead[0] - ahead[1] - ahead[1].T)
        u, sizes, v = np.linalg.svd(ahead[0] + (residual - epsilon * ahead[0]) / 6)
        sizes = (sizes - lambda1 / 6).clip(0)
        columns = (ahead[1] + (residual + residual.T - epsilon * ahead[1]) / 6).clip(0)
        columns *= (1 - lambda2 / 6 / (np.linalg.norm(columns, axis=0) + 1e-30)).clip(0)
        following = np.array([u * sizes @ v, columns])
        point, ahead = following, following + (step % 100) / (step % 100 + 3) * (following - point)
    low, columns = point
    norms = np.linalg.norm(columns, axis=0)
    value = ((seen * (links - low - columns - columns.T)) ** 2).sum() / 2
    value += lambda1 * sizes.sum() + lambda2 * norms.sum() + epsilon / 2 * (point**2).sum()
    return value, low + columns + columns.T, norms


@pytest.mark.parametrize("kind", ["few gaps", "many gaps", "by node", "directed", "bipartite"])
def test_operator_matches_dense_arithmetic(kind):
    matrix = small(1, missing=0.8 if kind == "many gaps" else 0.2, directed=kind == "directed")
    if kind == "by node":
        matrix = small(1, missing=0)
        matrix[20:, 20:] = np.nan
    if kind == "bipartite":
        matrix = matrix[:15, 15:]
    options = {"directed": kind == "directed", "bipartite": kind == "bipartite"}
    data = Observations(hs.PartialGraph.from_matrix(matrix, **options))
    if any(options.values()):
        rows, columns = matrix.shape
        matrix = np.block(
            [[np.full((rows, rows), np.nan), matrix], [matrix.T, np.full((columns,) * 2, np.nan)]]
        )
    rng = np.random.default_rng(0)
    vectors = np.linalg.qr(rng.normal(size=(data.n, 3)))[0].astype(np.float32)
    trial = Trial(data, Factored(vectors, np.array([5.0, -3, 1])))
    low, probe = vectors * [5, -3, 1] @ vectors.T, rng.normal(size=(data.n, 4)).astype(np.float32)
    residual = np.nan_to_num(matrix - low)
    assert trial.misfit == pytest.approx((residual**2).sum(), rel=1e-5)
    assert trial.times(probe, 0.5, 2, None) == pytest.approx(
        (low / 2 + 2 * residual) @ probe, abs=1e-4
    )


@pytest.mark.filterwarnings("ignore:At this lambda2 most")
@pytest.mark.parametrize(
    ("missing", "lambda1", "lambda2", "epsilon"),
    [(0.2, 4, 5, 0.1), (0.2, 2, 2.5, 0.1), (0.2, 4, 5, 0), (0, 5, 6, 1), (0.7, 2.5, 3.2, 0.01)],
)
def test_default_solver_reaches_the_minimum(missing, lambda1, lambda2, epsilon):
    matrix = small(0, missing=missing)
    value, fitted, norms = dense_minimum(matrix, lambda1, lambda2, epsilon)
    model = hs.RobustLowRank(lambda1=lambda1, lambda2=lambda2, epsilon=epsilon)
    model.fit(hs.PartialGraph.from_matrix(matrix, unlisted="absent"))
    assert model.converged_
    assert model.objective_ == pytest.approx(value, rel=3e-6)
    assert set(model.outliers_) == set(np.flatnonzero(norms > 0.005 * lambda2)) != set()
    i, j = np.triu_indices(len(matrix), 1)
    assert model.probabilities(i, j) == pytest.approx(fitted[i, j].clip(0, 1), abs=5e-3)


def test_agrees_with_a_general_convex_solver():
    # CVXPY with SCS at eps = 1e-9: the `convex` part of benchmarks/outliers.py.
    model = hs.RobustLowRank(lambda1=4, lambda2=5).fit(hs.PartialGraph.from_matrix(small(0)))
    assert model.objective_ == pytest.approx(167.47217, abs=1e-3)


@pytest.mark.parametrize("solver", ["proximal", "mcgd"])
def test_an_early_stop_says_so_and_its_gap_is_a_bound(solver):
    matrix = small(2)
    value, graph = dense_minimum(matrix, 3, 4, 0.1)[0], hs.PartialGraph.from_matrix(matrix)
    for steps in (1, 3):
        with pytest.warns(FitWarning, match="has not converged"):
            model = hs.RobustLowRank(lambda1=3, lambda2=4, solver=solver, max_iterations=steps)
            model.fit(graph)
        assert not model.converged_
        assert model.objective_ - model.gap_ <= value < model.objective_


def test_mcgd_approaches_the_same_minimum():
    matrix = small(0)
    value, _, norms = dense_minimum(matrix, 4, 5, 0.1)
    model = hs.RobustLowRank(lambda1=4, lambda2=5, solver="mcgd", tolerance=3e-3)
    model.fit(hs.PartialGraph.from_matrix(matrix))
    assert value < model.objective_ < value * 1.003
    assert set(model.outliers_) == set(np.flatnonzero(norms > 0.03))


def test_directed_network_is_solved_as_senders_and_receivers():
    matrix = small(3, n=24, directed=True)
    gaps = np.full_like(matrix, np.nan)
    value, _, norms = dense_minimum(np.block([[gaps, matrix], [matrix.T, gaps]]), 3, 4, 0.1)
    model = hs.RobustLowRank(lambda1=3, lambda2=4)
    model.fit(hs.PartialGraph.from_matrix(matrix, directed=True))
    assert model.objective_ == pytest.approx(value, rel=3e-6)
    assert set(model.outliers_) == set(np.flatnonzero(norms > 0.02) % 24) != set()


def test_finds_every_eigenvalue_at_the_edges_of_the_noise():
    graph = hs.simulate_blocks(600, 0.02 + 0.08 * np.eye(3)).graph
    model = hs.RobustLowRank(lambda1=8, lambda2=11).fit(graph)
    i, j = np.indices((600, 600)).reshape(2, -1)
    low = model.fit_.factors.scores(i, j).reshape(600, 600)
    residual = graph.links.toarray() - low - model.fit_.deviations.toarray()
    np.fill_diagonal(residual, 0)
    assert model.rank_ > 20
    assert np.linalg.norm(residual - 0.1 * low, 2) == pytest.approx(8, rel=3e-3)


def test_school(shared_data):
    folder = shared_data / "networks" / "school"
    graph = hs.read_graph(folder / "edges.csv", unobserved=folder / "unobserved.csv")
    model = hs.RobustLowRank(lambda1=8.5, lambda2=8).fit(graph)
    assert model.objective_ == pytest.approx(1978.155, abs=0.002)
    assert (model.outliers_, model.rank_) == (["29", "179"], 10)
    assert {14, 29, 34, 93, 179} < set(np.argsort(-model.fit_.norms)[:6])


def test_useless_penalties_name_a_range_that_works():
    graph = hs.PartialGraph.from_matrix(small(0))
    with pytest.raises(hs.InputError, match=r"empty the fit.*useful range"):
        hs.RobustLowRank(lambda1=84, lambda2=19).fit(graph)
    with pytest.warns(FitWarning, match="no node is an outlier") as caught:
        assert hs.RobustLowRank(lambda1=4, lambda2=50).fit(graph).outliers_ == []
    highest = float(str(caught[0].message).split(" to ")[-1].split()[0])
    assert hs.RobustLowRank(lambda1=4, lambda2=0.95 * highest).fit(graph).outliers_


def test_too_many_columns_are_refused():
    graph = hs.simulate_blocks(20_000, [[4e-4]]).graph
    with pytest.raises(hs.InputError, match="Raise lambda2"):
        hs.RobustLowRank(lambda1=5, lambda2=1).fit(graph)


@pytest.mark.parametrize(
    "settings",
    [{"lambda1": 0}, {"lambda2": np.nan}, {"lambda1": "3"}, {"fdr": 5}, {"epsilon": -1},
     {"solver": "newton"}, {"max_iterations": 0}, {"max_rank": 2.5}],
)  # fmt: skip
def test_bad_settings_are_refused(settings):
    with pytest.raises(hs.InputError):
        hs.RobustLowRank(**settings).fit(hs.PartialGraph.from_matrix(small(0)))
