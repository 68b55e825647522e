"""Which arm wins for whom: the verdict within each category, or quarter, of each context column."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from halfseen.bandits.campaign.verdicts.boundaries import RISK
from halfseen.bandits.campaign.verdicts.samples import Sample
from halfseen.bandits.contextual.basis import Cell, Context, category
from halfseen.bandits.linear.bias import Geometry
from halfseen.core.arrays import Mask

_MOST_CATEGORIES = 12  # of one column; the rarer ones form one segment
_FEW_NUMBERS = 6  # a column with no more distinct numbers is split by value
_COLUMNS = {
    "column": pl.String,
    "value": pl.String,
    "users": pl.Int64,
    "leader": pl.String,
    "winner": pl.String,
    "lead": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
    "over": pl.String,
}


def segment_table(
    sample: Sample,
    contexts: Sequence[Context],
    columns: list[str],
    arms: list[str],
    active: Mask,
    geometry: Geometry | None,
) -> pl.DataFrame:
    """Each segment's leader, and its lead over the closest rival. The segments share the risk."""
    segments = [
        (column, value, np.flatnonzero(rows))
        for column, cells in zip(columns, zip(*contexts, strict=True), strict=False)
        for value, rows in _segments(cells)
        if 0 < rows.sum() < len(rows)
    ]
    found = []
    for column, value, rows in segments:
        verdict = (
            sample.take(rows).comparison("earn", geometry).verdict(active, RISK / len(segments))
        )
        if verdict is None:
            continue
        gaps, leader = verdict.gaps, arms[verdict.leader]
        reach = np.where(active, gaps.high, np.nan)
        reach[verdict.leader] = np.nan
        if np.isnan(reach).all():
            continue
        rival = int(np.nanargmax(reach))
        lead = [-float(side[rival]) for side in (gaps.values, gaps.high, gaps.low)]
        winner = None if verdict.winner is None else leader
        found.append((column, value, len(rows), leader, winner, *lead, arms[rival]))
    table = {name: [row[place] for row in found] for place, name in enumerate(_COLUMNS)}
    return pl.DataFrame(table, _COLUMNS)


def _segments(cells: Sequence[Cell]) -> Iterator[tuple[str, Mask]]:
    numbers = np.array([cell if isinstance(cell, float) else np.nan for cell in cells])
    known = numbers[~np.isnan(numbers)]
    if len(values := np.unique(known)) <= _FEW_NUMBERS:
        yield from ((f"{value:g}", numbers == value) for value in values)
    else:
        ends = np.unique(np.quantile(known, [0.25, 0.5, 0.75, 1], method="lower"))
        for low, high in zip([-np.inf, *ends], ends, strict=False):
            rows = (numbers > low) & (numbers <= high)
            least = numbers[rows].min()
            yield f"{high:g}" if least == high else f"{least:.4g} to {high:.4g}", rows
    if len(known) < len(cells):
        counts: Counter[Cell] = Counter()
        spellings: dict[Cell, Cell] = {}
        for word, count in Counter(c for c in cells if not isinstance(c, float)).most_common():
            counts[category(word)] += count
            spellings.setdefault(category(word), word)
        words, rest = np.array(list(map(category, cells)), object), np.isnan(numbers)
        for name, _ in counts.most_common(_MOST_CATEGORIES):
            rows = words == name
            rest &= ~rows
            yield str(spellings[name] or "(blank)"), rows
        yield "(others)", rest
