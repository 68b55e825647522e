"""An optimal design over the rows of a table of candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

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
from halfseen.bandits.designs.span import Span
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.tables import Names, Table, as_table

Target = str | Sequence[float] | Mapping[str, float] | None


@dataclass(frozen=True)
class DesignResult:
    design: Design
    candidates: Candidates
    target: str  # in words; empty for a G-design
    gaps: Floats | None
    counts: Ints | None

    @property
    def table(self) -> pl.DataFrame:
        """row (from 1) and weight for every candidate, then its samples and labels if any."""
        columns = {"row": np.arange(1, len(self.design.weights) + 1), "weight": self.design.weights}
        if self.counts is not None:
            columns["samples"] = self.counts
        table = pl.DataFrame(columns)
        for label in self.candidates.labels:
            name = label.name
            while name in table.columns:
                name += "_"
            table = table.with_columns(label.alias(name))
        return table

    @property
    def summary(self) -> dict[str, Any]:
        design = self.design
        facts = {
            "kind": design.kind,
            "candidates": len(design.weights),
            "features": self.candidates.names,
            "rank": design.rank,
            "target": self.target or None,
            "support": len(design.support),
            "value": design.value,
            "lower_bound": design.lower_bound,
            "gap": design.gap,
            "uniform_value": self.value_of(np.ones(len(design.weights))),
        }
        if self.counts is not None:
            rounded = self.value_of(self.counts)
            facts |= {"samples": int(self.counts.sum()), "rounded_value": rounded}
            facts["efficiency"] = design.lower_bound / rounded
        return facts

    def value_of(self, counts: Any) -> float:
        """The design's criterion for any other allocation, on the scale of `design.value`."""
        spent = np.sum(counts) if self.gaps is None else counts @ self.gaps
        return float(spent * self.design.variance(counts))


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
) -> DesignResult:
    """A G-, c- or Δ-optimal design (`kind` "g", "c" or "delta") over a file's or frame's rows.

    `target` is the c of c·θ: a feature's name, one number a feature, or numbers by name. It
    defaults to the bias of `group` (a column of two labels), or else to the last feature.
    `gaps` names the column of what each candidate loses, and defaults to "gap".
    """
    kind = checks.one_of("The kind", kind, ("g", "c", "delta"))
    if kind == "g" and target is not None:
        raise InputError("A G-design serves every candidate and has no target. Use the kind c.")
    table = as_table(candidates)
    gap_column = table.require(gaps) if gaps else table.find("gap") or table.find("gaps")
    if kind == "delta" and gap_column is None:
        raise InputError(f"{table.name} has no column 'gap'. Name the column of gaps with --gaps.")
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
    return DesignResult(design, found, words, costs, counts)


def _gaps(table: Table, column: str, least: float) -> Floats:
    gaps = complete(table, column, table.numbers(column))
    if gaps.min() < 0:
        raise InputError(
            f"{table.where(int(gaps.argmin()))}: the gap is {gaps.min():g}. A gap is how much "
            "worse than the best an action is, so it can't be negative."
        )
    if not (least or gaps.all()):
        note("A gap of 0 is free, and may take nearly all the weight. --min-gap sets a floor.")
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
