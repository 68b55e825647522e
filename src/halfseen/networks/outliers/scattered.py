"""A block for the nodes that link anywhere. They are too few for a split to find.

Left in an ordinary block, such a node draws its partners with few links in after it, and then
looks more at home than it is.
"""

import numpy as np

from halfseen.core.arrays import Floats, Ints, renumbered
from halfseen.networks.blocks.em import Fit
from halfseen.networks.outliers.groups import Direction

# The nats by which linking anywhere must explain a node better than its block does. It is a little
# less than the price of a rare label, since the node's partners have yet to leave.
_EVIDENCE = 5.0
_FEWEST = 5  # nodes; fewer could not pay for a block
_PRIOR_LINKS = 0.5  # between any two blocks


def set_apart(fit: Fit, ways: list[Direction]) -> Ints | None:
    """The labels with those nodes in a new block, one for each side. None if they are too few."""
    tables = fit.links, fit.links.T
    evidence = sum(_evidence(fit, way, table) for way, table in zip(ways, tables, strict=False))
    scattered = np.flatnonzero(evidence > _EVIDENCE)
    if len(scattered) < _FEWEST:
        return None
    labels = fit.labels.copy()
    labels[scattered] = fit.k + fit.problem.side[scattered]
    return renumbered(labels)


def _evidence(fit: Fit, way: Direction, links: Floats) -> Floats:
    """Each node's log odds of drawing its partners as its whole side does, and not its block."""
    links = links + _PRIOR_LINKS
    whole_side = (fit.block_side[:, None] == fit.block_side) @ links
    log_odds = np.log(whole_side / whole_side.sum(axis=1, keepdims=True))
    log_odds -= np.log(links / links.sum(axis=1, keepdims=True))
    start, partner, _ = way.links
    labels = fit.labels.astype(np.int32)
    pairs = np.repeat(labels * np.int32(fit.k), np.diff(start)) + labels[partner]
    return np.asarray(np.diff(np.append(0, np.cumsum(log_odds.take(pairs)))[start]))
