"""The next batch, with all that the summary and the report say about it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits.pool import findings
from halfseen.bandits.pool.models.ranges import NORMAL_95, floored
from halfseen.bandits.pool.outcomes import Mark, Outcomes
from halfseen.bandits.pool.search.outlook import Outlook, look_ahead
from halfseen.bandits.pool.search.pickers import Batch
from halfseen.bandits.pool.search.prospects import Prospects, assess, best_rows
from halfseen.bandits.pool.sheet.aims import Search
from halfseen.bandits.pool.sheet.ceiling import capped
from halfseen.bandits.pool.sheet.columns import Columns
from halfseen.core.arrays import Ints
from halfseen.core.parallel import serial_blas
from halfseen.tables import Table

_MOST_EFFECTS = 8
_MOST_BEST_ROWS = 10


@dataclass(frozen=True)
class Plan:
    """`table` is the batch. Whatever else is asked of a plan is worked out on first use."""

    sheet: Table
    search: Search
    columns: Columns
    batch: Batch
    budget: float
    budget_given: bool
    ceiling: float  # of the first outcome times its sign

    @cached_property
    def table(self) -> pl.DataFrame:
        rows = self.batch.rows
        ours: dict[str, Any] = {"row": rows + 1}
        for outcomes in self.search.measured:
            suffix = "" if outcomes is self.search.first else f"_{outcomes.name}"
            estimates, (low, high) = (
                self.batch.estimates(outcomes, rows),
                self.batch.ranges(outcomes),
            )
            # No row is known better than a repeat of it would be.
            margin = NORMAL_95 * (self.noise(outcomes) or 0)
            near = estimates + np.array([[-margin], [margin]])
            if margin:
                near = floored(near, outcomes.ordinary[outcomes.tried])
            figures = np.array([estimates, np.minimum(low, near[0]), np.maximum(high, near[1])])
            if outcomes is self.search.first:
                figures = capped(figures, outcomes, self.ceiling)
            for name, values in zip(("estimate", "low", "high"), figures, strict=True):
                ours[name + suffix] = values
        return self.beside_rows(pl.DataFrame(ours).fill_nan(None), rows)

    def beside_rows(self, ours: pl.DataFrame, rows: Ints) -> pl.DataFrame:
        """Our columns, then the sheet's own, renamed where the names clash."""
        own = self.sheet.frame[rows]
        for name in [name for name in ours.columns if name in own.columns]:
            other = name
            while other in own.columns:
                other += "_in_table"
            own = own.rename({name: other})
        return ours.hstack(own)

    @property
    def outcomes(self) -> Outcomes:
        return self.search.first

    @property
    def budget_left(self) -> float:
        """This batch included."""
        return self.budget - self.search.spent

    @property
    def tries_left(self) -> int:
        """This batch included. With costs, as many as the budget buys at this batch's prices."""
        rows = self.batch.rows
        tries = self.budget_left * len(rows) / self.search.cost_of(rows)
        return int(np.clip(round(tries), len(rows), len(self.search.untried)))

    @cached_property
    def outlook(self) -> Outlook | None:
        """For a search whose goal is one plain sum."""
        search = self.search
        if search.seeks_best or search.n_aims > 1 or search.requirements:
            return None
        with serial_blas():
            return look_ahead(search, self.batch, self.budget_left)

    @cached_property
    def prospects(self) -> Prospects | None:
        with serial_blas():
            return assess(self.search, self.batch, self.tries_left, self.ceiling)

    @cached_property
    def best_rows(self) -> Ints:
        """Best first. Of yes/no outcomes, the hits."""
        rows, first = best_rows(self.search), self.outcomes
        if self.search.n_aims == 1 and first.binary:
            rows = rows[first.values[rows] == (0 if first.minimize else 1)]
        return rows

    def repeats(self, outcomes: Outcomes) -> pl.DataFrame | None:
        """For each row with a number: its candidate's count and mean. None if none is repeated."""
        if outcomes.binary or not self.columns.used:
            return None
        rows = np.flatnonzero(~np.isnan(outcomes.values))
        rows = rows[~np.isin(outcomes.values[rows], outcomes.penalties)]
        found = findings.repeats(self.columns.keys(rows), outcomes.values[rows])
        return found.with_columns(row=rows + 1) if (found["count"] > 1).any() else None

    def noise(self, outcomes: Outcomes) -> float | None:
        """The standard deviation of repeated measurements, if there are any."""
        repeats = self.repeats(outcomes)
        return None if repeats is None else findings.noise(repeats)

    @cached_property
    def effects(self) -> list[findings.Effect]:
        if self.batch.inputs is None or self.outcomes.name not in self.batch.beliefs:
            return []
        estimates, features = self.batch.estimates(self.outcomes), self.batch.inputs.features
        return findings.effects(self.sheet, features, self.outcomes, estimates, _MOST_EFFECTS)

    def summary(self) -> dict[str, Any]:
        """The key facts, as plain values."""
        search, first = self.search, self.outcomes
        facts: dict[str, Any] = {
            "outcome": first.name,
            "goal": search.goal,
            "rows": len(search),
            "tried": len(search.tried),
            "failed": int(np.count_nonzero(first.marks == Mark.FAILED)),
            "pending": len(search.pending),
            "skipped": len(search.skipped),
            "batch": len(self.batch.rows),
            "budget": self.budget if self.budget_given else None,
            "tries_left": self.tries_left,
            "columns": list(self.columns.used),
            "left_out": self.columns.left_out,
        }
        if search.costs is not None:
            facts |= {"spent": search.spent, "batch_cost": search.cost_of(self.batch.rows)}
        if search.requirements:
            facts["requirements"] = [each.text for each in search.requirements]
            facts["acceptable"] = len(search.acceptable)
        return facts | self._facts_so_far() | self._facts_ahead()

    def _facts_so_far(self) -> dict[str, Any]:
        search, first, rows = self.search, self.outcomes, self.best_rows
        facts: dict[str, Any] = {}
        if search.n_aims > 1:
            facts["outcomes"] = {aim.name: "min" if aim.minimize else "max" for aim in search.aims}
            facts["front"] = (rows + 1).tolist()
        elif len(search.acceptable):
            facts["best"] = float(first.values[best_rows(search)[0]])
            facts["best_rows"] = (rows[:_MOST_BEST_ROWS] + 1).tolist()
        if (noise := self.noise(first)) is not None:
            facts["noise"] = noise
        if self.effects:
            facts["good_levels"] = {
                each.name: each.labels[np.argmax(first.sign * each.means)] for each in self.effects
            }
        return facts

    def _facts_ahead(self) -> dict[str, Any]:
        facts: dict[str, Any] = {}
        if prospects := self.prospects:
            facts |= {
                "chance_better": prospects.chance_better,
                "expected_gain": prospects.expected_gain,
                "go_on": prospects.go_on,
            }
        if outlook := self.outlook:
            facts |= {
                "found": outlook.found,
                "found_by_random": outlook.found_by_random,
                "expected": float(outlook.ahead[-1]),
                "expected_range": outlook.ahead_range,
                "expected_by_random": outlook.random_rate * len(outlook.ahead),
            }
        return facts
