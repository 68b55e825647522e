"""Best-arm identification, watched from outside, so that any policy is judged by the same rule."""

from typing import NamedTuple

import numpy as np

from halfseen.bandits.arms.base import Tally
from halfseen.bandits.arms.halving import IN_PLAY, SequentialHalving
from halfseen.bandits.arms.identification import FixedConfidence, TopTwo
from halfseen.bandits.arms.stopping import MEAN, NO_WINNER, record_and_test
from halfseen.bandits.policy import Policy, constant
from halfseen.bandits.simulation.environments import Problem
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import NO_HEAP, kernel

STOP, WINNER = range(2)  # entries of `verdict`
_TIE = 1e-12  # relative: 0.1 + 0.2 is as good as 0.3


class Judge(NamedTuple):
    test: Tally  # the stopping rule's own tally
    contenders: Floats  # not 0 for the arms that the policy still has in play
    is_best: Mask
    errors: Floats  # at each mark, the chance that the best-looking contender is not the best
    verdict: Ints  # the step at which the rule stopped, or 0; and the arm that it named


def new_judge(problem: Problem, marks: Ints, delta: float, policy: Policy | None) -> Judge:
    """A policy that has its own δ, or drops arms, is taken at its word."""
    own = policy.delta if isinstance(policy, FixedConfidence) else delta
    contenders = np.ones(len(problem.gaps))
    if isinstance(policy, SequentialHalving):
        contenders = policy.state.memory[IN_PLAY]  # a view, which follows the policy
    return Judge(
        test=TopTwo(**problem.facts, delta=own, random_state=0).state,
        contenders=contenders,
        is_best=constant(problem.gaps <= _TIE * np.abs(problem.worth).max()),
        errors=np.zeros(len(marks)),
        verdict=np.zeros(2, np.int64),
    )


@kernel(**NO_HEAP)
def hear(judge: Judge, arm: int, reward: float, step: int) -> None:
    winner = record_and_test(judge.test, arm, reward)
    if winner != NO_WINNER and not judge.verdict[STOP]:
        judge.verdict[STOP], judge.verdict[WINNER] = step, winner


@kernel(**NO_HEAP)
def note_error(judge: Judge, mark: int) -> None:
    """Among contenders that tie, the answer would be drawn at random."""
    means, top, tied, wrong = judge.test.memory[MEAN], -np.inf, 0, 0
    for arm in range(len(means)):
        if judge.contenders[arm] and means[arm] >= top:
            if means[arm] > top:
                top, tied, wrong = means[arm], 0, 0
            tied += 1
            if not judge.is_best[arm]:
                wrong += 1
    judge.errors[mark] = wrong / tied
