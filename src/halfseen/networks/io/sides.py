"""The two sides of a bipartite network."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from halfseen.core.arrays import Ints, Mask
from halfseen.core.errors import listing
from halfseen.core.notes import note, warn
from halfseen.networks.io.listing import Listing
from halfseen.tables import Table


def with_sides(found: Listing) -> Listing:
    """A list of pairs read as bipartite: sources on one side and targets on the other."""
    n, table = len(found.nodes), found.attributes
    if (
        table
        and (title := table.find("bipartite"))
        and not np.isnan(side := table.flags(title)).any()
    ):
        return replace(found, second_side=side == 1)  # networkx's convention
    is_source, is_target = (np.bincount(end, minlength=n) > 0 for end in (found.i, found.j))
    both = is_source & is_target
    if not both.any():
        return replace(found, second_side=is_target)
    if (colours := _two_colours(found)) is not None:
        note(f"{found.name}: the pairs come in either order, so the sides are found from them.")
        return replace(found, second_side=colours)
    is_numbered = not found.nodes.cast(pl.Int64, strict=False).has_nulls()
    (note if is_numbered else warn)(
        f"{found.name}: names in both columns, such as {listing(found.nodes.filter(both)[:1])}, "
        f"are read as two nodes, one on each side. There are {both.sum():,}."
    )
    twin = np.where(both, n + np.cumsum(both) - 1, np.arange(n)).astype(np.int32)
    return replace(
        found,
        nodes=pl.concat([found.nodes, found.nodes.filter(both)]),
        j=twin[found.j],
        is_sorted=False,
        second_side=np.append(is_target & ~both, np.ones(both.sum(), bool)),
    )


def _two_colours(found: Listing) -> Mask | None:
    """Sides such that every listed pair crosses, for pairs listed in either order."""
    from scipy.sparse.csgraph import connected_components

    n = len(found.nodes)
    # Node v stands for "v is on the first side" and n + v for the opposite; pairs tie opposites.
    ends = np.append(found.i, found.j), np.append(found.j, found.i) + n
    ties = coo_array((np.ones(len(ends[0])), ends), shape=(2 * n, 2 * n))
    component = connected_components(ties, directed=False)[1]
    if (component[:n] == component[n:]).any():
        return None
    # In each component, the side that is listed first more often is the first.
    votes = np.bincount(component[found.i], minlength=2 * n) - np.arange(2 * n) / (4 * n)
    return np.asarray(votes[component[:n]] < votes[component[n:]])


def sides_from_table(side: Ints, table: Table, at: Ints) -> Ints:
    """Fill in unknown sides, which are -1, from a node table whose rows are the nodes `at`.

    A column that agrees with the known sides gives them; or the table lists one side alone.
    """
    side = side.copy()
    if len(listed := {*side[at]} - {-1}) == 1:
        side[at] = listed.pop()
    for column in table.columns[1:] if (side[at] < 0).any() else ():
        codes = table.text(column).rank("dense").fill_null(0).to_numpy()
        values = [np.unique(codes[side[at] == which]) for which in (0, 1)]
        if len(values[0]) == len(values[1]) == 1 and values[0] != values[1]:
            for which in (0, 1):
                side[at[codes == values[which][0]]] = which
            break
    return side
