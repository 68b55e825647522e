"""Choose the rows of a table to try next. The table is the whole state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.pool.columns import Columns, Names, read_columns
from halfseen.bandits.pool.outcomes import Outcomes, read_outcomes
from halfseen.bandits.pool.outlook import Outlook, look_ahead
from halfseen.bandits.pool.pickers import Batch, make_picker
from halfseen.bandits.pool.results import refuse_pasted_batch, with_results
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.parallel import serial_blas
from halfseen.tables import Table, as_table

MAX_ROWS = 20_000_000
MAX_CELLS = 1_000_000_000
ASSUMED_BATCHES = 10


@dataclass(frozen=True)
class Plan:
    """The next batch as `table`, and all that the summary and the report say about it."""

    table: pl.DataFrame
    outcomes: Outcomes
    columns: Columns
    batch: Batch
    budget: int
    budget_given: bool

    @property
    def tries_left(self) -> int:
        """This batch included."""
        return self.budget - len(self.outcomes.values) + len(self.outcomes.untried)

    @cached_property
    def outlook(self) -> Outlook | None:
        return look_ahead(self.outcomes, self.batch, self.tries_left)

    def summary(self) -> dict[str, Any]:
        facts: dict[str, Any] = {
            "outcome": self.outcomes.name,
            "rows": len(self.outcomes.values),
            "tried": len(self.outcomes.tried),
            "pending": int(self.outcomes.pending.sum()),
            "batch": self.table.height,
            "budget": self.budget if self.budget_given else None,
            "tries_left": self.tries_left,
            "columns": list(self.columns.used),
            "left_out": self.columns.left_out,
        }
        if outlook := self.outlook:
            facts |= {
                "found": outlook.found,
                "found_by_random": outlook.found_by_random,
                "expected": float(outlook.ahead[-1]),
                "expected_range": outlook.ahead_range,
                "expected_by_random": outlook.random_rate * self.tries_left,
            }
        return facts


def pick(
    table: Any,
    outcome: str,
    batch: int,
    budget: int | None = None,
    *,
    results: Any = (),
    ignore: Names = (),
    use: Names = (),
    minimize: bool = False,
    policy: str = "auto",
    random_state: int | None = 0,
) -> pl.DataFrame:
    """The next `batch` rows to try: `row` (from 1), `estimate`, and the table's own columns.

    `table` is a path or a pandas or polars frame. Its `outcome` column holds yes/no or a number
    for rows that were tried, "pending" for those under way, and a blank for the rest. `budget` is
    the number of tries in all, past ones included; the more is left, the more the batch explores.
    `results` is an earlier batch, or a list of them, with the outcomes filled in there instead.
    Columns in `ignore` are not learned from; those in `use` are, even if they look like
    identifiers. `policy` is "auto" or "ucbf".
    """
    return plan_pick(
        table,
        outcome,
        batch,
        budget,
        results=results,
        ignore=ignore,
        use=use,
        minimize=minimize,
        policy=policy,
        random_state=random_state,
    ).table


def plan_pick(
    table: Any,
    outcome: str,
    batch: int,
    budget: int | None = None,
    *,
    results: Any = (),
    ignore: Names = (),
    use: Names = (),
    minimize: bool = False,
    policy: str = "auto",
    random_state: int | None = 0,
) -> Plan:
    """As `pick`, with the results so far and the outlook for the rest of the budget."""
    batch = checks.whole("The batch", batch)
    sheet = read_sheet(table)
    outcomes = with_results(sheet, read_outcomes(sheet, outcome, minimize), results)
    columns = read_columns(sheet, outcomes, ignore, use)
    refuse_pasted_batch(sheet, outcomes, columns)
    spent = len(sheet) - len(outcomes.untried)
    note(
        f"{len(sheet):,} rows: {len(outcomes.tried):,} tried, "
        f"{outcomes.pending.sum():,} pending, {len(outcomes.untried):,} untried."
    )
    if spent == len(sheet):
        way_out = "To see what picking would have found in it, use --replay."
        if sheet.columns[:2] == ["row", "estimate"]:
            way_out = "If it is a batch, pick from the whole table and give this one to --results."
        raise InputError(f"{sheet.name} has no untried row: all are tried or pending. {way_out}")
    total = (
        spent + ASSUMED_BATCHES * batch if budget is None else checks.whole("The budget", budget)
    )
    if total <= spent:
        raise InputError(
            f"The budget of {total:,} is spent: {spent:,} rows are tried or pending. "
            "The budget counts those too; raise it to go on."
        )
    total = min(total, len(sheet))
    if (size := min(batch, total - spent)) < batch:
        note(f"Only {size:,} tries are left, so the batch has {size:,} rows.")
    with serial_blas():
        picker = make_picker(policy, columns, len(sheet))
        chosen = picker.choose(outcomes, size, total, stream(random_state, spent))
    return Plan(_result(sheet, chosen), outcomes, columns, chosen, total, budget is not None)


def read_sheet(table: Any) -> Table:
    sheet = as_table(table)
    if len(sheet) > MAX_ROWS or len(sheet) * len(sheet.columns) > MAX_CELLS:
        raise InputError(
            f"{sheet.name} has {len(sheet):,} rows of {len(sheet.columns):,} columns. The limits "
            f"are {MAX_ROWS:,} rows and {MAX_CELLS:,} cells: pick from a part of it."
        )
    return sheet


def stream(random_state: int | None, spent: int) -> np.random.Generator:
    """Fresh draws for each batch of a search, from one seed."""
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng([checks.whole("The seed", random_state, 0, 2**128), spent])


def _result(sheet: Table, batch: Batch) -> pl.DataFrame:
    own = sheet.frame[batch.rows]
    for name in {"row", "estimate"} & set(own.columns):
        other = name
        while other in own.columns:
            other += "_in_table"
        own = own.rename({name: other})
    estimates = pl.Series(batch.estimates[batch.rows]).fill_nan(None)
    return pl.DataFrame({"row": batch.rows + 1, "estimate": estimates}).hstack(own)
