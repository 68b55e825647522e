"""Play a whole search on a table whose outcomes are all known, to see what it would have found."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.pool.columns import Names, read_columns
from halfseen.bandits.pool.outcomes import read_outcomes
from halfseen.bandits.pool.pickers import make_picker
from halfseen.bandits.pool.picking import read_sheet, stream
from halfseen.core.errors import InputError
from halfseen.core.notes import track
from halfseen.core.parallel import serial_blas

DEFAULT_BATCHES = 20
MAX_BATCHES = 20_000


def replay_pick(
    table: Any,
    outcome: str,
    batch: int,
    budget: int | None = None,
    *,
    ignore: Names = (),
    use: Names = (),
    minimize: bool = False,
    policy: str = "auto",
    random_state: int | None = 0,
    with_rows: bool = False,
) -> pl.DataFrame:
    """Hide every outcome, then call `pick` and reveal its batch until the budget is spent.

    One row a batch: `batch`, `tried`, and the sum of the outcomes that were `found`, that `random`
    picks would give on average, and that the `best` rows hold. `with_rows` adds each batch's row
    numbers. The default budget is 20 batches.
    """
    batch = checks.whole("The batch", batch)
    sheet = read_sheet(table)
    truth = read_outcomes(sheet, outcome, minimize)
    if (blank := np.isnan(truth.values)).any():
        raise InputError(
            f"{sheet.where(int(blank.argmax()))} has no outcome, and a replay needs them all. "
            f"Remove such rows ({blank.sum():,} in all), or pick without --replay."
        )
    wanted = DEFAULT_BATCHES * batch if budget is None else checks.whole("The budget", budget)
    total = min(wanted, len(sheet))
    if total > MAX_BATCHES * batch:
        raise InputError(f"A replay takes at most {MAX_BATCHES:,} batches. Use larger ones.")
    columns = read_columns(sheet, truth, ignore, use)
    known = replace(truth, values=np.full(len(sheet), np.nan))
    batches = []
    with serial_blas():
        picker = make_picker(policy, columns, len(sheet))
        for spent in track(range(0, total, batch), "Batches"):
            size = min(batch, total - spent)
            rows = picker.choose(known, size, total, stream(random_state, spent)).rows
            known.values[rows] = truth.values[rows]
            batches.append(rows)
    tried = np.cumsum([len(rows) for rows in batches])
    best_first = -truth.sign * np.sort(-truth.sign * truth.values)
    result = pl.DataFrame(
        {
            "batch": np.arange(1, len(batches) + 1),
            "tried": tried,
            "found": np.cumsum([truth.values[rows].sum() for rows in batches]),
            "random": tried * truth.values.mean(),
            "best": np.cumsum(best_first[:total])[tried - 1],
        }
    )
    if truth.binary:
        result = result.cast({"found": pl.Int64, "best": pl.Int64})
    if with_rows:
        return result.with_columns(rows=pl.Series([(rows + 1).tolist() for rows in batches]))
    return result
