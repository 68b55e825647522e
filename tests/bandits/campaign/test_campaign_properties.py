"""Random setups and odd rewards: whatever happens, the figures stay coherent."""

import json

import numpy as np
import polars as pl
import pytest

from halfseen.bandits import Campaign


def random_setup(rng):
    n = int(rng.choice([1, 2, 3, 7]))
    actions = {"u": rng.normal(size=n + 3), "v": rng.choice([1.0, 2.5]) * np.ones(n + 3)}
    setup = [{"arms": range(1, n + 1)}, {"actions": actions}][rng.integers(2)]
    if "actions" in setup and rng.random() < 0.5:
        actions["group"] = np.arange(n + 3) % 2
    return setup | {
        "rewards": "gaussian",
        "goal": rng.choice(["earn", "decide"]),
        "context": ["x", "y"] if rng.random() < 0.5 else (),
        "window": "1s" if rng.random() < 0.3 else None,
    }


def random_rewards(rng):
    scale, offset = rng.choice([1e-80, 1, 1, 1e90]), rng.choice([0, 0, 1e6, -3])
    draw = rng.choice(
        [np.zeros, np.ones, rng.standard_cauchy, lambda size: 1.0 * (rng.random(size) < 0.2)]
    )
    return lambda size: scale * (offset + draw(size))


@pytest.mark.parametrize("seed", range(20))
def test_the_status_is_coherent(tmp_path, seed):
    rng = np.random.default_rng(seed)
    setup, rewards = random_setup(rng), random_rewards(rng)
    values = [[1.0], [None, "a", 3.0], [0.0, 1e99, -1e-99, 2.0], ["p", "q"]]
    xs, ys = (values[k] for k in rng.integers(len(values), size=2))
    with Campaign.create(tmp_path / "c.db", **setup) as live:
        for size in rng.choice([1, 2, 5, 150], 5).tolist():
            status = live.status(at="2026-01-02")
            contexts = [{"x": xs[k % len(xs)], "y": ys[k // 2 % len(ys)]} for k in range(size)]
            available = "1" if rng.random() < 0.2 else None
            tickets = live.ask_batch(
                size, available, context=contexts if setup["context"] else None, at="2026-01-01"
            )
            told = tickets.with_columns(reward=rewards(size)).filter(rng.random(size) < 0.8)
            live.tell_from(told, at="2026-01-01")
        status, log = live.status(), live.export()
        if status.table["estimate"].count():
            assert live.evaluate().table.filter(pl.col("low") > pl.col("high")).is_empty()
    table = status.table
    assert log["probability"].is_between(1e-12, 1 + 1e-9).all()
    assert table["chance_best"].sum() == pytest.approx(1)
    assert table.filter(
        (pl.col("low") > pl.col("high")) | (pl.col("lift_low") > pl.col("lift"))
    ).is_empty()
    assert status.winner is None  # the arms are alike
    assert "nan" not in " ".join(status.findings()) and "NaN" not in json.dumps(status.summary)
