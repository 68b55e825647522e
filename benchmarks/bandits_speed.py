"""Speed of the simulator, of ask and tell, and of the designs, beside pymab, river and NumPy.

python benchmarks/bandits_speed.py [steps | shapes | threads | designs | elfving | commands]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from halfseen import bandits, workers

MEANS = [0.1, 0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01]
ARMS, LINEAR = bandits.Bernoulli(MEANS), bandits.random_linear(100, 10)
HORIZON = 20_000


def seconds(work, repeats=3, clock=time.process_time):
    """The best of a few calls, after one that compiles."""
    work()
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def python_loop(build, problem, horizon=HORIZON):
    """Steps a second through a policy's Python interface. `build` gives (ask, tell)."""
    rng = np.random.default_rng(0)
    is_binary, means = problem is ARMS, problem.means.tolist()
    draws = (rng.random(horizon) if is_binary else rng.normal(size=horizon)).tolist()

    def play():
        ask, tell = build()
        for draw in draws:
            arm = ask()
            tell(arm, float(draw < means[arm]) if is_binary else means[arm] + draw)

    return horizon / seconds(play, 2)


def ours(name, problem):
    policy = bandits.make_policy(name, problem.setting, **problem.problem().facts, random_state=0)
    return policy.ask, policy.tell


def pymab_steps(kind):
    policy, rng = kind(n_arms=10), np.random.default_rng(0)
    return partial(policy.select_action, rng=rng), lambda a, y: policy.update(action=a, reward=y)


def pymab_linear_steps(kind):
    policy, rng, x = kind(n_arms=100, n_features=10), np.random.default_rng(0), LINEAR.actions
    ask = partial(policy.select_action, context=x, rng=rng)
    return ask, lambda a, y: policy.update(action=a, reward=y, context=x)


def pymab_simulator(kind):
    from pymab import distributions, environments, simulation

    experiment = simulation.Experiment(
        environment=environments.BanditEnvironment(
            means=np.array(MEANS), reward_model=distributions.BernoulliReward()
        ),
        policies={"policy": kind(n_arms=10)},
        config=simulation.ExperimentConfig(horizon=HORIZON, n_replicates=1, seed=0, backend="rust"),
    )
    return HORIZON / seconds(experiment.run, 2)


def river_steps(build):
    policy = build()
    return partial(policy.pull, list(range(10))), policy.update


def numpy_arms(name):
    counts, totals, rng = np.full(10, 1e-9), np.zeros(10), np.random.default_rng(0)

    def ask():
        if name == "thompson":
            return rng.beta(1 + totals, 1 + counts - totals).argmax()
        return (totals / counts + np.sqrt(2 * np.log(counts.sum() + 1) / counts)).argmax()

    def tell(arm, reward):
        counts[arm] += 1
        totals[arm] += reward

    return ask, tell


def numpy_linear(name):
    x, inverse, moment, rng = LINEAR.actions, np.eye(10), np.zeros(10), np.random.default_rng(0)

    def ask():
        if name == "thompson":
            noise = np.linalg.cholesky(inverse) @ rng.standard_normal(10)
            return (x @ (inverse @ moment + noise)).argmax()
        return (x @ (inverse @ moment) + 3 * np.sqrt(((x @ inverse) * x).sum(axis=1))).argmax()

    def tell(arm, reward):
        direction = inverse @ x[arm]
        inverse[:] -= np.outer(direction, direction / (1 + direction @ x[arm]))
        moment[:] += reward * x[arm]

    return ask, tell


def simulator(name, problem, runs):
    with workers(1):
        return HORIZON * runs / seconds(partial(bandits.simulate, problem, name, HORIZON, runs))


def steps():
    from pymab import policies
    from river import bandit, proba

    rows = [
        ("ucb1", ARMS, policies.UCBPolicy, partial(bandit.UCB, delta=1, seed=0)),
        ("klucb", ARMS, policies.KLUCBPolicy, None),
        (
            "thompson",
            ARMS,
            policies.BernoulliThompsonSamplingPolicy,
            lambda: bandit.ThompsonSampling(proba.Beta(), seed=0),
        ),
        ("oful", LINEAR, policies.LinUCBPolicy, None),
        ("thompson", LINEAR, policies.LinearThompsonSamplingPolicy, None),
    ]
    print("Steps a second")
    for name, problem, peer, river in rows:
        rates = {
            "simulator": simulator(name, problem, 100 if problem is ARMS else 25),
            "ask+tell": python_loop(partial(ours, name, problem), problem),
        }
        if problem is ARMS:
            rates["pymab"] = python_loop(partial(pymab_steps, peer), problem)
            rates["pymab's simulator"] = pymab_simulator(peer)
        else:
            rates["pymab"] = python_loop(partial(pymab_linear_steps, peer), problem, 1_000)
        if river:
            rates["river"] = python_loop(partial(river_steps, river), problem)
        if name != "klucb":
            loop = numpy_arms if problem is ARMS else numpy_linear
            rates["NumPy"] = python_loop(partial(loop, name), problem)
        print(problem.setting, name, *(f"| {key} {rate:,.0f}" for key, rate in rates.items()))
    fair = bandits.random_biased()
    for problem, names in [
        (ARMS, "auto moss successive-elimination imed med bayes-ucb"),
        (LINEAR, "auto phased-elimination"),
        (fair, "auto fair-phased-elimination"),
    ]:
        rates = (f"| {name} {simulator(name, problem, 20):,.0f}" for name in names.split())
        print(problem.setting, *rates)


def threads():
    for name, problem, runs in [("klucb", ARMS, 48), ("thompson", ARMS, 8), ("oful", LINEAR, 4)]:
        work = partial(bandits.simulate, problem, name, 200_000, runs)
        times, tables = [], []
        for jobs in (1, 2):
            with workers(jobs):
                times.append(seconds(work, 15, time.perf_counter))
                tables.append(work())
        print(f"{name}: {times[0] / times[1]:.2f}× on two threads;", tables[0].equals(tables[1]))


def shapes():
    means = np.random.default_rng(0).random(1_000)
    for title, problem, horizon in [
        ("1,000 arms", bandits.Bernoulli(means), 50_000),
        ("1,000 arms with means under 0.02", bandits.Bernoulli(means / 50), 50_000),
        ("10,000 actions, 10 features", bandits.random_linear(10_000, 10), 10_000),
        ("300 actions, 50 features", bandits.random_linear(300, 50), 10_000),
        ("300 actions, 200 features", bandits.random_linear(300, 200), 3_000),
    ]:
        times = {
            name: seconds(partial(bandits.simulate, problem, name, horizon, 1), 1)
            for name in ("auto", "thompson")
        }
        print(f"{title}, T = {horizon:,}", *(f"| {k} {t:.2f} s" for k, t in times.items()))


def frank_wolfe(actions, tolerance=1e-3):
    """A G-optimal design in NumPy, with away steps and rank-one updates."""
    n, d = actions.shape
    weights = np.zeros(n)
    weights[np.argsort(-np.square(actions).sum(axis=1))[: 5 * d]] = 1 / (5 * d)
    inverse = np.linalg.inv((actions.T * weights) @ actions)
    variances = ((actions @ inverse) * actions).sum(axis=1)
    while variances.max() > d * (1 + tolerance):
        towards, away = variances.argmax(), np.where(weights > 0, variances, np.inf).argmin()
        row = towards if variances[towards] - d > d - variances[away] else away
        step = max((variances[row] - d) / ((d - 1) * variances[row]), -weights[row])
        direction, gain = inverse @ actions[row], step / (1 + step * variances[row])
        inverse = (1 + step) * (inverse - gain * np.outer(direction, direction))
        variances = (1 + step) * (variances - gain * (actions @ direction) ** 2)
        weights[row] += step
        weights /= 1 + step
    return weights


def designs():
    from scipy.optimize import linprog

    rng = np.random.default_rng(0)
    gaussian = rng.normal(size=(10_000, 20))
    sets = {
        "Gaussian": gaussian,
        "sphere": gaussian / np.linalg.norm(gaussian, axis=1, keepdims=True),
        "cube": rng.random((10_000, 20)),
    }
    print("Seconds for 10,000 × 20")
    for name, x in sets.items():
        program = {"A_eq": np.vstack([x, -x]).T, "b_eq": np.eye(20)[-1]}
        solvers = {
            "G": partial(bandits.g_optimal, x),
            "Frank-Wolfe": partial(frank_wolfe, x),
            "c": partial(bandits.c_optimal, x),
            "HiGHS": partial(linprog, np.ones(20_000), **program),
        }
        print(name, *(f"| {key} {seconds(work):.4f}" for key, work in solvers.items()))
    x = rng.normal(size=(1_000_000, 20))
    times = (seconds(partial(solve, x), 1) for solve in (bandits.g_optimal, bandits.c_optimal))
    print("1,000,000 × 20 | G {:.2f} | c {:.2f}".format(*times))


def elfving():
    """Whatever solves Elfving's program. Run it on release 0.2.0 for its own simplex method."""
    rng = np.random.default_rng(0)
    for shape in [(200, 3), (10_000, 20), (200_000, 20), (2_000, 100), (2_000, 200)]:
        work = partial(bandits.c_optimal, rng.normal(size=shape))
        print(f"c-design, {shape[0]:,} × {shape[1]}: {seconds(work, 1):.3f} s")
    with workers(1):
        work = partial(bandits.simulate, bandits.worst_case_instances(), "fpe")
        print(f"100 runs of Fair Phased Elimination: {seconds(work, 1):.2f} s")


def commands():
    with tempfile.TemporaryDirectory() as folder:
        table = np.random.default_rng(0).normal(size=(10_000, 20))
        header = ",".join(f"x{k}" for k in range(20))
        np.savetxt(Path(folder, "actions.csv"), table, "%.6f", ",", header=header, comments="")
        for command in [
            "simulate --means 0.1,0.05",
            "simulate --instance worst-case",
            "simulate --instance random-linear",
            "design actions.csv",
        ]:
            line = [sys.executable, "-m", "halfseen", *command.split(), "--report", "r.html"]
            run = partial(subprocess.run, line, cwd=folder, check=True, capture_output=True)
            print(f"{command}: {seconds(run, 3, time.perf_counter):.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, shapes, threads, designs, elfving, commands)}
    with threadpool_limits(1):
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
