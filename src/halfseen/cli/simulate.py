"""halfseen simulate: compare bandit policies."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from halfseen.bandits import Simulation, read_spec, run_simulation, run_spec
from halfseen.cli.common import DEFAULTS, Common, deliver_result, running
from halfseen.cli.reading import AS_DECLARED, Reading
from halfseen.core.docstrings import help_from
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.report.text import format_cell

_PROBLEM = Parameter(group="The problem", allow_leading_hyphen=True)
Text = Annotated[str | None, _PROBLEM]
Texts = Annotated[list[str] | None, _PROBLEM]
Number = Annotated[float | None, _PROBLEM]
File = Annotated[Path | None, _PROBLEM]


@help_from(run_simulation, read_spec)
def simulate(
    spec: Path | None = None,
    /,
    *,
    policy: Annotated[list[str] | None, Parameter(name=["--policy", "--policies"])] = None,
    horizon: float | None = None,
    runs: float | None = None,
    goal: str | None = None,
    delta: float | None = None,
    delay: float | None = None,
    jitter: float | None = None,
    batch: float | None = None,
    points: float | None = None,
    trust: bool = False,
    means: Text = None,
    family: Text = None,
    sigma: Number = None,
    drift: Texts = None,
    changes: Text = None,
    gradual: Annotated[bool | None, _PROBLEM] = None,
    walk: Number = None,
    rewards: File = None,
    contexts: File = None,
    label: Text = None,
    arms: Text = None,
    curve: Text = None,
    pool: Number = None,
    actions: File = None,
    theta: Text = None,
    noise: Number = None,
    groups: Text = None,
    bias: Number = None,
    ignore: Texts = None,
    instance: Text = None,
    size: Number = None,
    dimension: Number = None,
    variance: Number = None,
    gap: Number = None,
    smallest_gap: Number = None,
    environment: Text = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Compare bandit policies by simulation.

    Parameters
    ----------
    spec
        A TOML file with the same keys as these flags. Flags override it.
    policy
        Policies, with commas: auto, klucb, thompson, ... A wrong name lists the right ones.
        Your own is FILE.py:NAME.
    means
        K arms: their mean rewards, such as 0.1,0.05.
    family
        The arms' rewards: bernoulli (default), gaussian, poisson or exponential.
    sigma
        The standard deviation of Gaussian rewards. Default: 1.
    drift
        The arms' later means, such as 0.05,0.1. Repeat it for each change.
    changes
        The steps after which the later means hold. Default: spread evenly over the horizon.
    gradual
        The means move to the later ones in a straight line, instead of jumping.
    walk
        Each mean follows a random walk, whose steps have this standard deviation.
    rewards
        Rewards fixed in advance: a table with a row for each step and a column for each arm.
    contexts
        A table with a row for each user, whose columns a policy sees before it chooses.
    label
        With contexts: the column of each user's right arm, which pays 1.
    arms
        With contexts: the columns of each arm's mean reward, with commas.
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
    ignore
        Columns of the table to leave out, with commas.
    instance
        A ready-made problem: worst-case, gap, random-linear, random-biased or random-contexts.
    size
        A random instance's number of actions or arms.
    dimension
        An instance's number of features.
    variance
        A hard instance's least variance of the bias estimate.
    gap
        A hard instance's gap between the two groups' best actions.
    smallest_gap
        The gap instance's gap to the runner-up.
    environment
        Your own problem, as FILE.py:NAME.
    """
    flags = {key: value for key, value in locals().items() if value is not None}
    if spec and not spec.exists() and (policy or means or curve or theta):
        raise InputError(f"There is no file {spec}. A flag's values need commas and no spaces.")
    settings = {key: flags[key] for key in flags if key not in ("spec", "reading", "common")}
    settings |= {**reading.options, "seed": common.given_seed}
    described = read_spec(spec, trust) if spec else {}
    with running(common, [spec, *_files([*described.values(), *settings.values()])]):
        try:
            result = run_spec(described, **settings)
        except InputError as error:
            raise InputError(f"{spec}: {error}" if spec else str(error)) from error
        note(_outcome(result))
        deliver_result(common, result.table, result)


def _files(values: list[Any]) -> list[Path]:
    return [value for value in values if isinstance(value, Path)]


def _outcome(result: Simulation) -> str:
    best = result.ranking.row(0, named=True)
    runs = (
        f"{result.runs:,} runs of {result.horizon:,} steps on {result.environments[0].describe()}"
    )
    if not result.delta:
        return f"{runs}. Lowest regret: {best['policy']}, {format_cell(best['regret'])}."
    text = f"{runs}. Fewest samples to a winner: {best['policy']}, {format_cell(best['samples'])}."
    if best["stopped"] < 1:
        text += f" That is too low: only {best['stopped']:.0%} of its runs named one in time."
    return text
