"""Sums of zones at any depth, given or recognised."""

import numpy as np
import polars as pl
import pytest
from forecast_support import TIME, blank_from, changed, day, errors

import halfseen as hs
from halfseen.forecast import example_load
from halfseen.forecast.series.hierarchy import Hierarchy

A, B, C, D = (pl.col(f"zone_{number}") for number in range(1, 5))
PARENTS = {"zone_1": "north", "zone_2": "north", "zone_3": "south", "zone_4": "south"}


@pytest.fixture(scope="module")
def wide():
    loads = example_load(days=45, zones=4, per_day=4)
    weather = loads.filter(zone="zone_1")["temperature"]
    return loads.pivot("zone", index="time", values="load").with_columns(weather)


def backtest(table, **options):
    zones = table.drop("time", "temperature").columns
    return hs.Forecaster(target=zones, **options).forecast(table, backtest_from=day(38))


@pytest.mark.parametrize(
    ("sums", "options"),
    [
        ({"north": A + B, "south": C + D}, {}),
        ({"north": A + B, "south": C + D, "east": A + C, "grid": A + B + C + D}, {}),
        ({"north": A + B, "south": C + D}, {"method": "thesis", "transfer": True}),
        ({}, {"hierarchy": PARENTS}),
        (
            {"north": A + B},
            {"hierarchy": {"zone": list(PARENTS), "parent": list(PARENTS.values())}},
        ),
    ],
    ids=["two levels", "overlapping", "thesis", "given", "partly given"],
)
def test_every_level_adds_up(wide, sums, options):
    rows = backtest(wide.with_columns(**sums), **options).table
    found = rows.pivot("zone", index="time", values="forecast")
    expected = {"north": A + B, "south": C + D, "total": A + B + C + D} | sums
    for name, parts in expected.items():
        np.testing.assert_allclose(found[name], found.select(parts).to_series(), rtol=1e-12)
    total = rows.filter(zone="total")
    np.testing.assert_allclose(total["actual"], wide[-28:].select(A + B + C + D).to_series())
    assert errors(total) < 2.5  # it is near 2, and a doubled total would be 100


@pytest.mark.parametrize("seed", range(10))
def test_a_random_tree_is_recognised(seed):
    """Some zones export, so a sum may be smaller than one of its parts."""
    rng = np.random.default_rng(seed)
    series = list(rng.uniform(5, 50, (9, 1)) * (1 + 0.1 * rng.standard_normal((9, 300))))
    series[0] *= -0.1
    free, planted = list(rng.permutation(9)), {}
    while len(free) > 3:
        count = rng.integers(2, 4)
        planted[len(series)], free = sorted(free[:count]), [*free[count:], len(series)]
        series.append(sum(series[part] for part in planted[len(series)]))
    found = Hierarchy.find([str(z) for z in range(len(series))], np.array(series), None, None)
    assert {each.zone: each.parts for each in found.sums} == planted | {len(series): sorted(free)}


def test_a_total_with_losses_is_recognised_and_a_look_alike_is_not(wide):
    zones = wide.drop("zone_3", "zone_4")
    assert backtest(zones.with_columns(grid=1.03 * (A + B))).total == "grid"
    as_large = wide.select(C * 1.03 * (A + B).mean() / C.mean()).to_series()
    with pytest.warns(hs.InputWarning, match="moves on its own"):
        assert backtest(zones.with_columns(other=as_large)).summary["parts"] == {
            "total": ["zone_1", "zone_2", "other"]
        }


@pytest.mark.parametrize("keeps_rows", [True, False])
def test_a_zone_that_has_stopped_leaves_the_total(keeps_rows):
    loads = example_load(days=45, zones=3, per_day=4)
    has_stopped = (pl.col("zone") == "zone_3") & (day(30) <= TIME)
    asked = changed(loads, has_stopped, load=None) if keeps_rows else loads.filter(~has_stopped)
    with pytest.warns(hs.InputWarning, match="leaves the total"):
        rows = hs.Forecaster().forecast(blank_from(asked, day(44))).table.filter(day(44) <= TIME)
    truth = loads.filter(day(44) <= TIME, ~has_stopped).group_by("time").agg(actual=pl.sum("load"))
    assert set(rows["zone"]) == {"zone_1", "zone_2", "total"}
    assert errors(rows.filter(zone="total").drop("actual").join(truth, "time")) < 2


def test_the_blanks_after_a_zone_has_stopped_are_not_filled():
    loads = example_load(days=70, zones=3, per_day=4)
    third = pl.col("zone") == "zone_3"
    is_gap = third & (day(20) <= TIME) & (day(21) > TIME)
    asked = changed(loads, is_gap | (third & (day(35) <= TIME)), load=None)
    with pytest.warns(hs.InputWarning, match="leaves the total"):
        rows = hs.Forecaster().forecast(blank_from(asked, day(69))).table.filter(third)
    assert rows.height == rows.filter(is_gap).height == 4
    assert rows["forecast"].min() > 0 and not (rows["q05"] == rows["q95"]).any()


def test_a_jump_in_one_zone_reaches_the_total(wide):
    rows = backtest(changed(wide, day(39) <= TIME, zone_1=5 * A)).table.filter(day(42) <= TIME)
    assert errors(rows.filter(zone="total")) < 3 and errors(rows.filter(zone="zone_2")) < 3


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ({"zone_1": "a", "a": "b", "b": "a"}, "in a circle"),
        ({"zone_9": "north"}, "neither a parent nor"),
        ({"zone": ["zone_1", "zone_1"], "parent": ["a", "b"]}, "a second parent"),
    ],
)
def test_bad_hierarchies(wide, parents, message):
    with pytest.raises(hs.InputError, match=message):
        backtest(wide, hierarchy=parents)


@pytest.mark.filterwarnings("ignore::halfseen.InputWarning")
@pytest.mark.parametrize(
    ("sums", "parents"),
    [
        ({"grid": A + B + C + D}, PARENTS),
        ({"north": A + B + C, "south": D}, None),
        ({"north": A + B + C, "south": D, "grid": A + B + C + D}, None),
    ],
    ids=["left out of the hierarchy", "a region of one zone", "and a total"],
)
def test_no_load_counts_twice(wide, sums, parents):
    rows = backtest(wide.with_columns(**sums), hierarchy=parents, method="additive").table
    expected = wide[-28:].select(A + B + C + D).to_series()
    np.testing.assert_allclose(rows.filter(zone="total")["actual"], expected)


def test_a_total_that_is_read_outlives_a_bad_meter(wide):
    loads = changed(wide.with_columns(total=A + B + C + D), day(38) <= TIME, zone_4=D / 2)
    assert errors(backtest(loads).table.filter(day(43) <= TIME, zone="total")) < 4
