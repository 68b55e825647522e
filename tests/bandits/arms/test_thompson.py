from collections import Counter

import numpy as np
import pytest
from scipy import integrate, stats

from halfseen import bandits


def posteriors(family, sigma, samples):
    pooled = sum(len(x) * x.var() for x in samples) / sum(len(x) - 1 for x in samples)
    for x in samples:
        n, total = len(x), x.sum()
        if family == "bernoulli":
            yield stats.beta(1 + total, 1 + n - total)
        elif family == "poisson":
            yield stats.gamma(0.5 + total, scale=1 / n)
        elif family == "exponential":
            yield stats.invgamma(n, scale=total)
        elif sigma:
            yield stats.norm(x.mean(), sigma / np.sqrt(n))
        else:
            yield stats.t(n, x.mean(), np.sqrt(max(x.var(ddof=1), pooled) / n))


@pytest.mark.parametrize(
    ("family", "sigma"),
    [("bernoulli", 1), ("gaussian", 0.5), ("gaussian", None), ("poisson", 1), ("exponential", 1)],
)
def test_draws_and_probabilities_follow_the_posterior(family, sigma):
    rng = np.random.default_rng(1)
    samples = [rng.random(n) * top for n, top in [(3, 0.8), (30, 0.95), (5_000, 1)]]
    policy = bandits.Thompson(3, family=family, sigma=sigma, random_state=0)
    for arm, rewards in enumerate(samples):
        policy.tell_many([arm] * len(rewards), rewards)
    laws, grid = list(posteriors(family, sigma, samples)), np.linspace(0, 1, 4_001)[1:-1]
    exact = {}
    for arm, law in enumerate(laws):
        rivals = [other.cdf(law.ppf(grid)) for other in laws if other is not law]
        exact[arm] = integrate.trapezoid(np.prod(rivals, axis=0), grid)
    asked = [policy.ask_with_probability() for _ in range(10_000)]
    frequencies = {arm: n / 10_000 for arm, n in Counter(arm for arm, _ in asked).items()}
    assert dict(asked) == pytest.approx(exact, abs=0.002)
    assert frequencies == pytest.approx(exact, abs=0.02)


def test_a_learned_variance_makes_the_units_irrelevant():
    pulls = []
    for scale in (1, 2**20):
        policy = bandits.Thompson(3, family="gaussian", sigma=None, random_state=0)
        for noise in np.random.default_rng(0).normal(size=1_000):
            arm = policy.ask()
            policy.tell(arm, scale * (arm + noise))
        pulls.append(policy.state.counts.tolist())
    assert pulls[0] == pulls[1]
    assert pulls[0][2] > 900


def test_an_arm_whose_rewards_were_all_zero_is_not_written_off():
    policy = bandits.Thompson(2, family="gaussian", sigma=None, random_state=0)
    policy.tell_many([0] * 30 + [1] * 300, [0] * 327 + [80] * 3)
    assert dict(policy.ask_with_probability() for _ in range(100))[0] > 0.2


def test_an_arm_whose_rewards_never_come_gets_an_even_share():
    policy = bandits.Thompson(4, family="gaussian", random_state=0)
    policy.tell_many([0, 1, 2] * 50, [9, 0, 0] * 50)
    assert policy.ask_with_probability() == (3, 1)
    asked = [policy.ask_with_probability() for _ in range(2_000)]
    assert dict(asked) == pytest.approx({0: 0.75, 3: 0.25})
    assert np.mean([arm == 3 for arm, _ in asked]) == pytest.approx(0.25, abs=0.04)
