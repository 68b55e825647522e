"""halfseen aggregate"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.core.notes import note
from halfseen.forecast.aggregation import combining as aggregation


def aggregate(
    table: Path,
    /,
    *,
    target: str,
    experts: str | None = None,
    ignore: str | None = None,
    time: str | None = None,
    rule: Literal["mlpoly", "boa", "ewa"] = "mlpoly",
    loss: Literal["square", "pinball"] | None = None,
    quantile: float | None = None,
    gradient: Annotated[bool, Parameter(negative="--no-gradient")] = True,
    learning_rate: float | None = None,
    delay: int = 0,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Combine experts' forecasts, with weights that learn from each row's outcome.

    Parameters
    ----------
    table
        A row for each time and a column for each expert. A blank expert is absent from that row.
    target
        The column of outcomes. A row where it is blank is forecast and teaches nothing.
    experts
        The experts' columns, as A,B,C. Default: every other column of numbers.
    ignore
        Columns of numbers that are not experts.
    time
        The column that orders the rows. Default: the column of dates, else the file's order.
    rule
        ML-Poly, Bernstein online aggregation or exponential weights.
    loss
        Default: square, or pinball with --quantile.
    quantile
        The level of the pinball loss, such as 0.9.
    gradient
        Compete with the best mix of experts, not only with the best one.
    learning_rate
        For --rule ewa. Default: it adapts to the data.
    delay
        How many of the latest times have no outcome yet when a row is forecast.
    date_order
        The order of day, month and year, where the dates leave it open.
    """
    with running(common, [table]):
        result = aggregation.aggregate(
            table,
            target,
            experts=experts,
            ignore=ignore,
            time=time,
            rule=rule,
            loss=loss,
            quantile=quantile,
            gradient=gradient,
            learning_rate=learning_rate,
            delay=delay,
            date_order=date_order,
        )
        summary = result.summary()
        error = f": RMSE {summary['rmse']:.6g}" if summary["rows"] else ""
        note(f"Combined {len(result.names):,} experts over {len(result.actual):,} rows{error}.")
        deliver(common, result.table, summary, lambda: _report(result))


def _report(result: aggregation.Aggregation) -> str:
    from halfseen.forecast.aggregation.report import aggregate_report

    return aggregate_report(result)
