import numpy as np
import pytest

from halfseen import InputError, bandits


@pytest.mark.parametrize(
    ("dimension", "per_axis", "delta"), [(1, 3, 4_000 ** (-4 / 3)), (2, 3, 4_000**-1.5)]
)
def test_each_pull_is_from_the_living_bin_with_the_highest_index(dimension, per_axis, delta):
    items = np.random.default_rng(0).random((4_000, dimension))
    run = bandits.trace(bandits.Pool(items[:, 0], covariates=items), "ucbf", 3_000)
    bins = (items * per_axis).astype(int) @ per_axis ** np.arange(dimension)
    sizes = np.bincount(bins)
    n, totals = np.zeros(len(sizes)), np.zeros(len(sizes))
    for step, item, reward in run.iter_rows():
        if step > len(sizes):
            index = np.where(n < sizes, totals / n + np.sqrt(np.log(3_000 / delta) / (2 * n)), 0)
            assert index[bins[item]] > index.max() - 1e-12
        n[bins[item]] += 1
        totals[bins[item]] += reward
    assert run["arm"].n_unique() == 3_000 and (n == sizes).any()


def test_the_whole_pool_can_be_spent_with_lone_items_last():
    policy = bandits.UCBF([0.1, 0.12, 0.5, 0.9, 0.95], horizon=5, n_bins=5, random_state=0)
    order = [policy.ask() for _ in range(5)]
    assert sorted(order) == [0, 1, 2, 3, 4] and order[-1] == 2
    with pytest.raises(InputError, match="Nothing is left"):
        policy.ask()


def test_items_told_beforehand_are_never_asked_or_told_again():
    policy = bandits.UCBF(np.linspace(0, 1, 10), horizon=10)
    policy.tell_many(range(7), np.ones(7))
    with pytest.raises(InputError, match="already has a reward"):
        policy.tell(3, 1.0)
    with pytest.raises(InputError, match="more than one reward"):
        policy.tell_many([8, 8], [1, 1])
    assert {policy.ask(), policy.ask(), policy.ask()} == {7, 8, 9}


def test_covariates_outside_the_unit_range_count_by_rank():
    uniform = (np.random.default_rng(0).permutation(500) + 0.5) / 500
    bins = [bandits.UCBF(x, horizon=9, n_bins=5).state.bin_of for x in (uniform, 1e9**uniform)]
    assert (bins[0] == bins[1]).all()


def test_many_covariates_do_not_need_a_table_of_every_bin():
    items = np.random.default_rng(0).random((300, 80))
    assert len(bandits.UCBF(items, horizon=10).state.left) == 300


@pytest.mark.parametrize("budget", [300, 5_000, 15_000, 50_000])
def test_the_bins_follow_the_budget_as_in_the_corollary(budget):
    n = 100_000
    alpha, epsilon = np.log(2 * budget) / np.log(n), np.log(2 * np.log(n) ** (2 / 3)) / np.log(n)
    expected = alpha ** (2 / 3) * (2 * budget) ** (1 / (3 * alpha)) / np.log(2 * budget) ** (2 / 3)
    if alpha <= 2 / 3 + epsilon:
        expected = np.sqrt(budget) / np.log(budget)
    assert len(bandits.UCBF(np.linspace(0, 1, n), horizon=budget).state.left) == int(expected)
