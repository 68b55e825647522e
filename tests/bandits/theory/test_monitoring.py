import numpy as np
import pytest

from halfseen import InputError, bandits
from halfseen.bandits import matrix_observability, observability

ACTIONS = [[1, 0, 0], [0, 1, 0], [-1, 0, 0]]
SEEN = [[1, 0, 1], [0, 1, -1], [-1, 0, 1]]


def test_the_example_of_the_thesis_is_only_globally_observable():
    assert observability(ACTIONS, SEEN) == ("global", 2 / 3, (0, 1))
    assert observability(ACTIONS, [*SEEN[:2], []]).kind == "unobservable"


def test_bandit_and_full_feedback_are_local():
    actions = np.random.default_rng(0).normal(size=(12, 3))
    assert observability(actions, actions) == ("local", 0.5, None)
    assert observability(actions, [np.eye(3)] * 12).kind == "local"


def test_an_action_between_two_neighbours_may_tell_them_apart():
    blind, seeing = [], np.eye(2)
    assert observability([[1, 0], [0, 1], [0.5, 0.5]], [blind, blind, seeing]).kind == "local"
    assert observability([[1, 0], [0, 1], [0.4, 0.4]], [blind, blind, seeing]).kind == "global"


def test_corners_that_are_not_neighbours_need_no_comparison():
    square = [[1, 1], [1, -1], [-1, -1], [-1, 1]]
    assert observability(square, [[0, 1], [1, 0], [0, 1], [1, 0]]).kind == "local"


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_biased_feedback_is_global_in_any_units(unit):
    problem = bandits.worst_case_instances()[0]
    seen = np.column_stack([problem.actions * unit, problem.groups])
    assert observability(seen * [1, 1, 1, 1, 0], seen).kind == "global"


@pytest.mark.parametrize(
    ("losses", "feedback", "kind"),
    [
        ([[0, 0], [1, 1]], [["a", "a"], ["a", "a"]], "trivial"),
        ([[0, 1], [1, 0]], [["a", "a"], ["a", "a"]], "unobservable"),  # pennies in the dark
        ([[0, 1], [1, 0]], [["a", "a"], ["a", "b"]], "local"),  # apple tasting
        ([[0, 1], [1, 0], [0.6, 0.6]], [[0, 0], [0, 0], [1, 2]], "global"),  # labels at a price
        ([[0, 1], [1, 0], [0.5, 0.5]], [[0, 0], [0, 0], [1, 2]], "local"),
        ([[0, 1, 2], [2, 0, 1], [2, 2, 0]], [[1, 1, 1], [0, 1, 1], [0, 0, 1]], "global"),  # pricing
    ],
)
def test_classic_matrix_games(losses, feedback, kind):
    assert matrix_observability(losses, feedback).kind == kind


def test_shapes_are_checked():
    with pytest.raises(InputError, match="3 entries"):
        observability(ACTIONS, [[1, 0]] * 3)
    with pytest.raises(InputError, match="same rows"):
        matrix_observability([[0, 1]], [[0]])
