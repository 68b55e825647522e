"""Replicated simulations: every policy meets the same problems and the same random streams."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.arms.continuum import grid_point
from halfseen.bandits.arms.stopping import USUAL_DELTA
from halfseen.bandits.policy import Policy, changing_arrays
from halfseen.bandits.simulation.entries import labelled
from halfseen.bandits.simulation.environments import Arms, Environment
from halfseen.bandits.simulation.judge import STOP, WINNER, new_judge
from halfseen.bandits.simulation.loop import Feedback, new_world
from halfseen.bandits.simulation.players import Player, Rules
from halfseen.bandits.simulation.results import Identification, Simulation, Trace
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.core.parallel import run_tasks
from halfseen.report.reportable import ResultTable

MAX_RUNS = 1_000_000
MAX_POINTS = 10_000
MAX_RESULTS = 200_000_000  # policies × runs × points
MAX_STEPS = 10**14  # policies × runs × horizon
MAX_WAIT = 1_000_000
_TASKS_EACH = 64  # of one policy: enough to keep many workers busy to the end
_SMALLEST_TASK = 200_000  # steps; a shorter task would spend its time on being set up


@dataclass(frozen=True)
class _Task:
    entry: Any
    environments: Sequence[Environment]  # one a run
    seeds: Any  # one row a run: for the problem, the rewards and the policy
    marks: Ints
    rules: Rules


class _Outcome(NamedTuple):
    regrets: Floats
    pulls: Ints
    seconds: float
    errors: Floats  # summed over the runs. This and the next two are 0 unless there is a judge
    stops: Ints
    is_wrong: Mask


def simulate(
    environment: Environment | Sequence[Environment],
    policies: Any = "auto",
    horizon: int | None = None,
    runs: int = 100,
    **options: Any,
) -> ResultTable:
    """Compare policies by their mean regret over many runs.

    Parameters
    ----------
    environment : environment, or a list of them
        The problem, such as `Bernoulli([0.1, 0.05])`. Several of one setting take the runs in turn.
    policies : str, list or dict, default "auto"
        Names, with commas or in a list. An entry may also be a dict of a "name" and options, a
        `Policy` (each run starts a new copy), a `CustomPolicy`, an object with `ask` and `tell`,
        or a function from a NumPy generator to such an object. A dict gives the entries labels.
    horizon : int, optional
        Steps in each run. Default: 10000, a fifth of a pool, or all of a table of rewards.
    runs : int, default 100
        Runs of each policy. Default: 100.
    **options
        The other keywords of `run_simulation`, such as `delay`, `goal` and `random_state`.

    Returns
    -------
    polars.DataFrame
        The columns `policy`, `step`, `regret` and `stderr`. The frame also has `summary`, `plot`
        and `report`, and its `details` are the whole `Simulation`.

    Examples
    --------
    >>> problem = hs.bandits.Bernoulli([0.5, 0.3])
    >>> table = hs.bandits.simulate(problem, "klucb,random", horizon=1_000, runs=10)
    >>> table.summary["best"]
    'klucb'
    """
    result = run_simulation(environment, policies, horizon, runs, **options)
    return ResultTable(result.table, result)


def run_simulation(
    environment: Environment | Sequence[Environment],
    policies: Any = "auto",
    horizon: int | None = None,
    runs: int = 100,
    *,
    goal: str | None = None,
    delta: float | None = None,
    delay: int = 0,
    jitter: int = 0,
    batch: int = 1,
    points: int = 100,
    random_state: int | None = 0,
) -> Simulation:
    """Play each policy many times, and keep the regret of every run.

    Parameters
    ----------
    environment : environment, or a list of them
        The problem, such as `Bernoulli([0.1, 0.05])`. Several of one setting take the runs in turn.
    policies : str, list or dict, default "auto"
        Names, with commas or in a list. An entry may also be a dict of a "name" and options, a
        `Policy` (each run starts a new copy), a `CustomPolicy`, an object with `ask` and `tell`,
        or a function from a NumPy generator to such an object. A dict gives the entries labels.
    horizon : int, optional
        Steps in each run. Default: 10000, a fifth of a pool, or all of a table of rewards.
    runs : int, default 100
        Runs of each policy. Default: 100.
    goal : {"earn", "best"}, optional
        earn (default) ranks the policies by regret; best, by how soon they identify the best arm.
    delta : float, optional
        The risk of naming a wrong arm as the best. It implies that goal. Default: 0.05.
    delay : int, default 0
        Steps that each reward is late.
    jitter : int, default 0
        Up to this many steps more, at random, so that rewards come out of order.
    batch : int, default 1
        Rewards arrive only after every so many steps.
    points : int, default 100
        At how many evenly spaced steps to give the regret. Default: 100.
    random_state : int or None, default 0
        The seed. The results don't depend on the other policies, nor on the number of threads.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> problem = hs.bandits.Bernoulli([0.5, 0.3])
    >>> result = hs.bandits.run_simulation(problem, "klucb,random", horizon=1_000, runs=10)
    >>> result.ranking["policy"].to_list()
    ['klucb', 'random']
    """
    environments = _environments(environment)
    entries = labelled(policies)
    _check_actions(entries, environments)
    horizon = environments[0]._horizon(horizon, 10_000, checks.MAX_HORIZON)
    for other in environments[1:]:
        other._horizon(horizon, horizon, horizon)
    runs = checks.whole("runs", runs, 1, MAX_RUNS)
    marks = _marks(horizon, checks.whole("points", points, 1, MAX_POINTS))
    rules = Rules(horizon, _feedback(delay, jitter, batch), _delta(goal, delta, environments))
    if len(entries) * runs * horizon > MAX_STEPS or len(entries) * runs * len(marks) > MAX_RESULTS:
        raise InputError(
            f"This simulation is too large: the limits are {MAX_STEPS:.0e} steps and "
            f"{MAX_RESULTS:,} noted regrets in all. Lower the runs, the horizon or the points."
        )
    seeds = _seeds(checks.seed(random_state), runs)
    for entry in entries.values():
        _rehearse(entry, environments[0], marks, rules)
    each = [environments[run % len(environments)] for run in range(runs)]
    size = max(math.ceil(runs / _TASKS_EACH), _SMALLEST_TASK // horizon)
    tasks = [
        _Task(entry, each[start : start + size], seeds[start : start + size], marks, rules)
        for entry in entries.values()
        for start in range(0, runs, size)
    ]
    outcomes, share = run_tasks(_run, tasks, "Simulating"), len(tasks) // len(entries)
    parts = {label: outcomes[k * share : (k + 1) * share] for k, label in enumerate(entries)}
    return Simulation(
        environments=environments[:runs],
        steps=marks,
        feedback=rules.feedback,
        regrets={label: np.vstack([o.regrets for o in parts[label]]) for label in parts},
        pulls={label: np.sum([o.pulls for o in parts[label]], axis=0) / runs for label in parts},
        seconds={label: sum(o.seconds for o in parts[label]) for label in parts},
        delta=rules.delta,
        identifications={label: _identification(parts[label]) for label in parts if rules.delta},
    )


def trace(
    environment: Environment,
    policy: Any = "auto",
    horizon: int | None = None,
    *,
    delay: int = 0,
    jitter: int = 0,
    batch: int = 1,
    random_state: int | None = 0,
) -> ResultTable:
    """Play one run, and give each step's arm and reward.

    Parameters
    ----------
    environment : environment
        The problem, such as `Bernoulli([0.1, 0.05])`.
    policy : str or object, default "auto"
        One policy, in any form that `run_simulation` takes.
    horizon : int, optional
        The number of steps. The default is 1,000, a fifth of a pool, or all of a table of rewards.
    delay : int, default 0
        Steps that each reward is late.
    jitter : int, default 0
        Up to this many steps more, at random, so that rewards come out of order.
    batch : int, default 1
        Rewards arrive only after every so many steps.
    random_state : int or None, default 0
        The seed of the run, which is the policy's own seed too.

    Returns
    -------
    polars.DataFrame
        The columns `step`, `arm` and `reward`. The frame also has `summary`, `plot` and `report`.

    Examples
    --------
    >>> hs.bandits.trace(hs.bandits.Bernoulli([0, 1]), "klucb", 10)["arm"].to_list()[-3:]
    [1, 1, 1]
    """
    entries = labelled(policy)
    if not isinstance(environment, Environment) or len(entries) > 1:
        raise InputError("A trace takes one policy and one environment, such as Bernoulli([0.1]).")
    [(label, entry)] = entries.items()
    horizon, seed = environment._horizon(horizon, 1_000, MAX_RESULTS), checks.seed(random_state)
    seeds, rules = _seeds(seed, 1)[0], Rules(horizon, _feedback(delay, jitter, batch))
    problem, marks = environment.problem(int(seeds[0])), np.array([horizon])
    world = new_world(problem, marks, rules.feedback, horizon)
    world.stream[0] = seeds[1]
    Player(entry, environment, problem, rules).play(world, seed, int(seeds[0]), None, horizon)
    is_point = environment.setting == "continuum"
    arms = grid_point(world.log[0]) if is_point else world.log[0].astype(np.int64)
    table = pl.DataFrame({"step": np.arange(1, horizon + 1), "arm": arms, "reward": world.log[1]})
    regret = float(environment._regrets(problem, marks, world.regrets[:-1])[0])
    return ResultTable(table, Trace(table, label, environment.describe(), regret))


def _rehearse(entry: Any, environment: Environment, marks: Ints, rules: Rules) -> None:
    """Mistakes show at once, and threads or workers don't each compile the same loop."""
    problem = environment.problem()
    player = Player(entry, environment, problem, rules)
    if player.policy is not None:
        judge = new_judge(problem, marks, rules.delta, player.policy) if rules.delta else None
        player.play(new_world(problem, marks, rules.feedback), 0, 0, judge, 0)


def _run(task: _Task) -> _Outcome:
    started, marks, rules, runs = time.thread_time(), task.marks, task.rules, len(task.seeds)
    regrets, pulls = np.empty((runs, len(marks))), np.zeros(1, np.int64)
    errors, stops, is_wrong = np.zeros(len(marks)), np.zeros(runs, np.int64), np.zeros(runs, bool)
    problem = None
    for run, (environment, seeds) in enumerate(zip(task.environments, task.seeds, strict=True)):
        previous, problem = problem, environment.problem(int(seeds[0]))
        if problem is not previous:
            player = Player(task.entry, environment, problem, rules)
            world = new_world(problem, marks, rules.feedback)
            judge = new_judge(problem, marks, rules.delta, player.policy) if rules.delta else None
            changing = [*changing_arrays(world), *(changing_arrays(judge) if judge else ())]
            start = [(now, now.copy()) for _, now in changing]
        for now, first in start:
            now[...] = first
        world.stream[0] = seeds[1]
        player.play(world, int(seeds[2]), int(seeds[0]), judge, rules.horizon)
        regrets[run] = environment._regrets(problem, marks, world.regrets[:-1])
        if environment.setting != "pool":
            pulls = pulls + world.pulls
        if judge:
            errors += judge.errors
            stops[run] = judge.verdict[STOP]
            is_wrong[run] = stops[run] > 0 and not judge.is_best[judge.verdict[WINNER]]
    return _Outcome(regrets, pulls, time.thread_time() - started, errors, stops, is_wrong)


def _identification(outcomes: list[_Outcome]) -> Identification:
    stops = np.concatenate([outcome.stops for outcome in outcomes])
    return Identification(
        errors=np.sum([outcome.errors for outcome in outcomes], axis=0) / len(stops),
        stops=np.where(stops > 0, stops, np.inf),
        is_wrong=np.concatenate([outcome.is_wrong for outcome in outcomes]),
    )


def _delta(goal: str | None, delta: float | None, environments: list[Environment]) -> float | None:
    """The risk at which to identify the best arm, or None if the goal is to earn."""
    usual = "earn" if delta is None else "best"
    if checks.one_of("goal", usual if goal is None else goal, ("earn", "best")) == "earn":
        if delta is not None:
            raise InputError(f"{option('delta')} goes with {option('goal', 'best')}.")
        return None
    if not all(isinstance(environment, Arms) for environment in environments):
        raise InputError(f"{option('goal', 'best')} needs arms whose means are fixed.")
    return USUAL_DELTA if delta is None else checks.positive("delta", delta, 0.5)


def _environments(given: Any) -> list[Environment]:
    environments = list(given) if isinstance(given, Sequence) else [given]
    if not environments or not all(isinstance(one, Environment) for one in environments):
        raise InputError("Give an environment such as Bernoulli([0.1, 0.05]), or a list of them.")
    if len({(one.setting, one.size) for one in environments}) > 1:
        raise InputError("Environments that share a simulation need the same setting and size.")
    return environments


def _check_actions(entries: dict[str, Any], environments: list[Environment]) -> None:
    """A policy object keeps the actions that it was built with, whatever problem it is given."""
    for label, entry in entries.items():
        if isinstance(entry, Policy) and hasattr(entry, "actions"):
            first, *others = (getattr(one, "actions", ()) for one in environments)
            if not all(np.array_equal(first, other) for other in others):
                raise InputError(
                    f"{label} was built for one set of actions, and these problems have several. "
                    'Give its name and options instead, such as {"name": "oful", "ridge": 2}.'
                )


def _feedback(delay: int, jitter: int, batch: int) -> Feedback:
    return Feedback(
        checks.whole("delay", delay, 0, MAX_WAIT),
        checks.whole("jitter", jitter, 0, MAX_WAIT),
        checks.whole("batch", batch, 1, MAX_WAIT),
    )


def _seeds(seed: int, runs: int) -> Any:
    """For each run, the seeds of its problem, its rewards and its policy."""
    # The 1 keeps these apart from what a policy draws from the same seed.
    return np.random.SeedSequence([seed, 1]).generate_state(3 * runs, np.uint64).reshape(runs, 3)


def _marks(horizon: int, points: int) -> Ints:
    """Evenly spaced steps, and 1, 2, 5, 10, ... below the first, for logarithmic axes."""
    even = np.unique([-(-horizon * k // points) for k in range(1, points + 1)])
    early = np.outer(10 ** np.arange(13), [1, 2, 5]).ravel()
    return np.union1d(even, early[early < even[0]]) if points > 1 else even
