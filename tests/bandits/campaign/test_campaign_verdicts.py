"""Winners, lifts and warnings, against planted truths and closed forms."""

import runpy
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from halfseen import InputError, InputWarning
from halfseen.bandits import Campaign
from halfseen.bandits.campaign.verdicts.boundaries import critical_z
from halfseen.bandits.campaign.verdicts.intervals import Moments, arm_intervals

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "campaign_verdicts.py"))
CASES = dict(BENCHMARK["cases"]())
DAY, START = timedelta(days=1), datetime(2026, 3, 2, tzinfo=UTC)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "c.db"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def clicks(live, rng, users, rates, **options):
    tickets = live.ask_batch(users, **options)
    means = tickets["arm"].replace_strict(rates).to_numpy()
    return tickets.with_columns(reward=1 * (rng.random(users) < means))


@pytest.mark.parametrize("goal", ["earn", "decide"])
def test_a_random_walk_crosses_the_boundary_as_seldom_as_promised(rng, goal):
    times = np.geomspace(1, 1e9, 1500)
    steps = rng.standard_normal((3000, len(times))) * np.sqrt(np.diff(times, prepend=0))
    crossed = (steps.cumsum(axis=1) > np.sqrt(times) * critical_z(times, 0.05, goal)).any(axis=1)
    assert 0.025 < crossed.mean() < 0.055


@pytest.mark.parametrize("name", ["identical rising 2-arms earn", "identical late 2-arms earn"])
def test_identical_arms_seldom_have_a_winner(name):
    assert (
        sum(BENCHMARK["run"](CASES[name], seed, "sums")[0] is not None for seed in range(20)) <= 1
    )


def test_a_file_gives_what_the_benchmark_works_out_from_sums():
    case = BENCHMARK["Case"](np.tile([0.05, 0.12, 0.06], (8, 1)), 1000, "earn", lag=2)
    from_file = BENCHMARK["run"](case, 1, "batches")
    assert from_file == BENCHMARK["run"](case, 1, "sums")
    assert from_file[0] == 1 and from_file[2] < 0.4


def test_the_lift_and_the_chances_are_the_textbook_ones(path, rng):
    with Campaign.create(path, split="new=0.3,old=0.7", control="OLD") as live:
        live.tell_from(told := clicks(live, rng, 8000, {"old": 0.2, "new": 0.21}))
        status = live.status()
    new, old = (told.filter(arm=arm)["reward"] for arm in ("new", "old"))
    lift = new.mean() - old.mean()
    error = np.sqrt(new.var() / len(new) + old.var() / len(old))
    row = status.table.row(0, named=True)
    assert len(new) / 8000 == pytest.approx(0.3, abs=0.02)
    assert row["lift"] == pytest.approx(lift, abs=0.3 * error)
    assert 2.7 < (row["lift_high"] - row["lift"]) / error < 3.6
    assert row["chance_best"] == pytest.approx(stats.norm.cdf(row["lift"] / error), abs=0.02)
    assert (status.winner, status.control, status.warnings) == (None, "old", [])


def test_the_users_needed_are_about_what_it_takes(path):
    with Campaign.create(path, "a,b", goal="decide") as live:
        needed = []
        while live.status().winner is None:  # rewards without noise in the difference
            tickets = live.ask_batch(500)
            rank = pl.int_range(pl.len()).over("arm")
            live.tell_from(
                tickets.with_columns(reward=0.9 * (rank % 2) + 0.035 * (pl.col("arm") == "b"))
            )
            needed.append(live.status().users_needed)
    assert needed[-1] == 0
    assert needed[3] == pytest.approx(500 * (len(needed) - 4), rel=0.4)


def test_a_trend_and_a_changed_split_do_not_name_the_worse_arm(path, rng):
    with Campaign.create(path, split="a=0.9,b=0.1") as live:
        live.tell_from(clicks(live, rng, 3000, {"a": 0.2, "b": 0.1}))
        live.configure(split={"a": 1, "b": 9})
        live.tell_from(clicks(live, rng, 3000, {"a": 0.7, "b": 0.6}))
        status = live.status()
    assert status.table["estimate"].arg_max() == 1 and status.winner == "a"
    assert status.table["lift_low"][1] < -0.1 < status.table["lift_high"][1] < 0
    assert "better times" in " ".join(status.findings())


def test_an_arm_offered_only_to_keen_users_does_not_win(path, rng):
    with Campaign.create(path, "a,b,vip", policy="random") as live:
        for _ in range(150):
            live.tell_from(clicks(live, rng, 8, {"a": 0.1, "b": 0.1}, available="a,b"))
            live.tell_from(clicks(live, rng, 8, {"a": 0.8, "b": 0.8, "vip": 0.8}))
        status = live.status()
    assert status.winner is None and abs(status.table["lift"][2]) < 0.1
    assert status.table["chance_best"].max() < 0.95


@pytest.mark.parametrize("goal", ["earn", "decide"])
def test_a_linear_campaign_sees_through_a_trend(path, rng, goal):
    actions = {"arm": list("abcd"), "u": [0, 1, 2, 3], "group": ["m", "f", "f", "m"]}
    with Campaign.create(path, actions=actions, goal=goal) as live:
        for level in np.linspace(0.1, 0.6, 15):
            live.tell_from(clicks(live, rng, 300, dict.fromkeys("abcd", level)))
            assert live.status().winner is None
        assert live.status().bias.low < 0 < live.status().bias.high


def test_successes_alone_give_a_warning_until_there_is_a_window(path, rng):
    with Campaign.create(path, "a,b") as live:
        told = clicks(live, rng, 2000, {"a": 0.1, "b": 0.3}, at=START)
        live.tell_from(told.filter(reward=1), at=START)
        status = live.status()
        assert "Only successes" in status.warnings[0]
        assert status.winner is None and status.table["estimate"].null_count() == 2
        live.configure(window="7d")
        assert live.status(at=START + 6 * DAY).winner is None
        status = live.status(at=START + 8 * DAY)
    assert (status.winner, status.warnings, status.summary["pending"]) == ("b", [], 0)
    assert status.table["estimate"][0] == pytest.approx(told.filter(arm="a")["reward"].mean())


def test_an_arm_whose_failures_get_lost_does_not_win(path, rng):
    with Campaign.create(path, "a,b", policy="random") as live:
        told = clicks(live, rng, 3000, {"a": 0.3, "b": 0.3})
        live.tell_from(
            told.filter(
                (pl.col("arm") == "a") | (pl.col("reward") == 1) | (pl.col("ticket") % 2 == 0)
            )
        )
        status = live.status()
    assert status.table["lift_low"][1] > 0 and status.winner is None
    assert "more often for 'b'" in status.warnings[0]


def test_rewards_that_go_missing_at_random_all_count(path, rng):
    with Campaign.create(path, "a,b") as live:
        live.tell_from(clicks(live, rng, 3000, {"a": 0.2, "b": 0.4}).sample(1200, seed=0))
        status = live.status()
    assert (status.winner, status.held_back, status.warnings) == ("b", 0, [])


@pytest.mark.parametrize("setup", [{"split": "a=50%,b=50%"}, {"arms": "a,b"}])
def test_lost_rows_are_a_departure_from_the_plan(path, setup):
    with Campaign.create(path, **setup) as live:
        live.ask_batch(4000)
        assert live.status().warnings == []
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("DELETE FROM decisions WHERE arm = 0 AND ticket % 4 = 0")
        assert "departs from the plan" in live.status().warnings[0]


@pytest.mark.parametrize(
    "arms", [{"a": 9, "b": 1}, "a=0.9,b=0.1", "a:90,b:10", [("a", 0.9), ("b", 0.1)]]
)
def test_weights_given_with_the_arms_are_a_split(path, arms):
    with Campaign.create(path, arms) as live:
        live.ask_batch(50)
        assert dict(live.export()["arm", "probability"].rows()) == pytest.approx(
            {"a": 0.9, "b": 0.1}
        )
        with pytest.raises(InputError, match="no share for 'c'"):
            live.add_arms("c")
        live.add_arms("c", split="a=1,b=1,c=2")
        live.retire_arms("a")
        live.ask(available="a,c"), live.ask()
        assert live.export()["probability"][-2] == 1


def test_names_that_hold_numbers_stay_names(path):
    with Campaign.create(path, "rate=0.1,rate=0.9") as live:
        assert live.status().table["arm"].to_list() == ["rate=0.1", "rate=0.9"]


def test_a_window_takes_what_came_within_it(path):
    with Campaign.create(path, "a", window=timedelta(days=7)) as live:
        live.ask_batch(5, at=START)
        assert live.tell(1, 1, at=START + 6 * DAY)
        live.ask(at=START + 20 * DAY)
        assert live.tell(2, 1, at="2026-03-08T12:00+01:00")  # in time, and reported late
        assert not live.tell(3, 0, at=START + 8 * DAY)
        assert live.export()["told_at"][2] is not None
        with pytest.raises(InputError, match="7 days had closed for ticket 4"):
            live.tell(4, 1, at=START + 8 * DAY)
        table = {
            "ticket": [4, 5],
            "reward": [1, 1],
            "told_at": ["2026-03-03 10:00", "2026-03-12 10:00"],
        }
        with pytest.warns(InputWarning, match="ticket 5"):
            assert live.tell_from(table)["ticket"].to_list() == [4]
        assert live.export(at=START + 21 * DAY)["reward"].to_list() == [1, 1, 0, 1, 0, None]
        assert live.tell_from(live.export()).is_empty()


@pytest.mark.parametrize(
    "setup",
    [
        {"arms": "a,b"},
        {"arms": "a,b", "policy": "thompson"},
        {"actions": {"arm": ["a", "b"], "u": [0.5, 1.5]}},
    ],
)
def test_every_policy_learns_from_closed_windows(path, rng, setup):
    with Campaign.create(path, **setup, window="12h") as live:
        for day in range(6):
            told = clicks(live, rng, 400, {"a": 0.05, "b": 0.25}, at=START + day * DAY)
            live.tell_from(told.filter(reward=1), at=START + day * DAY)
    assert (told["arm"] == "b").mean() > 0.75


def test_intervals_hold_for_rare_and_large_rewards(rng):
    missed, truth = 0, 0.01 * np.exp(4 + 1 / 2)
    for _ in range(100):
        rewards = (rng.random(4000) < 0.01) * rng.lognormal(4, 1, 4000)
        arms, is_wrong = rng.integers(2, size=4000), False
        for n in (100, 200, 400, 800, 1600, 4000):
            moments = Moments.of(arms[:n], np.ones(n), rewards[:n], 2)
            low, high = arm_intervals(moments, "gaussian", None)
            is_wrong |= low[0] > truth or high[0] < truth
        missed += is_wrong
    assert missed <= 4 and high[0] < 10 * truth


def test_a_large_offset_changes_no_verdict(tmp_path):
    tables = []
    for offset in (0, 1e9):
        rng = np.random.default_rng(0)
        with Campaign.create(tmp_path / f"{offset}.db", "a,b", rewards="gaussian") as live:
            for _ in range(3):
                told = clicks(live, rng, 300, {"a": 0.3, "b": 0.5})
                live.tell_from(told.with_columns(pl.col("reward") + offset))
            tables.append(live.status().table["asked", "lift", "lift_low"].row(1))
    assert tables[0] == pytest.approx(tables[1])
