"""Levels above and below a partition: the same model, fitted between its groups and inside them."""

import numpy as np
from scipy.special import gammaln, xlogy

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.partitions.evidence import CLEAR, label_evidence
from halfseen.networks.partitions.leiden import (
    LARGE,
    by_modularity,
    of_parts,
    roughly_by_modularity,
    size_of,
)
from halfseen.networks.partitions.network import (
    EXPOSURE,
    LINKS,
    NODES,
    Network,
    aggregated,
    filtered,
    group_totals,
    is_inside,
    no_rows,
    renumbered,
    rescaled,
    row_sums,
)
from halfseen.networks.partitions.search import search

_BALANCING_STEPS = 12
_FEWEST_TO_GROUP = 4


def coarser_levels(network: Network, labels: Ints, seed: int) -> list[Ints]:
    """Groups of the groups, then groups of those, while the links between them show any."""
    levels: list[Ints] = []
    groups = labels
    network = network._replace(bonus=no_rows(network.n))
    while True:
        network = aggregated(network, groups)
        linked = np.diff(network.links.start) > 0
        if linked.sum() < _FEWEST_TO_GROUP:
            return levels
        found = search(_among(network, linked), seed, starts=2 if linked.sum() < 1000 else 1)[0]
        if found.k == 1:
            return levels
        groups = np.empty(network.n, np.int32)
        groups[linked] = found.labels
        groups[~linked] = found.k + np.arange((~linked).sum())
        labels = groups[labels]
        levels.append(labels)


def finer_levels(network: Network, labels: Ints, seed: int) -> list[Ints]:
    """The groups cut into parts, then the parts, wherever the links inside them show any."""
    levels, rng = [], np.random.default_rng([seed, 1])
    open_groups = np.ones(labels.max() + 1, bool)
    while open_groups.any():
        inner = _inside_only(network, labels, open_groups)
        if size_of(network) > LARGE:
            parts = roughly_by_modularity(inner, labels)
        else:
            parts = by_modularity(inner, rng)
        parts = _without_strays(inner, labels, parts)
        is_cut = open_groups & (_evidence_for_cuts(inner, labels, parts) > CLEAR)
        if not is_cut.any():
            break
        finer = renumbered(np.where(is_cut[labels], len(is_cut) + parts, labels))
        open_groups = np.bincount(finer, is_cut[labels]) > 0
        levels.append(labels := finer)
    return levels


def _among(groups: Network, linked: Mask) -> Network:
    """The linked groups as plain nodes, with exposures that match their links to each other."""
    place = (np.cumsum(linked) - 1).astype(np.int32)
    rows = []
    for each in (groups.links, groups.listed):
        kept = filtered(each, np.repeat(linked, np.diff(each.start)) & linked[each.other])
        rows.append(
            kept._replace(start=kept.start[np.append(linked, True)], other=place[kept.other])
        )
    inside = np.zeros((linked.sum(), 3))
    inside[:, NODES] = 1
    network = Network(
        rows[0], no_rows(len(inside)), rows[1], groups.mass[linked], groups.coupling, inside
    )
    wanted = row_sums(network.links)
    for _ in range(_BALANCING_STEPS):
        network = rescaled(network, np.sqrt(wanted / network.exposures().clip(1e-12)))
    return rescaled(network, np.full(network.n, np.sqrt(wanted.sum() / network.exposures().sum())))


def _inside_only(network: Network, labels: Ints, open_groups: Mask) -> Network:
    """Every open group as a network of its own, whose exposures add up to its links."""
    links, listed = (
        filtered(
            rows, is_inside(rows, labels) & np.repeat(open_groups[labels], np.diff(rows.start))
        )
        for rows in (network.links, network.listed)
    )
    inner = network._replace(links=links, bonus=no_rows(network.n), listed=listed)
    strength = row_sums(links)
    inner = rescaled(inner, strength / row_sums(network.links))
    inside = group_totals(inner, labels, len(open_groups), strength)[1]
    return rescaled(inner, np.sqrt(inside[:, LINKS] / inside[:, EXPOSURE].clip(1e-12))[labels])


def _without_strays(inner: Network, labels: Ints, parts: Ints) -> Ints:
    """Nodes with no link inside their group join its largest part."""
    order = np.argsort(np.bincount(parts)[parts], kind="stable")
    largest = np.empty(labels.max() + 1, np.int32)
    largest[labels[order]] = parts[order]
    return renumbered(np.where(np.diff(inner.links.start) > 0, parts, largest[labels]))


def _evidence_for_cuts(inner: Network, labels: Ints, parts: Ints) -> Floats:
    """For each group, the log odds of its parts, with one rate inside them and one between."""
    k = labels.max() + 1
    whole, inside = (
        group_totals(inner, labels, k)[1],
        group_totals(inner, parts, parts.max() + 1)[1],
    )
    parent = of_parts(labels, parts)
    links, exposure = (np.bincount(parent, inside[:, column], k) for column in (LINKS, EXPOSURE))
    total, n, count = whole[:, LINKS], whole[:, NODES], np.bincount(parent, minlength=k)
    fitted = xlogy(links, links / exposure.clip(1e-12))
    fitted += xlogy(total - links, (total - links) / (total - exposure).clip(1e-12))
    sizes = np.bincount(parent, gammaln(inside[:, NODES] + 1), k)
    return np.asarray(fitted - np.log1p(total) + label_evidence(n, count, sizes))
