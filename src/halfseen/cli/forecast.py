"""halfseen forecast"""

from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from cyclopts import Parameter

from halfseen.cli.common import DEFAULTS, Common, deliver_result, running
from halfseen.cli.reading import AS_DECLARED, Reading
from halfseen.core.docstrings import help_from
from halfseen.core.errors import InputError
from halfseen.core.notes import note, status
from halfseen.core.options import option
from halfseen.forecast.backtest.report import error_in_words
from halfseen.forecast.backtest.result import Forecast
from halfseen.forecast.forecaster import Forecaster
from halfseen.forecast.io.parents import read_parents
from halfseen.forecast.series.schedule import Schedule
from halfseen.tables import TableOptions
from halfseen.tables.cells import fold

# These belong to a run or to its table, so they may differ from a saved model's.
_OF_THE_RUN = {"weather", "quantiles", "peaks", *TableOptions.__optional_keys__}
_NOT_SETTINGS = {"table", "backtest_from", "model", "save", "reading", "common"}


@help_from(Forecaster, Forecaster.forecast)
def forecast(
    table: Path,
    /,
    *,
    issue_at: str | None = None,
    backtest_from: str | None = None,
    quantiles: str | None = None,
    peaks: bool = False,
    time: str | None = None,
    zone: str | None = None,
    target: str | None = None,
    temperature: str | None = None,
    stations: str | None = None,
    weather: Path | None = None,
    holiday: str | None = None,
    covariates: str | None = None,
    experts: str | None = None,
    total: str | None = None,
    hierarchy: Path | None = None,
    timezone: str | None = None,
    country: str | None = None,
    hour_ending: Annotated[bool | None, Parameter(negative="--hour-beginning")] = None,
    lead: str | None = None,
    method: Literal["auto", "thesis", "additive"] | None = None,
    terms: str | None = None,
    scheme: Literal["scaled", "unscaled", "disaggregated", "vectorial", "median"] | None = None,
    change_from: str | None = None,
    lasso: bool = False,
    boruta: bool = False,
    transfer: bool = False,
    model: Path | None = None,
    save: Path | None = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Forecast the rows whose load is blank, for each zone and their total.

    Parameters
    ----------
    table
        Loads over time. Columns named time, zone, load, temperature and holiday need no flag. A
        column NAME_forecast stands in for NAME after the cut-off.
    model
        Go on from this saved model, with its settings. The table needs only the new rows.
    save
        Save the model to this file, which may be that of --model.
    """
    options = {name: value for name, value in locals().items() if name not in _NOT_SETTINGS}
    options |= {name: options[name] or None for name in ("peaks", "lasso", "boruta", "transfer")}
    options |= {"random_state": common.seed or None, **reading.options}
    given = {name: value for name, value in options.items() if value is not None}
    in_place = bool(model and save and model.resolve() == save.resolve())
    with running(common, [table, weather, hierarchy, None if in_place else model], [save]):
        forecaster = _resumed(model, given) if model else Forecaster().set_params(**given)
        result = forecaster.forecast(table, backtest_from=backtest_from, resume=bool(model))
        if result.table.is_empty() and not save:
            raise InputError(
                f"{table} has nothing to forecast. Add rows with a blank load and tomorrow's "
                "temperature, or score past days with --backtest-from DATE."
            )
        _note_scores(result.summary, peaks)
        if save:
            forecaster.save(save)
            status(f"Wrote {save}")
        deliver_result(common, _as_text(result.peaks() if peaks else result.table, result), result)


def _resumed(path: Path, given: dict[str, Any]) -> Forecaster:
    saved = Forecaster.load(path)
    axis, schedule = saved.state_.panel.axis, saved.state_.plan.schedule
    for name, value in given.items():
        kept = getattr(saved, name)
        if name in _OF_THE_RUN:
            saved.set_params(**{name: value})
            continue
        if name == "hierarchy":
            is_same = _links(read_parents(value)) <= _links(kept or {})
        elif name in ("lead", "issue_at"):
            asked = {"lead": saved.lead, "issue_at": saved.issue_at, name: value}
            is_same = Schedule.parse(asked["lead"], asked["issue_at"], axis) == schedule
        else:
            is_same = kept in (value, str(value).split(","))
        if not is_same:
            raise InputError(
                f"{path} was fitted with {option(name)} {'unset' if kept is None else kept}, not "
                f"{value}. Leave the flag out, or fit a new model."
            )
    return saved


def _links(parents: dict[str, str]) -> set[tuple[str, str]]:
    return {(fold(zone), fold(parent)) for zone, parent in parents.items()}


def _note_scores(summary: dict[str, Any], peaks: bool) -> None:
    note(summary["known"])
    if "mae" in summary:
        error, name = error_in_words(summary)
        note(
            f"{summary['total']}: {name} {error}, and {summary['coverage']:.0%} of loads inside "
            f"the 90% interval, on the {summary['scored_on']}."
        )
    if peaks and (scores := summary["peaks"])["days"]:
        note(
            f"Its daily peak: mean error {scores['mae']:.4g}, and within an hour of the forecast "
            f"time on {scores['within_an_hour']:.0%} of days."
        )


def _as_text(rows: pl.DataFrame, result: Forecast) -> pl.DataFrame:
    """With the times written as the table wrote them."""
    times = [name for name in ("time", "actual_time") if name in rows]
    return rows.with_columns(result.axis.iso_text(rows[name]).alias(name) for name in times)
