"""The papers' experiments on block models and sampling designs."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import polars as pl
from groups_common import best_naming
from networks_common import planted, real, run_parts, split, timed
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.blocks.restricted import block_means
from halfseen.networks.graph.covariates import Covariates

# These experiments are thousands of fits. `with_restarts` shows what the default adds.
QuickModel = partial(hs.BlockModel, restarts=0)
AFFILIATION = 0.1 + 0.15 * np.eye(3)
ASSORTATIVE = 0.2 + 0.3 * np.eye(3)
DENSE = (
    ("assortative", ASSORTATIVE, None),
    ("disassortative", 0.5 - 0.3 * np.eye(3), None),
    ("mixed", np.array([[0.1, 0.5, 0.3], [0.5, 0.2, 0.4], [0.3, 0.4, 0.6]]), [0.1, 0.3, 0.6]),
)


def school_days(data):
    """Each day's matrix over the people seen on both; a contact of 60 s or less is unobserved."""
    folders = [data / "networks" / f"school_day{day}" for day in (1, 2)]
    ids = [pl.read_csv(folder / "nodes.csv")["orig_id"].to_numpy() for folder in folders]
    for folder, own in zip(folders, ids, strict=True):
        i, j, seconds = pl.read_csv(folder / "edges.csv").to_numpy().T[:3].astype(int)
        matrix = np.zeros((len(own), len(own)))
        matrix[i, j] = matrix[j, i] = np.where(seconds > 60, 1, np.nan)
        kept = np.intersect1d(own, ids[0] if own is ids[1] else ids[1], return_indices=True)[1]
        yield hs.PartialGraph.from_matrix(matrix[np.ix_(kept, kept)])


def table2(data):
    first, second = school_days(data)
    i, j = second.observed.members()
    truth = second.has_link(i, j)
    for k, estimator in product(((1, 12), None), ("ml-var", "auto")):
        model = QuickModel(k=k, estimator=estimator, sampling="dyad")
        error = ((truth - model.fit(first).probabilities(i, j)) ** 2).sum() / truth.sum()
        same_day = table3_error(first, replace(model), share=0.1)
        print(
            f"k in {k}, {estimator}: k = {model.k_}, day 2 {error:.4f}; hidden in day 1 {same_day}"
        )


def coauthors(data):
    graph = real(data, "netscience")
    component = connected_components(graph.links)[1]
    kept = np.flatnonzero(np.bincount(component)[component] >= 5)
    return hs.PartialGraph.from_matrix(graph.links[kept][:, kept])


def table3_error(graph, model, seeds=20, share=0.5):
    errors = []
    for seed in range(seeds):
        seen, i, j, truth = split(graph, share, seed)
        known = graph.observed.contains(i, j)
        i, j, truth = i[known], j[known], truth[known]
        errors.append(((truth - model.fit(seen).probabilities(i, j)) ** 2).sum() / truth.sum())
    return f"{np.mean(errors):.3f} ± {np.std(errors) / seeds**0.5:.3f}"


def table3(data):
    for estimator in ("ml-var", "auto"):
        model = QuickModel(degree_corrected=False, estimator=estimator)
        print(estimator, table3_error(coauthors(data), model))


def with_restarts(data):
    """Table 2 and two splits of Table 3, with no restart and with the default."""
    first, second = school_days(data)
    i, j = second.observed.members()
    truth = second.has_link(i, j)
    for restarts in (0, None):
        for k in ((1, 12), None):
            model = hs.BlockModel(k=k, sampling="dyad", restarts=restarts).fit(first)
            error = ((truth - model.probabilities(i, j)) ** 2).sum() / truth.sum()
            print(f"restarts {restarts}, k in {k}: k = {model.k_}, {error:.4f}", flush=True)
        model = hs.BlockModel(degree_corrected=False, restarts=restarts)
        print("Table 3", table3_error(coauthors(data), model, seeds=2), flush=True)


def best_memberships(graph, z, chances, shares=None):
    """Each node's posterior given the true parameters and everyone else's true block.

    `chances` are those of a link, a non-link and an unobserved pair, by pair of blocks.
    """
    member = np.eye(len(chances[0]))[z]
    counts = (graph.links @ member, graph.non_links @ member, graph.unobserved @ member)
    scores = sum(count @ np.log(chance) for count, chance in zip(counts, chances, strict=True))
    return softmax(scores + np.log(shares or 1), axis=1)


def dense_simulations(_):
    for name, rates, shares in DENSE:
        ks, errors = Counter(), []
        for seed in range(50):
            graph, z, _ = hs.simulate_blocks(
                500, rates, shares, sampling=designs.Dyad(0.5), random_state=seed
            )
            i, j = graph.possible.members()
            models = [QuickModel(estimator=e).fit(graph) for e in ("ml-var", "auto")]
            estimates = [
                block_means(graph, z, 3)[z[i], z[j]],
                *(m.probabilities(i, j) for m in models),
            ]
            chances = np.stack([rates, 1 - rates, np.ones((3, 3))])
            tau = best_memberships(graph, z, chances, shares)
            estimates.append((tau @ block_means(graph, z, 3) @ tau.T)[i, j])
            errors.append([((p - rates[z[i], z[j]]) ** 2).sum() for p in estimates])
            ks.update(model.k_ for model in models)
        print(name, dict(ks), "error / oracle's for ml-var, auto and the best possible labels:")
        for average in (np.median, np.mean):
            oracle, *ours = average(errors, axis=0)
            print("   ", average.__name__, np.round(ours / oracle, 2))


def against_the_oracle(rates, observed, draws=3):
    """Squared Frobenius errors on 500 nodes: ML-VAR, variational, LowRank, one rate, the oracle."""
    errors = []
    for seed in range(draws):
        sampling = designs.Dyad(observed) if observed < 1 else None
        graph, z, _ = hs.simulate_blocks(500, rates, sampling=sampling, random_state=seed)
        i, j = graph.possible.members()
        plain = {"degree_corrected": False, "sampling": "dyad"}
        models = [QuickModel(estimator=name, **plain) for name in ("ml-var", "variational")]
        estimates = [model.fit(graph).probabilities(i, j) for model in (*models, hs.LowRank())]
        estimates += [graph.density, block_means(graph, z, 3)[z[i], z[j]]]
        errors.append([2 * ((p - rates[z[i], z[j]]) ** 2).sum() for p in estimates])
    return np.mean(errors, axis=0)


def sparse_simulations(_):
    """VI.4.1: half of the pairs observed, and the rates scaled by ρ. Errors are over ρ²."""
    for rho in (1, 0.5, 0.3, 0.2, 0.1, 0.05):
        errors = against_the_oracle(rho * ASSORTATIVE, 0.5) / rho**2
        print(f"ρ = {rho}", errors.round(), flush=True)


def missing_rates(_):
    """VI.4.1: by the share of pairs observed."""
    for observed in (1, 0.3, 0.2, 0.1, 0.05, 0.02):
        print(
            f"p = {observed}",
            against_the_oracle(ASSORTATIVE, observed).round().astype(int),
            flush=True,
        )


def misclassified(_):
    """VI.4.1: the median of wrongly placed nodes, under the best naming of blocks."""
    for name, rates, shares in DENSE:
        medians = []
        for n in (100, 200, 300, 500, 1000):
            wrong = []
            for seed in range(5):
                graph, z, _ = hs.simulate_blocks(
                    n, rates, shares, sampling=designs.Dyad(0.5), random_state=seed
                )
                model = QuickModel(k=3, degree_corrected=False, sampling="dyad", estimator="ml-var")
                wrong.append((best_naming(model.fit(graph).labels_, z) != z).sum())
            medians.append(int(np.median(wrong)))
        print(name, medians, flush=True)


def relative_errors(model, rates, z):
    """Of the n × n probabilities, and of the k × k ones under the best matching of blocks."""
    tau, truth = model.memberships_, rates[np.ix_(z, z)]
    match = (np.eye(len(rates))[z].T @ tau).argmax(axis=1)
    pairs = np.linalg.norm(tau @ model.connectivity_ @ tau.T - truth) / np.linalg.norm(truth)
    blocks = np.linalg.norm(model.connectivity_[np.ix_(match, match)] - rates) / np.linalg.norm(
        rates
    )
    return pairs, blocks


def double_standard(_):
    """Means over 20 networks. The floor is the error by pair with every parameter known."""
    print("error by pair, by block, floor, larger error of ρ, summed / hidden links")
    cases = product((600, 300), ((0.3, 0.8), (0.8, 0.3)), ("variational", "saem"))
    for n, rho, estimator in cases:
        design, rows = designs.DoubleStandard(*rho), []
        model = QuickModel(k=3, degree_corrected=False, sampling=design.name, estimator=estimator)
        seen = [AFFILIATION * rho[1], (1 - AFFILIATION) * rho[0]]
        for seed in range(20):
            graph, z, complete = hs.simulate_blocks(
                n, AFFILIATION, sampling=design, random_state=seed
            )
            found = model.fit(graph).sampling_
            tau, truth = (
                best_memberships(graph, z, [*seen, 1 - sum(seen)]),
                AFFILIATION[np.ix_(z, z)],
            )
            floor = np.linalg.norm(tau @ AFFILIATION @ tau.T - truth) / np.linalg.norm(truth)
            off = max(abs(found.rho0 - rho[0]), abs(found.rho1 - rho[1]))
            summed = model.probabilities(*graph.unobserved.members()).sum()
            ratio = summed / (complete.n_links - graph.n_links)
            rows.append([*relative_errors(model, AFFILIATION, z), floor, off, ratio])
        off, ratio = np.array(rows).T[3:]
        print(n, rho, estimator, np.mean(rows, axis=0).round(3), end=" ")
        print(f"ρ to 0.05: {(off <= 0.05).sum()}; sum to 15%: {(abs(ratio - 1) <= 0.15).sum()}")


def shapes(_):
    star = np.array(
        [
            [0.7, 0.7, 0.05, 0.05],
            [0.7, 0.05, 0.05, 0.05],
            [0.05, 0.05, 0.7, 0.7],
            [0.05, 0.05, 0.7, 0.05],
        ]
    )
    bipartite = 0.05 + 0.45 * np.kron(np.eye(2), 1 - np.eye(2))
    print("error by pair: double standard, at random, blanks as zeros, fully observed")
    for name, rates, shares in (
        ("affiliation", 0.05 + 0.45 * np.eye(3), None),
        ("star", star, [1, 4, 1, 4]),
        ("bipartite", bipartite, None),
    ):
        for rho in ((0.3, 0.8), (0.8, 0.3)):
            rows = []
            for seed in range(20):
                design = designs.DoubleStandard(*rho)
                graph, z, complete = hs.simulate_blocks(
                    200, rates, shares, sampling=design, random_state=seed
                )
                zeros = replace(graph, observed=graph.possible)
                cases = ((graph, design.name), (graph, "dyad"), (zeros, "dyad"), (complete, "dyad"))
                model = QuickModel(k=len(rates), degree_corrected=False)
                rows.append(
                    [
                        relative_errors(model.set_params(sampling=s).fit(g), rates, z)[0]
                        for g, s in cases
                    ]
                )
            print(name, rho, np.mean(rows, axis=0).round(3))


CLEAR_CASES = [
    designs.Dyad(0.6),
    designs.CovarDyad(1.0, {"distance in x": -1.0}),
    designs.DoubleStandard(0.3, 0.8),
    designs.BlockDyad([[0.9, 0.3, 0.6], [0.3, 0.5, 0.8], [0.6, 0.8, 0.4]]),
    designs.Node(0.5),
    designs.Snowball(0.008),
    designs.CovarNode(0.0, {"x": 1.5}),
    designs.BlockNode([0.8, 0.5, 0.2]),
    designs.Degree(-13.5, 0.15),
]


def with_design(n, rates, design, seed):
    _, z, complete = hs.simulate_blocks(n, rates, random_state=seed)
    covariates = Covariates({"x": np.random.default_rng(seed + 1000).normal(size=n)})
    return design.simulate(replace(complete, covariates=covariates), z, seed + 2000), z


def auto_design(_):
    for design in CLEAR_CASES:
        fits = [
            QuickModel().fit(with_design(600, AFFILIATION, design, seed)[0]) for seed in range(20)
        ]
        print(
            design.name,
            dict(Counter((fit.sampling_.name, fit.k_) for fit in fits)),
            fits[0].sampling_note_,
        )


def design_speed(_):
    for design in CLEAR_CASES:
        graph, z = with_design(3000, AFFILIATION / 5, design, 0)
        model, seconds = timed(QuickModel(k=3, sampling=design.name).fit, graph)
        print(
            design.name, f"{seconds:.2f} s, Rand index {adjusted_rand_score(z, model.labels_):.3f}"
        )
    graph, z = with_design(1000, AFFILIATION, CLEAR_CASES[2], 0)
    print(
        "SAEM",
        timed(QuickModel(k=3, sampling="double-standard", estimator="saem").fit, graph)[1],
    )
    _, z, complete = planted(100_000, 5)
    for design in (
        designs.Node(0.5),
        designs.Snowball(0.03),
        designs.BlockNode([0.8, 0.5, 0.3, 0.6, 0.4]),
        designs.Degree(-4, 0.2),
    ):
        model, seconds = timed(QuickModel(k=5).fit, design.simulate(complete, z, 1))
        print(
            design,
            f"{seconds:.1f} s, Rand index {adjusted_rand_score(z, model.labels_):.3f}",
            model.sampling_,
        )


if __name__ == "__main__":
    run_parts(
        __doc__,
        [
            table2,
            table3,
            with_restarts,
            dense_simulations,
            sparse_simulations,
            missing_rates,
            misclassified,
            double_standard,
            shapes,
            auto_design,
            design_speed,
        ],
    )
