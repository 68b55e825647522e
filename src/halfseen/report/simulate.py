"""The report of a simulation: who wins, how regret grows, and where the pulls went."""

import math
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from halfseen.bandits.simulation.results import Simulation
from halfseen.report.charts import COLOURS, GREY, chart, log_scale
from halfseen.report.page import Page
from halfseen.report.text import format_cell

_MOST_CURVES = len(COLOURS) - 1
_MOST_ARMS = 12
_Z = 1.96


def simulation_report(result: Simulation) -> str:
    ranking, bound = result.ranking, result.lower_bound
    best = ranking.row(0, named=True)
    shown = ranking["policy"].head(_MOST_CURVES).to_list()
    figures = [
        (best["policy"], "has the lowest mean regret"),
        (format_cell(best["regret"]), f"its regret after {result.horizon:,} steps"),
    ]
    if bound and math.isfinite(bound):
        figures.append((format_cell(bound * math.log(result.horizon)), "asymptotic lower bound"))
    page = Page("Bandit simulation", _setting(result)).headline(*figures)
    page.text(_verdict(result))
    page.section("Regret", "What a policy lost by not always making the best choice.")
    if result.environments[0].setting == "pool":
        page.text("In a pool it can fall: an item passed over early may still be picked later.")
    cut = f" Only the best {len(shown)} policies are drawn." if len(shown) < len(ranking) else ""
    page.chart(
        chart(partial(_curves, result, shown, False)),
        f"Mean regret, with a 95% confidence band for the mean.{cut}",
    )
    page.chart(
        chart(partial(_curves, result, shown, True)),
        "The same on logarithmic axes, where a straight rise of slope 1 means no learning.",
    )
    if bound and math.isfinite(bound):
        page.text(
            f"The dashed line is {format_cell(bound)} × log(step). No policy that learns every "
            "problem can stay below it for ever, but good ones do for a long time."
        )
    elif bound is None:
        page.text(
            "No lower bound is drawn: the problem is a pool or a continuum, or is very large."
        )
    page.section("At the last step", "A good mean can hide a few runs that settle on a poor arm.")
    page.table(ranking, most=100)
    page.chart(
        chart(partial(_spread, result, shown)), "Each box holds the middle half of the runs."
    )
    if len(result.environments) == 1 and result.environments[0].setting not in (
        "pool",
        "continuum",
    ):
        page.section("Where the pulls went", "Mean pulls of each arm, from the best arm down.")
        page.table(_pulls(result, shown), most=_MOST_ARMS)
    return page.html()


def _setting(result: Simulation) -> str:
    text = f"{result.runs:,} runs of each policy on {result.environments[0].describe()}."
    if len(result.environments) > 1:
        text += f" The runs take {len(result.environments)} such problems in turn."
    delay, jitter, batch = result.feedback
    if delay or jitter:
        text += f" Rewards come {delay:,}{f' to {delay + jitter:,}' if jitter else ''} steps late."
    return text + (f" Rewards come in batches of {batch:,} steps." if batch > 1 else "")


def _verdict(result: Simulation) -> str:
    if result.runs < 2:
        return "One run says little: its regret may be far from the mean."
    if len(result.regrets) < 2:
        return f"The mean is known to within ±{format_cell(_Z * result.ranking['stderr'][0])}."
    first, second = result.ranking["policy"].head(2)
    leads = result.regrets[second][:, -1] - result.regrets[first][:, -1]  # the runs are paired
    margin = _Z * float(leads.std(ddof=1)) / math.sqrt(result.runs)
    lead = f"{first} leads {second} by {format_cell(float(leads.mean()))} ± {format_cell(margin)}"
    return lead + (" (95%)." if leads.mean() > margin else " (95%), which may be chance.")


def _curves(result: Simulation, shown: list[str], logarithmic: bool, axes: Axes) -> None:
    lines, labels, top = [], [_short(label) for label in shown], 0.0
    for label in shown:
        curve = result.table.filter(pl.col("policy") == label)
        mean, margin = curve["regret"].to_numpy(), _Z * curve["stderr"].fill_null(0).to_numpy()
        lines += axes.plot(result.steps, mean, marker="o" if len(mean) == 1 else "")
        colour, top = lines[-1].get_color(), max(top, (mean + margin).max())
        axes.fill_between(result.steps, mean - margin, mean + margin, color=colour, alpha=0.2, lw=0)
    if (bound := result.lower_bound) and math.isfinite(bound):
        # The axes are set by the policies, so that a bound far above them doesn't flatten them.
        height = bound * np.log(result.steps)
        top = max(top, height[-1]) if logarithmic or height[-1] < 4 * top else top
        lines += axes.plot(result.steps[1:], height[1:], "--", color=GREY)
        labels.append("lower bound" if height[-1] <= top else "lower bound (above the chart)")
    if logarithmic and top > 0:
        log_scale(axes, "x")
        log_scale(axes, "y")
        axes.set_ylim(top / 10**4, 1.5 * top)
    else:
        axes.set_ylim(0, 1.05 * top or 1)
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel="step", ylabel="regret")
    axes.legend(lines, labels, fontsize=8, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))


def _spread(result: Simulation, shown: list[str], axes: Axes) -> None:
    finals = [result.regrets[label][:, -1] for label in reversed(shown)]
    names = [_short(label) for label in reversed(shown)]
    axes.boxplot(finals, orientation="horizontal", tick_labels=names, whis=(0, 100))
    axes.set_xlabel("regret of a run, from the best run to the worst")


def _short(label: str) -> str:
    return label if len(label) <= 28 else f"{label[:27]}…"


def _pulls(result: Simulation, shown: list[str]) -> pl.DataFrame:
    means = result.environments[0].problem().worth
    columns = {"arm": np.arange(len(means)), "mean": means}
    pulls = {f"{label} ": result.pulls[label] for label in shown}  # so that no label is "arm"
    return pl.DataFrame(columns | pulls).sort("mean", descending=True, maintain_order=True)
