import json
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import halfseen as hs
from halfseen.core.storage import save_model
from halfseen.forecast import example_load

TIME = pl.col("time")


def blank_from(table, day):
    return table.with_columns(pl.when(datetime(2023, 1, day) > TIME).then("load"))


@pytest.fixture
def table(cli):
    loads = example_load(days=22, zones=2, per_day=4)
    blank_from(loads, 23).write_csv("load.csv")
    return loads


def test_blank_rows_are_forecast_as_in_python(cli, table):
    rows = cli("forecast", "load.csv").table
    assert rows.columns == ["time", "zone", "forecast", "q05", "q95", "actual"]
    assert rows.row(2)[:2] == ("2023-01-23T00:00:00", "total") and rows.height == 12
    expected = hs.Forecaster().fit(table.head(-8)).predict(table.tail(8))
    assert rows["forecast"].to_list() == pytest.approx(expected["forecast"].to_list(), rel=1e-5)


def test_a_spreadsheet_with_zones_in_columns_gives_the_same(cli, table):
    wide = blank_from(table, 23).pivot("zone", index="time").reverse()
    wide = wide.rename({"time": "Horodate", "load_zone_1": "zone_1", "load_zone_2": "zone_2"})
    text = wide.write_csv(separator=";", decimal_comma=True, datetime_format="%d/%m/%Y %H:%M")
    Path("export.csv").write_text(f"Consommation à Paris\n\n{text}", encoding="cp1252")
    flags = ["--time", "horodate", "--target", "zone_1,zone_2"]
    flags += ["--temperature", "temperature_zone_1,temperature_zone_2"]
    assert cli("forecast", "export.csv", *flags).table.equals(cli("forecast", "load.csv").table)


def test_with_no_inputs_and_no_blank_the_next_day_is_forecast(cli):
    loads = example_load(days=83, zones=1).tail(20 * 24).drop("temperature")
    loads.write_csv("load.csv")
    times = cli("forecast", "load.csv", "--timezone", "Europe/Paris").table["time"]
    assert times[[1, 2]].to_list() == ["2023-03-26T01:00:00+01:00", "2023-03-26T03:00:00+02:00"]


def test_a_saved_model_takes_only_the_new_rows(cli, table):
    table.filter(datetime(2023, 1, 22) > TIME).write_csv("history.csv")
    assert cli("forecast", "history.csv", "--lead", "6h", "--save", "model.npz").code == 0
    blank_from(table, 23).tail(16).write_csv("new.csv")
    rows = cli("forecast", "new.csv", "--model", "model.npz", "--save", "model.npz").table
    assert set(rows["time"].str.slice(0, 10)) == {"2023-01-23"}
    assert hs.Forecaster.load("model.npz").state_.panel.known_until == 21 * 4
    refused = cli("forecast", "new.csv", "--model", "model.npz", "--lead", "2d")
    assert refused.code == 2 and "was fitted with --lead 6h" in refused.err


def test_summary_and_report_of_a_backtest(cli, table):
    table.with_columns(pl.col("zone").replace("zone_1", "<script>")).write_csv("load.csv")
    flags = ["--backtest-from", "2023-01-20", "--summary", "s.json", "--report", "r.html"]
    total = cli("forecast", "load.csv", *flags).table.filter(zone="total")
    summary, page = json.loads(Path("s.json").read_text()), Path("r.html").read_text("utf-8")
    assert total.height == 16
    assert summary["mape"] == pytest.approx(
        100 * (total["forecast"] / total["actual"] - 1).abs().mean()
    )
    assert "<script>" not in page and "&lt;script&gt;" in page
    for caption in "The latest days", "Mean error by week", "weights over time", "Temperature":
        assert caption in page


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--backtest-from", "2023-01-10"], "history is too short: 'zone_1' has 8 days"),
        (["--backtest-from", "2024-01-10"], "after the last row"),
        (["--backtest-from", "soon"], "can't read 'soon'"),
        (["--lead", "0"], "--lead must be"),
        (["--total", "France"], "no zone 'France'"),
        (["--timezone", "Paris"], "not a time zone"),
        (["--country", "XX"], "No holidays are known"),
        (["--covariates", "load"], "can't be an input"),
        (["--terms", "s(wind)"], "--terms names 'wind'"),
        (["--scheme", "vectorial"], "only goes with --method thesis"),
        (["--save", "load.csv"], "is an input"),
        (["--model", "load.csv", "--seed", "1"], "not a saved model"),
    ],
)
def test_bad_options(cli, table, flags, message):
    outcome = cli("forecast", "load.csv", *flags)
    assert outcome.code == 2 and message in outcome.err


def test_the_weather_is_never_guessed(cli, table):
    table.write_csv("full.csv")
    assert "nothing to forecast" in cli("forecast", "full.csv").err
    unknown = blank_from(table, 23).with_columns(pl.when(TIME.dt.day() < 23).then("temperature"))
    unknown.write_csv("load.csv")
    assert "'zone_1' has no temperature from 2023-01-23" in cli("forecast", "load.csv").err


@pytest.mark.parametrize(("version", "message"), [(99, "Upgrade halfseen"), (1, "is damaged")])
def test_newer_and_damaged_models_are_refused(cli, table, version, message):
    save_model("model.npz", "forecaster", version, {"class": "Popen", "fields": {}}, {})
    outcome = cli("forecast", "load.csv", "--model", "model.npz")
    assert outcome.code == 2 and message in outcome.err


def test_flags_beside_a_saved_model(cli):
    loads = example_load(days=33, zones=1, per_day=4)
    loads.head(-4).write_csv("history.csv")
    cli("forecast", "history.csv", "--method", "additive", "--lead", "1d", "--save", "model.npz")
    loads.tail(4).drop("load").write_csv("new.csv", datetime_format="%d/%m/%Y %H:%M")
    resume = ["forecast", "new.csv", "--model", "model.npz"]
    assert "Give --date-order" in cli(*resume).err
    rows = cli(*resume, "--date-order", "dmy", "--lead", "24h").table
    assert rows["time"][0] == "2023-02-03T00:00:00"
    assert "fitted with --method additive, not auto" in cli(*resume, "--method", "auto").err


@pytest.mark.parametrize("zone", [[], ["--timezone", "Europe/Paris"]])
def test_a_history_with_nothing_to_forecast_is_saved(cli, table, zone):
    table.write_csv("history.csv")
    assert cli("forecast", "history.csv", *zone, "--save", "model.npz").table.is_empty()
    assert hs.Forecaster.load("model.npz")


def test_a_mornings_run_with_every_new_input(cli):
    loads = example_load(days=30, zones=3, per_day=4)
    weather = loads.pivot("zone", index="time", values="temperature")
    weather.rename({"zone_1": "a", "zone_2": "b", "zone_3": "c"}).write_csv("weather.csv")
    loads = loads.select("time", "zone", "load", vendor=pl.col("load") * 1.01)
    loads = loads.with_columns(pl.when(datetime(2023, 1, 30, 8) > TIME).then("load"))
    loads.write_csv("load.csv", separator="|")
    Path("tree.csv").write_text("Parent;Zone\nnorth;zone_1\nnorth;ZONE_2\n")
    flags = ["--issue-at", "08:00", "--weather", "weather.csv", "--hierarchy", "tree.csv"]
    flags += ["--experts", "vendor", "--sep", "|", "--quantiles", "0.1,0.5,0.9"]
    first = cli("forecast", "load.csv", *flags, "--save", "model.npz", "--report", "r.html")
    assert first.table.columns == ["time", "zone", "forecast", "q10", "q50", "q90", "actual"]
    assert first.table["zone"][:5].to_list() == ["zone_1", "zone_2", "zone_3", "north", "total"]
    assert "at 08:00 on the day before" in first.err
    for heading in "Weather stations", "Repairs", "by hour of the day", "repeating last week":
        assert heading in Path("r.html").read_text("utf-8")
    again = cli("forecast", "load.csv", *flags, "--model", "model.npz")
    assert again.table["forecast"].to_list() == pytest.approx(first.table["forecast"].to_list())
    peaks = cli("forecast", "load.csv", *flags, "--model", "model.npz", "--peaks").table
    tomorrow = first.table.filter(zone="total").tail(4).sort("forecast")
    assert peaks[-1, "time"] == tomorrow[-1, "time"] and peaks[-1, "date"] == "2023-01-31"


def test_a_run_with_a_lead_says_what_it_saw(cli, table):
    notes = cli("forecast", "load.csv").err
    assert "at least 24 hours older" in notes and "--issue-at 08:00" in notes
    assert "as later observed" in notes


def test_a_later_table_may_spell_or_lack_a_zone(cli, table):
    wide = table.drop("temperature").pivot("zone", index="time")
    wide = wide.rename({"zone_1": "3", "zone_2": "2"})
    model = hs.Forecaster(method="additive", target="3,2").fit(wide[:-4])
    model.update(wide[-4:].drop("2"))
    assert np.isnan(model.state_.panel.load[1, -5:]).all()
    model = hs.Forecaster(method="additive").fit(table[:-8])
    shouted = table[-8:].with_columns(pl.col("zone").str.to_uppercase())
    assert model.predict(shouted).equals(model.predict(table[-8:]))
