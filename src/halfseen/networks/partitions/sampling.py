"""How sure each node's community is: Gibbs sampling from the partitions that the search found."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel, routine
from halfseen.core.notes import stage
from halfseen.core.parallel import run_threads
from halfseen.core.random import INCREMENT, mix
from halfseen.networks.partitions.agreement import matches, weights_of_fits
from halfseen.networks.partitions.evidence import Partition
from halfseen.networks.partitions.leiden import size_of
from halfseen.networks.partitions.moves import add_mass, clear, exposure_to, gather
from halfseen.networks.partitions.network import NODES, Network, group_totals, renumbered

_SLOTS = 6  # tallies for each node: its first five likely communities, and all the rest
_UNLINKED = 8  # groups weighed at each visit besides those that the node links to
_SURE = 0.999  # a node this sure is visited only now and then
_LIKELY = 0.15  # a group less likely than this would take a slot for nothing
_REST = 8  # sweeps between those visits
_NEGLIGIBLE = -12.0  # log odds
_WORK = 4e6  # entries read by one chain, if no node is sure
_FEWEST_SWEEPS = 8  # each adds probabilities, not one draw, so a few give a fair figure
_MOST_SWEEPS = 300  # which fix a confidence to about 0.01
_OTHER_CHAINS = 3  # from the next best starts


class Terms(NamedTuple):
    """A node's log odds for each group, for each link and unit of exposure to it, and at all."""

    per_link: Floats
    per_exposure: Floats
    prior: Floats


def likeliest(fits: list[Partition]) -> tuple[Ints, Floats]:
    """Each node's likeliest group of the first fit, and the probability of it over all the fits.

    The streams of random numbers are fixed, so that the labels depend on the first fit alone.
    """
    fits = fits[: 1 + _OTHER_CHAINS]
    best, n = fits[0], fits[0].network.n
    weights = weights_of_fits(np.array([fit.score for fit in fits]), n)
    used = np.flatnonzero(weights)
    chains = run_threads(lambda at: _chain(fits[at], best, int(at)), used)
    groups, shares = chains[0]
    slot = shares[:, :-1].argmax(axis=1)[:, None]
    labels = np.take_along_axis(groups, slot, 1)[:, 0]
    labels = np.where(labels < best.k, labels, best.labels)
    agreeing = [
        np.where(groups == labels[:, None], shares, 0).sum(axis=1) for groups, shares in chains
    ]
    return labels, np.asarray(weights[used] @ agreeing).clip(0, 1)


def _chain(start: Partition, best: Partition, stream: int) -> tuple[Ints, Floats]:
    """Each node's commonest groups, as the best fit numbers them, and its share of time in each."""
    stage("Measuring confidence")
    network = start.weighed
    sweeps = int(np.clip(_WORK / size_of(network), _FEWEST_SWEEPS, _MOST_SWEEPS))
    alias = matches(start.labels, best.labels, best.score - start.score)
    labels, terms, pull = start.labels.copy(), _terms(start), network.mass @ network.coupling
    mass = group_totals(network, labels, start.k)[0]
    # The rates of the best partition are too sharp, so a long chain first fits them again.
    rounds = [sweeps // 8, sweeps // 8, sweeps] if sweeps > 2 * _FEWEST_SWEEPS else [sweeps]
    for turn, length in enumerate(rounds):
        if turn:
            terms = _refitted(terms, replace(start, labels=renumbered(labels)), labels)
        seed = np.uint64(len(rounds) * stream + turn)
        groups, shares = _sample(network, pull, labels, mass, terms, length, seed)
    return alias[groups], shares / shares.sum(axis=1, keepdims=True)


def _terms(partition: Partition) -> Terms:
    rates, outside = partition.rates, partition.prices.outside
    sizes = partition.inside[:, NODES]
    discount = (
        partition.prices.discount / (1 + sizes / partition.prices.small) ** 2
    )  # the slope of the search's own
    return Terms(np.log(rates / outside), rates - outside, np.log(sizes) + discount)


def _refitted(terms: Terms, drawn: Partition, labels: Ints) -> Terms:
    """The terms of a drawn partition. A group that it left empty keeps its old ones."""
    used, refitted = np.bincount(labels, minlength=len(terms.prior)) > 0, Terms(*np.array(terms))
    for column, new in zip(refitted, _terms(drawn) if drawn.k > 1 else (), strict=False):
        column[used] = new
    return refitted


@routine
def _remember(groups: Ints, shares: Floats, i: int, group: int, share: float, likely: bool) -> None:
    """Add to a node's tally for a group, which gets a free slot if it is `likely`."""
    slot = 0
    while slot < _SLOTS - 1 and groups[i, slot] != group and shares[i, slot] > 0:
        slot += 1
    if slot < _SLOTS - 1 and likely:
        groups[i, slot] = group
    shares[i, slot if groups[i, slot] == group else _SLOTS - 1] += share


@kernel(fastmath=True)
def _sample(
    network: Network, pull: Floats, labels: Ints, mass: Floats, terms: Terms, sweeps: int,
    seed: np.uint64,
) -> tuple[Ints, Floats]:  # fmt: skip
    """Draw the labels anew, in place. Returns each node's usual groups, and its time in each."""
    n, k, state = len(labels), len(terms.prior), mix(seed)
    groups, shares = np.full((n, _SLOTS), k, np.int32), np.zeros((n, _SLOTS), np.float32)
    linked, bonus, listed = (
        np.zeros(k, np.float32),
        np.zeros(k, np.float32),
        np.zeros(k, np.float32),
    )
    met, unused = np.empty(n + _UNLINKED + 2, np.int32), np.empty(n + 1, np.int32)
    odds, due = np.empty(n + _UNLINKED + 2), np.zeros(n, np.int32)
    unlinked = min(k, _UNLINKED)
    stands_for = math.log(k / unlinked)
    for sweep in range(sweeps):
        for i in range(n):
            if due[i] > sweep:
                continue
            old, state = labels[i], state + INCREMENT
            bits = mix(state)
            count = gather(network.links, i, labels, linked, met)
            gather(network.bonus, i, labels, bonus, unused)
            gather(network.listed, i, labels, listed, unused)
            add_mass(mass, old, network.mass, i, -1.0)
            if linked[old] == 0:
                met[count], count = old, count + 1
            certain, first = count, np.int64(bits >> np.uint64(40))
            for step in range(unlinked):
                group = (first + step) % k
                if linked[group] == 0 and group != old:
                    met[count], count = group, count + 1
            top = -1e30
            for at in range(count):
                group = met[at]
                exposure = listed[group] + exposure_to(pull, i, mass, group)
                odds[at] = terms.prior[group] + bonus[group] + (stands_for if at >= certain else 0)
                odds[at] += linked[group] * terms.per_link[group]
                odds[at] -= exposure * terms.per_exposure[group]
                top, linked[group] = max(top, odds[at]), 0
            clear(network.bonus, i, labels, bonus)
            clear(network.listed, i, labels, listed)
            total = 0.0
            for at in range(count):
                odds[at] = math.exp(odds[at] - top) if odds[at] > top + _NEGLIGIBLE else 0.0
                total += odds[at]
            rest = min(_REST, sweeps - sweep) if _SURE * total < 1 else 1
            left, due[i] = total * np.float64(bits & np.uint64(2**32 - 1)) / 2**32, sweep + rest
            for at in range(count):
                if 0 <= left < odds[at]:
                    labels[i] = met[at]
                left -= odds[at]
                if odds[at] > 0:
                    # A stand-in for many groups adds to no tally but that of the rest.
                    named = int(met[at]) if at < certain or k == unlinked else -1
                    likely = bool(named >= 0 and odds[at] > _LIKELY * total)
                    _remember(groups, shares, i, named, rest * odds[at] / total, likely)
            add_mass(mass, labels[i], network.mass, i, 1.0)
    return groups, shares
