"""What every policy promises. A policy is covered as soon as it is in the catalogue."""

import pickle
from collections import Counter

import numpy as np
import pytest

from halfseen import InputError, bandits

HORIZON = 1_500
ENVIRONMENTS = {
    "arms": bandits.Bernoulli([0.2, 0.5, 0.8, 0.45]),
    "continuum": bandits.Continuum([0.1, 0.9, 0.3]),
    "pool": bandits.Pool(np.linspace(0, 1, 6_000), covariates=np.linspace(0, 1, 6_000)),
    "linear": bandits.random_linear(8, 3, random_state=1),
    "fair": bandits.random_biased(8, 2, random_state=1),
}
ALIKE = {
    "arms": {"n_arms": 4},
    "continuum": {},
    "pool": {"covariates": [0.1, 0.2, 0.7, 0.9], "horizon": 4},
    "linear": {"actions": np.eye(4)},
    "fair": {"actions": [[1, 0], [-1, 0], [0, 1], [0, -1]], "groups": [1, 1, -1, -1]},
}
# A policy that takes contexts has another `ask`; simulation/test_scenes.py holds it to the same.
CASES = [(setting, name) for setting in ENVIRONMENTS for name in bandits.POLICIES[setting]]
every_policy = pytest.mark.parametrize(("setting", "name"), CASES)
policies_with_arms = pytest.mark.parametrize(
    ("setting", "name"), [case for case in CASES if case[0] != "continuum"]
)


def build(setting, name, seed=0, facts=None, **options):
    facts = ENVIRONMENTS[setting].problem().facts if facts is None else facts
    return bandits.make_policy(
        name, setting, **{"horizon": HORIZON, **facts}, **options, random_state=seed
    )


def play(policy, steps, seed=0):
    arms = []
    for reward in np.random.default_rng(seed).random(steps):
        arms.append(policy.ask())
        policy.tell(arms[-1], reward)
    return arms


def same_state(one, other):
    return all(np.array_equal(one[key], other[key], equal_nan=True) for key in one)


def test_every_public_policy_is_in_the_catalogue():
    public = [getattr(bandits, name) for name in bandits.__all__]
    policies = {x for x in public if isinstance(x, type) and issubclass(x, bandits.Policy)}
    listed = {kind for names in bandits.POLICIES.values() for kind, _ in names.values()}
    assert policies - {bandits.Policy} == listed


@every_policy
@pytest.mark.parametrize(("delay", "batch"), [(0, 1), (7, 5)])
def test_python_and_the_simulator_make_the_same_pulls(setting, name, delay, batch):
    run = bandits.trace(
        ENVIRONMENTS[setting], name, HORIZON, delay=delay, batch=batch, random_state=3
    )
    arms, rewards = run["arm"].to_list(), run["reward"].to_list()
    policy, told = build(setting, name, seed=3, immediate=not delay), 0
    for step in range(HORIZON):
        assert policy.ask() == arms[step]
        while (step + 1) % batch == 0 and told <= step - delay:
            policy.tell(arms[told], rewards[told])
            told += 1


@every_policy
def test_with_no_data_any_arm_may_come_first(setting, name):
    policy = build(setting, name, facts=ALIKE[setting])
    start, firsts = policy.get_state(), Counter()
    for seed in range(200):
        policy.set_state(start)
        policy.reseed(seed)
        arm = policy.ask()
        firsts[int(4 * arm) if setting == "continuum" else arm] += 1
    # Fair Phased Elimination starts with one group.
    expected = 2 if name == "fair-phased-elimination" else 4
    assert len(firsts) == expected
    assert min(firsts.values()) > 0.5 * 200 / expected


@policies_with_arms
def test_ties_are_broken_at_random(setting, name):
    if setting == "pool":
        facts, arms = {"covariates": np.tile([0.1, 0.9], 4), "horizon": 8}, [0, 1]
    else:
        facts, arms = ALIKE[setting], [0, 1, 2, 3] * 6
    policy = build(setting, name, facts=facts)
    policy.tell_many(arms, np.arange(len(arms)) // 4 % 2)
    start, chosen = policy.get_state(), Counter()
    for seed in range(200):
        policy.set_state(start)
        policy.reseed(seed)
        chosen[policy.ask() % 2] += 1
    assert min(chosen[0], chosen[1]) > 60


@policies_with_arms
def test_one_arm(setting, name):
    facts = {
        "arms": {"n_arms": 1},
        "pool": {"covariates": [0.5], "horizon": 1},
        "linear": {"actions": [[0.6, 0.8]]},
        "fair": {"actions": [[1.0]], "groups": [1]},
    }[setting]
    if setting == "fair" and name not in ("oful", "phased-elimination", "random"):
        with pytest.raises(InputError, match="same group"):
            build(setting, name, facts=facts)
    else:
        assert set(play(build(setting, name, facts=facts), facts.get("horizon", 300))) == {0}


@every_policy
def test_it_learns_from_rewards_that_are_late_and_out_of_order(setting, name):
    horizon = 3_000 if setting == "pool" else 30_000
    regret = bandits.run_simulation(
        ENVIRONMENTS[setting], [name, "random"], horizon, 3, delay=20, jitter=50
    ).regrets
    own, random = (runs[:, -1].mean() for runs in regret.values())
    if name == "sequential-halving":  # it spends the whole horizon on telling arms apart
        assert own < 0.9 * random
    else:
        assert own == random if name == "random" else own < 0.75 * random


@every_policy
def test_asking_goes_on_while_no_reward_comes(setting, name):
    policy = build(setting, name)
    arms = [policy.ask() for _ in range(300)]
    assert name == "oful" or len(set(arms)) > 1


@every_policy
def test_a_refused_reward_changes_nothing(setting, name):
    policy = build(setting, name)
    play(policy, 30)
    arm, other, before = policy.ask(), policy.ask(), policy.get_state()
    bounded = policy.reward_range == (0, 1)
    for reward in [np.nan, np.inf, -np.inf, None, "1", *([1.01, -0.01] if bounded else [])]:
        with pytest.raises(InputError):
            policy.tell(arm, reward)
    for wrong in (-1, 10**7, None, 1.5, np.nan):
        with pytest.raises(InputError):
            policy.tell(wrong, 1.0)
    for arms, rewards in [([arm, other], [1, np.nan]), ([arm, -1], [1, 1]), ([arm], [1, 1])]:
        with pytest.raises(InputError):
            policy.tell_many(arms, rewards)
    assert same_state(before, policy.get_state())


@every_policy
def test_a_restored_policy_carries_on_alike(setting, name):
    policy = build(setting, name)
    play(policy, 400)
    restored, copied = build(setting, name, seed=99), pickle.loads(pickle.dumps(policy))
    restored.set_state(policy.get_state())
    assert play(policy, 800, 1) == play(restored, 800, 1) == play(copied, 800, 1)


@policies_with_arms
def test_only_available_arms_are_chosen(setting, name):
    policy, rng = build(setting, name), np.random.default_rng(0)
    for step in range(300):
        mask = rng.random(policy.arm_count) < 0.4
        mask[step % 4] = True
        arm = policy.ask(mask if step % 2 else np.flatnonzero(mask))
        assert mask[arm]
        policy.tell(arm, rng.random())
    with pytest.raises(InputError, match="No arm"):
        policy.ask([])


@policies_with_arms
@pytest.mark.parametrize("steps", [0, 40])
def test_probabilities_are_the_frequencies_of_choices(setting, name, steps):
    policy = build(setting, name)
    play(policy, steps)
    available = range(0, 6_000, 401) if setting == "pool" else [0, 1, 3]
    policy.ask(available)  # a probability is conditional on the plan that the first ask draws
    start, seen, chances = policy.get_state(), Counter(), {}
    for seed in range(400):
        policy.set_state(start)
        policy.reseed(seed)
        arm, chances[arm] = policy.ask_with_probability(available)
        seen[arm] += 1
    if isinstance(policy, bandits.LinearThompson):
        assert set(chances.values()) == {None}
    else:
        assert {arm: n / 400 for arm, n in seen.items()} == pytest.approx(chances, abs=0.09)
