"""The link predictor with times, words, similarities and weights, and against published models."""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from networks_common import command, heavy_tails, real, run_parts
from scipy.io import loadmat
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

import halfseen as hs
from halfseen.networks.graph import sparse
from halfseen.networks.graph.side_data import Events

# The best of four rivals on each network: resource allocation, recent degrees, boosting on decayed
# features, and version 0.2.0.
BEST_OVER_TIME = {"college": 98, "email_eu": 333, "bitcoin_otc": 222}
SEAL = {"NS": 98.85, "PB": 94.72, "Yeast": 97.91, "Celegans": 90.30}  # Zhang and Chen (2018)


def cpu(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def cuts(data, name, tenths=(6, 7, 8)):
    """The past, the horizon and the links to come, at each cut."""
    events = pl.read_csv(data / "timed" / f"{name}.csv.gz", columns=["source", "target", "time"])
    events = events.filter(pl.col("source") != pl.col("target")).sort("time", maintain_order=True)
    ends = ["source", "target"]
    pairs = events.with_columns(source=pl.min_horizontal(ends), target=pl.max_horizontal(ends))
    formed = pairs.unique(ends, keep="first", maintain_order=True)
    for tenth in tenths:
        cut, end = (formed["time"][formed.height * at // 10] for at in (tenth, tenth + 1))
        future = formed.filter(pl.col("time").is_between(cut, end, "right")).select(ends)
        past = hs.PartialGraph.from_edges(events.filter(pl.col("time") <= cut), time="time")
        yield past, end - cut, {frozenset(map(str, pair)) for pair in future.rows()}


def found_among(table, links):
    return sum(
        frozenset(map(str, pair)) in links for pair in table.select("source", "target").rows()
    )


def over_time(data, tenths=(6, 7, 8), seed=0):
    ratios, totals = [], np.zeros(4)
    for name, rival in BEST_OVER_TIME.items():
        rows, start = [], time.process_time()
        for past, horizon, future in cuts(data, name, tenths):
            model = hs.LinkPredictor(horizon=horizon, random_state=seed).fit(past)
            top, known = model.top(1000), set(past.nodes.cast(str))
            i, j = past.candidates.sample(0.03, np.random.default_rng(0))
            everywhere = model.probabilities(i, j).sum() / 0.03
            formed = sum(pair <= known for pair in future)
            rows.append([found_among(top, future), top["probability"].sum(), formed, everywhere])
        rows = np.array(rows)
        ratios.append(rows[:, 0].sum() / rival)
        totals += rows.sum(axis=0)
        print(
            f"{name}: {rows[:, 0].sum():.0f} ({ratios[-1]:.2f}× the best rival); by cut, found",
            f"{rows[:, 0]}, expected {rows[:, 1].round()}; {time.process_time() - start:.0f} CPU s",
            flush=True,
        )
    print(
        f"mean ratio {np.mean(ratios):.2f}; summed / formed {totals[1] / totals[0]:.2f} in the top",
        f"1,000, and {totals[3] / totals[2]:.2f} over all pairs",
    )


def citeseer_graph(data):
    folder = data / "networks" / "citeseer"
    return hs.read_graph(
        folder / "edges.csv", nodes=folder / "nodes.csv", features=folder / "words.csv.gz"
    )


def losing(whole, share, seed):
    """The plain edge list less a share of its links; and those links."""
    i, j, _ = sparse.entries(whole.links, whole.directed)
    lost = np.random.default_rng(seed).permutation(len(i))[: round(share * len(i))]
    return whole.with_unrecorded(i[lost], j[lost]), i[lost], j[lost]


def citeseer_hits(whole, seed):
    """70% of links kept and 20% tested: the share scored above the 100th of as many non-links."""
    graph, i, j = losing(whole, 0.3, seed)
    count, rng = 2 * len(i) // 3, np.random.default_rng(seed)
    a, b = whole.non_links.sample(3 * count / whole.non_links.size, rng)
    some = rng.permutation(len(a))[:count]
    model = hs.LinkPredictor().fit(graph)
    threshold = np.sort(model.probabilities(a[some], b[some]))[-100]
    return 100 * (model.probabilities(i[:count], j[:count]) > threshold).mean()


def citeseer(data, splits=10):
    whole, reading = cpu(citeseer_graph, data)
    hits, seconds = zip(*(cpu(citeseer_hits, whole, seed) for seed in range(splits)), strict=True)
    print(
        f"hits at 100: {np.mean(hits):.2f} ± {np.std(hits, ddof=1) / splits**0.5:.2f};",
        f"{np.median(seconds):.1f} CPU s, and {reading:.1f} to read",
    )
    found = []
    for seed in range(splits // 2):
        best = hs.LinkPredictor().fit(losing(whole, 0.1, seed)[0]).best_pairs(1000)
        found.append(int(whole.has_link(*best[:2]).sum()))
    print(f"10% lost, found in the top 1,000: {found}, mean {np.mean(found):.0f}")


def drug_splits(data, family, seed):
    """The two tests of Liu et al. (2016): hidden pairs, and new drugs."""
    stem = data / "networks" / "drug_targets" / family
    matrix = pd.read_csv(f"{stem}_admat_dgc.txt", sep="\t", index_col=0).astype(float)
    files, rng = [f"{stem}_simmat_dc.txt", f"{stem}_simmat_dg.txt"], np.random.default_rng(seed)
    drugs = rng.permutation(matrix.shape[1]) < round(0.15 * matrix.shape[1])
    masks = {"hidden pairs": rng.random(matrix.shape) < 0.1, "new drugs": drugs}
    whole = hs.PartialGraph.from_matrix(matrix, bipartite=True)
    for task, mask in masks.items():
        seen = matrix.mask(np.broadcast_to(mask, matrix.shape))
        graph = hs.PartialGraph.from_matrix(seen, bipartite=True, similarity=files)
        i, j = graph.unobserved.members()
        yield task, graph, i, j, whole.has_link(i, j)


def vote_of_five(graph, i, j):
    """The five most similar tested drugs vote, each by its similarity."""
    tested = graph.observed.degrees > 0
    similarity = graph.similarities[0].toarray() * tested
    similarity *= similarity >= np.sort(similarity, axis=1)[:, [-5]]
    votes = similarity @ graph.links.toarray() / similarity.sum(axis=1, keepdims=True).clip(1e-9)
    return votes[i, j] + votes[j, i]


def nrlmf(links, drugs, targets, new_to_known, rank=50, importance=5):
    """Liu et al.'s logistic factorisation, for new drugs: each takes its five nearest's factors."""

    def nearest(similarity):
        return similarity * (similarity >= np.sort(similarity, axis=1)[:, [-5]])

    rng, weight = np.random.default_rng(0), 1 + (importance - 1) * links
    sides = [rng.normal(size=(size, rank)) / rank**0.5 for size in links.shape]
    penalties, squares = [], [0, 0]
    for similarity, smoothness in ((drugs, 0.25), (targets, 0.125)):
        near = nearest(similarity) + nearest(similarity).T
        penalties.append(0.125 * np.eye(len(near)) + smoothness * (np.diag(near.sum(0)) - near) / 2)
    for _ in range(100):  # AdaGrad
        for side in (0, 1):
            error = importance * links - weight * expit(sides[0] @ sides[1].T)
            slope = (error.T if side else error) @ sides[1 - side] - penalties[side] @ sides[side]
            squares[side] = squares[side] + slope**2
            sides[side] = sides[side] + 0.5 * slope / np.sqrt(squares[side])
    near = nearest(new_to_known)
    return near @ sides[0] / near.sum(axis=1, keepdims=True) @ sides[1].T


def drug_rivals(data, splits=12):
    """On the splits of `drugs`: NRLMF for new drugs, and hidden pairs without similarities."""
    scores = []
    for seed in range(splits):
        (_, graph, i, j, truth), (_, cold, a, b, is_link) = drug_splits(data, "gpcr", seed)
        bare = hs.LinkPredictor().fit(replace(graph, similarities=())).probabilities(i, j)
        similar = sum(cold.similarities).toarray()
        drug, new = cold.similarities[0].sum(axis=1) > 0, cold.observed.degrees == 0
        known, guess = drug & ~new, np.zeros_like(similar)
        guess[np.ix_(new, ~drug)] = nrlmf(
            cold.links.toarray()[np.ix_(known, ~drug)],
            *(similar[np.ix_(*ends)] for ends in ((known, known), (~drug, ~drug), (new, known))),
        )
        rival = average_precision_score(is_link, (guess + guess.T)[a, b])
        scores.append([average_precision_score(truth, bare), rival])
    print("hidden pairs without similarities {:.3f}; NRLMF {:.3f}".format(*np.mean(scores, axis=0)))


def drugs(data, splits=12):
    scores = {}
    for seed in range(splits):
        for task, graph, i, j, truth in drug_splits(data, "gpcr", seed):
            guesses = (
                hs.LinkPredictor().fit(graph).probabilities(i, j),
                vote_of_five(graph, i, j),
            )
            row = [average_precision_score(truth, guess) for guess in guesses]
            scores.setdefault(task, []).append(row)
    for task, rows in scores.items():
        (ours, vote), error = np.mean(rows, axis=0), np.std(rows, axis=0)[0] / splits**0.5
        print(f"{task}: AP {ours:.3f} ± {error:.3f}; vote of five {vote:.3f}")


def krogan(data):
    """How many of the top 1,000 lie within a known complex."""
    folder = data / "networks" / "krogan_yeast"
    complexes = dict(
        pl.read_csv(folder / "nodes.csv").select(pl.col("id").cast(str), "complex").rows()
    )
    for options in ({"ignore": "score"}, {"weights": "score"}):
        graph, counts = hs.read_graph(folder / "edges.csv", **options), []
        for seed in range(3):
            top = hs.LinkPredictor(random_state=seed).fit(graph).top(1000)
            pairs = [(complexes[str(a)], complexes[str(b)]) for a, b, _ in top.rows()]
            counts.append(sum(a == b and a is not None for a, b in pairs))
        print(options, counts, f"mean {np.mean(counts):.0f}")


def gowalla(data):
    folder = data / "networks" / "gowalla"
    graph = hs.read_graph(folder / "train.csv.gz", bipartite=True)
    result, seconds = cpu(lambda: hs.evaluate(graph, ["auto"], test=folder / "test.csv.gz"))
    print(result.table.select("model", "recall_at_20", "ndcg_at_20"), f"{seconds:.0f} CPU s")


def published_splits(data, splits=3):
    for name, seal in SEAL.items():
        scores = []
        for number in range(1, splits + 1):
            parts = loadmat(data / "networks" / "published-splits" / f"{name}_split_{number}.mat")
            train, links, others = (
                parts[key].astype(int) for key in ("train_pos", "test_pos", "test_neg")
            )
            nodes = {"id": np.arange(1, 1 + max(x.max() for x in (train, links, others)))}
            model = hs.LinkPredictor().fit(hs.PartialGraph.from_edges(train, nodes=nodes))
            truth = np.arange(len(links) + len(others)) < len(links)
            scores.append(roc_auc_score(truth, model.predict_proba(np.vstack([links, others]))))
        print(f"{name}: AUC {100 * np.mean(scores):.2f}; SEAL {seal}", flush=True)


def noise(graph, words, rng):
    """The graph with each kind of side data, none of which says anything."""
    n, (i, j, _) = graph.n_nodes, sparse.entries(graph.links, False)
    keys, order = sparse.pair_keys(i, j, n, False), rng.permutation(len(i))
    rows = rng.choice(words.values.shape[0], n)
    yield "words", replace(graph, features=words._replace(values=sparse.tidy(words.values[rows])))
    yield "weights", replace(graph, weights=sparse.from_keys(keys, n, False, rng.random(len(i))))
    yield "times", replace(graph, events=Events(i[order], j[order], np.arange(len(i)) * 1.0, False))
    random = csr_array(np.triu(rng.random((n, n)), 1))
    yield "similarity", replace(graph, similarities=(sparse.tidy(random + random.T),))


def useless(data):
    """Average precision with useless side data, over that without; a tenth of the links is lost."""
    words, rng = citeseer_graph(data).features, np.random.default_rng(0)
    for name in ("celegans", "usair", "frenchblog2007", "netscience"):
        whole = replace(real(data, name), weights=None)
        graph = losing(whole, 0.1, 0)[0]
        linked = graph.degrees > 0  # over time, other nodes are not yet known
        i, j = graph.candidates.members()
        i, j = (ends[linked[i] & linked[j]] for ends in (i, j))
        scores = {
            kind: average_precision_score(
                whole.has_link(i, j), hs.LinkPredictor().fit(each).probabilities(i, j)
            )
            for kind, each in [("none", graph), *noise(graph, words, rng)]
        }
        print(
            name, {kind: round(ap / scores["none"], 3) for kind, ap in scores.items()}, flush=True
        )


def doubtful(data):
    """Average precision in finding 5% of false links, planted at random."""
    rows = []
    for name in ("frenchblog2007", "celegans", "usair", "polblogs_lcc", "netscience", "yeast"):
        whole = real(data, name)
        share = 0.05 * whole.n_links / whole.non_links.size
        false = whole.pair_matrix(*whole.non_links.sample(share, np.random.default_rng(0)))
        graph = replace(whole, links=sparse.tidy(whole.adjacency + false), weights=None)
        found = hs.LinkPredictor().fit(graph).doubtful(None).details
        truth = sparse.lookup(false, found.i, found.j)
        allocation = ((graph.links / np.maximum(graph.degrees, 1)) @ graph.links).tocsr()
        guesses = found.probability, allocation[found.i, found.j]
        rows.append([average_precision_score(truth, -guess) for guess in guesses])
        print(f"{name}: {rows[-1][0]:.3f}; resource allocation {rows[-1][1]:.3f}", flush=True)
    print("mean", np.mean(rows, axis=0).round(3))


def made_up_events(count):
    """Nodes in groups, each most active for a while after it joins; most events are repeats."""
    rng, n, pairs = np.random.default_rng(0), count // 20, count // 3
    chance = heavy_tails(n) / n
    i = rng.choice(n, pairs, p=chance)
    near = (i + 100 * np.rint(rng.normal(0, 15, pairs)).astype(int)) % n
    j = np.where(rng.random(pairs) < 0.7, near, rng.choice(n, pairs, p=chance))
    formed = np.maximum(i, j) / n + rng.exponential(0.1, pairs)
    pair = np.append(np.arange(pairs), rng.integers(pairs, size=count - pairs))
    delay = np.where(np.arange(count) < pairs, 0, rng.exponential(0.03, count))
    seconds = (1.5e9 + 1e8 * ((formed[pair] + delay) % 1)).astype(np.int64)
    return pl.DataFrame({"source": i[pair], "target": j[pair], "time": seconds})


def ten_million_events(_):
    with tempfile.TemporaryDirectory() as folder:
        made_up_events(10_000_000).write_csv(path := Path(folder) / "events.csv")
        before = sum(os.times()[2:4])
        used = command("links", path, "--time", "time", "--horizon", "30d", "--top", 1000)
    print("(s, MB)", used, f"{sum(os.times()[2:4]) - before:.0f} CPU s")


if __name__ == "__main__":
    run_parts(
        __doc__,
        [
            over_time,
            citeseer,
            drugs,
            drug_rivals,
            krogan,
            gowalla,
            published_splits,
            useless,
            doubtful,
            ten_million_events,
        ],
    )
