"""Baselines, drift, best-arm identification and contexts, beside pymab, river and MABWiser.

python benchmarks/bandits_research.py [speed | drift | identification | contexts]
"""

import sys
from functools import partial

import numpy as np
from bandits_regret import RARE, SEED, finals, show
from bandits_speed import (
    ARMS,
    HORIZON,
    pymab_simulator,
    pymab_steps,
    python_loop,
    river_steps,
    seconds,
    simulator,
)
from threadpoolctl import threadpool_limits

from halfseen import bandits, workers

WINDOW = 891  # our default for 20,000 steps


class Pymab:
    """A policy of pymab, as our simulator plays one."""

    def __init__(self, kind, n_arms, rng, **options):
        self.policy, self.rng, self.n_arms = kind(n_arms=n_arms, **options), rng, n_arms

    def ask(self, *context):
        return self.policy.select_action(rng=self.rng, **self._shown(context))

    def tell(self, arm, reward, *context):
        self.policy.update(action=arm, reward=reward, **self._shown(context))

    def _shown(self, context):
        return {"context": np.tile([*context[0], 1.0], (self.n_arms, 1))} if context else {}


class Mabwiser:
    def __init__(self, n_arms, n_features, rng):
        from mabwiser.mab import MAB, LearningPolicy

        self.policy = MAB(list(range(n_arms)), LearningPolicy.LinUCB(), seed=int(rng.integers(99)))
        self.policy.fit(np.arange(n_arms), np.zeros(n_arms), np.zeros((n_arms, n_features + 1)))

    def ask(self, context):
        return self.policy.predict([[*context, 1.0]])

    def tell(self, arm, reward, context):
        self.policy.partial_fit([arm], [reward], [[*context, 1.0]])


def choose_by_kl(state, rng):
    counts, totals = state
    if counts.min() == 0:
        return counts.argmin()
    return bandits.kl_upper_bound(totals / counts, counts, np.log(counts.sum())).argmax()


def count(state, arm, reward):
    state[0][arm] += 1
    state[1][arm] += reward


def swinging_means(state, step, rng):
    return 0.5 + 0.3 * np.sin(step / 1_000 + np.arange(10))


def live(name):
    options = {"delta": 1e-100} if name in ("top-two", "track-and-stop") else {}  # never stops
    policy = bandits.make_policy(name, n_arms=10, horizon=HORIZON, random_state=0, **options)
    return policy.ask, policy.tell


def speed():
    from pymab import policies
    from river import bandit

    eliminating = partial(policies.SuccessiveEliminationPolicy, delta=1e-100)
    rows = {
        "epsilon-greedy": (policies.EpsilonGreedyPolicy, partial(bandit.EpsilonGreedy, 0.1)),
        "explore-then-commit": (policies.GreedyPolicy, None),
        "exp3": (policies.EXP3Policy, partial(bandit.Exp3, gamma=0.07)),
        "sw-ucb": (partial(policies.SlidingWindowUCBPolicy, window_size=WINDOW), None),
        "sliding-window": (None, None),
        "top-two": (eliminating, None),
        "track-and-stop": (None, None),
        "sequential-halving": (policies.MedianEliminationPolicy, None),
    }
    print("Steps a second")
    for name, (peer, river) in rows.items():
        entry = {"name": name, "delta": 1e-100} if name in ("top-two", "track-and-stop") else name
        rates = {
            "simulator": simulator(entry, ARMS, 10),
            "ask+tell": python_loop(partial(live, name), ARMS),
        }
        if peer:
            rates["pymab"] = python_loop(partial(pymab_steps, peer), ARMS, 5_000)
            rates["pymab's simulator"] = pymab_simulator(peer)
        if river:
            rates["river"] = python_loop(partial(river_steps, river), ARMS, 5_000)
        print(name, *(f"| {key} {rate:,.0f}" for key, rate in rates.items()), flush=True)
    own = partial(bandits.CustomPolicy, (np.zeros(10), np.zeros(10)), choose_by_kl, count)
    swinging = partial(bandits.CustomEnvironment, None, swinging_means)
    for title, policy, problem, runs in [
        ("own kl-UCB, compiled", own(compiled=True), ARMS, 2),
        ("own kl-UCB, plain", own(), ARMS, 1),
        ("exp3, drifting", "exp3", bandits.Drifting([RARE, RARE[::-1]], gradual=True), 10),
        ("exp3, own problem, compiled", "exp3", swinging(compiled=True), 5),
        ("exp3, own problem, plain", "exp3", swinging(), 1),
    ]:
        print(f"{title} | {simulator(policy, problem, runs):,.0f}", flush=True)


def drift():
    from pymab import policies

    rng = np.random.default_rng(SEED)
    problems = {
        "three changes": bandits.Drifting(
            [[0.5, 0.3, 0.4], [0.5, 0.1, 0.4], [0.5, 0.3, 0.9], [0.5, 0.3, 0.4]]
        ),
        "nine random changes": [bandits.Drifting(rng.random((10, 5))) for _ in range(20)],
        "gradual": [bandits.Drifting(rng.random((4, 5)), gradual=True) for _ in range(20)],
        "random walk": bandits.Drifting([0.5] * 5, walk=0.005),
    }
    names = ["auto", {"name": "sliding-window", "index": "klucb"}, "sw-ucb", "exp3", "thompson"]
    peers = {
        "pymab window UCB": policies.SlidingWindowUCBPolicy,
        "pymab window Thompson": policies.SlidingWindowBernoulliThompsonSamplingPolicy,
        "the same with our window": partial(
            policies.SlidingWindowBernoulliThompsonSamplingPolicy, window_size=607
        ),
        "pymab CUSUM": policies.CUSUMUCBPolicy,
    }
    for title, problem in problems.items():
        n_arms = (problem[0] if isinstance(problem, list) else problem).size
        built = {label: partial(Pymab, kind, n_arms) for label, kind in peers.items()}
        show(title, finals(problem, names, 10_000, 20) | finals(problem, built, 10_000, 20))


def identification():
    problems = {
        "four close": bandits.Bernoulli([0.5, 0.45, 0.43, 0.4]),
        "ten rare": bandits.Bernoulli(RARE),
        "20 Gaussian": bandits.Gaussian(np.linspace(1, -3, 20)),
    }
    for title, problem in problems.items():
        names = "top-two,track-and-stop,random"
        run = partial(bandits.run_simulation, problem, goal="best", points=1, random_state=SEED)
        result = run(names, 60_000, 100)
        columns = result.ranking.select("policy", "samples", "stderr", "stopped", "wrong")
        print(title, f"bound {result.fewest_samples:,.0f}", *columns.rows(), sep="\n  ")
        errors = run(f"{names},sequential-halving", 1_000, 1_000).ranking.select("policy", "error")
        print("  error after 1,000:", *errors.rows(), flush=True)
    for family, mean, n_arms, horizon in [
        ("gaussian", 0.0, 2, 100_000),
        ("gaussian", 0.0, 3, 10_000),
        ("gaussian", 0.0, 10, 10_000),
        ("bernoulli", 0.5, 2, 10_000),
        ("bernoulli", 0.02, 2, 10_000),
        ("exponential", 1.0, 2, 10_000),
    ]:
        ties = bandits.Arms([mean + 1e-9] + [mean] * (n_arms - 1), family)
        wrong = bandits.run_simulation(ties, "auto", horizon, 1_000, goal="best", points=1)
        print(f"{n_arms} {family} near ties at {mean}: {wrong.ranking['wrong'][0]}", flush=True)


def contexts():
    from pymab import policies

    problem, horizon = bandits.random_contexts(5, 10, random_state=SEED), 3_000
    entries = {
        "auto": "auto",
        "linucb": "linucb",
        "campaign": "campaign",
        "blind": "blind",
        "pymab": partial(Pymab, policies.LinUCBPolicy, 5, n_features=11),
        "MABWiser": partial(Mabwiser, 5, 10),
    }
    for label, entry in entries.items():
        show("contexts", finals(problem, {label: entry}, horizon, 5))
        runs = 20 if label in ("auto", "linucb", "blind") else 1
        rate = runs * horizon / seconds(partial(bandits.simulate, problem, entry, horizon, runs), 1)
        print(f"  {rate:,.0f} steps a second", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, drift, identification, contexts)}
    with threadpool_limits(1), workers(1):
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
