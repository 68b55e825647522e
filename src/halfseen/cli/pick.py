"""`halfseen pick`: the rows of a table to try next."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from halfseen.bandits.pool import picking
from halfseen.bandits.pool.replay import replay_pick
from halfseen.cli.common import DEFAULTS, Common, deliver_result, running
from halfseen.cli.reading import AS_DECLARED, Reading
from halfseen.core.docstrings import help_from
from halfseen.core.errors import InputError


@help_from(picking.pick, replay_pick)
def pick(
    table: Path,
    /,
    *,
    outcome: list[str],
    batch: int,
    budget: float | None = None,
    goal: str = "total",
    minimize: bool = False,
    require: list[str] | None = None,
    cost: str | None = None,
    best_possible: float | None = None,
    factors: bool = False,
    results: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    ignore: list[str] | None = None,
    use: list[str] | None = None,
    policy: str = "auto",
    replay: bool = False,
    repeats: int | None = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Choose the rows of a table to try next.

    Parameters
    ----------
    minimize
        Lower outcomes are better. For one of several, write :min after its name.
    replay
        On a table with every outcome known, show what picking would have found.
    """
    options: dict[str, Any] = {
        "goal": goal,
        "minimize": minimize,
        "require": require or (),
        "cost": cost,
        "ignore": ignore or (),
        "use": use or (),
        "policy": policy,
        "random_state": common.seed,
        **reading.options,
    }
    with running(common, [table, *(results or ())]):
        if replay and (results or factors):
            raise InputError(
                "A replay reads every outcome from the table. Leave out --results and --factors."
            )
        if replay and best_possible is not None:
            raise InputError("--best-possible changes no pick, so a replay doesn't take it.")
        if repeats is not None and not replay:
            raise InputError("--repeats counts the searches of a replay. Add --replay.")
        if replay:
            result = replay_pick(table, outcome, batch, budget, repeats=repeats, **options)
        else:
            options |= {"factors": factors, "results": results or ()}
            options["best_possible"] = best_possible
            result = picking.pick(table, outcome, batch, budget, **options)
        deliver_result(common, result, result)
