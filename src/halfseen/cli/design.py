"""halfseen design: an optimal design over a table of candidates."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from halfseen.bandits.designs.table import design_table
from halfseen.cli.common import DEFAULTS, Common, deliver, running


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
    common: Common = DEFAULTS,
) -> None:
    """Compute an optimal design over candidate actions.

    Parameters
    ----------
    actions
        A table with a row for each candidate and a column for each feature.
    kind
        g predicts every candidate well; c estimates one target; delta does so at the least regret.
    target
        A feature's name, one number a feature (1,-1,0) or numbers by name (a=1,b=-1).
        Default: the group's bias, or else the last feature.
    group
        A column of two labels, whose bias is to be estimated. Default: group.
    gaps
        For delta: the column of what a sample of each candidate loses. Default: gap.
    min_gap
        For delta: smaller gaps count as this.
    samples
        Also round the weights to this many whole samples.
    intercept
        Add a constant feature.
    ignore
        Columns to leave out, with commas.
    tolerance
        For g: how far above the optimum the result may be, as a share of it.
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
        )

        def report() -> str:
            from halfseen.bandits.designs.report import design_report

            return design_report(result)

        deliver(common, result.table, result.summary if common.summary else {}, report)
