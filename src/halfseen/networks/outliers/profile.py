"""Whether a node's links, however many, go to the wrong groups.

An ordinary node shares its links among the groups as a Dirichlet-multinomial draw around its own
group's shares. The Dirichlet's concentration is fitted, so that loose-knit groups allow more.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.parallel import over_ranges
from halfseen.networks.outliers.groups import View
from halfseen.networks.outliers.nulls import PRICE, best_law, thinned

# From a plain multinomial down to shares that differ wildly between nodes.
_CONCENTRATIONS = np.append(1e6, 2.0 ** np.arange(11, -0.1, -1))
_MOST_FITTED = 4000  # nodes
# A node that links anywhere has a concentration of this plus one for each group: nearly flat.
_ODD_CONCENTRATION = 3.0
# A group is unusual for a node if it gets under this share of what its size alone would give it.
_UNUSUAL = 0.8
_MOST_FACTORS = 32  # a product of more could overflow, and is no quicker than the Gamma function
_FULL = 0.99  # the highest density, so that the chances are finite
_NEWTON_STEPS = 4  # even a node that links to most of its group needs no more
_CLOSE_ENOUGH = 0.02  # of a node's degree
_FEW = 16  # of the groups that get the same number of links below this, only the rarest is tested
_LEAST_LOG_CHANCE = -80.0  # beside a node's likeliest law; float32 holds no less
_LEAST_PRODUCT = 1e-150  # a chance goes into its logarithm here, well before it could underflow


class _Tables(NamedTuple):
    links: Floats
    exposure: Floats
    degree: Floats
    labels: Ints
    counted: Floats  # 1 for a member of its group
    weight: Floats
    group_links: Floats
    group_exposure: Floats
    group_weight: Floats  # of a mean member
    partner_weight: Floats
    evenness: int  # of the partners: 4, or 1 if their weights have a heavy tail


def log_p_values(view: View, sides: list[Mask]) -> Floats:
    """For too many links to any one group, or to the unusual groups together."""
    labels, counted = view.labels, view.member.astype(float)
    tables = _Tables(
        view.links, view.exposure, view.degree, labels, counted, view.weight, *view.totals,
        *view.mean_weights, 1 if _has_heavy_tail(view) else 4,
    )  # fmt: skip
    concentrations, found = np.empty(len(labels)), np.zeros(len(labels))
    for side in sides:
        by_group = _concentrations(view, tables, np.flatnonzero(side & view.member))
        concentrations[side] = by_group[labels[side]]

    def test(lo: int, hi: int) -> None:
        _tails(tables, concentrations, lo, hi, found, np.empty(len(view.rates)), np.empty(_FEW))

    over_ranges(test, len(found), 8192)
    return found


def _has_heavy_tail(view: View) -> bool:
    """Whether the partners' weights vary inside their groups by more than their mean."""
    relative = view.partner_weight / view.mean_weights[1][view.labels]
    return bool(view.member.any() and relative[view.member].var() > 1)


def _concentrations(view: View, tables: _Tables, nodes: Ints) -> Floats:
    """By group: the one that suits all these nodes, or the group's own where clearly looser."""
    nodes = thinned(nodes[view.degree[nodes] > 1], _MOST_FITTED)
    k, size = len(view.rates), len(_CONCENTRATIONS) + 1
    logs = np.zeros((len(nodes), size))
    _likelihoods(tables, nodes, _CONCENTRATIONS, logs, np.empty(k), np.empty((3, size)))
    logs -= logs.max(axis=1, keepdims=True)
    chances = np.exp(np.maximum(logs, _LEAST_LOG_CHANCE).astype(np.float32))
    tally = np.zeros((k, len(nodes)), np.float32)
    tally[view.labels[nodes], np.arange(len(nodes))] = 1
    # The first candidate is the plain multinomial, which has no parameter to pay for.
    prices = np.append(0, np.full(len(_CONCENTRATIONS) - 1, PRICE))
    best = best_law(tally, chances[:, :-1], chances[:, -1], prices)
    looser = best.by_group[:, best.law :]
    looser[:, 1:] -= PRICE
    return np.asarray(_CONCENTRATIONS[best.law + looser.argmax(axis=1)])


@kernel(fastmath=True, **NO_HEAP)
def _usual_shares(tables: _Tables, i: int, shares: Floats) -> float:
    """Fills in the shares of node i's group, less i itself; returns the links behind them."""
    a, own, known, total = tables.labels[i], tables.counted[i], 0.0, 1e-300
    for b in range(len(shares)):
        links = max(tables.group_links[a, b] - own * tables.links[i, b], 1e-6)
        whole = tables.group_exposure[a, b]
        exposure = max(whole - own * tables.weight[i] * tables.exposure[i, b], 1e-3 * whole)
        shares[b] = tables.exposure[i, b] * links / exposure
        known += links
        total += shares[b]
    if tables.weight[i] > tables.group_weight[a]:
        total = _saturate(tables, i, shares)
    for b in range(len(shares)):
        shares[b] /= total
    return known


@kernel(fastmath=True, **NO_HEAP)
def _saturate(tables: _Tables, i: int, shares: Floats) -> float:
    """A node with many links runs out of partners at home, so that more of its links go away.

    It has some number of times a usual member's chances to link: as many as give it its degree.
    Partners differ, and the popular ones run out first. So x chances at a pair give no link with
    probability (1 + x / a)⁻ᵃ, where a is their evenness. Equal partners would give exp(−x).
    """
    usual, a = tables.group_weight[tables.labels[i]], tables.evenness
    for b in range(len(shares)):  # until the last loop, they hold a usual member's x / a
        density = min(usual * shares[b] / (_partners(tables, i, b) + 1e-300), _FULL)
        shares[b] = 1 / (1 - density if a == 1 else math.sqrt(math.sqrt(1 - density))) - 1
    times = tables.weight[i] / usual
    for _ in range(_NEWTON_STEPS):
        short, slope = tables.degree[i], 1e-300
        for b in range(len(shares)):
            root = 1 / (1 + times * shares[b])
            unlinked = root if a == 1 else root**4
            short -= _partners(tables, i, b) * (1 - unlinked)
            slope += _partners(tables, i, b) * a * shares[b] * root * unlinked
        if short < _CLOSE_ENOUGH * tables.degree[i]:
            break
        times += short / slope
    total = 1e-300
    for b in range(len(shares)):
        root = 1 / (1 + times * shares[b])
        shares[b] = _partners(tables, i, b) * (1 - (root if a == 1 else root**4))
        total += shares[b]
    return total


@routine
def _partners(tables: _Tables, i: int, b: int) -> float:
    """About how many members of group b were observed with node i."""
    return np.float64(tables.exposure[i, b] / tables.partner_weight[b])


@kernel(fastmath=True, **NO_HEAP)
def _log_rising(start: float, count: float) -> float:
    """log of start × (start + 1) × ..., with `count` factors."""
    if count > _MOST_FACTORS:
        return math.lgamma(start + count) - math.lgamma(start)
    product = 1.0
    for step in range(int(count)):
        product *= start + step
    return math.log(product)


@kernel(fastmath=True, **NO_HEAP)
def _likelihoods(
    tables: _Tables, nodes: Ints, concentrations: Floats, logs: Floats, shares: Floats, room: Floats
) -> None:
    """Add to `logs`, by node and concentration. The last column is for a node that links anywhere.

    The links are drawn one by one from Pólya's urn, for all the concentrations at once.
    """
    odd, whole, part, chance = len(concentrations), room[0], room[1], room[2]
    for row in range(len(nodes)):
        i = nodes[row]
        known, reach, drawn = _usual_shares(tables, i, shares), 1e-300, 0.0
        for b in range(len(shares)):
            reach += tables.exposure[i, b]
        for at in range(odd):
            whole[at], chance[at] = 1 / (1 / concentrations[at] + 1 / known), 1.0
        whole[odd], chance[odd] = _ODD_CONCENTRATION + len(shares), 1.0
        for b in range(len(shares)):
            if tables.links[i, b] == 0:
                continue
            for at in range(odd):
                part[at] = whole[at] * shares[b] + 1e-12
            part[odd] = whole[odd] * tables.exposure[i, b] / reach + 1e-12
            for step in range(int(tables.links[i, b])):
                for at in range(odd + 1):
                    chance[at] *= (part[at] + step) / (whole[at] + drawn)
                drawn += 1
                if chance[0] < _LEAST_PRODUCT or chance[odd] < _LEAST_PRODUCT:
                    for at in range(odd + 1):
                        logs[row, at] += math.log(chance[at] + 1e-300)
                        chance[at] = 1.0
        for at in range(odd + 1):
            logs[row, at] += math.log(chance[at] + 1e-300)


@kernel(fastmath=True, **NO_HEAP)
def beta_binomial_tail(x: float, n: float, share: float, concentration: float) -> float:
    """log P(X > x), a tie counting half, for X of mean n × share. 0 unless x is above that."""
    if x <= n * share:
        return 0.0
    a, b = max(concentration * share, 1e-12), max(concentration * (1 - share), 1e-12)
    first = _log_rising(n - x + 1, x) - _log_rising(1.0, x)
    first += _log_rising(a, x) + _log_rising(b, n - x) - _log_rising(a + b, n)
    total, term = 0.5, 1.0
    while x < n and term > 1e-9 * total:
        term *= (n - x) * (x + a) / ((x + 1) * (n - x - 1 + b))
        total += term
        x += 1
    return first + math.log(total)


@kernel(fastmath=True, **NO_HEAP)
def _tails(
    tables: _Tables, concentrations: Floats, lo: int, hi: int, found: Floats, shares: Floats,
    rarest: Floats,
) -> None:  # fmt: skip
    for i in range(lo, hi):
        known, degree = _usual_shares(tables, i, shares), tables.degree[i]
        # The group's shares are themselves estimated from `known` links, which loosens the law.
        concentration = 1 / (1 / concentrations[i] + 1 / known)
        reach = pairs = 0.0
        for b in range(len(shares)):
            reach += tables.exposure[i, b]
            pairs += _partners(tables, i, b)
        home, most = 0, shares[0]
        for b in range(len(shares)):
            if shares[b] > most:
                home, most = b, shares[b]
        # No node is odd for keeping to its main group, unless that group leads only by its size.
        if most * pairs < _UNUSUAL * _partners(tables, i, home):
            home = -1
        least = away_links = away_share = 0.0
        cells = away_cells = 0
        for b in range(len(shares)):
            is_away = (shares[b] > 0) & (shares[b] * reach < _UNUSUAL * tables.exposure[i, b])
            cells += 1 if (shares[b] > 0) & (b != home) else 0
            away_cells += 1 if is_away else 0
            away_links += tables.links[i, b] if is_away else 0.0
            away_share += shares[b] if is_away else 0.0
        for count in range(_FEW):
            rarest[count] = 1.0
        for b in range(len(shares)):
            links = np.float64(tables.links[i, b])
            if links > 0 and shares[b] > 0 and b != home:
                if links < _FEW:
                    rarest[int(links)] = min(rarest[int(links)], shares[b])
                else:
                    least = min(least, beta_binomial_tail(links, degree, shares[b], concentration))
        share = 1.0
        for count in range(_FEW - 1, 0, -1):
            if rarest[count] < share:  # or else a rarer group got more links, which is odder
                share = rarest[count]
                least = min(least, beta_binomial_tail(float(count), degree, share, concentration))
        least += math.log(max(cells, 1))  # Bonferroni's correction, and again below
        if away_cells > 1:
            away = beta_binomial_tail(away_links, degree, away_share, concentration)
            least = min(least, away) + math.log(2)
        found[i] = min(least, 0.0)
