"""halfseen aggregate"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from halfseen.cli.common import DEFAULTS, Common, deliver_result, running
from halfseen.cli.reading import AS_DECLARED, Reading
from halfseen.core.docstrings import help_from
from halfseen.core.notes import note
from halfseen.forecast.aggregation import combining


@help_from(combining.aggregate)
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
    delay: int | None = None,
    screen: Annotated[bool, Parameter(negative="--no-screen")] = True,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Combine experts' forecasts, with weights that learn from each row's outcome."""
    with running(common, [table]):
        result = combining.aggregate(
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
            screen=screen,
            **reading.options,
        )
        summary = result.summary
        error = f": RMSE {summary['rmse']:.6g}" if summary["rows"] else ""
        note(f"Combined {len(result.names):,} experts over {len(result.actual):,} rows{error}.")
        deliver_result(common, result.table, result)
