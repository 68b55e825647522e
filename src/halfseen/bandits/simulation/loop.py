"""The one loop that plays a policy: compiled for ours, and plain Python for a user's if need be."""

import math
from typing import Any, NamedTuple

import numpy as np

from halfseen.bandits.dispatch import choose, update
from halfseen.bandits.divergence import BERNOULLI, GAUSSIAN, POISSON
from halfseen.bandits.policy import constant, isolated
from halfseen.bandits.simulation.environments import Problem
from halfseen.bandits.simulation.judge import Judge, hear, note_error
from halfseen.bandits.simulation.scenes import CustomScene, Scene, copy_into, paid, set_scene
from halfseen.bandits.streams import Stream, below, new_stream, normal, poisson, uniform
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel
from halfseen.core.errors import InputError

STEP, MARK = range(2)  # entries of `clock`
_ARM, _NEXT, _FIRST, _LAST = range(4)  # rows of `queue`
MAX_WAITING_CELLS = 50_000_000  # of the contexts whose rewards are in transit: 400 MB


class Feedback(NamedTuple):
    """A reward is told `delay` steps late, plus up to `jitter` more, at the end of a `batch`."""

    delay: int = 0
    jitter: int = 0
    batch: int = 1


class World(NamedTuple):
    stream: Stream
    observed: Floats
    gaps: Floats
    family: int
    sigma: float
    feedback: Feedback
    marks: Ints  # the steps at which regret is noted
    regrets: Floats  # one for each mark, then the running total
    clock: Ints
    pulls: Ints
    queue: Ints  # a ring of rewards in transit, chained by the step at which they are due
    rewards: Floats
    contexts: Floats  # of the rewards in transit
    log: Floats  # arms and rewards, if it has room for them


def new_world(problem: Problem, marks: Ints, feedback: Feedback, logged: int = 0) -> World:
    ring = 1 << sum(feedback).bit_length()
    n_features = problem.facts.get("n_features", 0)
    if ring * n_features > MAX_WAITING_CELLS:
        raise InputError("Too many contexts would wait for their rewards. Shorten the wait.")
    world = World(
        stream=new_stream(),
        observed=constant(problem.observed),
        gaps=constant(problem.gaps),
        family=problem.family,
        sigma=problem.sigma,
        feedback=feedback,
        marks=constant(marks),
        regrets=np.zeros(len(marks) + 1),
        clock=np.zeros(2, np.int64),
        pulls=np.zeros(len(problem.gaps) if problem.facts else 0, np.int64),  # not on a continuum
        queue=np.full((4, ring), -1),
        rewards=np.zeros(ring),
        contexts=np.zeros((ring, n_features)),
        log=np.zeros((2, logged)),
    )
    return World(*isolated(world))


@kernel(**NO_HEAP)
def _draw(stream: Stream, family: int, mean: float, sigma: float) -> float:
    if family == BERNOULLI:
        return 1.0 if uniform(stream) < mean else 0.0
    if family == GAUSSIAN:
        return mean + sigma * normal(stream)
    return poisson(stream, mean) if family == POISSON else -mean * math.log(uniform(stream))


@kernel(**NO_HEAP)
def _extra_delay(stream: Stream, jitter: int) -> int:
    return below(stream, jitter + 1)


@kernel(**NO_HEAP)
def _gap(means: Floats, arm: int) -> float:
    best = means[arm]
    for mean in means:
        best = max(best, mean)
    return float(best - means[arm])


def advance(
    state: Any,
    world: World,
    every_arm: Mask,
    stop: int,
    scene: Scene | CustomScene | None,
    judge: Judge | None,
) -> int:
    """Play until step `stop` and return 0, or until `choose` gives no arm and return that.

    Where `scene` or `judge` is None, numba leaves out the lines that concern it.
    """
    delay, jitter, batch = world.feedback
    queue, wrap = world.queue, len(world.rewards) - 1
    step, mark, regret, signal = world.clock[STEP], world.clock[MARK], world.regrets[-1], 0
    while step < stop:
        slot = step & wrap
        if scene is not None:
            set_scene(scene, step)
            copy_into(world.contexts[slot], scene.context)
        arm = choose(state, every_arm)[0]
        if not 0 <= arm < len(world.gaps):
            signal = arm
            break
        if scene is None:
            reward = _draw(world.stream, world.family, world.observed[arm], world.sigma)
            regret += world.gaps[arm]
        else:
            drawn = _draw(world.stream, world.family, scene.means[arm], world.sigma)
            reward = paid(scene, arm, drawn)
            regret += _gap(scene.means, arm)
        if len(world.pulls):
            world.pulls[arm] += 1
        if step < world.log.shape[1]:
            world.log[0, step], world.log[1, step] = arm, reward
        queue[_ARM, slot], queue[_NEXT, slot], world.rewards[slot] = arm, -1, reward
        if wrap > 1:  # a longer ring means that rewards wait; otherwise this pull is told at once
            due = step + delay
            if jitter:
                due += _extra_delay(world.stream, jitter)
            due = (due + batch - 1 - due % batch) & wrap
            if queue[_FIRST, due] < 0:
                queue[_FIRST, due] = slot
            else:
                queue[_NEXT, queue[_LAST, due]] = slot
            queue[_LAST, due] = slot
            # From here on, `slot` walks the chain of rewards that are due at this step.
            slot, queue[_FIRST, step & wrap] = queue[_FIRST, step & wrap], -1
        while slot >= 0:
            if scene is not None:
                copy_into(scene.context, world.contexts[slot])
            update(state, queue[_ARM, slot], world.rewards[slot])
            if judge is not None:
                hear(judge, queue[_ARM, slot], world.rewards[slot], step + 1)
            slot = queue[_NEXT, slot]
        step += 1
        if step == world.marks[mark]:
            world.regrets[mark] = regret
            if judge is not None:
                note_error(judge, mark)
            mark += 1
    world.clock[STEP], world.clock[MARK], world.regrets[-1] = step, mark, regret
    return signal


compiled_advance = kernel(**NO_HEAP)(advance)
