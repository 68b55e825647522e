"""halfseen forecast"""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.forecast.backtest.result import Forecast
from halfseen.forecast.forecaster import Forecaster
from halfseen.forecast.series.plan import lead_steps


def forecast(
    table: Path,
    /,
    *,
    time: str | None = None,
    zone: str | None = None,
    target: str | None = None,
    temperature: str | None = None,
    holiday: str | None = None,
    covariates: str | None = None,
    total: str | None = None,
    timezone: str | None = None,
    country: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    hour_ending: Annotated[bool | None, Parameter(negative="--hour-beginning")] = None,
    backtest_from: str | None = None,
    lead: str | None = None,
    method: Literal["auto", "thesis", "additive"] | None = None,
    terms: str | None = None,
    scheme: Literal["scaled", "unscaled", "disaggregated", "vectorial", "median"] | None = None,
    change_from: str | None = None,
    lasso: bool = False,
    model: Path | None = None,
    save: Path | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Forecast the rows whose load is blank, for each zone and their total.

    Parameters
    ----------
    table
        Loads over time. Columns named time, zone, load, temperature and holiday need no flag.
    time
        The column of times, or two as DATE,TIME.
    zone
        The column that names each row's zone.
    target
        The column of loads, or one for each zone as A,B,C.
    temperature
        The column of temperatures, or one for each column of --target.
    holiday
        The column that marks holidays.
    covariates
        More inputs, as A,B,C. Each must be known for the rows to forecast.
    total
        The zone that is the total of the others. Without it, a zone `total` is added.
    timezone
        The zone of the local clock, such as Europe/Paris.
    country
        Use this country's public holidays: FR, US, DE-BY.
    date_order
        The order of day, month and year, where the dates leave it open.
    hour_ending
        Whether times label the end or the start of their interval. Default: read from the table.
    backtest_from
        Forecast every row from this date on, day by day, and compare with the loads.
    lead
        A forecast only uses loads at least this much older: 24h (the default), 90min, 2d.
    method
        auto (the default) is the most accurate; thesis, the published recipe; additive, its base.
    terms
        The additive model, such as "factor(weekday) + s(temperature, k=8)".
    scheme
        With --method thesis: how the zones' experts give the total. Default: scaled.
    change_from
        With --method thesis: the day on which habits changed.
    lasso
        With --method thesis: add forests on inputs that the lasso selects each week.
    model
        Go on from this saved model, with its settings. The table needs only the new rows.
    save
        Save the model to this file, which may be that of --model.
    """
    options = {
        "time": time,
        "zone": zone,
        "target": target,
        "temperature": temperature,
        "holiday": holiday,
        "covariates": covariates,
        "total": total,
        "timezone": timezone,
        "country": country,
        "date_order": date_order,
        "hour_ending": hour_ending,
        "lead": lead,
        "method": method,
        "terms": terms,
        "scheme": scheme,
        "change_from": change_from,
        "lasso": lasso or None,
        "random_state": common.seed or None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    in_place = bool(model and save and model.resolve() == save.resolve())
    with running(common, [table, None if in_place else model], [save]):
        forecaster = _resumed(model, given) if model else Forecaster().set_params(**given)
        result = forecaster.forecast(table, backtest_from=backtest_from, resume=bool(model))
        if result.table.is_empty() and not save:
            raise InputError(
                f"{table} has nothing to forecast. Add rows with a blank load and tomorrow's "
                "temperature, or score past days with --backtest-from DATE."
            )
        summary = {"method": forecaster.method, **result.summary()}
        if summary.get("mape") is not None:
            note(
                f"{result.total}: mean error {summary['mape']:.2f}%, and {summary['coverage']:.0%} "
                f"of loads inside the 90% interval, on the {summary['scored_on']}."
            )
        if save:
            forecaster.save(save)
            note(f"Wrote {save}")
        rows = result.table.with_columns(result.axis.iso_text(result.table["time"]))
        deliver(common, rows, summary, lambda: _report(result))


def _resumed(path: Path, given: dict[str, Any]) -> Forecaster:
    saved = Forecaster.load(path)
    for name, value in given.items():
        kept = getattr(saved, name)
        if name == "date_order":  # it belongs to the table, not to the model
            saved.date_order = value
        elif (
            name == "lead" and lead_steps(value, saved.state_.panel.axis) == saved.state_.plan.lead
        ):
            continue
        elif value != kept:
            flag = "seed" if name == "random_state" else name.replace("_", "-")
            raise InputError(
                f"{path} was fitted with --{flag} {'unset' if kept is None else kept}, not "
                f"{value}. Leave the flag out, or fit a new model."
            )
    return saved


def _report(result: Forecast) -> str:
    from halfseen.forecast.backtest.report import forecast_report

    return forecast_report(result)
