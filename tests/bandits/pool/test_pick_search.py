"""What `pick` finds, on tables with a planted truth."""

import numpy as np
import polars as pl
import pytest

import halfseen as hs
from halfseen.bandits.pool.picking import plan_pick
from halfseen.bandits.pool.replay import replay_pick


def hide(y, known):
    return np.where(np.arange(len(y)) < known, y, np.nan)


def picked(table, batch, budget=None, **options):
    return hs.pick(table, "y", batch, budget, **options)["row"].to_numpy() - 1


def replayed(table, batch, budget, **options):
    curve = replay_pick(table, "y", batch, budget, with_rows=True, **options)
    return np.concatenate(curve["rows"].to_list()) - 1


@pytest.mark.parametrize("policy", ["auto", "ucbf"])
def test_a_replay_is_the_search_that_a_user_would_have_made(policy):
    rng = np.random.default_rng(0)
    x = rng.random((500, 2))
    truth = 1.0 * (rng.random(500) < x[:, 0] * x[:, 1])
    table, order = {"a": x[:, 0], "b": x[:, 1], "y": np.full(500, np.nan)}, []
    for _ in range(4):
        rows = picked(table, 20, 70, policy=policy, random_state=3)
        table["y"][rows] = truth[rows]
        order += rows.tolist()
    whole = table | {"y": truth}
    assert order == replayed(whole, 20, 70, policy=policy, random_state=3).tolist()
    last = replay_pick(whole, "y", 20, 70, policy=policy, random_state=3).row(-1)
    assert last == (4, 70, truth[order].sum(), pytest.approx(70 * truth.mean()), 70)


def test_a_replay_needs_every_outcome():
    with pytest.raises(hs.InputError, match="row 2 has no outcome"):
        replay_pick({"x": [1.5, 2.5], "y": [1, None]}, "y", 1)


def share_of_the_narrow_peak_found(seed):
    rng = np.random.default_rng(seed)
    a = rng.random(10_000)
    mean = (
        0.05 + 0.35 * np.exp(-(((a - 0.25) / 0.15) ** 2)) + 0.8 * np.exp(-(((a - 0.8) / 0.03) ** 2))
    )
    rows = replayed({"a": a, "y": rng.random(len(a)) < mean}, 25, 600, random_state=seed)
    return np.isin(np.flatnonzero(mean > 0.6), rows).mean()


def test_a_broad_low_peak_does_not_hide_a_narrow_high_one():
    shares = [share_of_the_narrow_peak_found(seed) for seed in range(5)]
    assert min(shares) > 0.75 and np.median(shares) > 0.8


def test_more_budget_explores_more():
    a = np.linspace(0, 1, 3000)
    y = np.full(3000, np.nan)
    y[:900:3] = np.random.default_rng(0).random(300) < 0.3 + 0.5 * np.sin(np.pi * a[:900:3] / 0.3)
    beyond = [np.mean(a[picked({"a": a, "y": y}, 30, budget)] > 0.35) for budget in (330, 3000)]
    assert beyond[0] == 0
    assert beyond[1] > 0.1


def test_pending_rows_send_the_next_batch_elsewhere():
    kind = np.repeat(["known", "new one", "new two"], 300)
    y = np.array([None] * 900)
    y[:100] = ["yes", "no", "no", "no"] * 25
    for waiting, other in ((300, "new two"), (600, "new one")):
        marked = y.copy()
        marked[waiting : waiting + 50] = "pending"
        assert kind[picked({"kind": kind, "y": marked.tolist()}, 1, 900)] == [other]


def test_the_first_batch_leaves_smaller_gaps_than_chance():
    a = np.random.default_rng(0).random(5000)
    first = hs.pick({"a": a, "y": [None] * 5000}, "y", 40)
    assert first["estimate"].null_count() == 40
    assert np.diff(np.r_[0, np.sort(first["a"]), 1]).max() < 0.07  # at random, 0.105 on average


def test_with_no_hit_it_looks_elsewhere_and_with_only_hits_nearby():
    a = np.linspace(0, 1, 1000)
    assert (
        np.mean(
            a[picked({"a": a, "y": np.where(np.arange(1000) % 5 + (a > 0.5), np.nan, 0)}, 10)] > 0.5
        )
        >= 0.9
    )
    hits = np.full(1000, np.nan)
    hits[600:700:5] = 1
    assert np.abs(a[picked({"a": a, "y": hits}, 10)] - 0.65).max() < 0.1


def test_it_finds_an_interaction_of_a_category_with_gaps():
    rng = np.random.default_rng(0)
    kind, x = (
        rng.choice(["a", "b"], 3000),
        np.where(rng.random(3000) < 0.5, np.nan, rng.random(3000)),
    )
    good = (kind == "a") == np.isnan(x)
    y = hide(rng.random(3000) < np.where(good, 0.6, 0.05), 400)
    assert good[picked({"kind": kind, "x": x, "noise": rng.random(3000), "y": y}, 50)].mean() > 0.95


def test_more_columns_than_outcomes():
    rng = np.random.default_rng(0)
    bits = rng.random((1500, 1000)) < 0.1
    good = bits[:, [3, 500, 999]].any(axis=1)
    table = pl.DataFrame(bits).with_columns(y=hide(rng.random(1500) < 0.02 + 0.8 * good, 250))
    assert good[picked(table, 40)].mean() > 0.9


def test_numbers_either_way_and_estimates_in_their_units():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    mean = 500 + 40 * x[:, 0] - 20 * x[:, 1]
    y = hide(mean + 10 * rng.normal(size=3000), 300)
    table = pl.DataFrame(x).with_columns(y=y)
    best = hs.pick(table, "y", 30, 330)
    assert mean[best["row"] - 1].mean() > np.sort(mean[300:])[-30:].mean() - 2
    assert np.abs(best["estimate"] - mean[best["row"] - 1]).mean() < 10
    mirrored = hs.pick(table.with_columns(y=-y), "y", 30, 330, minimize=True)
    assert mirrored["row"].equals(best["row"])
    assert np.allclose(mirrored["estimate"], -best["estimate"])
    y[np.argmax(mean[:300])] = -99999  # a failed measurement
    assert mean[picked(table.with_columns(y=y), 30, 330)].mean() > np.quantile(mean, 0.97)


def test_minimising_a_concentration_that_spans_magnitudes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 4))
    potency = 3 * x[:, 0] + x[:, 1]
    table = pl.DataFrame(x).with_columns(y=hide(np.exp(potency + rng.normal(size=2000)), 150))
    best = hs.pick(table, "y", 20, minimize=True)
    assert potency[best["row"] - 1].max() < np.quantile(potency, 0.04)
    assert best["estimate"].min() > 0


def test_the_outlook_matches_the_truth():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(8000, 4))
    mean = 1 / (1 + np.exp(2.5 - x[:, 0] - x[:, 1]))
    y = hide(rng.random(8000) < mean, 1500)
    summary = plan_pick(pl.DataFrame(x).with_columns(y=y), "y", 50, 2000).summary()
    low, high = summary["expected_range"]
    assert low < np.sort(mean[1500:])[-500:].sum() < high < 1.4 * low
    assert summary["found"] == np.nansum(y)
    assert summary["expected_by_random"] == pytest.approx(500 * mean.mean(), rel=0.15)


def test_ucbf_takes_the_bin_with_the_papers_highest_index():
    rng = np.random.default_rng(0)
    n, budget = 20_000, 4000
    a = rng.random(n)
    y = hide(rng.random(n) < a * (1 - a), 300)
    bins = (a * int(n ** (1 / 3) * np.log(n) ** (-2 / 3))).astype(int)
    counts = np.bincount(bins[:300])
    means = np.bincount(bins[:300], y[:300]) / counts
    index = means + np.sqrt(np.log(budget * n ** (4 / 3)) / (2 * counts))
    result = hs.pick({"a": a, "y": y}, "y", 1, budget, policy="ucbf")
    assert bins[result["row"][0] - 1] == index.argmax()
    assert result["estimate"][0] == pytest.approx(means[index.argmax()])


def test_the_seed_matters_and_the_threads_do_not():
    rng = np.random.default_rng(0)
    x = rng.random((20_000, 4))
    table = pl.DataFrame(x).with_columns(y=hide(rng.random(20_000) < x[:, 0] * x[:, 1], 500))
    results = []
    for jobs, seed in ((1, 0), (3, 0), (1, 1)):
        with hs.workers(jobs):
            results.append(hs.pick(table, "y", 50, random_state=seed))
    assert results[0].equals(results[1])
    assert not results[0].equals(results[2])
