"""What a search is asked for, and the checks on what users give for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.networks.blocks import restarts
from halfseen.networks.blocks.effects import Effects
from halfseen.networks.designs import DESIGNS, Design
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix

MAX_K = 2000  # a sweep costs k² for each node
MAX_MEMBERSHIPS = 2**29  # nodes × k, which is 2 GB
MAX_RESTARTS = 1000
DEFAULT_MOST = 200  # more roles than this can't be read, and are slow to fit
_SEARCH_COPIES = 16  # a free search holds several tables of memberships, some twice as wide


class Range(NamedTuple):
    """The numbers of blocks that may be fitted."""

    fewest: int
    most: int
    by_side: tuple[int, int] | None = None


class Start(NamedTuple):
    """Labels to resume from."""

    labels: Ints
    goes_on: bool  # whether blocks are split and merged too


@dataclass(frozen=True)
class Request:
    graph: Graph  # with a link of 1 at every tie
    strengths: Matrix | None
    k: Range
    every_k: bool
    families: tuple[bool, ...]  # whether degree-corrected
    design: Design | None  # None to choose one
    effects: Effects | None
    restarts: int
    seed: int
    start: Start | None = None


def range_of(k: Any, graph: Graph) -> Range:
    n, least = graph.n_nodes, 2 if graph.bipartite else 1
    if k is None:
        most = min(DEFAULT_MOST, n // 2, MAX_MEMBERSHIPS // _SEARCH_COPIES // n)
        return Range(least, max(least, most))
    if isinstance(k, Mapping):
        by_side = _by_side(k, graph)
        return range_of(sum(by_side), graph)._replace(by_side=by_side)
    ends = [k] if isinstance(k, int | float | np.number) else list(k)
    if not ends or not all(isinstance(end, int | np.integer) for end in ends):
        raise InputError(f"k must be a whole number or a range of them, not {k!r}.")
    fewest, most, limit = int(ends[0]), int(ends[-1]), min(MAX_K, MAX_MEMBERSHIPS // n)
    if fewest > n:
        raise InputError(f"k = {fewest} is more than the {n} nodes. Ask for fewer blocks.")
    if not 1 <= fewest <= most or not least <= min(most, n) <= limit:
        raise InputError(
            f"For this network k must lie between {least} and {min(n, limit)}, in rising order."
        )
    return Range(max(fewest, least), min(most, n))


def _by_side(k: Mapping[Any, Any], graph: Graph) -> tuple[int, int]:
    if (second := graph.names.second_side) is None:
        raise InputError(
            "A k for each side is for a bipartite network. If this is one, say "
            f"{option('bipartite', True)}; otherwise give one number, or a range."
        )
    if set(k) != {"source", "target"}:
        raise InputError(f"A k for each side has the keys 'source' and 'target', not {listing(k)}.")
    for side, nodes in (("source", int((~second).sum())), ("target", int(second.sum()))):
        if not isinstance(k[side], int | np.integer) or not 1 <= k[side] <= nodes:
            raise InputError(
                f"The {side} side has {nodes:,} nodes, so its k must be a whole number from 1 to "
                f"{nodes:,}, not {k[side]!r}."
            )
    return int(k["source"]), int(k["target"])


def restarts_for(given: int | None, graph: Graph) -> int:
    if given is None:
        return restarts.by_default(graph.n_nodes)
    if given not in range(MAX_RESTARTS + 1):
        raise InputError(
            f"{option('restarts')} must be a whole number from 0 to {MAX_RESTARTS:,}, "
            f"not {given!r}."
        )
    return int(given)


def design_for(graph: Graph, name: str) -> Design:
    if name not in DESIGNS:
        raise InputError(f"No sampling design {name!r}. Choose from {listing(['auto', *DESIGNS])}.")
    kind = DESIGNS[name]
    if not graph.n_unobserved and not kind.at_random:
        raise InputError(
            f"{name} needs unobserved pairs, and there are none. See {option('unobserved')}."
        )
    if kind.by_node and graph.sampled is None and graph.n_unobserved:
        raise InputError(
            f"{name} is for a network sampled by node, and this one's gaps are not. Give "
            f"{option('nodes')} a table with an `observed` column."
        )
    if graph.sampled is not None and not (kind.by_node or kind.at_random):
        raise InputError(f"This network was sampled by node, so {name} can't describe it.")
    if kind.needs_covariates and not graph.covariates.names:
        raise InputError(f"{name} needs covariates. Give {option('nodes')} a table that has some.")
    return kind()
