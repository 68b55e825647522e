"""Play whole searches on a table whose outcomes are all known, to see what they find."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl
from scipy.special import gammaln

from halfseen.bandits import checks
from halfseen.bandits.pool.replay_report import Rehearsal
from halfseen.bandits.pool.search.pickers import (
    ModelPicker,
    UCBFPicker,
    picker_class,
    stream,
    total_budget,
)
from halfseen.bandits.pool.search.prospects import best_rows
from halfseen.bandits.pool.sheet.aims import Search, read_search
from halfseen.bandits.pool.sheet.columns import read_columns
from halfseen.bandits.pool.sheet.reading import note_penalties, read_sheet
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.notes import track
from halfseen.core.parallel import run_tasks
from halfseen.report.reportable import ResultTable
from halfseen.tables import Names, TableOptions

DEFAULT_BATCHES = 20
MAX_BATCHES = 20_000
MAX_REPEATS = 10_000
REPEATS_FOR_BEST = 10  # the best of one search is much a matter of luck


def replay_pick(
    table: Any,
    outcome: Any,
    batch: int,
    budget: float | None = None,
    *,
    goal: str = "total",
    minimize: bool | Names = False,
    require: Names = (),
    cost: str | int | None = None,
    ignore: Names = (),
    use: Names = (),
    policy: str = "auto",
    repeats: int | None = None,
    random_state: int | None = 0,
    with_rows: bool = False,
    **reading: Unpack[TableOptions],
) -> ResultTable:
    """Hide every outcome, then call `pick` and reveal its batch until the budget is spent.

    Parameters
    ----------
    table : path, frame or dict
        One row for each thing that could be tried, with its outcome.
    outcome, batch, goal, minimize, require, cost, ignore, use, policy
        As in `pick`.
    budget : number, optional
        Tries in all, or with a cost, their total cost. By default there are 20 batches.
    repeats : int, optional
        How many searches a replay averages, each with the next seed. By default ten for the goal
        best, and one for total.
    random_state : int or None
        The seed of the first search.
    with_rows : bool
        Add the row numbers of each batch of the first search. The default is then one search.
    **reading
        How to read the table: the keywords of `halfseen.tables.read_table`.

    Returns
    -------
    polars.DataFrame
        A row for each batch: `batch`, `tried`, and the sum of the outcomes that were `found`, that
        `random` picks would give on average, and that the `best` rows hold. For numbers, the single
        best outcome follows, as `best_found`, `best_random` and `best_possible`. The frame also
        has `summary`, `plot()` and `report(path)`.

    Examples
    --------
    >>> doses = [step / 10 for step in range(100)]
    >>> table = {"dose": doses, "growth": [50 - (dose - 6.3) ** 2 for dose in doses]}
    >>> curve = hs.replay_pick(table, "growth", batch=3, budget=15, goal="best")
    >>> round(curve["best_found"][-1], 1)
    50.0
    """
    batch, sheet = checks.whole("The batch", batch), read_sheet(table, outcome, reading)
    truth = read_search(sheet, outcome, minimize, goal, require, cost)
    if len(blank := np.sort(np.r_[truth.untried, truth.pending])) or not len(truth.tried):
        raise InputError(
            f"{sheet.where(blank[0] if len(blank) else 0)} has no outcome, and a replay needs them "
            f"all. Remove such rows ({len(blank):,} in all), or pick without a replay."
        )
    note_penalties(truth)
    total = total_budget(truth.only(np.zeros(len(truth), np.bool_)), budget, batch, DEFAULT_BATCHES)
    if total > MAX_BATCHES * batch * truth.spent / len(truth.tried):
        raise InputError(f"A replay takes at most {MAX_BATCHES:,} batches. Use larger ones.")
    if repeats is None:
        repeats = REPEATS_FOR_BEST if truth.seeks_best and not with_rows else 1
    first_seed = checks.seed(random_state)
    seeds = range(first_seed, first_seed + checks.whole("repeats", repeats, 1, MAX_REPEATS))
    picker = picker_class(policy, truth)
    columns = read_columns(sheet, truth, ignore, use, with_structures=picker is ModelPicker)
    play = partial(_play, picker(columns, len(sheet)), truth, batch, total)
    searches = run_tasks(play, seeds, "Searches")
    if not all(searches):
        raise InputError(f"The budget of {total:,g} pays for no row. Raise it.")
    curve = _Scorer.of(truth).curve(searches)
    details = Rehearsal(curve, truth, len(searches))
    if with_rows:
        rows = [(rows + 1).tolist() for rows in searches[0]]
        curve = curve.with_columns(rows=pl.Series(rows + [[]] * (curve.height - len(rows))))
    return ResultTable(curve, details)


def _play(
    picker: ModelPicker | UCBFPicker, truth: Search, batch: int, budget: float, seed: int
) -> list[Ints]:
    """The batches of one search."""
    shown, batches = np.zeros(len(truth), np.bool_), []
    most = math.ceil(budget / batch) if truth.costs is None else None
    for _ in track(iter(range(most or MAX_BATCHES)), "Batches", most):
        known = truth.only(shown)
        size = batch if known.costs is not None else min(batch, int(budget - known.spent))
        rows = picker.choose(known, size, budget, stream(seed, len(known.tried))).rows
        if not len(rows):
            break
        shown[rows] = True
        batches.append(rows)
    return batches


@dataclass(frozen=True)
class _Scorer:
    """What each row counts for. One that failed or misses a requirement is as good as the worst."""

    truth: Search
    values: Floats

    @classmethod
    def of(cls, truth: Search) -> "_Scorer":
        first, rows = truth.first, truth.acceptable
        if not len(rows):
            raise InputError("No row of the table has an outcome that meets every requirement.")
        worst = first.sign * np.nanmin(first.sign * first.ordinary)
        values = np.full(len(truth), worst)
        values[rows] = first.values[rows]
        return cls(truth, values)

    def curve(self, searches: list[list[Ints]]) -> pl.DataFrame:
        truth, count = self.truth, max(map(len, searches))
        # With costs, a search that ends early stays as it ended.
        each = [
            self._running(batches + [batches[0][:0]] * (count - len(batches)))
            for batches in searches
        ]
        stacked = {name: np.array([one[name] for one in each]) for name in each[0]}
        curve = {name: values.mean(axis=0) for name, values in stacked.items()}
        if "best_found" in curve and len(searches) > 1:
            curve["best_found_low"], curve["best_found_high"] = np.quantile(
                stacked["best_found"], [0.1, 0.9], axis=0
            )
        whole = ["tried"] if truth.costs is None or len(searches) == 1 else []
        if truth.first.binary and len(searches) == 1:
            whole += ["found", "best"]
        frame = pl.DataFrame({"batch": np.arange(1, count + 1), **curve})
        return frame.cast(dict.fromkeys(whole, pl.Int64))

    def _running(self, batches: list[Ints]) -> dict[str, Floats | Ints]:
        truth, sign, rows = self.truth, self.truth.first.sign, np.concatenate(batches)
        tried = np.cumsum([len(batch) for batch in batches])
        best_first = -sign * np.sort(-sign * self.values[truth.tried])
        running = {
            "tried": tried,
            "found": np.cumsum(self.values[rows])[tried - 1],
            "random": tried * best_first.mean(),
            "best": np.cumsum(best_first)[tried - 1],
        }
        if not truth.first.binary:
            running["best_found"] = (
                sign * np.maximum.accumulate(sign * self.values[rows])[tried - 1]
            )
            running["best_random"] = np.array([_best_of_random(best_first, k) for k in tried])
            running["best_possible"] = np.full(len(tried), best_first[0])
        if truth.n_aims > 1:
            front = best_rows(truth)
            running["front_found"] = np.cumsum(np.isin(rows, front))[tried - 1] / len(front)
        if truth.costs is not None:
            running["spent"] = np.cumsum(truth.costs[rows])[tried - 1]
        return running


def _best_of_random(best_first: Floats, count: int) -> float:
    """The expected best of `count` rows drawn without replacement."""
    size = len(best_first)
    # The chance of missing the best r rows falls like exp(-r * count / size).
    better = np.arange(min(size - count + 1, 40 * size // count))
    log_missed = gammaln(size - better + 1) - gammaln(size - better - count + 1)
    missed = np.exp(log_missed - log_missed[0])
    return float(-np.diff(missed, append=0) @ best_first[better])
