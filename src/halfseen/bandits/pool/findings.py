"""What the outcomes show: which levels and ranges are good, and how noisy a try is."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from halfseen.bandits.pool.models.levels import GAP, Codes, Column, Features
from halfseen.bandits.pool.outcomes import Outcomes
from halfseen.core.arrays import Floats, Ints
from halfseen.tables import Table

_MOST_LEVELS = 12  # of a column of numbers; more are put in ranges
_RANGES = 5
_LEAST_SHARE = 0.1  # of an average level's rows; a rarer level's mean is mostly chance


@dataclass(frozen=True)
class Effect:
    """The mean outcome of the table's rows at each level of a column, tried or estimated."""

    name: str
    labels: list[str]
    means: Floats
    tries: Ints
    is_ordered: bool  # else the best level comes first
    spread: float  # of the means, over the rows


def effects(
    sheet: Table, features: Features, outcomes: Outcomes, estimates: Floats, most: int
) -> list[Effect]:
    """For the columns whose levels differ most."""
    values = np.where(np.isnan(outcomes.ordinary), estimates, outcomes.ordinary)
    scored = []
    for column, codes in zip(features.columns, features.codes, strict=True):
        if column.is_shown:
            group_of = _groups(column)
            counts = np.bincount(group_of, column.counts)
            sums = np.bincount(group_of, np.bincount(codes, values, len(group_of)))
            means = sums / np.maximum(counts, 1)
            spread = float(np.sqrt(np.average((means - values.mean()) ** 2, weights=counts)))
            scored.append((spread, column, codes, group_of, counts, means))
    found = []
    for spread, column, codes, group_of, counts, means in sorted(scored, key=lambda s: -s[0])[
        :most
    ]:
        groups = np.flatnonzero(counts >= _LEAST_SHARE * counts[counts > 0].mean())
        if column.values is None:
            groups = groups[np.argsort(-outcomes.sign * means[groups], kind="stable")]
        labels = _labels(sheet, column, codes, group_of)
        tries = np.bincount(group_of[codes[outcomes.tried]], minlength=len(counts))[groups]
        is_ordered, shown = column.values is not None, [labels[group] for group in groups.tolist()]
        found.append(Effect(column.name, shown, means[groups], tries, is_ordered, spread))
    return found


def _groups(column: Column) -> Ints:
    if column.values is None or len(column.values) <= _MOST_LEVELS:
        return np.arange(len(column.counts))
    return column.strata(_RANGES)


def _labels(sheet: Table, column: Column, codes: Codes, group_of: Ints) -> dict[int, str]:
    """Each group as the user wrote its level, or the two ends of its range."""
    levels, rows = np.unique(codes, return_index=True)
    if column.labels is not None:
        spelled = [column.labels[level - 1] for level in levels]
    elif column.name in sheet.columns:
        spelled = [_short(cell) for cell in sheet.frame[column.name].gather(rows)]
    else:
        assert column.values is not None
        spelled = [_short(float(column.values[level - 1])) for level in levels]
    ends: dict[int, list[str]] = {}
    for level, text in zip(levels, spelled, strict=True):
        ends.setdefault(int(group_of[level]), []).append("blank" if level == GAP else text)
    return {
        group: texts[0] if len(texts) == 1 else f"{texts[0]} to {texts[-1]}"
        for group, texts in ends.items()
    }


def _short(cell: object) -> str:
    text = str(cell)
    has_many_decimals = (
        len(text) > 8 and text.lstrip("-").replace(".", "", 1).isdigit() and "." in text
    )
    return f"{float(text):.4g}" if has_many_decimals else text.removesuffix(".0")


def repeats(keys: pl.Series, values: Floats) -> pl.DataFrame:
    """For each measurement: how many are of the same candidate, their mean, and its deviation."""
    measured = pl.DataFrame({"key": keys, "value": values})
    mean = pl.col("value").mean().over("key")
    return measured.select(
        "key", count=pl.len().over("key"), mean=mean, deviation=pl.col("value") - mean
    )


def noise(repeated: pl.DataFrame) -> float | None:
    """The pooled standard deviation of the measurements of one candidate."""
    freedom = repeated.height - repeated["key"].n_unique()
    squares = np.sum(repeated["deviation"].to_numpy() ** 2)
    return float(np.sqrt(squares / freedom)) if freedom else None
