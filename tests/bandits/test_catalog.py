import subprocess
import sys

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
