"""What makes an outlier odd: its links by block beside a typical node's, and its kind."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from halfseen.core.arrays import Floats
from halfseen.networks.outliers import groups
from halfseen.networks.outliers.inliers import Separated

# The share of a node's links that another block, or everyone, may account for.
_BLENDS = np.linspace(0, 0.9, 10)[:, None, None]
_MOST_JOINED = 3  # a node that needs more blocks than this to explain it links all over
_GIANT = 4.0  # times the typical degree: such a node is mixed only if it keeps to two blocks
_MANY = np.log(0.05)  # a degree with a smaller p-value makes a hub
_ONE_WAY = 0.2  # of the typical number of links in the other direction
_MAIN_SHARE = 0.1  # of a hub's links, for a block to be named in `between`
_MOST_NAMED = 4  # blocks in `between`


class Portrait(NamedTuple):
    kind: str  # hub, mixed or other
    block: int  # the block whose nodes it is most like
    between: list[int]  # the blocks that it joins or, failing that, links to most
    incoming: bool  # in a directed network, whether these are its incoming links
    links: Floats  # to each block's inliers
    typical: Floats  # the same for a typical node of its block, with the same pairs observed
    opposite: tuple[float, float] | None  # if directed, the totals of both in the other direction


def portraits(fit: Separated) -> list[Portrait]:
    """One for each flagged node, in their order."""
    many = fit.scores.log_p_degree < _MANY
    return [_portrait(node, fit.views, many[node]) for node in fit.flagged]


def _portrait(node: int, views: list[groups.View], many: bool) -> Portrait:
    """In a directed network, of the direction in which the node has more links to explain."""
    block = int(views[0].labels[node])
    links = np.array([view.links[node] for view in views], float)
    usual = np.array([view.exposure[node] * view.rates[block] for view in views]) + 1e-12
    usual *= np.array([[view.typical.degree[node]] for view in views]) / usual.sum(axis=1)[:, None]
    surplus = np.where(links > usual, xlogy(links, links / usual) - links + usual, 0).sum(axis=1)
    at = int(surplus.argmax())
    view = views[at]
    kind, between = _kind(links[at], usual[at], view.exposure[node], view.rates, block, many)
    opposite = (links[1 - at].sum(), usual[1 - at].sum()) if len(views) == 2 else None
    if kind == "mixed" and opposite and opposite[0] + 1 < _ONE_WAY * opposite[1]:
        kind = "other"  # it joins nothing, since hardly a link runs back
    return Portrait(kind, block, between, bool(at), links[at], usual[at], opposite)


def _kind(
    links: Floats, usual: Floats, exposure: Floats, rates: Floats, own: int, many: bool
) -> tuple[str, list[int]]:
    """Explain the links as a blend of the node's own block with everyone, or with a few others."""
    shares = np.vstack([rates * exposure, exposure]) + 1e-12
    shares = (shares / shares.sum(axis=1, keepdims=True))[:, links > 0]
    counts, price = links[links > 0], np.log(len(rates))
    blend, joined = shares[own], [own]
    best = counts @ np.log(blend)
    with_everyone = (np.log((1 - _BLENDS) * blend + _BLENDS * shares[-1:]) @ counts).max()
    while len(joined) <= _MOST_JOINED:
        blends = (1 - _BLENDS) * blend + _BLENDS * shares[:-1]
        fits = np.log(blends) @ counts - price
        weight, block = np.unravel_index(fits.argmax(), fits.shape)
        if fits.max() <= best or block in joined:
            break
        blend, best = blends[weight, block], fits.max() + price
        joined.append(int(block))
    # How far the few blocks beat everyone, once each block joined is paid for.
    margin = best - price * (len(joined) - 1) - with_everyone
    # With just two blocks the two explanations tie, and the degree decides: a node with many links
    # is mixed only if the blocks win outright, and any other unless they lose by over one price.
    needed = 0 if many else -price - 1
    # Links to the remaining blocks spill over if they are twice the usual, and two more.
    elsewhere = ~np.isin(np.arange(len(links)), joined)
    spills = len(joined) > 2 or links[elsewhere].sum() > 2 * usual[elsewhere].sum() + 2
    giant = many and spills and links.sum() > _GIANT * usual.sum()
    if not giant and 1 < len(joined) <= _MOST_JOINED and margin > needed:
        return "mixed", sorted(joined)
    main = np.argsort(-links, kind="stable")[:_MOST_NAMED]
    main = main[links[main] >= max(1, min(_MAIN_SHARE * links.sum(), links.max()))]
    return "hub" if many else "other", sorted(main.tolist())
