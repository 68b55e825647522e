"""A listing, the files beside it and the user's options to a graph."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE, UNSAMPLED, Graph, possible_pairs
from halfseen.networks.graph.nodes import Nodes, in_natural_order, positions
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.side_data import Events
from halfseen.networks.graph.storing import in_smallest_form
from halfseen.networks.io.listing import Listing
from halfseen.networks.io.names import point_out_lookalikes
from halfseen.networks.io.node_tables import find_on_one_side, node_facts, node_table, several
from halfseen.networks.io.options import Options
from halfseen.networks.io.pair_lists import PairList, pair_list
from halfseen.networks.io.side_data import read_features, read_similarity
from halfseen.networks.io.sides import sides_from_table, with_sides
from halfseen.tables import Table


def assemble(found: Listing, options: Options, keep_order: bool) -> Graph:
    """The graph of a listing and the files beside it. Nodes are sorted unless `keep_order`."""
    if not len(found.i) and not len(found.nodes):
        raise InputError(f"{found.name} lists no links. Each row needs a pair of linked nodes.")
    if options.bipartite and found.second_side is None:
        found = with_sides(found)
    found, directed = _with_directions(found, options)
    untested = None if options.unobserved is None else pair_list(options.unobserved, found.nodes)
    tables = [node_table(source, found.nodes, options) for source in several(options.nodes)]
    found = _with_all_nodes(found, untested, tables)
    found = found if keep_order else found.in_natural_order()
    point_out_lookalikes(found.nodes)
    series = found.nodes.cast(pl.String) if found.as_text else found.nodes
    names = Nodes(series.alias("node"), found.second_side)
    facts, sampled = node_facts([*filter(None, [found.attributes]), *tables], names, options)
    graph = _marked_graph(found, names, directed, untested, sampled, options)
    return replace(
        graph,
        features=None if options.features is None else read_features(options.features, names),
        similarities=tuple(read_similarity(each, names) for each in several(options.similarity)),
        **facts,
    )


def _with_directions(found: Listing, options: Options) -> tuple[Listing, bool]:
    """Whether the network is directed. If so, its undirected edges are listed both ways."""
    one_way, may_be = found.one_way, found.second_side is None and options.directed is not False
    if one_way is None or not one_way.any():
        return found, may_be and bool(options.directed)
    if not may_be:
        note(f"{found.name} declares itself directed, and was read without its directions.")
        return found, False
    if not one_way.all():
        note(f"{found.name}: each undirected edge ({(~one_way).sum():,}) is read as two arcs.")
        count = len(one_way)
        found = found.take(np.append(np.arange(count), np.flatnonzero(~one_way)))
        found.i[count:], found.j[count:] = found.j[count:], found.i[count:].copy()
    if options.directed is None and found.times is None and _is_symmetric(found):
        note(
            f"{found.name} declares itself directed, but every arc has its reverse, so it is read "
            f"as undirected. {option('directed', True)} keeps the arcs."
        )
        return found.take(np.flatnonzero(found.i <= found.j)), False
    return found, True


def _is_symmetric(found: Listing) -> bool:
    n, i, j = len(found.nodes), found.i, found.j
    arcs, reversed_arcs = sparse.pair_keys(i, j, n, True), sparse.pair_keys(j, i, n, True)
    one, other = np.argsort(arcs, kind="stable"), np.argsort(reversed_arcs, kind="stable")
    values = [each for each in (found.marks, found.counts, found.weights) if each is not None]
    return np.array_equal(arcs[one], reversed_arcs[other]) and all(
        np.array_equal(each[one], each[other], equal_nan=True) for each in values
    )


def _with_all_nodes(found: Listing, untested: PairList | None, tables: list[Table]) -> Listing:
    """Add the nodes that only the other files name."""
    named = [] if untested is None else [untested.source, untested.target]
    text = found.nodes.cast(pl.String)
    if named and len(named[0]) and (positions(text.unique(), pl.concat(named)) < 0).all():
        raise InputError(
            f"The unobserved pairs ({listing(named[0], 3)}) name no node of {found.name} "
            f"({listing(found.nodes, 3)}). Use the same names in both."
        )
    named += [table.text(table.columns[0]) for table in tables]
    listed = pl.concat([text[:0], *(column.unique() for column in named)])
    if not len(listed):
        return found
    new = in_natural_order(listed.filter(positions(text.unique(), listed) < 0))
    if not len(new):
        return found
    note(f"Nodes that only the other files name: {len(new):,}, such as {listing(new, 3)}.")
    nodes = pl.concat([text, new])
    if found.nodes.dtype.is_integer() and new.str.contains(r"^(0|-?[1-9]\d{0,17})$").all():
        nodes = nodes.cast(pl.Int64)
    if found.second_side is None:
        return replace(found, nodes=nodes, is_sorted=False)
    side: Ints = np.append(found.second_side.astype(int), np.full(len(new), -1))
    so_far = Nodes(nodes, side == 1)
    for table in tables:
        at = find_on_one_side(so_far, table.text(table.columns[0]), table.name)
        side = sides_from_table(side, table, at)
    if untested is not None:
        i, j = so_far.locate(untested.source, untested.target, untested.where)
        for own, other, usual in ((i, j, 0), (j, i, 1)):
            unknown = side[own] < 0
            opposite = side[other[unknown]]
            side[own[unknown]] = np.where(opposite < 0, usual, 1 - opposite)
    if (side < 0).any():
        raise InputError(
            f"Node {listing(nodes.filter(side < 0), 3)} is in no pair, so its side is "
            "unknown. Give the node table a column that names each node's side."
        )
    return replace(found, nodes=nodes, second_side=side == 1, is_sorted=False)


def _marked_graph(
    found: Listing,
    names: Nodes,
    directed: bool,
    untested: PairList | None,
    sampled: Mask | None,
    options: Options,
) -> Graph:
    """Settle which pairs are links, non-links and unobserved."""
    n, possible = len(names.series), _possible(names, directed, sampled)
    keys = sparse.pair_keys(found.i, found.j, n, directed)
    usable = possible.contains(found.i, found.j)
    marks = np.ones(len(keys), np.float32) if found.marks is None else found.marks
    if (within := ~usable & (marks == 1) & (found.i != found.j)).any():
        raise InputError(f"{found.where(int(within.argmax()))}: this link lies within one side.")
    is_tie = usable & (marks == 1)
    ties, non_links = sparse.distinct(keys[is_tie]), sparse.distinct(keys[usable & (marks == 0)])
    if found.one_way is not None and not directed:
        non_links = np.setdiff1d(non_links, ties, assume_unique=True)
    _refuse_both_ways(found, keys, marks, np.intersect1d(ties, non_links, assume_unique=True))
    blanks = sparse.distinct(keys[usable & np.isnan(marks)])
    if untested is not None:
        more = _untested_keys(untested, names, possible, found, keys)
        blanks = sparse.distinct(np.append(blanks, more))
    tested = sparse.distinct(np.append(ties, non_links)) if len(non_links) else ties
    blanks = np.setdiff1d(blanks, tested, assume_unique=True)  # a later result settles a blank

    declared = untested is not None or sampled is not None
    marked = bool((marks != 1).any())
    usual = "unobserved" if (marks == 0).any() and not declared else "absent"
    unlisted = found.unlisted or options.unlisted or usual
    base = possible.base * _surveyed(sampled, ties // n, directed)
    base = base if unlisted == "absent" else np.zeros_like(base)
    graph = Graph(
        names,
        observed=_observed(replace(possible, base=base), tested, blanks),
        remarks={
            "repeated": int(usable.sum() - len(sparse.distinct(keys[usable]) if marked else ties)),
            "self_loops": int((found.i == found.j).sum()),
            "unlisted": None if found.unlisted else {"absent": "non-links"}.get(unlisted, unlisted),
            **found.remarks,
        },
        **_links(found, keys, is_tie, ties, directed),
    )
    if not (graph.n_links or graph.n_unobserved):
        raise InputError(f"{found.name} has no links between two different nodes to learn from.")
    if not (graph.n_unobserved or declared or marked or found.unlisted or options.unlisted):
        remarks = graph.remarks | {"unlisted": "no link recorded"}
        return replace(graph, open_world=True, remarks=remarks)
    return in_smallest_form(graph)


def _possible(names: Nodes, directed: bool, sampled: Mask | None) -> PairSet:
    n = len(names.series)
    classes = np.zeros(n, np.int32)
    for flag, has_it in (
        (SECOND_SIDE, names.second_side),
        (UNSAMPLED, None if sampled is None else ~sampled),
    ):
        if has_it is not None:
            classes[has_it] += flag
    none = sparse.from_keys(np.empty(0, np.int64), n, True)
    return PairSet(classes, possible_pairs(names.second_side is not None), none, directed)


def _links(found: Listing, keys: Ints, is_tie: Mask, ties: Ints, directed: bool) -> dict[str, Any]:
    """The graph's links, weights and events. Over a pair's rows, counts add and weights average."""
    n, weights, events = len(found.nodes), None, None
    counts: Floats = np.ones(len(ties), np.float32)
    if found.counts is not None or found.weights is not None:
        tie = np.searchsorted(ties, keys[is_tie])
    if found.counts is not None:
        counts = np.bincount(tie, found.counts[is_tie]).astype(float)
    if found.weights is not None:
        means = np.bincount(tie, found.weights[is_tie]) / np.bincount(tie)
        weights = sparse.tidy(sparse.from_keys(ties, n, directed, means))
        if (means <= 0).any():
            note(f"{found.name}: pairs weighted 0 or less ({(means <= 0).sum():,}) are not links.")
        ties, counts = ties[means > 0], counts[means > 0]
    if found.times is not None:
        rows = np.flatnonzero(is_tie)
        timed = found.take(rows[np.argsort(found.times[rows], kind="stable")])
        events = Events(timed.i, timed.j, np.sort(found.times[rows]), found.dated, timed.weights)
    links = sparse.from_keys(ties, n, directed, counts)
    return {
        "links": links,
        "counts": found.counts is not None,
        "weights": weights,
        "events": events,
    }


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


def _refuse_both_ways(found: Listing, keys: Ints, marks: Floats, clashes: Ints) -> None:
    if len(clashes):
        one, other = (int(((keys == clashes[0]) & (marks == mark)).argmax()) for mark in (1, 0))
        raise InputError(
            f"The pair {_pair(found, one)} is marked as a link ({found.where(one)}) and as a "
            f"non-link ({found.where(other)}). Keep one, or give {option('directed', True)}."
        )


def _untested_keys(
    untested: PairList, names: Nodes, possible: PairSet, found: Listing, keys: Ints
) -> Ints:
    i, j = names.locate(untested.source, untested.target, untested.where)
    more = sparse.pair_keys(i, j, possible.n, possible.directed)
    usable = possible.contains(i, j)
    if within := int((~usable & (i != j)).sum()):
        note(f"{untested.name}: left out {within:,} pairs that lie within one side.")
    # With a status column, results for once-untested pairs may be appended to the edge list.
    if not found.has_status:
        listed = keys if found.marks is None else np.where(found.marks == 1, keys, -1)
        if (clash := usable & np.isin(more, listed)).any():
            row = int(clash.argmax())
            link = int((keys == more[row]).argmax())
            raise InputError(
                f"The pair {_pair(found, link)} is a link ({found.where(link)}) and is unobserved "
                f"({untested.where(row)}). Keep it in one of the two."
            )
    return more[usable]


def _pair(found: Listing, row: int) -> str:
    return listing([found.nodes[int(found.i[row])], found.nodes[int(found.j[row])]])
