"""Our block eigensolver beside SciPy's two, inside the calls that users make.

Each solver in turn takes the place of `leading_eigenpairs`. SciPy's get loose tolerances and the
same warm start, so that they do no more work than the callers need.
"""

import sys
import time
import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from networks_common import heavy_tails, planted, real, run_parts, split
from scipy.sparse.linalg import LinearOperator, eigsh, lobpcg

import halfseen as hs
from halfseen.networks.graph import spectral

OURS = spectral.leading_eigenpairs
TOLERANCE = 0.01


def by_size(values, vectors):
    order = np.argsort(-np.abs(values))
    return values[order].astype(float), np.ascontiguousarray(vectors[:, order], np.float32)


def arpack(apply, start, wanted, products, tolerance):
    n, width = start.shape
    if 5 * width > n:
        return by_size(*np.linalg.eigh(apply(np.eye(n, dtype=np.float32))))
    operator = LinearOperator((n, n), lambda x: apply(x.reshape(n, 1)), dtype=np.float32)
    # An embedding needs only the `wanted` vectors; the solvers read all of them.
    count = wanted if wanted > 1 else width
    return by_size(*eigsh(operator, count, v0=start.sum(axis=1), tol=TOLERANCE))


def block_cg(apply, start, wanted, products, tolerance):
    """LOBPCG finds one end of the spectrum, so it works on the square of the operator."""
    n, width = start.shape
    if 5 * width > n:
        return by_size(*np.linalg.eigh(apply(np.eye(n, dtype=np.float32))))
    start = np.linalg.qr(start.astype(np.float32))[0]
    vectors = lobpcg(lambda x: apply(apply(x)), start, tol=1e-4, maxiter=max(1, products // 2))[1]
    values, rotation = np.linalg.eigh(vectors.T @ apply(vectors))
    return by_size(values, vectors @ rotation)


def compare(name, call):
    """CPU seconds of the whole call with each solver, and the quality that the call returns."""
    warnings.simplefilter("ignore")
    users = [
        module
        for module in list(sys.modules.values())
        if module and vars(module).get("leading_eigenpairs") is OURS
    ]
    cells = []
    for solver in (OURS, arpack, block_cg):
        with ExitStack() as stack:
            for module in users:
                stack.enter_context(patch.object(module, "leading_eigenpairs", solver))
            start = time.process_time()
            quality = call()
            cells.append(f"{time.process_time() - start:.2f} s ({quality})")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def embeddings(_):
    """The first step of `links`, then of `blocks`. In brackets, the sum of the eigenvalues."""
    adjacency = planted(100_000, 10, weights=heavy_tails(100_000)).graph.adjacency
    spectral.embedding(adjacency[:99, :99], 2, np.random.default_rng(0))  # loads the compiled loop
    for rank, products in ((32, 16), (12, 40)):

        def embed(rank=rank, products=products):
            values = spectral.embedding(adjacency, rank, np.random.default_rng(0), products)[0]
            return f"{np.abs(values).sum():.2f}"

        compare(f"{rank} eigenvectors, 100,000 nodes", embed)


def large_completion(_):
    """`LowRank()` on a planted network. In brackets, the rank."""
    graph = planted(30_000, 5, weights=heavy_tails(30_000)).graph
    compare("`LowRank()`, 30,000 nodes", lambda: hs.LowRank().fit(graph).rank_)


def completion(data):
    """`LowRank()`. In brackets, the average precision on a hidden tenth of the pairs."""
    from sklearn.metrics import average_precision_score

    hs.LowRank().fit(real(data, "celegans"))
    for name in ("polblogs_lcc", "yeast"):
        graph, i, j, linked = split(real(data, name))

        def fit(graph=graph, i=i, j=j, linked=linked):
            chances = hs.LowRank().fit(graph).probabilities(i, j)
            return f"{average_precision_score(linked, chances):.3f}"

        compare(f"`LowRank()`, {name}", fit)


def penalised(_):
    """`RobustLowRank` at given penalties. In brackets, the objective."""
    hs.RobustLowRank(lambda1=4, lambda2=6).fit(hs.networks.examples.les_miserables()[1])
    graph = planted(1000, 3, weights=heavy_tails(1000)).graph
    model = hs.RobustLowRank(lambda1=9, lambda2=12)
    compare("penalised fit, 1,000 nodes", lambda: f"{model.fit(graph).objective_:.2f}")


if __name__ == "__main__":
    run_parts(__doc__, [embeddings, completion, large_completion, penalised])
