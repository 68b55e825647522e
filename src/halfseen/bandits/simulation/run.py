"""Replicated simulations: every policy meets the same problems and the same random streams."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.arms.continuum import GRID
from halfseen.bandits.policy import Policy, changing_arrays
from halfseen.bandits.simulation.entries import labelled
from halfseen.bandits.simulation.environments import Environment, Problem
from halfseen.bandits.simulation.loop import Feedback, new_world
from halfseen.bandits.simulation.players import Player
from halfseen.bandits.simulation.results import Simulation
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.parallel import run_tasks

MAX_RUNS = 1_000_000
MAX_POINTS = 10_000
MAX_RESULTS = 200_000_000  # policies × runs × points
MAX_STEPS = 10**14  # policies × runs × horizon
MAX_WAIT = 1_000_000
_TASKS_EACH = 64
_SMALLEST_TASK = 200_000  # steps


@dataclass(frozen=True)
class _Task:
    entry: Any
    environments: Sequence[Environment]  # one a run
    seeds: Any  # one row a run: for the problem, the rewards and the policy
    marks: Ints
    feedback: Feedback


class _Outcome(NamedTuple):
    regrets: Floats
    pulls: Ints
    seconds: float


def simulate(
    environment: Environment | Sequence[Environment],
    policies: Any = "auto",
    horizon: int | None = None,
    runs: int = 100,
    **options: Any,
) -> pl.DataFrame:
    """Mean regret and its standard error, by policy and step. See `run_simulation`."""
    return run_simulation(environment, policies, horizon, runs, **options).table


def run_simulation(
    environment: Environment | Sequence[Environment],
    policies: Any = "auto",
    horizon: int | None = None,
    runs: int = 100,
    *,
    delay: int = 0,
    jitter: int = 0,
    batch: int = 1,
    points: int = 100,
    random_state: int | None = 0,
) -> Simulation:
    """Play each policy `runs` times, and note its regret at about `points` steps.

    Several environments of one setting take the runs in turn. `policies` is a list, or a mapping
    from labels, of: names, mappings with a "name" and options, Policy objects (each run starts
    from a new copy), CustomPolicy objects, or functions from a NumPy generator to an object with
    `ask` and `tell`. A reward is told `delay` steps late, plus a uniform 0 to `jitter` more, and
    only at the end of a `batch` of steps. The horizon defaults to 10,000, or a fifth of a pool.
    """
    environments = _environments(environment)
    entries = labelled(policies)
    _check_actions(entries, environments)
    horizon = _horizon(environments[0], horizon, 10_000, checks.MAX_HORIZON)
    runs = checks.whole("runs", runs, 1, MAX_RUNS)
    marks = _marks(horizon, checks.whole("points", points, 1, MAX_POINTS))
    feedback = _feedback(delay, jitter, batch)
    if len(entries) * runs * horizon > MAX_STEPS or len(entries) * runs * len(marks) > MAX_RESULTS:
        raise InputError(
            f"This simulation is too large: the limits are {MAX_STEPS:.0e} steps and "
            f"{MAX_RESULTS:,} noted regrets in all. Lower the runs, the horizon or the points."
        )
    seeds = _seeds(checks.seed(random_state), runs)
    # Mistakes show at once, and threads or workers don't each compile the same loop.
    problem = environments[0].problem()
    for entry in entries.values():
        player = Player(entry, environments[0].setting, problem, horizon, feedback)
        if player.policy is not None:
            player.play(new_world(problem, marks, feedback), 0, 0)
    each = [environments[run % len(environments)] for run in range(runs)]
    size = max(math.ceil(runs / _TASKS_EACH), _SMALLEST_TASK // horizon)
    tasks = [
        _Task(entry, each[start : start + size], seeds[start : start + size], marks, feedback)
        for entry in entries.values()
        for start in range(0, runs, size)
    ]
    outcomes, share = run_tasks(_run, tasks, "Simulating"), len(tasks) // len(entries)
    parts = {label: outcomes[k * share : (k + 1) * share] for k, label in enumerate(entries)}
    return Simulation(
        environments=environments[:runs],
        steps=marks,
        feedback=feedback,
        regrets={label: np.vstack([o.regrets for o in parts[label]]) for label in parts},
        pulls={label: np.sum([o.pulls for o in parts[label]], axis=0) / runs for label in parts},
        seconds={label: sum(o.seconds for o in parts[label]) for label in parts},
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
) -> pl.DataFrame:
    """Each step's arm and reward in one run, in which `random_state` is the policy's own seed."""
    entries = list(labelled(policy).values())
    if not isinstance(environment, Environment) or len(entries) > 1:
        raise InputError("A trace takes one policy and one environment, such as Bernoulli([0.1]).")
    horizon, seed = _horizon(environment, horizon, 1_000, MAX_RESULTS), checks.seed(random_state)
    seeds = _seeds(seed, 1)[0]
    problem = environment.problem(int(seeds[0]))
    world = new_world(problem, np.array([horizon]), _feedback(delay, jitter, batch), horizon)
    world.stream[0] = seeds[1]
    player = Player(entries[0], environment.setting, problem, horizon, world.feedback)
    player.play(world, seed, horizon)
    is_point = environment.setting == "continuum"
    arms = (world.log[0] + 0.5) / GRID if is_point else world.log[0].astype(np.int64)
    return pl.DataFrame({"step": np.arange(1, horizon + 1), "arm": arms, "reward": world.log[1]})


def _run(task: _Task) -> _Outcome:
    started, horizon = time.thread_time(), int(task.marks[-1])
    regrets, pulls = np.empty((len(task.seeds), len(task.marks))), np.zeros(1, np.int64)
    problem = None
    for run, (environment, seeds) in enumerate(zip(task.environments, task.seeds, strict=True)):
        previous, problem = problem, environment.problem(int(seeds[0]))
        if problem is not previous:
            player = Player(task.entry, environment.setting, problem, horizon, task.feedback)
            world = new_world(problem, task.marks, task.feedback)
            start = [(now, now.copy()) for _, now in changing_arrays(world)]
            is_pool = environment.setting == "pool"
            unavoidable = _oracle_regret(problem, task.marks) if is_pool else 0.0
        for now, first in start:
            now[...] = first
        world.stream[0] = seeds[1]
        player.play(world, int(seeds[2]), horizon)
        regrets[run] = np.maximum(world.regrets[:-1] - unavoidable, 0.0)
        pulls = pulls + (0 if is_pool else world.pulls)
    return _Outcome(regrets, pulls, time.thread_time() - started)


def _oracle_regret(problem: Problem, marks: Ints) -> Floats:
    """In a pool even the oracle must move on from the best item."""
    return np.cumsum(np.sort(problem.gaps))[marks - 1]


def _environments(given: Any) -> list[Environment]:
    environments = list(given) if isinstance(given, Sequence) else [given]
    if not environments or not all(isinstance(one, Environment) for one in environments):
        raise InputError("Give an environment such as Bernoulli([0.1, 0.05]), or a list of them.")
    if len({(one.setting, one.size) for one in environments}) > 1:
        raise InputError("Environments that share a simulation need the same setting and size.")
    return environments


def _horizon(environment: Environment, given: int | None, usual: int, most: int) -> int:
    if environment.setting == "pool":
        budget = max(1, environment.size // 5) if given is None else given
        return checks.whole("The budget (horizon)", budget, 1, environment.size)
    return checks.whole("horizon", usual if given is None else given, 1, most)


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
    return np.random.SeedSequence([seed, 1]).generate_state(3 * runs, np.uint64).reshape(runs, 3)


def _marks(horizon: int, points: int) -> Ints:
    """Evenly spaced steps, and 1, 2, 5, 10, ... below the first, for logarithmic axes."""
    even = np.unique([-(-horizon * k // points) for k in range(1, points + 1)])
    early = np.outer(10 ** np.arange(13), [1, 2, 5]).ravel()
    return np.union1d(even, early[early < even[0]]) if points > 1 else even
