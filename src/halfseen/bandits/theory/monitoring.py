"""How hard a finite partial-monitoring game is, where what is seen is not what is earned."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.designs.span import Span
from halfseen.bandits.theory.report import observability_page
from halfseen.core.arrays import Floats, Mask
from halfseen.core.errors import InputError
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

MAX_ACTIONS = 200  # each pair of actions may need a linear program
_TOLERANCE = 1e-8  # on features that are scaled to at most 1


class _Class(NamedTuple):
    kind: str
    exponent: float
    witness: tuple[int, int] | None = None


class Observability(_Class, Reportable):
    """The class of a partial-monitoring game. It unpacks as (kind, exponent, witness).

    Attributes
    ----------
    kind : {"trivial", "local", "global", "unobservable"}
        The class, from the easiest to the hardest.
    exponent : float
        The worst-case regret grows as T to this power.
    witness : tuple of int, or None
        In the last two classes, a pair of actions that can't be compared locally, or at all.

    Examples
    --------
    >>> hs.bandits.observability([[1, 0], [0, 1]], observations=[None, None])
    Observability(kind='unobservable', exponent=1.0, witness=(0, 1))
    """

    @property
    def summary(self) -> dict[str, Any]:
        """The kind, the exponent and the witness."""
        return self._asdict()

    def _page(self) -> Page:
        return observability_page(self.kind, self.witness)


def observability(actions: ArrayLike, observations: Sequence[ArrayLike] | Floats) -> Observability:
    """Classify a linear game, where action x earns x·θ but shows its observation vectors times θ.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    observations : sequence of array-like
        For each action, one vector, a matrix with one vector a row, or None if it shows nothing.

    Returns
    -------
    Observability

    Examples
    --------
    >>> hs.bandits.observability([[1, 0], [0, 1]], observations=[[1, 0], [0, 1]]).kind
    'local'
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
    """Classify a matrix game, where the player sees a symbol in place of the loss.

    Parameters
    ----------
    losses : array-like of shape (n_actions, n_outcomes)
        What each action loses under each outcome.
    feedback : array-like of shape (n_actions, n_outcomes)
        What each action shows under each outcome, as a number or text.

    Returns
    -------
    Observability

    Examples
    --------
    An apple's quality is seen only if it is tasted, and then it can't be sold:

    >>> hs.bandits.matrix_observability([[0, 1], [1, 0]], [["-", "-"], ["good", "bad"]]).kind
    'local'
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
