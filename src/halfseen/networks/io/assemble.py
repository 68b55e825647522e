"""Marked pairs and the user's options to a Graph."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE, UNSAMPLED, Graph, possible_pairs
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.nodes import Nodes
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.storing import in_smallest_form
from halfseen.networks.io import node_tables
from halfseen.networks.io.edge_lists import PairList, pair_list
from halfseen.networks.io.listing import Listing, Options
from halfseen.tables import Table


def assemble(found: Listing, options: Options, keep_order: bool) -> Graph:
    if not len(found.i) and not len(found.nodes):
        raise InputError(f"{found.name} lists no links. Each row needs a pair of linked nodes.")
    if options.bipartite and found.second_side is None:
        found = node_tables.with_sides(found)
    bipartite = found.second_side is not None
    directed = not bipartite and (found.directed if options.directed is None else options.directed)
    if found.directed and not directed:
        note(f"{found.name} declares itself directed, and was read without its directions.")
    untested = (
        None if options.unobserved is None else pair_list(options.unobserved, known=found.nodes)
    )
    table = None if options.nodes is None else node_tables.node_table(options.nodes, found.nodes)
    found, names = _all_nodes(found, untested, table, keep_order)
    n = len(names.series)
    _note_lookalikes(names.series)
    covariates, sampled = _node_facts(table, names)
    possible = PairSet(
        (np.zeros(n) if names.second_side is None else SECOND_SIDE * names.second_side).astype(
            np.int32
        ),
        possible_pairs(bipartite),
        sparse.from_keys(np.empty(0, np.int64), n, True),
        directed,
    )
    keys = sparse.pair_keys(found.i, found.j, n, directed)
    usable = possible.contains(found.i, found.j)
    marks = np.ones(len(keys), np.float32) if found.marks is None else found.marks
    if (within := ~usable & (marks == 1) & (found.i != found.j)).any():
        raise InputError(f"{found.where(int(within.argmax()))}: this link lies within one side.")
    links, non_links = (sparse.distinct(keys[usable & (marks == mark)]) for mark in (1, 0))
    if found.directed and not directed:
        non_links = np.setdiff1d(non_links, links, assume_unique=True)
    _refuse_both_ways(found, keys, marks, np.intersect1d(links, non_links, assume_unique=True))
    blanks = sparse.distinct(keys[usable & np.isnan(marks)])
    if untested is not None:
        more = _untested_keys(untested, names, possible, found, keys)
        blanks = sparse.distinct(np.append(blanks, more))
    tested = sparse.distinct(np.append(links, non_links)) if len(non_links) else links
    blanks = np.setdiff1d(blanks, tested, assume_unique=True)  # a later result settles a blank

    declared = untested is not None or sampled is not None
    marked = bool((marks != 1).any())
    unlisted = options.unlisted or (
        "unobserved" if (marks == 0).any() and not declared else "absent"
    )
    unlisted = found.unlisted or unlisted
    if sampled is not None:
        possible = replace(
            possible, classes=(possible.classes + UNSAMPLED * ~sampled).astype(np.int32)
        )
    base = possible.base * (unlisted == "absent") * _surveyed(sampled, links // n, directed)
    counts = (
        1.0 if found.counts is None else _summed(found.counts, keys, links, usable & (marks == 1))
    )
    graph = Graph(
        names,
        sparse.from_keys(links, n, directed, counts),
        _observed(replace(possible, base=base), tested, blanks),
        counts=found.counts is not None,
        covariates=covariates,
        remarks={
            "repeated": int(usable.sum() - len(sparse.distinct(keys[usable]) if marked else links)),
            "self_loops": int((found.i == found.j).sum()),
            "unlisted": None if found.unlisted else {"absent": "non-links"}.get(unlisted, unlisted),
        },
    )
    if not (graph.n_links or graph.n_unobserved):
        raise InputError(f"{found.name} has no links between two different nodes to learn from.")
    if not (graph.n_unobserved or declared or marked or found.unlisted or options.unlisted):
        remarks = graph.remarks | {"unlisted": "no link recorded"}
        return replace(graph, open_world=True, remarks=remarks)
    return in_smallest_form(graph)


def _all_nodes(
    found: Listing, untested: PairList | None, table: Table | None, keep_order: bool
) -> tuple[Listing, Nodes]:
    """Add the nodes that only the other files name."""
    named = [] if untested is None else [untested.source, untested.target]
    if (
        named
        and len(named[0])
        and not any(c.is_in(found.nodes.cast(str).implode()).any() for c in named)
    ):
        raise InputError(
            f"The unobserved pairs ({listing(named[0], 3)}) name no node of {found.name} "
            f"({listing(found.nodes, 3)}). Use the same names in both."
        )
    if table is not None:
        named.append(table.text(table.columns[0]))
    bipartite = found.second_side is not None
    found, side = node_tables.with_more_nodes(found, named, keep_order)
    if not bipartite:
        return found, Nodes(found.nodes.alias("node"))
    so_far = Nodes(found.nodes, side == 1)
    if table is not None and (side < 0).any():
        side = node_tables.sides_from_table(side, table, so_far.find(named[-1]))
    if untested is not None:
        i, j = so_far.locate(untested.source, untested.target, untested.table.where)
        for own, other, usual in ((i, j, 0), (j, i, 1)):
            new = side[own] < 0
            side[own[new]] = np.where(side[other[new]] < 0, usual, 1 - side[other[new]])
    if (side < 0).any():
        raise InputError(
            f"Node {listing(found.nodes.filter(side < 0), 3)} is in no pair, so its side is "
            "unknown. Give the node table a column that names each node's side."
        )
    return found, Nodes(found.nodes.alias("node"), side == 1)


def _note_lookalikes(names: pl.Series) -> None:
    if names.dtype != pl.String:
        return
    names = names.unique(maintain_order=True)
    plain = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars()
    if (alike := plain.is_duplicated()).any():
        first = names.filter(plain == plain.filter(alike)[0])
        note(
            f"{listing(first)} were read as different nodes. They differ only in letter case or "
            f"in the form of a character, as do {alike.sum():,} names in all."
        )


def _node_facts(table: Table | None, names: Nodes) -> tuple[Covariates, Mask | None]:
    if table is None:
        return Covariates(), None
    n, at = len(names.series), names.find(table.text(table.columns[0]))
    flag = table.find("observed")
    columns = [column for column in table.columns[1:] if column != flag]
    covariates = Covariates.from_table(table, columns, at, n)
    if flag is None:
        return covariates, None
    sampled = np.zeros(n, bool)  # a node that only others named was not surveyed
    sampled[at] = table.flags(flag) == 1
    return covariates, sampled


def _surveyed(sampled: Mask | None, link_sources: Ints, directed: bool) -> Any:
    """Which classes of pair a survey of nodes sees."""
    if sampled is None:
        return 1.0
    asked = (np.arange(4) & UNSAMPLED) == 0
    if directed and sampled[link_sources].all():
        return asked[:, None]  # people named only their own outgoing links
    return asked[:, None] | asked


def _observed(default: PairSet, tested: Ints, blanks: Ints) -> PairSet:
    """The default set, with the tested pairs added and the blank ones removed."""
    n, matrices = default.n, []
    for keys, sign in ((tested, 1), (blanks, -1)):
        in_base = default.base[default.classes[keys // n], default.classes[keys % n]] > 0
        matrices.append(sparse.from_keys(keys[in_base == (sign < 0)], n, default.directed, sign))
    return replace(default, exceptions=sparse.tidy(matrices[0] + matrices[1]))


def _summed(counts: Floats, keys: Ints, links: Ints, is_link: Mask) -> Floats:
    return np.bincount(np.searchsorted(links, keys[is_link]), counts[is_link]).astype(float)


def _refuse_both_ways(found: Listing, keys: Ints, marks: Floats, clashes: Ints) -> None:
    if len(clashes):
        one, other = (int(((keys == clashes[0]) & (marks == mark)).argmax()) for mark in (1, 0))
        raise InputError(
            f"The pair {_pair(found, one)} is marked as a link ({found.where(one)}) and as a "
            f"non-link ({found.where(other)}). Keep one of the rows, or say --directed."
        )


def _untested_keys(
    untested: PairList, names: Nodes, possible: PairSet, found: Listing, keys: Ints
) -> Ints:
    i, j = names.locate(untested.source, untested.target, untested.table.where)
    more = sparse.pair_keys(i, j, possible.n, possible.directed)
    usable = possible.contains(i, j)
    if within := int((~usable & (i != j)).sum()):
        note(f"{untested.table.name}: left out {within:,} pairs that lie within one side.")
    # With a status column, results for once-untested pairs may be appended to the edge list.
    if not found.has_status:
        listed = keys if found.marks is None else np.where(found.marks == 1, keys, -1)
        if (clash := usable & np.isin(more, listed)).any():
            row = int(clash.argmax())
            link = int((keys == more[row]).argmax())
            raise InputError(
                f"The pair {_pair(found, link)} is a link ({found.where(link)}) and is unobserved "
                f"({untested.table.where(row)}). Keep it in one of the two."
            )
    return more[usable]


def _pair(found: Listing, row: int) -> str:
    return listing([found.nodes[int(found.i[row])], found.nodes[int(found.j[row])]])
