"""Saved forecasters: today's format, and those that earlier releases wrote."""

import json
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import halfseen as hs
from halfseen.core.storage import load_model
from halfseen.forecast import example_load
from halfseen.forecast.saving.writing import VERSION
from halfseen.forecast.series.preparing import prepare

FROZEN = Path(__file__).parent / "frozen"


def day(number):
    return datetime(2023, 1, 2) + timedelta(number)


def frozen(name):
    return json.loads((FROZEN / f"{name}.json").read_text())


@pytest.mark.parametrize(("method", "tolerance"), [("auto", 0.02), ("thesis", 1e-4)])
def test_models_of_format_1_open_and_go_on_learning(method, tolerance, tmp_path):
    """The files hold 21 days of two zones. The default now has more experts, weighed anew."""
    model = hs.Forecaster.load(FROZEN / f"{method}_1.npz")
    tomorrow = {"time": [day(21)] * 2, "zone": ["zone_1", "zone_2"], "temperature": [3.0, 4.0]}
    found = model.predict(tomorrow)["forecast"]
    np.testing.assert_allclose(found, frozen("forecasts")[method], tolerance)
    later = example_load(days=45, zones=2, per_day=1).filter(pl.col("time") >= day(21))
    model.update(later[:-8]).save(tmp_path / "model.npz")
    rows = hs.Forecaster.load(tmp_path / "model.npz").predict(later[-8:])
    assert (rows["forecast"] / rows["actual"] - 1).abs().mean() < 0.05


def test_the_networks_of_format_2_give_what_they_gave():
    """That format knew their inputs only by position, so this checks every name."""
    model, expected = hs.Forecaster.load(FROZEN / "auto_2.npz"), frozen("auto_2")
    found = model.forecast(expected["rows"], resume=True).table["forecast"]
    np.testing.assert_allclose(found, expected["forecasts"], 0.01)
    panel, plan = model.state_.panel, model.state_.plan
    experts = model.state_.engine.roll(prepare(panel, plan).zones, plan, panel.known_until).experts
    np.testing.assert_allclose(experts[:, :2, :2], expected["networks"], 1e-5)


@pytest.mark.parametrize("name", ["workdays_1", "workdays_2"])
def test_a_model_forecasts_a_workday_as_it_did(name):
    """Format 1 took the word for a holiday's name, so that model is fitted again as it opens."""
    tomorrow = {"time": [day(21)], "holiday": ["workday"]}
    found = hs.Forecaster.load(FROZEN / f"{name}.npz").predict(tomorrow)["forecast"][0]
    assert found == pytest.approx(frozen("workdays")[name], 0.02)


def test_a_model_of_format_3_keeps_all_of_its_inputs():
    """It has a cut-off, stations, a covariate's forecasts, a vendor and a hierarchy."""
    model, expected = hs.Forecaster.load(FROZEN / "auto_3.npz"), frozen("auto_3")
    found = model.predict(expected["rows"])
    assert found["zone"].to_list() == expected["zones"]
    np.testing.assert_allclose(found["q90"], expected["q90"], 1e-4)


def test_a_file_names_no_class(tmp_path):
    hs.Forecaster.load(FROZEN / "auto_2.npz").save(path := tmp_path / "model.npz")
    assert '"class"' not in json.dumps(load_model(path, "forecaster", VERSION).meta)


def test_a_flipped_bit_is_refused_or_changes_nothing(tmp_path):
    hs.Forecaster.load(FROZEN / "thesis_1.npz").save(path := tmp_path / "model.npz")
    whole, intact = path.read_bytes(), load_model(path, "forecaster", VERSION)
    rng = np.random.default_rng(0)
    for place in [*rng.integers(len(whole), size=100), *range(-200, 0)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        with suppress(hs.InputError):
            hs.Forecaster.load(path)
            np.testing.assert_equal(load_model(path, "forecaster", VERSION), intact)


def test_an_old_model_with_a_jump_in_its_history_is_not_scaled_twice():
    """Its 30 days of loads double on day 22."""
    later = example_load(days=32, zones=1, per_day=2)[-4:].with_columns(pl.col("load") * 2)
    rows = hs.Forecaster.load(FROZEN / "jump_2.npz").predict(later)
    assert (rows["forecast"] / rows["actual"] - 1).abs().max() < 0.1


def test_an_old_model_no_longer_adds_a_region_to_its_own_zones(tmp_path):
    """It has the zones A, B and C, and north, which is A and B together."""
    model = hs.Forecaster.load(FROZEN / "doubled_2.npz")
    model.save(tmp_path / "model.npz")
    tomorrow = {"time": [day(23)]} | {zone: [None] for zone in ("A", "B", "C", "north")}
    for each in (model, hs.Forecaster.load(tmp_path / "model.npz")):
        found = dict(each.predict(tomorrow)["zone", "forecast"].rows())
        assert found["total"] == pytest.approx(found["A"] + found["B"] + found["C"])
        assert found["north"] == pytest.approx(found["A"] + found["B"])


def test_the_recipe_in_format_3_keeps_its_options_and_its_table_of_weather():
    """It has Boruta, transfer, a time zone, and stations and wind from another table."""
    model, expected = hs.Forecaster.load(FROZEN / "thesis_3.npz"), frozen("thesis_3")
    found = model.set_params(weather=expected["weather"]).predict(expected["rows"])
    np.testing.assert_allclose(found["forecast"], expected["forecasts"], 1e-4)
