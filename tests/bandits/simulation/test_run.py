import random
import tracemalloc

import numpy as np
import pytest

from halfseen import InputError, bandits, workers

TWO = bandits.Bernoulli([0.7, 0.2])


class Spy:
    """Pulls arm after arm, and notes at which step each reward is told."""

    def __init__(self):
        self.step, self.told = 0, []

    def ask(self):
        self.step += 1
        return self.step - 1

    def tell(self, arm, reward):
        self.told.append((arm, self.step - 1, reward))


def choose(state, rng):
    counts, totals = state
    return rng.integers(0, 2) if rng.random() < 0.1 else np.argmax((totals + 1) / (counts + 1))


def update(state, arm, reward):
    state[0][arm] += 1
    state[1][arm] += reward


def test_random_play_has_the_regret_and_error_of_a_coin():
    table = bandits.simulate(TWO, ["random"], horizon=400, runs=2_000, points=4)
    assert table.columns == ["policy", "step", "regret", "stderr"]
    assert table["step"].to_list() == [1, 2, 5, 10, 20, 50, 100, 200, 300, 400]
    steps = table["step"].to_numpy()
    assert table["stderr"].to_numpy() == pytest.approx(0.25 * np.sqrt(steps / 2_000), rel=0.06)
    assert (np.abs(table["regret"].to_numpy() - steps / 4) < 4 * table["stderr"].to_numpy()).all()


@pytest.mark.parametrize(
    ("environment", "variance"),
    [
        (bandits.Bernoulli([0.3]), 0.21),
        (bandits.Gaussian([0.3], 2), 4),
        (bandits.Poisson([0.3]), 0.3),
        (bandits.Exponential([0.3]), 0.09),
    ],
)
def test_rewards_have_the_right_law(environment, variance):
    rewards = bandits.trace(environment, "random", 200_000)["reward"]
    assert rewards.mean() == pytest.approx(0.3, abs=4 * np.sqrt(variance / 200_000))
    assert rewards.var() == pytest.approx(variance, rel=0.03)


def test_results_depend_on_the_seed_alone():
    def run(jobs, policies="thompson,klucb", runs=12, seed=0):
        with workers(jobs):
            return bandits.run_simulation(TWO, policies, 50_000, runs, random_state=seed)

    assert run(1).table.equals(run(3).table)
    assert (run(1, "klucb", 5).regrets["klucb"] == run(2).regrets["klucb"][:5]).all()
    assert not run(1).table.equals(run(1, seed=1).table)


def test_a_cluster_gives_the_same_results():
    distributed = pytest.importorskip("distributed")
    problem = bandits.Pool(lambda a: a * a, size=500)
    policies = ["auto", bandits.UCBF(np.zeros(500), horizon=100, n_bins=4)]
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, **local) as cluster,
        workers(scheduler=cluster.scheduler_address),
    ):
        remote = bandits.simulate(problem, policies, 100, 5)
    assert remote.equals(bandits.simulate(problem, policies, 100, 5))


def test_memory_does_not_grow_with_the_horizon():
    bandits.simulate(TWO, "ucb", 10, 1)
    tracemalloc.start()
    bandits.simulate(TWO, "ucb", 3_000_000, 1, delay=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


@pytest.mark.parametrize(
    ("delay", "jitter", "batch"), [(0, 0, 1), (1, 0, 1), (0, 0, 2), (5, 0, 4), (3, 9, 1), (2, 3, 3)]
)
def test_each_reward_is_told_once_and_on_time(delay, jitter, batch):
    spy, options = Spy(), {"delay": delay, "jitter": jitter, "batch": batch}
    run = bandits.trace(bandits.Gaussian(np.zeros(300)), lambda rng: spy, 300, **options)
    arms, steps, rewards = map(np.array, zip(*spy.told, strict=True))
    assert len(set(arms)) == len(arms) and set(range(301 - delay - jitter - batch)) <= set(arms)
    assert (rewards == run["reward"].to_numpy()[arms]).all()
    assert ((steps + 1) % batch == 0).all()
    assert set(steps - arms) == set(range(delay, delay + jitter + batch))


def test_a_users_functions_give_the_same_pulls_plain_or_compiled():
    state = np.zeros(2), np.zeros(2)
    plain, compiled = (
        bandits.trace(TWO, bandits.CustomPolicy(state, choose, update, compiled=flag), 2_000)
        for flag in (False, True)
    )
    assert plain.equals(compiled) and 0.02 < plain["arm"].mean() < 0.1
    assert not state[0].any()


def test_a_users_object_or_subclass_is_played_through_its_own_methods():
    class Contrary(bandits.KLUCB):
        def ask(self, available=None):
            return 1

    class Middle:
        def ask(self):
            return 0.5

        def tell(self, point, reward):
            assert point == pytest.approx(0.5, abs=1e-6)

    assert bandits.simulate(TWO, Contrary(2), 100, 2)["regret"][-1] == 50
    table = bandits.simulate(bandits.Continuum([0, 1]), Middle(), 100, 2)
    assert table["regret"][-1] == pytest.approx(50, abs=1e-3)


@pytest.mark.parametrize("source", [np.random.default_rng, np.random.RandomState, random.Random])
def test_an_objects_own_generator_differs_from_run_to_run(source):
    class Coin:
        def __init__(self):
            self.rng = source(0)

        def ask(self):
            return int(self.rng.random() < 0.5)

        def tell(self, arm, reward):
            pass

    table = bandits.simulate(TWO, Coin(), 16, 400)
    assert table["stderr"][-1] == pytest.approx(0.25 * np.sqrt(16 / 400), rel=0.15)
    assert table.equals(bandits.simulate(TWO, Coin(), 16, 400))


def test_a_pools_budget_is_a_fifth_by_default():
    pool = bandits.Pool([0, 1], 500)
    assert bandits.run_simulation(pool, runs=1).horizon == bandits.trace(pool).height == 100


def test_a_pool_is_judged_against_its_best_items():
    pool = bandits.Pool([0.9, 0.1, 0.5, 0.7], covariates=np.zeros(4))
    regrets = bandits.simulate(pool, Spy(), 4, 1)["regret"].to_list()
    assert regrets == pytest.approx([0, 0.6, 0.6, 0])


@pytest.mark.parametrize(
    ("environment", "policy", "options", "message"),
    [
        (TWO, Spy(), {}, "At step 3 the policy chose an arm that doesn't exist"),
        (TWO, bandits.CustomPolicy(0, lambda *_: -1, update), {}, "doesn't exist"),
        (TWO, bandits.KLUCB(3), {}, "has 3 arms"),
        (TWO, bandits.KLUCB, {}, "not the class"),
        (TWO, 5, {}, "not a policy"),
        (TWO, lambda rng: 5, {}, "needs ask and tell"),
        (TWO, bandits.CustomPolicy(0, lambda *_: np.inf, update), {}, "doesn't exist"),
        (TWO, bandits.CustomPolicy({}, choose, update, compiled=True), {}, "can't compile"),
        (
            [bandits.random_linear(4, 2, seed) for seed in range(2)],
            bandits.OFUL(bandits.random_linear(4, 2, 0).actions),
            {},
            "built for one set of actions",
        ),
        (TWO, [], {}, "at least one"),
        (TWO, "ucb", {"horizon": 0}, "horizon"),
        (TWO, "ucb", {"delay": 10**9}, "delay"),
        (TWO, "ucb", {"horizon": 10**12, "runs": 10**6}, "too large"),
        ([TWO, bandits.Bernoulli([0.5])], "ucb", {}, "same setting and size"),
        (bandits.Gaussian([0, 1]), bandits.KLUCB(2), {}, 'family="gaussian"'),
        (bandits.Pool([0, 1], 50), "ucbf", {"horizon": 51}, "budget"),
        (bandits.Pool([0, 1], 5), Spy(), {"horizon": 6}, "budget"),
        (
            bandits.Pool([0, 1], 50),
            bandits.CustomPolicy(0, lambda *_: 7, lambda *_: None),
            {"horizon": 2},
            "item 7 more than once",
        ),
    ],
)
def test_mistakes_are_named(environment, policy, options, message):
    with pytest.raises(InputError, match=message):
        bandits.simulate(environment, policy, **options)


def test_a_subclass_with_its_own_steps_sees_each_runs_items():
    class Watched(bandits.PoolKLUCB):
        def ask(self):
            return super().ask()

    problem = bandits.Pool(lambda a: a, size=200)
    items = problem.problem().facts["covariates"]
    plain, watched = (
        bandits.simulate(problem, kind(items, horizon=40), 40, 30)["regret"][-1]
        for kind in (bandits.PoolKLUCB, Watched)
    )
    assert watched == pytest.approx(plain, rel=0.3)
