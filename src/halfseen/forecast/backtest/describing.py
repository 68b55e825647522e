"""A run in words: what its forecasts were allowed to see, and what was repaired."""

import numpy as np
import polars as pl

from halfseen.core.options import option
from halfseen.forecast.backtest.rolling import Run
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.preparing import Repair


def what_was_known(run: Run, since: int) -> str:
    """Of the forecasts from a position up to the last load."""
    panel, schedule = run.state.panel, run.state.plan.schedule
    if schedule.lead is None:
        text = f"Each day was forecast at {schedule.clock} on the day before, from earlier loads."
    else:
        hours = schedule.lead * panel.axis.step / 3600
        text = f"Each forecast used loads at least {hours:g} hours older than it."
        if panel.axis.per_day > 1 and hours < 40:
            text += (
                " That is more than a forecast of all of tomorrow knows in the morning: to replay "
                f"one, give {option('issue_at', '08:00')}."
            )
    scored = slice(since, max(panel.known_until, since + 1))
    shares = {}
    for name, observed in panel.inputs.items():
        given = ~np.isnan(panel.forecasts.get(name, np.nan * observed)[:, scored])
        # A covariate with no forecast may well be known ahead, as a price or a shift is.
        if given.any() or name not in panel.covariates:
            shares[name] = given.sum() / max((given | ~np.isnan(observed[:, scored])).sum(), 1)
    if ahead := [name for name in run.zones[0].covariates if name not in shares]:
        names = dict.fromkeys(name.partition("=")[0] for name in ahead)
        text += f" Taken as known ahead: {', '.join(names)}."
    if not shares:
        return text
    if (share := float(np.mean(list(shares.values())))) > 0.995:
        return f"{text} Past the cut-off the weather was its forecast, corrected from past errors."
    if share > 0:
        return (
            f"{text} Past the cut-off the weather was its forecast for {share:.0%} of the scored "
            "rows, and as later observed for the others."
        )
    return (
        f"{text} The weather was as later observed, so the scores leave out the errors of weather "
        "forecasts."
    )


def repair_table(repairs: list[Repair], axis: Axis) -> pl.DataFrame:
    """A row for each run of repaired readings, in order of time."""
    runs = [
        (run[0], run[-1], kind, place, len(run))
        for kind, place, positions in repairs
        for run in np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1)
    ]
    schema = {"first": int, "last": int, "repair": str, "zone": str, "readings": int}
    found = pl.DataFrame(sorted(runs), schema, orient="row")
    times = {end: axis.times(found[end].to_numpy()) for end in ("first", "last")}
    return found.with_columns(**times).select("repair", "zone", "first", "last", "readings")
