import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest

from halfseen import InputError, bandits
from halfseen.bandits import make_policy


def test_the_setting_follows_from_the_facts():
    fair = bandits.worst_case_instances()[0]
    assert type(make_policy("kl-UCB", n_arms=2, horizon=5, noise=1)) is bandits.KLUCB
    assert type(make_policy(n_arms=2)) is bandits.Thompson
    assert type(make_policy(n_arms=2, immediate=True)) is bandits.KLUCB
    assert type(make_policy(actions=np.eye(2), groups=None)) is bandits.IDS
    assert type(make_policy(actions=fair.actions, groups=fair.groups)) is bandits.FairIDS
    assert type(make_policy("d-ucbf", covariates=np.eye(3), horizon=2)) is bandits.UCBF


def test_options_beat_presets_and_presets_beat_facts():
    policy = make_policy("ucb-hoeffding", n_arms=2, horizon=9, exploration=0.1)
    assert (policy.horizon, policy.exploration) == (None, 0.1)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("oful", {"n_arms": 2}, "one of auto, ucb"),
        ("klucb", {"n_arms": 2, "levle": "log"}, "no option 'levle'"),
        ("se", {"n_arms": 2}, "given the horizon"),
        ("ucb", {"n_arms": 2, "family": "poisson"}, "bounded or Gaussian"),
        ("klucb", {"n_arms": 2, "family": "gaussian", "sigma": None}, "needs sigma"),
        ("ucb", {}, "Give n_arms"),
        ("random", {"actions": 5}, "must be a matrix"),
        ("klucb", {"n_arms": 2, "family": "gaussian", "sigma": 10**400}, "sigma must be"),
        ("klucb", {"n_arms": 0}, "n_arms"),
        ("klucb", {"n_arms": 10**9}, "100,000"),
        ("oful", {"actions": [[1, np.nan]]}, r"actions\[0, 1\] is nan"),
    ],
)
def test_mistakes_are_named(name, params, message):
    with pytest.raises(InputError, match=message):
        make_policy(name, **params)


def test_another_policys_state_is_refused():
    with pytest.raises(InputError, match="not that of"):
        bandits.KLUCB(3).set_state(bandits.KLUCB(4).get_state())


def test_importing_the_package_loads_nothing_heavy():
    check = "import sys, halfseen.bandits; assert not {'numba', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bandits.KLUCB(3).ask([1, 0, 1]), "arm numbers or a mask"),
        (lambda: bandits.KLUCB(3).ask(1), "list of numbers"),
        (lambda: bandits.KLUCB(3).ask([[0], [1, 2]]), "list of numbers"),
        (lambda: bandits.KLUCB(3).tell_many([[0], [1, 2]], [1, 1]), "only numbers"),
        (lambda: bandits.kl_upper_bound([0.1, 0.2], [1, 2, 3], 1), "don't match"),
        (lambda: bandits.estimate_bias(np.eye(2), None, [1, 1], [1, 1]), "each action's group"),
        (lambda: bandits.kappa(np.eye(2), None, [1, 1]), "each action's group"),
        (lambda: bandits.FairIDS(np.eye(2), ["a", " "]), "has no group"),
    ],
)
def test_calls_that_could_be_misread_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_ordinary_types_are_taken():
    one, other = (bandits.KLUCB(3, random_state=np.random.default_rng(1)) for _ in range(2))
    assert [one.ask() for _ in range(30)] == [other.ask() for _ in range(30)]
    assert one.ask(np.array([False, False, True], dtype=object)) == 2
    assert bandits.KLUCB(2).ask([1, 0]) in (0, 1)
    assert one.check_reward(Decimal("0.5")) == 0.5
