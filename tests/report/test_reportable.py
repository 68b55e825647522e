"""Every fitted model and result summarises, plots and reports itself."""

import json
import pickle

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import halfseen as hs
from halfseen.core.estimator import Estimator
from halfseen.report.reportable import Reportable


@pytest.fixture(scope="module")
def design():
    return hs.bandits.g_optimal(np.random.default_rng(0).normal(size=(12, 3)))


@pytest.mark.parametrize("package", [hs, hs.bandits, hs.forecast], ids=lambda p: p.__name__)
def test_every_public_estimator_is_reportable(package):
    classes = [getattr(package, name) for name in package.__all__]
    estimators = [c for c in classes if isinstance(c, type) and issubclass(c, Estimator)]
    assert [c.__name__ for c in estimators if not issubclass(c, Reportable)] == []


def test_a_figure_can_be_restyled_and_drawn_on_the_users_axes(design, tmp_path):
    figure = design.plot()
    assert isinstance(figure, Figure)
    name = figure.axes[0].get_title()
    figure.axes[0].set_title("Mine")
    figure.savefig(tmp_path / "figure.png")
    own, axes = plt.subplots()
    assert design.plot(name, ax=axes) is own and axes.has_data()
    with pytest.raises(hs.InputError, match=name):
        design.plot("no such chart")
    plt.close("all")


def test_the_users_matplotlib_settings_do_not_reach_a_report(design, tmp_path):
    plain = design.report(tmp_path / "plain.html").read_text()
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "axes.facecolor": "black"}):
        assert design.report(tmp_path / "styled.html").read_text() == plain


def test_a_report_is_not_written_under_another_formats_name(design, cli, tmp_path):
    with pytest.raises(hs.InputError, match="HTML"):
        design.report(tmp_path / "report.pdf")
    assert cli("demo", "--report", "report.pdf").code == 2
    assert not (tmp_path / "report.pdf").exists()


def test_a_result_table_is_a_frame_and_a_result():
    table = hs.bandits.simulate(hs.bandits.Bernoulli([0.2, 0.5]), ["ucb"], horizon=50, runs=2)
    assert isinstance(table, pl.DataFrame) and "<table" in table._repr_html_()
    assert type(table.head(1)) is pl.DataFrame
    again = pickle.loads(pickle.dumps(table))
    assert again.equals(table) and json.dumps(again.summary) == json.dumps(table.summary)


def test_a_backtest_is_a_result_too(tmp_path):
    loads = hs.forecast.example_load(days=30, zones=1, per_day=2)
    rows = hs.Forecaster(method="additive").backtest(loads, "2023-01-28")
    assert "<svg" in rows.report(tmp_path / "backtest.html").read_text(encoding="utf-8")
    assert pickle.loads(pickle.dumps(rows)).equals(rows) and rows.summary


def test_a_notebook_shows_an_unfitted_model_as_text():
    assert hs.BlockModel()._repr_html_() is None
