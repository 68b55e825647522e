"""halfseen simulate: compare bandit policies."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from halfseen.bandits.simulation.entries import tidy_keys
from halfseen.bandits.simulation.spec import read_spec, run_spec
from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.report.text import format_cell

_PROBLEM = Parameter(group="The problem", allow_leading_hyphen=True)
Text = Annotated[str | None, _PROBLEM]
Number = Annotated[float | None, _PROBLEM]


def simulate(
    spec: Path | None = None,
    /,
    *,
    policy: Annotated[list[str] | None, Parameter(name=["--policy", "--policies"])] = None,
    horizon: float | None = None,
    runs: float | None = None,
    delay: float | None = None,
    jitter: float | None = None,
    batch: float | None = None,
    points: float | None = None,
    means: Text = None,
    family: Text = None,
    sigma: Number = None,
    curve: Text = None,
    pool: Number = None,
    actions: Annotated[Path | None, _PROBLEM] = None,
    theta: Text = None,
    noise: Number = None,
    groups: Text = None,
    bias: Number = None,
    instance: Text = None,
    size: Number = None,
    dimension: Number = None,
    variance: Number = None,
    gap: Number = None,
    smallest_gap: Number = None,
    common: Common = DEFAULTS,
) -> None:
    """Compare bandit policies by simulation.

    Parameters
    ----------
    spec
        A TOML file with the same keys as these flags. Flags override it.
    policy
        Policies, with commas: auto, klucb, thompson, ... A wrong name lists the right ones.
    horizon
        Steps in each run. Default: 10000, or a fifth of a pool.
    runs
        Runs of each policy. Default: 100.
    delay
        Steps that each reward is late.
    jitter
        Up to this many steps more, at random, so that rewards come out of order.
    batch
        Rewards arrive only after every so many steps.
    points
        At how many evenly spaced steps to give the regret. Default: 100.
    means
        K arms: their mean rewards, such as 0.1,0.05.
    family
        The arms' rewards: bernoulli (default), gaussian, poisson or exponential.
    sigma
        The standard deviation of Gaussian rewards. Default: 1.
    curve
        A continuum: mean rewards at evenly spaced points from 0 to 1, joined by straight lines.
    pool
        With --curve: this many items on it, each of which can be tried once.
    actions
        Linear rewards: a table with a row for each action.
    theta
        The true weight of each of the actions' features.
    noise
        The standard deviation of linear rewards. Default: 1.
    groups
        The column of the actions' two groups. Default: group.
    bias
        Added to the feedback of one group, and taken from the other's.
    instance
        A ready-made problem: worst-case, gap, random-linear or random-biased.
    size
        A random instance's number of actions.
    dimension
        An instance's number of features.
    variance
        A hard instance's least variance of the bias estimate.
    gap
        A hard instance's gap between the two groups' best actions.
    smallest_gap
        The gap instance's gap to the runner-up.
    """
    flags = {key: value for key, value in locals().items() if value is not None}
    if spec and not spec.exists() and (policy or means or curve or theta):
        raise InputError(f"There is no file {spec}. A flag's values need commas and no spaces.")
    settings = read_spec(spec) if spec else {}
    settings |= tidy_keys({key: flags[key] for key in flags if key not in ("spec", "common")})
    if common.given_seed is not None:
        settings["seed"] = common.seed
    table = settings.get("actions")
    with running(common, [spec, table if isinstance(table, Path) else None]):
        try:
            result = run_spec(settings)
        except InputError as error:
            raise InputError(f"{spec}: {error}" if spec else str(error)) from error
        best = result.ranking.row(0, named=True)
        note(
            f"{result.runs:,} runs of {result.horizon:,} steps on "
            f"{result.environments[0].describe()}. Lowest regret: {best['policy']}, "
            f"{format_cell(best['regret'])}."
        )

        def report() -> str:
            from halfseen.bandits.simulation.report import simulation_report

            return simulation_report(result)

        deliver(common, result.table, result.summary if common.summary else {}, report)
