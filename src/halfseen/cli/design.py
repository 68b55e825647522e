"""halfseen design: an optimal design over a table of candidates."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from halfseen.bandits.designs.table import design_table
from halfseen.cli.common import DEFAULTS, Common, deliver_result, running
from halfseen.cli.reading import AS_DECLARED, Reading
from halfseen.core.docstrings import help_from


@help_from(design_table)
def design(
    actions: Path,
    /,
    *,
    kind: str = "g",
    target: Annotated[
        str | None, Parameter(name=["--target", "--c"], allow_leading_hyphen=True)
    ] = None,
    group: str | None = None,
    gaps: str | None = None,
    min_gap: float = 0.0,
    samples: int | None = None,
    intercept: bool = False,
    ignore: list[str] | None = None,
    tolerance: float = 1e-6,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Compute an optimal design over candidate actions.

    Parameters
    ----------
    actions
        A table with a row for each candidate and a column for each feature.
    """
    with running(common, [actions]):
        result = design_table(
            actions,
            kind,
            target=target,
            gaps=gaps,
            min_gap=min_gap,
            group=group,
            ignore=ignore or (),
            intercept=intercept,
            samples=samples,
            tolerance=tolerance,
            **reading.options,
        )
        deliver_result(common, result.table, result)
