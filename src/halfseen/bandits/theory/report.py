"""The report of a partial-monitoring game's class."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from halfseen.report.charts import COLOURS, GREY, Chart, log_scale
from halfseen.report.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each class's order of regret, as text and as a power of the horizon.
_ORDERS = {
    "trivial": ("1", 0.0),
    "local": ("√T", 1 / 2),
    "global": ("T^⅔", 2 / 3),
    "unobservable": ("T", 1.0),
}
_REASONS = {
    "trivial": "One action is always among the best, so there is nothing to learn.",
    "local": "Any two neighbouring actions can be compared by playing them, or actions between.",
    "global": "Actions {} and {} can be compared only by playing other actions, which may be poor.",
    "unobservable": "Nothing that can be seen says which of actions {} and {} is the better.",
}


def observability_page(kind: str, witness: tuple[int, int] | None) -> Page:
    page = Page("Partial monitoring", "How hard the game is for the best policy, over T steps.")
    page.headline((kind, "class of the game"), (_ORDERS[kind][0], "order of the worst regret"))
    page.text(_REASONS[kind].format(*witness or ()))
    return page.chart(
        Chart("orders of regret", partial(_orders, kind)),
        "The four classes, up to constant factors. This game's class is in colour.",
    )


def _orders(kind: str, axes: Axes) -> None:
    steps = np.array([1.0, 1e4])
    for name, (_, exponent) in _ORDERS.items():
        colour = COLOURS[0] if name == kind else GREY
        axes.plot(steps, steps**exponent, color=colour, linewidth=2.5 if name == kind else 1)
        axes.text(steps[-1], 1.3 * steps[-1] ** exponent, name, color=colour, ha="right")
    log_scale(axes, "x")
    log_scale(axes, "y")
    axes.set_xticks([1, 100, 10_000])
    axes.set(xlabel="steps", ylabel="order of the regret", ylim=(0.5, 4e4))
