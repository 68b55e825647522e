"""`halfseen pick`: the rows of a table to try next."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from halfseen.bandits.pool.picking import plan_pick
from halfseen.bandits.pool.replay import replay_pick
from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.core.errors import InputError


def pick(
    table: Path,
    /,
    *,
    outcome: str,
    batch: int,
    budget: int | None = None,
    results: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    ignore: list[str] | None = None,
    use: list[str] | None = None,
    minimize: bool = False,
    policy: str = "auto",
    replay: bool = False,
    common: Common = DEFAULTS,
) -> None:
    """Choose the rows of a table to try next.

    Parameters
    ----------
    table
        One row for each thing that could be tried, with whatever is known about it.
    outcome
        The column of results: yes/no or a number; "pending" if under way; blank if not tried.
    batch
        How many rows to try next.
    budget
        Tries in all, past ones included. Default: ten more batches, or 20 in a replay.
    results
        Earlier batches, with the outcomes filled in there instead of in the table.
    ignore
        Columns not to learn from, between commas.
    use
        Columns to learn from although they look like identifiers.
    minimize
        Lower outcomes are better.
    policy
        auto, or ucbf for the published algorithm.
    replay
        On a table with every outcome known, show what picking would have found.
    """
    options: dict[str, Any] = {
        "ignore": ignore or (),
        "use": use or (),
        "minimize": minimize,
        "policy": policy,
        "random_state": common.seed,
    }
    with running(common, [table, *(results or ())]):
        if replay and results:
            raise InputError("A replay reads every outcome from the table. Leave out --results.")
        if replay:
            curve = replay_pick(table, outcome, batch, budget, **options)
            summary = {"outcome": outcome, **curve.row(-1, named=True)}
            summary["batches"] = summary.pop("batch")
            deliver(
                common, curve, summary, lambda: _reports().replay_report(curve, outcome, minimize)
            )
        else:
            plan = plan_pick(table, outcome, batch, budget, results=results or (), **options)
            summary = plan.summary() if common.summary else {}
            deliver(common, plan.table, summary, lambda: _reports().pick_report(plan))


def _reports() -> Any:
    from halfseen.bandits.pool import report as pick  # matplotlib is slow to import

    return pick
