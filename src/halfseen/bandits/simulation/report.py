"""The report of a simulation: who wins, how regret grows, and where the pulls went."""

import math
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from halfseen.bandits.simulation.results import Simulation
from halfseen.report.charts import COLOURS, GREY, Chart, log_scale
from halfseen.report.page import Page
from halfseen.report.text import format_cell

_MOST_CURVES = len(COLOURS) - 1
_MOST_ARMS = 12
_Z = 1.96


def simulation_report(result: Simulation) -> str:
    ranking, bound, setting = result.ranking, _bound(result), result.environments[0].setting
    has_arms = setting not in ("pool", "continuum")
    best = ranking.row(0, named=True)
    shown = ranking["policy"].head(_MOST_CURVES).to_list()
    figures = [
        (best["policy"], "has the lowest mean regret"),
        (format_cell(best["regret"]), f"its regret after {result.horizon:,} steps"),
    ]
    if len(ranking) > 1:
        second = ranking.row(1, named=True)
        figures.append((format_cell(second["regret"]), f"that of the next, {second['policy']}"))
    page = Page("Bandit simulation", _setting(result)).headline(*figures)
    page.text(_verdict(result))
    page.section("Regret", "What a policy lost by not always making the best choice.")
    if setting == "pool":
        page.text("In a pool it can fall: an item passed over early may still be picked later.")
    cut = f" Only the best {len(shown)} policies are drawn." if len(shown) < len(ranking) else ""
    page.chart(
        Chart("regret", partial(_curves, result, shown, False)),
        f"Mean regret, with a 95% confidence band for the mean.{cut}",
    )
    page.chart(
        Chart("regret on a log scale", partial(_curves, result, shown, True)),
        "The same on logarithmic axes, where a straight rise of slope 1 means no learning.",
    )
    if bound:
        page.text(
            f"The long-run bound is {format_cell(bound)} × log(step), or "
            f"{format_cell(bound * math.log(result.horizon))} at the last step. No policy that "
            "learns every problem can stay below it for ever, but good ones do for a long time."
        )
    elif has_arms and result.lower_bound is None:
        page.text("No lower bound is drawn: the problem is too large to work it out quickly.")
    page.section("At the last step", "A good mean can hide a few runs that settle on a poor arm.")
    page.table(ranking.drop("median").rename({"worst_run": "worst"}), most=100)
    page.chart(
        Chart("spread", partial(_spread, result, shown), (5.0, 1.0 + 0.4 * len(shown))),
        "Each line goes from the best run to the worst. Its box holds the middle half, and is "
        "cut at the median.",
    )
    if has_arms and len(result.environments) == 1:
        page.section("Where the pulls went", "Mean pulls of each arm, from the best arm down.")
        page.table(_pulls(result, shown), most=_MOST_ARMS)
    return page.html()


def _bound(result: Simulation) -> float:
    """0 where there is no lower bound to draw."""
    bound = result.lower_bound or 0.0
    return bound if math.isfinite(bound) else 0.0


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
    if bound := _bound(result):
        # The axes are set by the policies, so that a bound far above them doesn't flatten them.
        height = bound * np.log(result.steps)
        top = max(top, height[-1]) if logarithmic or height[-1] < 4 * top else top
        lines += axes.plot(result.steps[1:], height[1:], "--", color=GREY)
        labels.append("long-run lower bound" + ("" if height[-1] <= top else " (off the chart)"))
    if logarithmic and top > 0:
        log_scale(axes, "x")
        log_scale(axes, "y")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_ylim(top / 10**4, 1.5 * top)
    else:
        axes.set_ylim(0, 1.05 * top or 1)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.locator_params(axis="x", nbins=5, integer=True)
    axes.set(xlabel="step", ylabel="regret")
    axes.legend(lines, labels, fontsize=9, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))


def _spread(result: Simulation, shown: list[str], axes: Axes) -> None:
    finals = [result.regrets[label][:, -1] for label in reversed(shown)]
    names = [_short(label) for label in reversed(shown)]
    axes.boxplot(finals, orientation="horizontal", tick_labels=names, whis=(0, 100), widths=0.5)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel("regret of a run")


def _short(label: str) -> str:
    return label if len(label) <= 28 else f"{label[:27]}…"


def _pulls(result: Simulation, shown: list[str]) -> pl.DataFrame:
    problem = result.environments[0].problem()
    columns = {"arm": np.arange(len(problem.worth)), "mean": problem.worth}
    if "groups" in problem.facts:
        columns |= {"group": problem.facts["groups"].astype(int), "seen as": problem.observed}
    pulls = {f"{label} ": result.pulls[label] for label in shown}  # so that no label is "arm"
    return pl.DataFrame(columns | pulls).sort("mean", descending=True, maintain_order=True)
