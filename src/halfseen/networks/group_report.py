"""What the reports on blocks and on communities share."""

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints
from halfseen.networks.drawing.overlay import shown_names
from halfseen.networks.graph.base import Graph
from halfseen.networks.partitions.agreement import adjusted_mutual_information, overlaps
from halfseen.report.page import Page

SURE = 0.9  # the confidence that a headline counts as sure
MOST_ROWS = 25  # groups in a table; on a phone each may take several lines
_EXAMPLES = 4  # nodes named for each group
_MOST_CATEGORIES = 6  # columns of the node table that are set against the groups
_MOST_DETAILED = 2  # of those, shown group by group
_RELATED = 0.05  # adjusted mutual information; below this the detail would be noise
_VALUES_NAMED = 3


def best_connected(graph: Graph, labels: Ints, groups: Ints) -> list[str]:
    """The names of each of these groups' nodes with the most links."""
    order = np.lexsort((-graph.degrees, labels))
    starts, stops = (np.searchsorted(labels[order], groups, side) for side in ("left", "right"))
    return [
        " · ".join(shown_names(graph, order[start:stop][:_EXAMPLES]))
        for start, stop in zip(starts, stops, strict=True)
    ]


def agreement_with_categories(graph: Graph, labels: Ints) -> dict[str, float]:
    """The adjusted mutual information with each category of the node table, the highest first.

    Nodes with no link, or with no value, are left out.
    """
    found = {}
    for name, codes in graph.covariates.categories.items():
        if (known := (codes >= 0) & (graph.degrees > 0)).any():
            found[name] = adjusted_mutual_information(labels[known], codes[known])
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def add_categories(page: Page, graph: Graph, labels: Ints, word: str) -> None:
    """Set the groups, each of which is called a `word`, against the node table's categories."""
    agreement = agreement_with_categories(graph, labels)
    if not agreement or not labels.any():
        return
    page.section(
        "The groups against the node table",
        "Agreement is the adjusted mutual information: 1 if the groups are a column's categories, "
        "and 0 if they have no more in common than chance gives.",
    )
    columns = {
        "column": list(agreement),
        "agreement": [f"{max(a, 0):.2f}" for a in agreement.values()],
    }
    page.table(pl.DataFrame(columns), most=_MOST_CATEGORIES)
    for name in [name for name, value in agreement.items() if value > _RELATED][:_MOST_DETAILED]:
        page.table(_make_up(graph, labels, name, word), most=MOST_ROWS)


def _make_up(graph: Graph, labels: Ints, name: str, word: str) -> pl.DataFrame:
    """Each group's commonest values of one category."""
    codes = graph.covariates.categories[name]
    values = graph.covariates.levels.get(name) or [f"value {c}" for c in range(codes.max() + 1)]
    known = (codes >= 0) & (graph.degrees > 0)
    table = overlaps(labels[known], codes[known])
    groups, texts = np.flatnonzero(np.diff(table.indptr)), []
    for group in groups:
        row = slice(table.indptr[group], table.indptr[group + 1])
        counts, present = table.data[row], table.indices[row]
        top = np.argsort(-counts, kind="stable")[:_VALUES_NAMED]
        texts.append(
            " · ".join(f"{values[present[at]]} ({counts[at] / counts.sum():.0%})" for at in top)
        )
    sizes = table.sum(axis=1).astype(int)[groups]
    return pl.DataFrame({word: groups, "nodes with a value": sizes, f"commonest {name}": texts})
