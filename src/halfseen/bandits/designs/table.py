"""An optimal design over the rows of a table of candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.designs.columns import Candidates, complete, read_candidates
from halfseen.bandits.designs.groups import bias_direction
from halfseen.bandits.designs.optimal import (
    Design,
    c_optimal,
    delta_optimal,
    g_optimal,
)
from halfseen.bandits.designs.report import candidate_map, design_page
from halfseen.bandits.designs.span import Span
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.core.parallel import serial_blas
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable
from halfseen.tables import Names, Table, TableOptions, as_table

Target = str | Sequence[float] | Mapping[str, float] | None
_MOST_FEATURES_SHOWN = 6


@dataclass(frozen=True)
class DesignResult(Reportable):
    """An optimal design over the rows of a table.

    Attributes
    ----------
    design : Design
        The shares and their proof.
    candidates
        The table as it was read: `actions`, the features' `names`, and the `labels`.
    target : str
        What is estimated, in words. It is empty for a G-design.
    counts : numpy.ndarray or None
        The whole samples of each candidate, if a number of samples was given.

    Examples
    --------
    >>> result = hs.bandits.design_table({"dose": [-1, 0, 1]}, intercept=True, samples=10)
    >>> round(result.summary["efficiency"], 3)
    1.0
    """

    design: Design
    candidates: Candidates
    target: str
    counts: Ints | None

    @property
    def table(self) -> pl.DataFrame:
        """Every candidate's `row`, from 1, and `weight`; then its `samples` and labels, if any."""
        table = self.design.table
        if self.counts is not None:
            table = table.with_columns(samples=self.counts)
        for label in self.candidates.labels:
            name = label.name
            while name in table.columns:
                name += "_"
            table = table.with_columns(label.alias(name))
        return table

    @property
    def summary(self) -> dict[str, Any]:
        """The design's summary, its features and target, and the efficiency after rounding."""
        facts = self.design.summary
        facts |= {"features": self.candidates.names, "target": self.target or None}
        if self.counts is not None:
            rounded = self.design.value_of(self.counts)
            facts |= {"samples": int(self.counts.sum()), "rounded_value": rounded}
            facts["efficiency"] = self.design.lower_bound / rounded
        return facts

    def _page(self) -> Page:
        drawn = candidate_map(self.candidates.actions, self.candidates.names, self.design.weights)
        return design_page(self.summary, self._chosen(), self.design.scores, drawn)

    def _chosen(self) -> pl.DataFrame:
        """The candidates in use with their first features, the most sampled first."""
        table, found = self.table, self.candidates
        order = "weight" if self.counts is None else "samples"
        is_chosen = table[order].to_numpy() > 0
        features = {
            # Settings to run are shown in full: 101.25 must not read as 101.
            name: [f"{value:.10g}" for value in found.actions[is_chosen, place]]
            for place, name in enumerate(found.names[:_MOST_FEATURES_SHOWN])
            if name not in table.columns
        }
        chosen = table.filter(is_chosen).hstack(pl.DataFrame(features))
        return chosen.sort(order, descending=True, maintain_order=True)


@serial_blas()
def design_table(
    candidates: Any,
    kind: str = "g",
    *,
    target: Target = None,
    gaps: str | None = None,
    min_gap: float = 0.0,
    group: str | None = None,
    ignore: Names = (),
    intercept: bool = False,
    samples: int | None = None,
    tolerance: float = 1e-6,
    **reading: Unpack[TableOptions],
) -> DesignResult:
    """Compute an optimal design over the rows of a table of candidates.

    Parameters
    ----------
    candidates : path, data frame or mapping of columns
        A table with a row for each candidate and a column for each feature.
    kind : {"g", "c", "delta"}, default "g"
        g predicts every candidate well; c estimates one target; delta does so at the least regret.
    target : str, sequence or mapping, optional
        A feature's name, one number a feature (1,-1,0) or numbers by name (a=1,b=-1).
        Default: the group's bias, or else the last feature.
    gaps : str, optional
        For delta: the column of what a sample of each candidate loses. Default: gap.
    min_gap : float, default 0
        For delta: smaller gaps count as this.
    group : str, optional
        A column of two labels, whose bias is to be estimated. Default: group.
    ignore : str or list of str, optional
        Columns to leave out, with commas.
    intercept : bool, default False
        Add a constant feature.
    samples : int, optional
        Also round the weights to this many whole samples.
    tolerance : float, default 1e-6
        For g: how far above the optimum the result may be, as a share of it.
    **reading
        How to read the table: the keywords of `tables.read_table`, such as `sep` and `sheet`.

    Returns
    -------
    DesignResult

    Examples
    --------
    >>> result = hs.bandits.design_table({"dose": [-1, 0, 1]}, intercept=True, samples=10)
    >>> result.table["samples"].to_list()
    [5, 0, 5]
    """
    kind = checks.one_of("The kind", kind, ("g", "c", "delta"))
    if kind == "g" and target is not None:
        raise InputError("A G-design serves every candidate and has no target. Use the kind c.")
    table = as_table(candidates, needs=[name for name in (gaps, group) if name], **reading)
    gap_column = table.require(gaps) if gaps else table.find("gap") or table.find("gaps")
    if kind == "delta" and gap_column is None:
        raise table.lacks(f"no column 'gap'. Name the column of gaps with {option('gaps')}.")
    if kind != "delta" and gap_column:
        note(f"Column {gap_column!r} holds gaps, which only a delta design uses.")
    skipped = [*table.named(ignore), *filter(None, [gap_column])]
    found = read_candidates(table, group, skipped, intercept)
    costs, words = None, ""
    if kind == "g":
        design = g_optimal(found.actions, tolerance)
    else:
        c, words = _target(found, target)
        note(f"Target: {words}.")
        if found.has_group and not c[:-1].any():
            bias_direction(Span.of(found.actions), len(c))
        if kind == "delta" and gap_column:
            costs = _gaps(table, gap_column, checks.number("The least gap", min_gap, 0))
        design = (
            c_optimal(found.actions, c) if costs is None else delta_optimal(found.actions, costs, c)
        )
    if design.rank < len(found.names):
        note(f"The {len(found.names)} features span {design.rank} dimensions; designing in those.")
    note(
        f"{len(design.support):,} of {len(table):,} candidates get weight. Value "
        f"{design.value:.6g}; no design is below {design.lower_bound:.6g}."
    )
    counts = None if samples is None else design.round(samples)
    return DesignResult(design, found, words, counts)


def _gaps(table: Table, column: str, least: float) -> Floats:
    gaps = complete(table, column, table.numbers(column))
    if gaps.min() < 0:
        raise InputError(
            f"{table.where(int(gaps.argmin()))}: the gap is {gaps.min():g}. A gap is how much "
            "worse than the best an action is, so it can't be negative."
        )
    if not (least or gaps.all()):
        note(
            "A gap of 0 is free, and may take nearly all the weight. "
            f"{option('min_gap')} sets a floor."
        )
    return np.maximum(gaps, least)


def _target(found: Candidates, target: Target) -> tuple[Floats, str]:
    if target is None:
        target = found.names[-1]
    if isinstance(target, str):
        target = {target: 1.0} if found.place(target) is not None else _parsed(target)
    if isinstance(target, Mapping):
        c: Floats = np.zeros(len(found.names))
        for name, value in target.items():
            if (place := found.place(name)) is None:
                raise InputError(f"The target {name!r} is none of {listing(found.names)}.")
            c[place] += checks.number("A weight of the target", value)
    else:
        c = checks.array(f"The target, one for each of {listing(found.names)},", target, 1)
        if len(c) != len(found.names):
            raise InputError(f"The target needs one number for each of {listing(found.names)}.")
    used = np.flatnonzero(c)
    if len(used) == 1 and c[used[0]] == 1:
        return c, f"the coefficient of {found.names[used[0]]}"
    return c, "the combination " + " ".join(f"{c[k]:+g} × {found.names[k]}" for k in used)


def _parsed(text: str) -> Sequence[float] | Mapping[str, float]:
    """Text such as "1,-1,0" or "dose=1,heat=-1"; anything else is taken for a name."""
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        if all(equals for _, equals, _ in parts):
            return {name.strip(): float(value) for name, _, value in parts}
        return [float(part) for part in text.split(",")]
    except ValueError:
        return {text: 1.0}
