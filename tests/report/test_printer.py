"""Charts drawn in a second process are those that would have been drawn in this one."""

from functools import partial

import numpy as np
import polars as pl
import pytest

from halfseen.report import page, printer
from halfseen.report.charts import Chart, log_scale, to_svg
from halfseen.report.recording import record, replay


def busy(axes):
    values = np.arange(1.0, 5)
    axes.plot(pl.Series([1, 2, 3, 4]), values, label="a $b$ <c>")
    values *= 2  # after the call, so it must not show
    axes.figure.colorbar(axes.imshow([[1, 2]]), label="shade")
    axes.xaxis.set_ticks([1, 2], map(str, "xy"))
    axes.spines[:].set_visible(True)
    log_scale(axes)
    axes.legend()


def reads_its_axes(axes):
    axes.set_title("linear" if axes.get_xscale() == "linear" else "other")


def passes_a_closure(axes):
    axes.xaxis.set_major_formatter(lambda x, _: f"at {x}")


CHARTS = [Chart(draw.__name__, draw) for draw in (reads_its_axes, busy, passes_a_closure)]


def test_only_what_can_not_be_recorded_is_drawn_here(monkeypatch):
    here = []
    monkeypatch.setattr(printer, "to_svg", lambda chart: here.append(chart.name) or to_svg(chart))
    with printer.printing_aside():
        charts = [*CHARTS, Chart("low", busy, (5, 2)), Chart("wide", busy, (7, 3))]
        assert printer.start_drawing(charts)() == [to_svg(chart) for chart in charts]
    assert here == ["reads_its_axes", "passes_a_closure"]


def test_the_charts_are_drawn_even_if_the_second_process_dies():
    with printer.printing_aside():
        printer._printer.get().kill()
        assert printer.start_drawing(CHARTS[1:2])() == [to_svg(CHARTS[1])]


@pytest.mark.parametrize("command", ["links", "blocks", "outliers", "probe"])
def test_every_chart_of_a_network_command_can_be_drawn_aside(cli, monkeypatch, command):
    charts = []
    monkeypatch.setattr(
        page, "start_drawing", lambda some: charts.extend(some) or (lambda: [""] * len(some))
    )
    assert cli("demo", command).code == 0 and charts
    for chart in charts:
        assert to_svg(chart._replace(draw=partial(replay, record(chart.draw)))) == to_svg(chart)
