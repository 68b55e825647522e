"""Best-arm identification, against closed forms, a general optimiser and exact error rates."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from halfseen import InputError, bandits

FOUR = [0.5, 0.45, 0.43, 0.4]


def rates(means, shares, family):
    """How fast samples in these shares refute each rival of arm 0."""
    pooled = (shares[0] * means[0] + shares[1:] * means[1:]) / (shares[0] + shares[1:])
    leader, rivals = (bandits.kl_divergence(p, pooled, family) for p in (means[0], means[1:]))
    return shares[0] * leader + shares[1:] * rivals


@pytest.mark.parametrize(
    ("means", "family"),
    [
        (FOUR, "bernoulli"),
        ([1, 0.6, 0], "bernoulli"),
        ([3, 2, 2, 0], "poisson"),
        ([9, 3, 1], "exponential"),
        ([0, -1, -1.5], "gaussian"),
    ],
)
def test_the_characteristic_time_is_what_a_general_optimiser_finds(means, family):
    means = np.array(means, float)
    start = np.full(len(means), 1 / rates(means, np.ones(len(means)), family).min())
    fewest = optimize.minimize(
        lambda x: x.mean(),
        np.ones(len(means)),
        bounds=[(1e-6, None)] * len(means),
        constraints={"type": "ineq", "fun": lambda x: rates(means, x * start, family) - 1},
        tol=1e-12,
    )
    assert bandits.characteristic_time(means[::-1], family) == pytest.approx(fewest.x @ start, 1e-5)


def test_ties_take_for_ever_and_one_arm_no_time():
    assert bandits.characteristic_time([0.3, 0.3, 0.1]) == math.inf
    assert bandits.characteristic_time([0.3]) == 0
    assert bandits.characteristic_time([1, 0], "gaussian", 3) == pytest.approx(72)


def test_track_and_stop_converges_to_the_published_shares():
    policy = bandits.TrackAndStop(4, delta=1e-100, random_state=0)
    for _ in range(5_000):
        arm = policy.ask()
        policy.tell(arm, FOUR[arm])
    shares = policy.table["rewards"].to_numpy() / 5_000
    assert shares == pytest.approx([0.417, 0.390, 0.136, 0.057], abs=0.005)


@pytest.mark.parametrize("kind", [bandits.TopTwo, bandits.TrackAndStop])
def test_the_winner_is_named_when_the_likelihood_ratio_first_passes_the_threshold(kind):
    policy, rng = kind(3, delta=0.01, random_state=0), np.random.default_rng(0)
    counts, totals, passed = np.zeros(3), np.zeros(3), False
    while not passed:
        assert policy.winner is None
        arm = policy.ask()
        policy.tell(arm, reward := float(rng.random() < [0.7, 0.5, 0.3][arm]))
        counts[arm] += 1
        totals[arm] += reward
        if counts.all() and (totals / counts).argmax() == 0:
            threshold = math.log((1 + math.log(counts.sum())) ** 2 / 0.02)
            passed = rates(totals / counts, counts, "bernoulli").min() > threshold
    assert policy.summary["winner"] == policy.ask() == 0


def test_adaptive_sampling_stops_between_the_lower_bound_and_an_even_split():
    problem = bandits.Bernoulli([0.6, 0.45, 0.3, 0.3, 0.2, 0.2])
    result = bandits.run_simulation(problem, "auto,track-and-stop,random", 12_000, 40, goal="best")
    samples = dict(result.ranking.select("policy", "samples").rows())
    for name in ("auto", "track-and-stop"):
        assert result.fewest_samples < samples[name] < 0.6 * samples["random"]
    assert result.ranking["stopped"].to_list() == [1, 1, 1]
    halfway = result.table.filter(policy="random", step=1_200)["stopped"].item()
    assert halfway == (result.identifications["random"].stops <= 1_200).mean()


def test_wrong_winners_are_rarer_than_delta_even_between_near_ties():
    problem = bandits.Gaussian([1e-6, 0])
    ranking = bandits.run_simulation(problem, "auto", 1_000, 1_000, delta=0.2, points=1).ranking
    assert 0.02 < ranking["wrong"][0] < 0.2
    assert ranking["wrong"][0] == pytest.approx(ranking["stopped"][0] / 2, abs=0.03)


def test_sequential_halving_keeps_the_published_schedule():
    arms = bandits.trace(bandits.Gaussian([5, 4, 3, 2, 1], 0.01), "sequential-halving", 90)["arm"]
    rounds = [np.bincount(arms[start : start + 30], minlength=5).tolist() for start in (0, 30, 60)]
    assert rounds == [[6] * 5, [10, 10, 10, 0, 0], [15, 15, 0, 0, 0]]


def test_the_error_of_halving_two_arms_is_a_normal_tail():
    problem = bandits.Gaussian([0.2, 0])
    table = bandits.simulate(problem, "sequential-halving", 50, 4_000, goal="best", points=1)
    assert table["error"][-1] == pytest.approx(stats.norm.cdf(-0.2 * math.sqrt(12.5)), abs=0.02)


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (bandits.Drifting([[0, 1], [1, 0]]), {"goal": "best"}, "means are fixed"),
        (bandits.Bernoulli([0, 1]), {"goal": "earn", "delta": 0.1}, "goes with goal='best'"),
        (bandits.Bernoulli([0, 1]), {"goal": "win"}, "one of earn, best"),
    ],
)
def test_mistakes_are_named(problem, options, message):
    with pytest.raises(InputError, match=message):
        bandits.simulate(problem, **options)
