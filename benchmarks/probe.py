"""Links found, and tests needed to learn the blocks, by probing and at random."""

from dataclasses import replace

import numpy as np
from networks_common import real, run_parts

import halfseen as hs
from halfseen.networks.probing.choosing import next_batch
from halfseen.networks.probing.informative import at_random
from halfseen.networks.probing.replay import rand_index

# Greedy on resource allocation, on the product of the nodes' hit rates, and on a small stack.
RIVALS = {
    "frenchblog2007": (249, 236, 281),
    "celegans": (244, 400, 510),
    "usair": (794, 980, 879),
    "school": (454, 212, 410),
}


def links(data):
    ratios = []
    for name, rivals in RIVALS.items():
        graph = real(data, name)
        batch = round(0.005 * graph.possible.size)
        ends = [hs.replay_probe(graph, batch, random_state=seed).row(-1)[2:] for seed in range(3)]
        found, random = np.mean(ends, axis=0)
        ratios.append(found / max(rivals[:2]))
        print(f"{name}: {found:.0f}; random {random:.0f}, best rival {max(rivals)}")
    print(f"{np.mean(ratios):.2f} times the better simple rule")


def blocks(_):
    """Tests to reach a Rand index of 0.9, the random start included. The probe is not told k."""

    def needed(whole, labels, choose, seed):
        pairs = whole.possible
        seen = hs.networks.designs.Dyad(0.02).simulate(whole, None, seed)
        while seen.n_unobserved:
            model = hs.BlockModel(k=labels.max() + 1, sampling="dyad", restarts=0).fit(seen)
            if rand_index(labels, model.labels_) >= 0.9:
                break
            tested = whole.pair_matrix(*choose(seen, round(0.01 * pairs.size))[:2])
            seen = whole.seeing(
                replace(seen.observed, exceptions=seen.observed.exceptions + tested)
            )
        return seen.observed.size

    for n, k, inside, between in (
        (400, 2, 0.12, 0.03),
        (300, 3, 0.3, 0.05),
        (400, 4, 0.5, 0.2),
        (400, 6, 0.5, 0.05),
    ):
        counts = []
        for seed in range(3):
            whole, labels, _ = hs.simulate_blocks(
                n, between + (inside - between) * np.eye(k), random_state=seed
            )
            rules = (
                lambda seen, batch: next_batch(seen, batch, "blocks", None, None, 0).pairs,
                lambda seen, batch: at_random(
                    seen.candidates, batch, np.random.default_rng(seen.n_links)
                ),
            )
            counts.append([needed(whole, labels, rule, seed) for rule in rules])
        ours, random = np.mean(counts, axis=0)
        print(f"n = {n}, k = {k}: {ours:.0f} tests against {random:.0f}, {ours / random:.0%}")


if __name__ == "__main__":
    run_parts(__doc__, [links, blocks])
