"""The nodes that belong to more than one community."""

import numpy as np
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse
from halfseen.networks.graph.pairs import indicator
from halfseen.networks.graph.sparse import Matrix, Rows
from halfseen.networks.partitions.evidence import CLEAR, Partition
from halfseen.networks.partitions.network import LINKS, NODES, group_totals

_FEWEST_LINKS = 2  # one link is a bridge, not a membership
_LIKE_A_MEMBER = 0.5  # of the inside links of the community's average member


def other_communities(partition: Partition) -> tuple[Ints, Ints, Floats]:
    """Each node's other communities, with its links into them.

    A node is also in a community if it has far more links into it than the rate between
    communities explains, and at least half as many as a member has.
    """
    network, labels, k = partition.network, partition.labels, partition.k

    def by_group(rows: Rows) -> Matrix:
        matrix = csr_array((rows.value, rows.other, rows.start), shape=(network.n, network.n))
        return sparse.tidy(matrix @ sparse.tidy(indicator(labels, k)))

    nodes, groups, links = sparse.entries(by_group(network.links), True)
    usual = 2 * partition.inside[:, LINKS] / partition.inside[:, NODES]
    enough = (groups != labels[nodes]) & (
        links >= (_LIKE_A_MEMBER * usual).clip(_FEWEST_LINKS)[groups]
    )
    nodes, groups, links = nodes[enough], groups[enough], links[enough].astype(float)
    pull = group_totals(network, labels, k)[0] @ network.coupling
    exposure = np.einsum("ic,ic->i", network.mass[nodes], pull[groups])
    exposure += sparse.lookup(by_group(network.listed), nodes, groups)
    expected = partition.mean_rates[1] * exposure.clip(1e-12)
    log_ratio = links * np.log(links / expected) - (links - expected)
    # Each node has k chances to look like a member by luck.
    clear = (links > expected) & (log_ratio > CLEAR + np.log(k))
    return nodes[clear], groups[clear], links[clear]
