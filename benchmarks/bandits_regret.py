"""Regret of the policies: the defaults against the rest, and the theorems' bounds and rates.

python benchmarks/bandits_regret.py [arms linear pool pool_rates fair fair_rates bias bounds]
"""

import sys

import numpy as np

from halfseen import bandits

RARE = [0.1, 0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01]
CURVES = {
    "line": lambda a: a,
    "waves": lambda a: 0.5 + 0.4 * np.sin(5 * np.pi * a) * (0.5 + 0.5 * a),
    "bump": lambda a: 0.02 + 0.15 * np.exp(-(((a - 0.7) / 0.1) ** 2)),
}
SEED = 1  # the defaults were chosen on seed 0


def finals(environment, policies, horizon, runs, **options):
    result = bandits.run_simulation(
        environment, policies, horizon, runs, points=1, random_state=SEED, **options
    )
    return {name: regrets[:, -1] for name, regrets in result.regrets.items()}


def show(title, regrets):
    cells = (f"| {k} {x.mean():,.1f} ± {x.std() / len(x) ** 0.5:.1f}" for k, x in regrets.items())
    print(title, *cells, flush=True)


def slope(sizes, values):
    return np.polyfit(np.log(sizes), np.log(values), 1)[0]


def arms():
    rng = np.random.default_rng(SEED)
    problems = {
        "ten rare": bandits.Bernoulli(RARE),
        "20 uniform": [bandits.Bernoulli(rng.random(20)) for _ in range(200)],
        "5 Gaussian": [bandits.Gaussian(rng.random(5)) for _ in range(200)],
    }
    names = "auto,thompson,imed,med,bayes-ucb,klucb,klucb-loglog,moss,ucb,successive-elimination"
    for title, problem in problems.items():
        show(title, finals(problem, names, 10_000, 200))
    show(
        "20 uniform, batches of 100", finals(problems["20 uniform"], names, 10_000, 200, batch=100)
    )


def linear():
    problems = [bandits.random_linear(random_state=1_000 + k) for k in range(100)]
    for horizon in (1_000, 10_000, 100_000):
        show(f"T = {horizon:,}", finals(problems, "auto,thompson,oful,pe", horizon, 100))


def pool():
    sizes = np.array([1e3, 1e4, 1e5, 1e6])
    for title, curve in CURVES.items():
        for size, runs in zip(sizes, (400, 200, 40, 10), strict=True):
            regrets = finals(bandits.Pool(curve, size), "auto,ucbf,random", size // 5, runs)
            show(f"{title}, N = {size:,.0f}", regrets)
        show(f"{title}, continuum", finals(bandits.Continuum(curve), "auto,ucbc", 100_000, 40))


def pool_rates():
    """Theorem II.1 needs more bins than N/T, which takes N of 100,000 or so."""
    sizes = 100_000 * 2.0 ** np.arange(7)
    for title, curve in CURVES.items():
        means = [finals(bandits.Pool(curve, n), "ucbf", n // 5, 3)["ucbf"].mean() for n in sizes]
        net = slope(sizes, means / np.log(sizes) ** (4 / 3))
        print(f"{title}: exponent {slope(sizes, means):.2f}; without log^(4/3) {net:.2f}")


def fair():
    problems = {
        "Gaussian": [bandits.random_biased(random_state=1_000 + k) for k in range(200)],
        "hard": bandits.worst_case_instances(4, 4, 0.2),
    }
    printed = {"name": "fpe", "leftover": "group", "label": "as printed"}
    for title, problem in problems.items():
        for horizon in (10**3, 10**4, 10**6):
            regrets = finals(problem, ["auto", "fpe", printed], horizon, 200)
            regrets |= finals(
                problem, "thompson,oful,random", horizon, 40 if horizon > 1e4 else 200
            )
            show(f"{title}, T = {horizon:,}", regrets)
            print(f"  auto / fpe {regrets['auto'].mean() / regrets['fpe'].mean():.3f}", end="")
            print(f"; worst run {regrets['auto'].max():,.0f}", flush=True)
        print(f"  of 200 runs, on the wrong group with gaps of: {wrong_group_gaps(problem)}")


def bias():
    """How often the 95% interval of FairIDS holds the bias, and that of plain least squares."""
    rng, hard = np.random.default_rng(SEED), 150 * list(bandits.worst_case_instances(4, 4, 0.2))
    gaussian = [bandits.random_biased(random_state=1_000 + k) for k in range(300)]
    for title, problems in (("hard", hard), ("Gaussian", gaussian)):
        held = []
        for problem in problems:
            policy = bandits.FairIDS(problem.actions, problem.groups, random_state=rng)
            shown = problem.means + problem.groups * problem.bias
            for noise in rng.normal(size=1_000):
                arm = policy.ask()
                policy.tell(arm, shown[arm] + noise)
            found = policy.bias()
            margins = found.summary["bias_high"] - found.value, 1.96 * found.stderr
            held.append([abs(found.value - problem.bias) <= margin for margin in margins])
        print("{}: {:.1%}; least squares {:.1%}".format(title, *np.mean(held, axis=0)), flush=True)


def wrong_group_gaps(problems, horizon=10**6):
    """The gap between the groups, in each run that gives the wrong one most of its last tenth."""
    gaps = []
    for run in range(200):
        problem = problems[run % len(problems)]
        wrong = problem.groups != problem.groups[problem.means.argmax()]
        last = bandits.trace(problem, "auto", horizon, random_state=run)["arm"][-horizon // 10 :]
        if wrong[last].mean() > 0.5:
            gaps.append(round(float(problem.means.max() - problem.means[wrong].max()), 4))
    return gaps


def bounds():
    t, k, d = 10**6, 10, 10
    gaps = max(RARE) - np.array(RARE[1:])
    flat = bandits.Bernoulli([0.5 + np.sqrt(8 * k * np.log(t) / t), *[0.5] * (k - 1)])
    radius = 1 + np.sqrt(2 * np.log(t / d) + d * np.log(1 + t / d))
    for title, problem, name, bound in [
        ("Corollary I.1", bandits.Bernoulli(RARE), "ucb", sum(8 * np.log(t) / gaps + 2 * gaps)),
        ("Corollary I.2", flat, "ucb", np.sqrt(8 * k * t * np.log(t)) + 2 * k),
        (
            "Theorem I.7",
            bandits.random_linear(),
            "oful",
            4 * np.sqrt(t * d * np.log1p(t / d)) * radius,
        ),
    ]:
        print(f"{title}: {finals(problem, name, t, 10)[name].mean():,.0f} <= {bound:,.0f}")
    regret = finals(bandits.Bernoulli(RARE), "klucb", t, 100)["klucb"].mean()
    print(f"kl-UCB {regret:,.0f}; Lai-Robbins {bandits.lai_robbins(RARE) * np.log(t):,.0f}")


def fair_rates():
    """On the hard instances with the gap (v/T)^(1/3). Phases make a staircase: take many T."""
    horizons = 2.0 ** np.arange(14, 26)
    for dimension, v in [(2, 64), (4, 4)]:
        pairs = {t: bandits.worst_case_instances(dimension, v, np.cbrt(v / t)) for t in horizons}
        for name in ("fpe", "auto"):
            regrets = np.array(
                [finals(pairs[t], name, t, 4 if t > 2e6 else 40)[name].mean() for t in pairs]
            )
            ratios = regrets / np.cbrt(2 * v * horizons**2 * np.log(horizons))
            floor = (regrets / (np.cbrt(v * horizons**2) / (8 * np.e))).min()
            print(
                f"d = {dimension}, v = {v}, {name}: exponent {slope(horizons, regrets):.2f};",
                f"{ratios.min():.2f} to {ratios.max():.2f} of (κ* T² log T)^(1/3);",
                f"at least {floor:.1f}× Theorem III.5",
                flush=True,
            )


if __name__ == "__main__":
    known = (arms, linear, pool, pool_rates, fair, fair_rates, bias, bounds)
    parts = {part.__name__: part for part in known}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
