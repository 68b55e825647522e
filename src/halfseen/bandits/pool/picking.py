"""Choose the rows of a table to try next. The table is the whole state."""

from dataclasses import dataclass
from typing import Any, Unpack, cast

from halfseen.bandits import checks
from halfseen.bandits.pool.plan import Plan
from halfseen.bandits.pool.report import pick_page
from halfseen.bandits.pool.search.pickers import ModelPicker, picker_class, stream, total_budget
from halfseen.bandits.pool.sheet.aims import Search, read_search
from halfseen.bandits.pool.sheet.ceiling import signed_ceiling
from halfseen.bandits.pool.sheet.columns import read_columns
from halfseen.bandits.pool.sheet.reading import (
    note_ambiguous_outcomes,
    note_penalties,
    read_sheet,
    sheet_of_factors,
)
from halfseen.bandits.pool.sheet.results import read_batches, refuse_pasted_batch, with_results
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.options import on_command_line, option
from halfseen.core.parallel import serial_blas
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable, ResultTable
from halfseen.tables import Names, Table, TableOptions

ASSUMED_BATCHES = 10


@dataclass(frozen=True)
class _Picked(Reportable):
    plan: Plan

    @property
    def summary(self) -> dict[str, Any]:
        return self.plan.summary()

    def _page(self) -> Page:
        return pick_page(self.plan)


def pick(
    table: Any,
    outcome: Any,
    batch: int,
    budget: float | None = None,
    *,
    goal: str = "total",
    minimize: bool | Names = False,
    require: Names = (),
    cost: str | int | None = None,
    best_possible: float | None = None,
    factors: bool = False,
    results: Any = (),
    ignore: Names = (),
    use: Names = (),
    policy: str = "auto",
    random_state: int | None = 0,
    **reading: Unpack[TableOptions],
) -> ResultTable:
    """Choose the rows of a table to try next.

    Parameters
    ----------
    table : path, frame or dict
        One row for each thing that could be tried, with whatever is known about it.
    outcome : str or list of str
        The column of results: yes/no, a number or a bound such as >100; pending, failed or skip;
        blank if not tried. For a trade-off name several, as in yield,waste:min.
    batch : int
        How many rows to try next.
    budget : number, optional
        Tries in all, past ones included; with a cost, their total cost. The more is left, the more
        a batch explores. By default ten more batches are assumed, or 20 in a replay.
    goal : {"total", "best"}
        total seeks the highest sum of outcomes, such as many hits; best seeks the single best row.
    minimize : bool or list of str
        Lower outcomes are better. A list names the outcomes for which they are.
    require : str or list of str
        A limit that an outcome must meet for a row to count, such as purity>=95.
    cost : str, optional
        The column that says what each try costs.
    best_possible : float, optional
        The best value that the first outcome can take, such as 100 for a yield in per cent. No
        estimate, range or hope of a better row goes beyond it.
    factors : bool
        The table lists factors and their levels or ranges, and every combination is a candidate.
    results : path, frame or a list of them
        Earlier batches, with the outcomes filled in there instead of in the table.
    ignore : str or list of str
        Columns not to learn from, between commas.
    use : str or list of str
        Columns to learn from although they look like identifiers.
    policy : {"auto", "ucbf"}
        auto, or ucbf for the published algorithm.
    random_state : int or None
        The same seed gives the same batch.
    **reading
        How to read the table: the keywords of `halfseen.tables.read_table`.

    Returns
    -------
    polars.DataFrame
        `row` (from 1), `estimate`, its 90% range from `low` to `high`, and the table's own
        columns. The frame also has `summary`, `plot()` and `report(path)`.

    Examples
    --------
    >>> heat = list(range(20, 125, 5))
    >>> measured = {20: 12, 45: 55, 70: 81, 95: 70, 120: 22}
    >>> table = {"heat": heat, "yield": [measured.get(value) for value in heat]}
    >>> batch = hs.pick(table, "yield", batch=2, budget=7, goal="best")
    >>> sorted(batch["heat"]), batch.summary["best"]
    ([75, 80], 81.0)
    """
    batch, batches = checks.whole("The batch", batch), read_batches(results)
    if factors:
        sheet, batches = sheet_of_factors(table, batches, outcome, require, reading), []
    else:
        sheet = read_sheet(table, outcome, reading)
    search = with_results(
        sheet, read_search(sheet, outcome, minimize, goal, require, cost, batches), batches
    )
    picker = picker_class(policy, search)
    columns = read_columns(sheet, search, ignore, use, with_structures=picker is ModelPicker)
    if not factors:
        refuse_pasted_batch(sheet, search, columns)
    _note_state(sheet, search)
    ceiling = signed_ceiling(search.first, columns, best_possible)
    total = total_budget(search, budget, batch, ASSUMED_BATCHES)
    size = _batch_size(search, batch, total)
    with serial_blas():
        rng = stream(random_state, len(search.tried) + len(search.pending))
        chosen = picker(columns, len(sheet)).choose(search, size, total, rng)
        if not len(chosen.rows):
            raise InputError(
                f"The budget of {total:,g} pays for no untried row: {search.spent:,g} is spent. "
                "The budget counts that too; raise it to go on."
            )
        if len(chosen.rows) < size:
            note(f"The budget pays for only {len(chosen.rows):,} rows in this batch.")
        plan = Plan(sheet, search, columns, chosen, total, budget is not None, ceiling)
        return ResultTable(plan.table, _Picked(plan))


def plan_pick(*arguments: Any, **options: Any) -> Plan:
    """As `pick`, but the batch is the result's `table`, and its facts are in `summary()`."""
    return cast(_Picked, pick(*arguments, **options).details).plan


def _note_state(sheet: Table, search: Search) -> None:
    skipped = f"{len(search.skipped):,} skipped, " if len(search.skipped) else ""
    note(
        f"{len(sheet):,} rows: {len(search.tried):,} tried, {len(search.pending):,} pending, "
        f"{skipped}{len(search.untried):,} untried."
    )
    note_penalties(search)
    note_ambiguous_outcomes(search)
    if not len(search.untried):
        replay = option("replay") if on_command_line() else "`replay_pick`"
        way_out = f"To see what picking would have found in it, use {replay}."
        if sheet.columns[:2] == ["row", "estimate"]:
            way_out = f"If it is a batch, give it to {option('results')}, with the whole table."
        raise InputError(f"{sheet.name} has no untried row: all are tried or pending. {way_out}")


def _batch_size(search: Search, batch: int, budget: float) -> int:
    if search.costs is not None:
        return min(batch, len(search.untried))
    if budget <= search.spent:
        raise InputError(
            f"The budget of {budget:,} is spent: {search.spent:,} rows are tried or pending. "
            "The budget counts those too; raise it to go on."
        )
    if (size := min(batch, int(budget - search.spent))) < batch:
        note(f"Only {size:,} tries are left, so the batch has {size:,} rows.")
    return size
