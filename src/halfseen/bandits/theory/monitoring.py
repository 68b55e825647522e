"""How hard a finite partial-monitoring game is, where what is seen is not what is earned."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.designs.span import Span
from halfseen.core.arrays import Floats, Mask
from halfseen.core.errors import InputError

MAX_ACTIONS = 200
_TOLERANCE = 1e-8


class Observability(NamedTuple):
    """`kind` is "trivial", "local", "global" or "unobservable".

    The worst-case regret grows as T to the power `exponent`. In the last two kinds, `witness` is a
    pair of actions that can't be compared locally, or at all.
    """

    kind: str
    exponent: float
    witness: tuple[int, int] | None = None


def observability(actions: ArrayLike, observations: Sequence[ArrayLike] | Floats) -> Observability:
    """The class of a linear game: action x earns x·θ, and shows its observation vectors times θ.

    `observations` has, for each action, one vector, a matrix with one vector a row, or nothing.
    """
    rewards = checks.action_matrix(actions, MAX_ACTIONS)
    n, dimension = rewards.shape
    if len(observations) != n:
        raise InputError(f"There are {n} actions but observations for {len(observations)}.")
    seen = []
    for given in observations:
        rows = np.atleast_2d(checks.floats("observations", [] if given is None else given))
        rows = rows if rows.size else np.zeros((1, dimension))
        seen.append(checks.array("observations", rows, 2))
        if rows.shape[1] != dimension:
            raise InputError(f"Each observation vector needs {dimension} entries, like an action.")
    return _classify(rewards, seen, simplex=False)


def matrix_observability(losses: ArrayLike, feedback: Any) -> Observability:
    """The class of a matrix game: action i, outcome j loses losses[i][j] and shows feedback[i][j].

    Feedback symbols may be numbers or text.
    """
    rewards = -checks.action_matrix(losses, MAX_ACTIONS)
    symbols = np.asarray(feedback, dtype=object)
    if symbols.shape != rewards.shape:
        raise InputError("The feedback needs the same rows and columns as the losses.")
    seen = [np.array([row == symbol for symbol in set(row)], np.float64) for row in symbols]
    return _classify(rewards, seen, simplex=True)


def _classify(rewards: Floats, seen: Sequence[Floats], simplex: bool) -> Observability:
    """Only neighbours matter: pairs that share a border between the regions where each is best."""
    rewards = rewards - rewards[0]
    scales = np.abs(rewards).max(axis=0)  # a change of θ's units changes no class
    scales[scales == 0] = 1.0
    rewards, seen = rewards / scales, [rows / scales for rows in seen]
    everything = Span.of(np.vstack(seen))
    verdict = Observability("trivial", 0.0)
    for first, second in combinations(range(len(rewards)), 2):
        difference = rewards[first] - rewards[second]
        if np.abs(difference).max() <= _TOLERANCE:
            continue
        between = _on_segment(rewards - rewards[second], difference)
        if not everything.contains(difference):
            case = Observability("unobservable", 1.0, (first, second))
        elif verdict.kind == "global":
            continue
        elif Span.of(np.vstack([seen[k] for k in np.flatnonzero(between)])).contains(difference):
            case = Observability("local", 1 / 2)
        else:
            case = Observability("global", 2 / 3, (first, second))
        if case.exponent > verdict.exponent and _are_neighbours(
            difference, rewards[first] - rewards[~between], simplex
        ):
            verdict = case
            if verdict.kind == "unobservable":
                break
    return verdict


def _on_segment(points: Floats, end: Floats) -> Mask:
    along = (points @ end / (end @ end)).clip(0, 1)
    return np.asarray(np.abs(points - np.outer(along, end)).max(axis=1) <= _TOLERANCE)


def _are_neighbours(difference: Floats, leads: Floats, simplex: bool) -> bool:
    """Whether some θ ties the pair, strictly ahead of every action that is not between them."""
    from scipy.optimize import linprog

    dimension = len(difference)
    positive = np.vstack([leads, np.eye(dimension)]) if simplex else leads
    solution = linprog(
        c=[*[0] * dimension, -1],
        A_ub=np.column_stack([-positive, np.ones(len(positive))]),
        b_ub=np.zeros(len(positive)),
        A_eq=[[*difference, 0]],
        b_eq=[0],
        bounds=(-1, 1),
    )
    return bool(-solution.fun > 10 * _TOLERANCE)
