"""Block models: agreement between seeds, confidence, and counts."""

import numpy as np
import polars as pl
from groups_common import cpu_timed, right_when_given_90
from networks_common import planted, run_parts
from sklearn.metrics import adjusted_mutual_info_score

import halfseen as hs


def small_networks(data):
    def links(name, **options):
        edges = pl.read_csv(data / "networks" / name / "edges.csv").select("source", "target")
        return name, hs.PartialGraph.from_edges(edges, **options)

    yield "Les Misérables", hs.networks.examples.les_miserables()[1]
    yield links("ukfaculty", directed=True)
    yield links("fungus_tree", bipartite=True)
    yield links("frenchblog2007")
    yield links("school_day2")
    yield links("celegans", directed=True)


def seeds(data, count=3):
    """Each seed's ICL below the best known, which takes in a longer search from another seed."""
    hs.BlockModel().fit(planted(60, 2).graph)  # loads the compiled loops
    for name, graph in small_networks(data):
        with hs.workers(1):
            runs = [
                cpu_timed(
                    lambda seed=seed, graph=graph: hs.BlockModel(random_state=seed).fit(graph)
                )
                for seed in range(count)
            ]
            longer = hs.BlockModel(restarts=18, random_state=count).fit(graph)
        best = max(longer.icl_, *(model.icl_ for model, _ in runs))
        fits = [f"{best - model.icl_:.1f} (k = {model.k_})" for model, _ in runs]
        seconds = np.mean([seconds for _, seconds in runs])
        print(f"{name}, {graph.n_nodes} nodes:", *fits, f"{seconds:.1f} CPU s", flush=True)


def confidence(_):
    """How often the nodes given 90% are right, by `confidence_` and by variational membership."""
    for n, k, degree, ratio, given, draws in (
        (300, 3, 10, 6, None, 8),
        (300, 3, 10, 4.5, 3, 8),
        (2000, 4, 7, 9, None, 2),
        (5000, 3, 8, 4.5, 3, 2),
    ):
        cases = [planted(n, k, seed=seed, ratio=ratio, degree=degree) for seed in range(draws)]
        fits = [(hs.BlockModel(k=given).fit(case.graph), case.labels) for case in cases]
        print(n, k, ratio, [model.k_ for model, _ in fits])
        for sureness in (lambda m: m.confidence_, lambda m: m.memberships_.max(axis=1)):
            print(
                "   ", right_when_given_90((m.labels_, sureness(m), z) for m, z in fits), flush=True
            )


def thrones(data):
    path = data / "networks" / "thrones" / "edges.csv"
    for model in (hs.BlockModel, hs.Communities):
        plain, counted = (
            model().fit(hs.read_graph(path, counts=counts)).labels_ for counts in (None, "weight")
        )
        print(
            f"{model.__name__}: k = {counted.max() + 1}, the largest {np.bincount(counted).max()} "
            f"of {len(counted)}; agreement {adjusted_mutual_info_score(plain, counted):.2f}"
        )


if __name__ == "__main__":
    run_parts(__doc__, [seeds, confidence, thrones])
