"""Another system's log: importing it, and asking it about other policies."""

import numpy as np
import polars as pl
import pytest

from halfseen import InputError
from halfseen.bandits import Campaign, evaluate_log


def logged(seed, size=3000):
    """a pays 0.2 + 0.4x and b pays 0.5 - 0.4x. The log gave a mostly where x is high."""
    rng = np.random.default_rng(seed)
    x = rng.random(size)
    is_a = rng.random(size) < (chance := 0.1 + 0.8 * x)
    return pl.DataFrame(
        {
            "variant": np.where(is_a, "a", "b"),
            "propensity": np.where(is_a, chance, 1 - chance),
            "click": 1 * (rng.random(size) < np.where(is_a, 0.2 + 0.4 * x, 0.5 - 0.4 * x)),
            "x": x,
        }
    )


def test_an_imported_log_is_a_campaign_that_goes_on(tmp_path):
    log = logged(0).with_columns(Date=pl.date(2026, 3, 28 - pl.int_range(3000) // 200))
    with Campaign.import_log(tmp_path / "c.db", log, context="x") as live:
        kept = log.sort("Date", maintain_order=True)["variant", "propensity", "click", "x"]
        assert live.export()["arm", "probability", "reward", "x"].rows() == kept.rows()
        status = live.status()
        assert status.table["estimate"].to_list() == pytest.approx([0.4, 0.3], abs=0.04)
        assert status.warnings == []
        assert (live.ask_batch(100, context={"x": 0.05})["arm"] == "b").mean() > 0.8
        with pytest.raises(InputError, match="imported before"):
            Campaign.import_log(tmp_path / "c.db", log)
        Campaign.import_log(tmp_path / "c.db", logged(1, 50)).close()
        assert live.ask(context="x=1").ticket == 3151


def test_a_log_that_is_grouped_by_arm_still_gives_a_verdict(tmp_path):
    log = {"arm": ["A"] * 500 + ["b"] * 500, "reward": [0, 0, 0, 0, 1] * 100 + [0, 1] * 250}
    with Campaign.import_log(tmp_path / "c.db", log) as live:
        assert live.status().winner == "b"
        with pytest.raises(InputError, match="lacks the probability"):
            live.evaluate()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arm": ["a", None]}, "row 2"),
        ({"probability": [0.5, 50]}, "row 2"),
        ({"reward": ["1", "soon"]}, "row 2"),
        ({"user": ["x", "x"]}, "2 rows for 1 users"),
        ({"time": ["2026-01-01", "x"], "date": ["2026-01-01"] * 2}, "may be"),
    ],
)
def test_a_bad_log_leaves_no_file(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        Campaign.import_log(tmp_path / "c.db", {"arm": ["a", "b"], "reward": [0, 1]} | change)
    assert not list(tmp_path.iterdir())


def test_the_estimates_find_the_true_values():
    log = logged(0, 6000).with_columns(
        mine=pl.when(pl.col("x") > 0.375).then(pl.lit("a")).otherwise(pl.lit("B"))
    )
    rules = ["A", "a=0.5,b=0.5", lambda user: "a" if user["x"] > 0.375 else "b", "learned"]
    table = evaluate_log(log, rules, choice="mine", context="x").table
    best = 0.4 + 0.3 * 0.375 / 2
    for row, truth in zip(table.to_dicts(), [best, 0.4, 0.35, best, best], strict=True):
        assert row["low"] < truth < row["high"] < row["low"] + 0.06
    own = log.filter(variant="a")
    assert table["weighted"][1] == pytest.approx(
        np.average(own["click"], weights=1 / own["propensity"])
    )


def test_the_intervals_cover_as_promised():
    rows = pl.concat(evaluate_log(logged(seed, 600), "b").table for seed in range(150))
    for low, high in (("low", "high"), ("weighted_low", "weighted_high")):
        assert 0.91 <= ((rows[low] < 0.3) & (rows[high] > 0.3)).mean() <= 0.99


def test_the_log_says_when_it_cannot_tell():
    log = logged(0).with_columns(new=pl.lit("c"))
    blind = log.with_columns(propensity=1.0)  # a rule that never explored
    assert "covers only" in evaluate_log(blind, "a").table["cannot_tell"][0]
    assert "never made" in evaluate_log(log, choice="new").table["cannot_tell"][0]
    result = evaluate_log(log[:40], "a")
    assert result.table["estimate"][0] is None and "can't tell" in result.findings()[-1]


def test_a_policy_that_learns_is_replayed():
    rng = np.random.default_rng(0)
    arms = rng.integers(2, size=3000)
    log = {"arm": arms, "reward": rng.random(3000) < 0.2 + 0.4 * arms, "probability": [0.5] * 3000}
    assert evaluate_log(log, "thompson").table["estimate"][0] == pytest.approx(0.6, abs=0.04)


@pytest.mark.parametrize("with_users", [False, True])
def test_a_cumulative_log_is_not_counted_twice(tmp_path, with_users):
    log = logged(0, 80).with_columns(pl.col("variant").replace("b", "Control"))
    log = log.with_row_index("user_id", 100) if with_users else log
    with Campaign.import_log(tmp_path / "c.db", log[:50]) as live:
        with pytest.raises(InputError, match="only the rows that are new"):
            Campaign.import_log(tmp_path / "c.db", log)
        Campaign.import_log(tmp_path / "c.db", log[50:]).close()
        assert (live.export().height, live.status().control) == (80, "Control")
