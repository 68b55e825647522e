"""The single best row, trade-offs, requirements and costs, on tables with a planted truth."""

import itertools
import json
import warnings

import numpy as np
import polars as pl
import pytest

import halfseen as hs

A, B = np.random.default_rng(0).random((2, 800))
PEAK = -((A - 0.7) ** 2) - 2 * (B - 0.3) ** 2


def hide(y, known):
    return np.where(np.arange(len(y)) < known, y, np.nan)


def rows_of(batch):
    return batch["row"].to_numpy() - 1


def test_it_finds_the_best_row_in_few_tries():
    curve = hs.replay_pick({"a": A, "b": B, "y": PEAK}, "y", 3, 24, goal="best", repeats=4)
    assert curve["best_found"][-1] >= np.sort(PEAK)[-2]
    assert curve["best_possible"][-1] == PEAK.max()
    assert curve.summary["repeats"] == 4


def test_a_replay_averages_the_searches_of_its_seeds():
    table = {"a": A, "b": B, "y": -PEAK}
    options = {"goal": "best", "minimize": True, "random_state": 5}
    one, two = (
        hs.replay_pick(table, "y", 4, 8, **options | {"random_state": seed}, with_rows=True)
        for seed in (5, 6)
    )
    both = hs.replay_pick(table, "y", 4, 8, **options, repeats=2)
    assert one["best_found"][0] == -PEAK[np.array(one["rows"][0]) - 1].max()
    for name in ("found", "best_found"):
        assert both[name].to_numpy() == pytest.approx((one[name] + two[name]).to_numpy() / 2)
    first = hs.pick(table | {"y": hide(PEAK, 0)}, "y", 4, 8, **options)
    assert first["row"].to_list() == one["rows"][0].to_list()


def test_the_best_of_random_picks_is_exact():
    y = [3.0, 9.5, 1.0, 4.0, 4.0, 7.0, 2.5]
    curve = hs.replay_pick({"x": A[:7], "y": y}, "y", 3, 7)
    exact = [np.mean([max(some) for some in itertools.combinations(y, k)]) for k in (3, 6, 7)]
    assert curve["best_random"].to_list() == pytest.approx(exact)


@pytest.mark.parametrize("seed", range(6))
def test_the_first_batch_covers_every_level(seed):
    levels = {
        "ligand": [*"abcdefghijkl"],
        "base": [*"wxyz"],
        "heat": [90, 105, 120],
        "time": "1..9",
    }
    table = hs.expand_factors(levels).with_columns(y=None)
    if seed % 2:  # one ligand is in a single row
        table = table.filter((pl.col("ligand") != "a") | (pl.int_range(pl.len()) == 5))
    first = hs.pick(table, "y", 12, random_state=seed)
    assert first["ligand"].n_unique() == 12
    for name, usual in (("base", 3), ("heat", 4)):
        assert (first[name].value_counts()["count"].cast(int) - usual).abs().max() <= seed % 2
    assert first["time"].n_unique() >= 10


def test_a_batch_is_diverse_and_avoids_pending_rows():
    x = np.linspace(0, 1, 2001)
    y = np.array([None] * 2001)
    y[[0, 200, 1000, 1800, 2000]] = ["0", "1", "2", "1", "0"]
    first = hs.pick({"x": x, "y": y.tolist()}, "y", 3, 30, goal="best")
    assert np.diff(np.sort(first["x"])).min() > 0.03
    y[first["row"][0] - 1] = "pending"
    second = hs.pick({"x": x, "y": y.tolist()}, "y", 1, 30, goal="best")
    assert abs(second["x"][0] - first["x"][0]) > 0.03


@pytest.mark.parametrize(
    ("known", "shape"), [(60, lambda y: y), (60, np.exp), (60, lambda y: y.clip(0)), (400, np.exp)]
)
def test_nine_in_ten_outcomes_fall_in_their_range(known, shape):
    covered = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.random((1200, 3))
        y = shape(np.sin(5 * x[:, 0]) + 2 * x[:, 1] * x[:, 2] + 0.3 * rng.normal(size=1200))
        batch = hs.pick(pl.DataFrame(x).with_columns(y=hide(y, known)), "y", 1200)
        assert ((batch["low"] <= batch["estimate"]) & (batch["estimate"] <= batch["high"])).all()
        low, high = batch.select("low", "high").to_numpy().T
        covered.append(np.mean((low <= y[rows_of(batch)]) & (y[rows_of(batch)] <= high)))
    assert 0.85 < np.mean(covered) < 0.95


@pytest.mark.parametrize("policy", ["auto", "ucbf"])
def test_a_chance_has_a_range_too(policy):
    hits = hide(np.random.default_rng(1).random(800) < 0.3, 400)
    batch = hs.pick({"a": A, "y": hits}, "y", 300, policy=policy)
    assert ((batch["low"] < 0.3) & (batch["high"] > 0.3)).mean() > 0.7
    assert (batch["high"] - batch["low"]).median() < 0.4


def test_the_advice_is_to_go_on_until_the_peak_is_found():
    early = hs.pick({"a": A, "b": B, "y": np.where(A < 0.04, PEAK, np.nan)}, "y", 3, goal="best")
    assert early.summary["go_on"] and early.summary["chance_better"] > 0.9
    known = (np.arange(800) < 40) | (np.sort(PEAK)[-150] <= PEAK)
    late = hs.pick({"a": A, "b": B, "y": np.where(known, PEAK, np.nan)}, "y", 3, goal="best")
    assert not late.summary["go_on"] and late.summary["chance_better"] < 0.1
    assert late.summary["best"] == PEAK.max()
    assert late.summary["best_rows"][0] == PEAK.argmax() + 1


def test_several_outcomes_spread_along_their_front():
    gain, waste = A - 0.5 * B, A**2 + 0.5 * B
    table = {"a": A, "b": B, "gain": hide(gain, 25), "waste": hide(waste, 25)}
    batch = hs.pick(table, "gain,waste:min", 8, 33, goal="best")
    assert batch.equals(hs.pick(table, ["gain", "waste"], 8, 33, goal="best", minimize="waste"))
    assert batch["b"].median() < 0.05 and np.ptp(batch["a"].to_numpy()) > 0.6
    assert batch["estimate_waste"].to_numpy() == pytest.approx(waste[rows_of(batch)], abs=0.12)
    beaten = (gain[:25, None] < gain[:25]) & (waste[:25, None] > waste[:25])
    assert sorted(batch.summary["front"]) == (np.flatnonzero(~beaten.any(axis=1)) + 1).tolist()


@pytest.mark.parametrize("goal", ["best", "total"])
def test_a_requirement_keeps_the_search_within_it(goal):
    table = {"a": A, "b": B, "y": A + B, "purity": 100 - 10 * A}
    curve = hs.replay_pick(table, "y", 4, 32, goal=goal, require="purity>=95", with_rows=True)
    assert curve["best_found"][-1] == curve["best_possible"][-1] == (A + B)[A <= 0.5].max()
    assert np.mean(A[np.concatenate(curve["rows"][2:].to_list()) - 1] <= 0.5) > 0.7


def test_ways_to_write_a_requirement():
    purity = [f"{100 - 10 * a:.1f}%" if row < 30 else None for row, a in enumerate(A)]
    table = {"a": A, "b": B, "y": hide(A + B, 30), "Purity": purity, "safe": hide(B < 0.5, 30)}
    expected = np.count_nonzero((A[:30] < 0.505) & (B[:30] < 0.5))
    for require in ("purity>=95, safe=yes", ["purity ≥ 95%", "safe>0"], "purity>94,95;safe==1"):
        assert hs.pick(table, "y", 1, require=require).summary["acceptable"] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "colour>=95"}, "'colour>=95' names no outcome"),
        ({"require": "a>0.5"}, "names no outcome: 'a' is filled in before a try, as in .* row 31"),
        ({"require": "y"}, "Give an outcome, a sign and a limit"),
        ({"require": "y>high"}, "Compare with a number"),
        ({"cost": "price"}, "row 3: the cost in 'price' must be a number above 0"),
        ({"cost": "y"}, "known in advance"),
        ({"cost": "a", "budget": 1}, "pays for no untried row"),
        ({"outcome": "y,price:min"}, "'price' is no outcome.* row 31"),
        ({"goal": "most"}, "total, best"),
        ({"goal": "best", "policy": "ucbf"}, "UCBF seeks the total"),
        ({"minimize": "a"}, "not an outcome"),
    ],
)
def test_bad_goals_are_refused(options, message):
    table = {"a": A, "price": np.where(np.arange(800) == 2, 0, 1 + B), "y": hide(PEAK, 30)}
    with pytest.raises(hs.InputError, match=message):
        hs.pick(table, **{"outcome": "y", "batch": 2} | options)


@pytest.mark.parametrize("goal", ["best", "total"])
def test_costs_stay_within_the_budget_and_cheap_rows_come_first(goal):
    price = np.where(np.arange(800) % 2, 10.0, 1.0)
    table = {"a": A, "b": B, "price": price, "y": 1 + PEAK}
    curve = hs.replay_pick(table, "y", 4, 40.5, goal=goal, cost="price", with_rows=True)
    rows = np.concatenate(curve["rows"].to_list()) - 1
    assert curve["spent"][-1] == price[rows].sum() == 40
    assert len(set(rows)) == len(rows) > 20


@pytest.mark.parametrize("seed", range(40))
def test_any_small_laboratory_gives_distinct_open_rows_and_a_summary(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([2, 3, 8, 40]))

    def outcome():
        scale = 10.0 ** rng.integers(-90, 90)
        kinds = [
            rng.integers(2, size=n),
            rng.normal(size=n) * scale,
            np.exp(9 * rng.normal(size=n)),
        ]
        text = np.array([*kinds, np.full(n, 7)][rng.integers(4)].astype(str), object)
        marks = [None, None, "failed", "skip", "pending", ">1", "<0", "-999"][: rng.integers(1, 9)]
        marked = rng.random(n) < rng.random()
        text[marked] = rng.choice(np.array(marks, object), marked.sum())
        return [None, *text[1:]]

    table = {
        "x": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
        "kind": rng.choice(["a", "b", ""], n),
        "seq": ["".join(rng.choice([*"ACGT"], rng.integers(2, 5))) for _ in range(n)],
        "price": rng.integers(1, 4, n),
        "y": outcome(),
        "z": outcome(),
    }
    table["z"] = [
        z if y and y[-1].isdigit() else None for y, z in zip(table["y"], table["z"], strict=True)
    ]
    options = {
        "outcome": rng.choice(["y", "y:min", "y,z:min"]),
        "goal": rng.choice(["best", "total"]),
        "require": ["y<1"] if seed % 3 == 0 else [],
        "cost": "price" if seed % 4 == 0 else None,
        "ignore": [name for name in ("x", "kind", "seq") if rng.random() < 0.4],
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hs.InputWarning)
        warnings.simplefilter("error", RuntimeWarning)
        batch = hs.pick(table, batch=3, **options)
        assert batch["row"].n_unique() == len(batch) > 0 and batch["y"].null_count() == len(batch)
        assert ((batch["low"] <= batch["estimate"]) & (batch["estimate"] <= batch["high"])).all()
        json.dumps(batch.summary, allow_nan=False)
        assert batch._page().title.startswith("The next")


@pytest.mark.parametrize(
    ("cells", "options", "is_measured"),
    [
        ([0, 0, 1, 0], {"goal": "best"}, True),
        ([0, 0, 1, 0], {"types": {"y": "number"}}, True),
        (["0%", "0%", "100%", "0%"], {}, True),
        (["0", "<1", "1", "0"], {}, True),
        ([0, 0, 1, 0], {}, False),
        (["no", "no", "yes", "no"], {"goal": "best"}, False),
        ([0, 0, 1, 0], {"goal": "best", "types": {"y": "category"}}, False),
        ([0, 1, 1, 1, 1, 1], {"goal": "best"}, False),
    ],
)
def test_a_measurement_may_be_all_0_and_1_so_far(cells, options, is_measured):
    table = {"a": A[:60], "b": B[:60], "y": [*cells, *[None] * (60 - len(cells))]}
    batch = hs.pick(table, "y", 20, **options)
    assert ("chance_better" in batch.summary) == is_measured
    assert (batch["high"].max() > 1) == is_measured


def test_the_runs_of_factors_are_typed_like_a_table():
    factors, runs = {"heat": "20 to 90 step 5"}, {"heat": [20, 40, 60, 80], "y": [0, 0, 1, 0]}
    batch = hs.pick(factors, "y", 2, factors=True, results=runs, types={"y": "number"})
    assert batch.summary["chance_better"] > 0.1


@pytest.mark.parametrize("factors", [True, False])
def test_per_cent_signs_in_only_one_batch_are_refused(factors):
    table = {"heat": [20, 40, 60, 80, 100]} | ({} if factors else {"y": [None] * 5})
    batches = [{"row": [1], "heat": [20], "y": ["97%"]}, {"row": [2], "heat": [40], "y": [95]}]
    with pytest.raises(hs.InputError, match="per cent signs"):
        hs.pick(table, "y", 1, factors=factors, results=batches)


@pytest.mark.parametrize("minimize", [False, True])
def test_nothing_is_better_than_a_yield_of_100(minimize):
    saturated = np.minimum(120 * A, 100)
    table = {"a": A, "y": hide(100 - saturated if minimize else saturated, 12)}
    batch = hs.pick(table, "y", 3, goal="best", minimize=minimize)
    assert (batch.summary["chance_better"], batch.summary["go_on"]) == (0, False)
    assert batch["low"].min() >= 0 if minimize else batch["high"].max() <= 100
    unbounded = hs.pick(table, "y", 3, goal="best", minimize=minimize, best_possible=np.inf)
    assert unbounded.summary["chance_better"] > 0.1 and unbounded["row"].equals(batch["row"])


def test_a_control_scaled_to_100_is_no_ceiling_unless_the_option_says_so():
    table = {"a": [0.5, 0.5, 0.1, 0.3, 0.6, 0.9], "y": [100, 100, 20, 60, None, None]}
    assert hs.pick(table, "y", 2, goal="best").summary["chance_better"] > 0.3
    assert hs.pick(table, "y", 2, goal="best", best_possible=100).summary["chance_better"] == 0
    assert hs.pick(table, "y", 2, goal="best", best_possible=105)["high"].max() == 105


@pytest.mark.parametrize("tail", ["normal", "long"])
def test_where_no_column_matters_any_row_may_be_the_best(tail):
    """With 100 of 800 rows tried, the chance is 7/8. One huge outcome must not end the search."""
    y = np.random.default_rng(3).normal(size=800)
    if tail == "long":
        y[[5, 300, 500]] = 60, 90, 40
    facts = hs.pick({"a": A, "b": B, "y": hide(y, 100)}, "y", 10, goal="best").summary
    assert facts["chance_better"] == pytest.approx(7 / 8, abs=0.1) and facts["go_on"]


@pytest.mark.parametrize("size", [9, 10, 20, 30])
@pytest.mark.parametrize("rare", [0, 1])
def test_a_tenth_of_hits_or_misses_are_not_taken_for_wild_values(size, rare):
    y = np.where(np.arange(800) % 10 == 0, rare, 1 - rare)
    batch = hs.pick({"kind": ["a", "b", "b"] * 266 + ["a"] * 2, "y": hide(y, size)}, "y", 700)
    assert batch["estimate"].mean() == pytest.approx(y[:size].mean(), abs=0.1)
