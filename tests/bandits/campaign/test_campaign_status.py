"""Estimates and intervals, against least squares and planted truths."""

import numpy as np
import polars as pl
import pytest

from halfseen.bandits.campaign import Campaign


def play_batch(live, size, reward_of):
    tickets = live.ask_batch(size)
    live.tell_from(tickets.with_columns(reward=reward_of(tickets["arm"].cast(int).to_numpy() - 1)))


@pytest.mark.parametrize("rewards", ["bernoulli", "gaussian", "poisson", "exponential"])
def test_intervals_hold_at_every_look(tmp_path, rewards):
    rng = np.random.default_rng(0)
    means = rng.uniform(0.2, 0.8, 40)
    draw = {
        "bernoulli": lambda arms: 1.0 * (rng.random(len(arms)) < means[arms]),
        "gaussian": lambda arms: rng.normal(means[arms], 0.5),
        "poisson": lambda arms: 1.0 * rng.poisson(means[arms]),
        "exponential": lambda arms: rng.exponential(means[arms]),
    }[rewards]
    ever_missed = np.zeros(40, bool)
    with Campaign.create(tmp_path / "c.db", range(1, 41), rewards=rewards) as live:
        for _ in range(20):
            play_batch(live, 200, draw)
            table = live.status().table
            ever_missed |= (table["low"].to_numpy() > means) | (table["high"].to_numpy() < means)
        logged = live.export().group_by("arm").agg(pl.col("reward").mean())
    assert ever_missed.sum() <= 3
    assert (table["high"] - table["low"]).min() < 0.3
    joined = table.join(logged, on="arm")
    assert np.allclose(joined["estimate"], joined["reward"])


def test_a_fair_campaign_measures_the_bias_and_sees_through_it(tmp_path):
    rng = np.random.default_rng(0)
    x, signs = rng.normal(size=(12, 2)), np.array([1, -1] * 6)
    worth = 5 + x @ [0.5, -0.2]
    omega = -0.8 * signs[worth.argmax()]
    actions = {"u": x[:, 0], "v": x[:, 1], "site": np.where(signs > 0, "south", "north")}
    with Campaign.create(tmp_path / "c.db", actions=actions, group="site") as live:
        assert np.isnan(live.status().bias.estimate)
        for _ in range(40):
            play_batch(live, 25, lambda arms: rng.normal(worth[arms] + omega * signs[arms], 0.3))
        status, log = live.status(), live.export()
    arms = log["arm"].cast(int).to_numpy() - 1
    design = np.column_stack([np.ones(12), x, signs])
    fit, squares, *_ = np.linalg.lstsq(design[arms], log["reward"].to_numpy())
    variance = squares[0] / (len(arms) - 4) * np.linalg.inv(design[arms].T @ design[arms])[-1, -1]
    assert status.bias[:2] == pytest.approx((fit[-1], np.sqrt(variance)))
    assert status.bias.low < omega < status.bias.high
    assert status.bias.favoured_if_positive == "south"
    assert f"overrate group '{'south' if omega > 0 else 'north'}'" in status.findings()[-1]
    assert np.allclose(status.table["estimate"], design[:, :-1] @ fit[:-1])
    assert status.leader == str(worth.argmax() + 1)
    assert np.mean(arms[-300:] == worth.argmax()) > 0.7


def test_alike_rewards_of_unknown_scale_give_no_interval(tmp_path):
    with Campaign.create(tmp_path / "c.db", "1,2", rewards="gaussian") as live:
        assert live.status().leader is None
        play_batch(live, 6, lambda arms: 3.0 + arms)
        status = live.status()
    assert status.table["low"].null_count() == 2
    assert (status.leader, status.rivals) == ("2", ["1"])
