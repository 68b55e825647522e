"""The peers' side of links_rivals.py: PyTorch Geometric's graph autoencoder and implicit's ALS.

It needs nothing of halfseen, so it can run in an environment of its own:
python links_peers.py gae|als TASK.npz RESULT.npz. If that result exists, its settings are used
again. Everything runs on one thread.
"""

import json
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, identity
from threadpoolctl import threadpool_limits

PER_NODE = 20
VALIDATION_SHARE = 0.1
VALIDATION_ROWS = 1000
PAIRS_FOR_A_LINK = 30  # links that rank lower than this add little to the average precision
ROWS_AT_ONCE = 500

# The first is the encoder of PyTorch Geometric's autoencoder example, and the second a wide form
# of its linear variant. The optimiser and the most epochs are that example's too.
ENCODERS = ((32, 16), (64,))
LEARNING_RATE = 0.01
MOST_EPOCHS = 400
EPOCHS_BETWEEN_CHECKS = 10
PATIENCE = 100

ALS_CHOICES = {
    "regularization": [0.01, 0.1, 1, 3, 10, 30, 100, 300],
    "alpha": [1, 3, 10, 30, 100, 300],
    "factors": [8, 16, 32, 64, 128, 256],
}
ALS_START = {"regularization": 10, "alpha": 10, "factors": 64}


class Network(NamedTuple):
    """A link is a row and a column. With one side it is listed once, and holds both ways."""

    links: np.ndarray
    shape: tuple[int, int]
    bipartite: bool
    words: np.ndarray  # pairs of a node and a word

    def matrix(self):
        found = csr_matrix((np.ones(self.links.shape[1], np.float32), self.links), self.shape)
        return found if self.bipartite else found + found.T

    def known(self):
        """The pairs that are not to be offered."""
        return self.matrix() if self.bipartite else self.matrix() + identity(self.shape[0])


def products(left, right, pairs):
    batches = np.array_split(pairs, 1 + pairs.shape[1] // 50_000, axis=1)
    return np.concatenate([np.einsum("ij,ij->i", left[i], right[j]) for i, j in batches])


def validation(network):
    """The network less some links, and a judge of factors: recall times average precision."""
    rng = np.random.default_rng(1)
    is_held = rng.random(network.links.shape[1]) < VALIDATION_SHARE
    rest, held = (network._replace(links=network.links[:, mask]) for mask in (~is_held, is_held))
    rows = rng.permutation(np.flatnonzero(held.matrix().getnnz(axis=1)))[:VALIDATION_ROWS]
    known, wanted = rest.known()[rows].nonzero(), held.matrix()[rows].toarray() > 0
    count = wanted.sum(axis=1)
    depth = min(PAIRS_FOR_A_LINK * count.sum(), wanted.size - 1)

    def judge(left, right):
        losses = -left[rows] @ right.T
        losses[known] = np.inf
        lists = np.argpartition(losses, PER_NODE, axis=1)[:, :PER_NODE]
        recall = np.mean(np.take_along_axis(wanted, lists, axis=1).sum(axis=1) / count)
        top = np.argpartition(losses, depth, axis=None)[:depth]
        ranks = 1 + np.flatnonzero(wanted.flat[top[np.argsort(losses.flat[top])]])
        return recall * np.sum(np.arange(1, len(ranks) + 1) / ranks) / count.sum()

    return rest, judge


class Autoencoder:
    def __init__(self):
        import torch
        import torch_geometric.nn  # noqa: F401  (imports are not timed)

        torch.set_num_threads(1)

    def choose(self, network, judge):
        tried = []
        for widths in ENCODERS:
            best = 0, 0
            for epochs, factors in self._training(network, widths, MOST_EPOCHS):
                best = max(best, (judge(*factors), epochs))
                if epochs >= best[1] + PATIENCE:
                    break
            tried.append((*best, widths))
        _, epochs, widths = max(tried)
        return {"widths": widths, "epochs": epochs}

    def fit(self, network, widths, epochs):
        return list(self._training(network, widths, epochs))[-1][1]

    def lists(self, network, left, right):
        import torch

        known, found = network.known(), []
        for start in range(0, len(left), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            scores = torch.from_numpy(left[rows]) @ torch.from_numpy(right).T
            scores.numpy()[known[rows].nonzero()] = -np.inf
            found.append(scores.topk(PER_NODE).indices.numpy())
        return np.vstack(found)

    def _training(self, network, widths, epochs):
        """Yield the epochs so far, and the rows' and columns' embeddings."""
        import torch
        from torch_geometric.nn import GAE, GCNConv, Sequential
        from torch_geometric.utils import negative_sampling, to_undirected

        torch.manual_seed(0)
        first_column = network.shape[0] if network.bipartite else 0
        n, shift = first_column + network.shape[1], torch.tensor([[0], [first_column]])
        links = torch.from_numpy(network.links).long()
        edges = to_undirected(links + shift)
        # With no words a node's feature is its identity, as in Kipf and Welling (2016).
        cells = network.words if network.words.size else np.tile(np.arange(n), (2, 1))
        shares = torch.from_numpy(1 / np.bincount(cells[0])[cells[0]]).float()
        x = torch.sparse_coo_tensor(
            cells, shares, (n, cells[1].max() + 1), check_invariants=False
        ).coalesce()
        layers = []
        for before, after in zip((x.shape[1], *widths), widths, strict=False):
            layers += [(GCNConv(before, after, cached=True), "x, edges -> x"), torch.nn.ReLU()]
        model = GAE(Sequential("x, edges", layers[:-1]))
        optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
        for epoch in range(1, epochs + 1):
            optimiser.zero_grad()
            others = negative_sampling(links, network.shape if network.bipartite else n)
            model.recon_loss(model.encode(x, edges), links + shift, others + shift).backward()
            optimiser.step()
            if epoch % EPOCHS_BETWEEN_CHECKS == 0:
                z = model.encode(x, edges).detach().numpy()
                yield epoch, (z[: network.shape[0]], z[first_column:])


class LeastSquares:
    def __init__(self):
        from implicit.cpu.als import AlternatingLeastSquares

        self.model = AlternatingLeastSquares

    def choose(self, network, judge):
        """Step each setting along its list while that helps, and the regularization twice."""

        @cache
        def score(**settings):
            return judge(*self.fit(network, **settings))

        best = ALS_START
        for name in ("regularization", "alpha", "regularization", "factors"):
            values = ALS_CHOICES[name]
            for direction in (values, values[::-1]):
                for value in direction[direction.index(best[name]) + 1 :]:
                    if score(**best | {name: value}) <= score(**best):
                        break
                    best = best | {name: value}
        return best

    def fit(self, network, **settings):
        model = self.model(**settings, num_threads=1, random_state=0)
        model.fit(network.matrix(), show_progress=False)
        left, right = model.user_factors, model.item_factors
        if network.bipartite:
            return left, right
        return np.hstack([left, right]), np.hstack([right, left])  # a pair scores both ways

    def lists(self, network, left, right):
        model = self.model(factors=left.shape[1], num_threads=1)
        model.user_factors, model.item_factors = left, right
        return model.recommend(np.arange(len(left)), network.known(), PER_NODE)[0]


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def main(name, task, result):
    peer, task = {"gae": Autoencoder, "als": LeastSquares}[name](), np.load(task)
    shape = tuple(task["shape"].tolist())
    network = Network(task["links"], shape, bool(task["bipartite"]), task["words"])
    with threadpool_limits(1):
        if Path(result).exists():
            with np.load(result) as earlier:
                settings, choosing = json.loads(str(earlier["settings"])), earlier["seconds"][0]
        else:
            settings, choosing = timed(peer.choose, *validation(network))
        factors, fitting = timed(peer.fit, network, **settings)
        lists, listing = timed(peer.lists, network, *factors)
    np.savez(
        result,
        scores=products(*factors, task["pairs"]),
        lists=lists,
        seconds=[choosing, fitting, listing],
        settings=json.dumps(settings),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
