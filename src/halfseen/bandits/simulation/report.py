"""The report of a simulation: who wins, how regret grows, and where the pulls went."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.bandits.simulation.changing import Contexts, Drifting, RewardTable
from halfseen.bandits.simulation.environments import Arms, Environment, Linear, Pool
from halfseen.core.arrays import Floats
from halfseen.report.charts import COLOURS, GREY, Chart, log_scale
from halfseen.report.page import Page
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = len(COLOURS) - 1  # the last colour is too like the bound's grey
_MOST_ARMS = 12
_MOST_POINTS = 2_000
_LONGEST_LABEL = 28
_Z_95 = 1.96
_MEANING_OF_REGRET = {
    Pool: "In a pool it can fall: an item passed over early may still be picked later.",
    Drifting: "Each pull is compared with the arm that was best at that step.",
    Contexts: "Each pull is compared with the arm that was best for that user.",
    RewardTable: "It is counted against the one arm that had paid the most, so it can be negative.",
}


class Findings(NamedTuple):
    summary: dict[str, Any]
    table: pl.DataFrame
    ranking: pl.DataFrame
    finals: dict[str, Floats]  # what each run is ranked by: its regret, or its samples
    pulls: dict[str, Floats]

    @property
    def shown(self) -> list[str]:
        return self.ranking["policy"].head(_MOST_CURVES).to_list()


def simulation_page(found: Findings, environment: Environment) -> Page:
    page = Page("Bandit simulation", _setting(found.summary))
    if found.summary["goal"] == "best":
        _add_identification(page, found)
    else:
        _add_regret(page, found, environment)
    if environment.setting not in ("pool", "continuum") and found.summary["problems"] == 1:
        page.section("Where the pulls went", "The mean number of pulls of each arm in a run.")
        page.table(_pulls(found, environment), most=_MOST_ARMS)
    if isinstance(environment, Drifting) and len(environment.means) > 1:
        walk = ", before their random walk is added" if environment.walk else ""
        page.chart(
            Chart("means", partial(_drift, environment, found.summary["horizon"])),
            f"How the means of the first arms change{walk}.",
        )
    return page


def trace_page(summary: dict[str, Any], table: pl.DataFrame) -> Page:
    page = Page("One run of a policy", f"{summary['policy']} on {summary['problem']}.")
    page.headline(
        (format_cell(summary["total_reward"]), f"earned in {summary['horizon']:,} steps"),
        (format_cell(summary["regret"]), "regret"),
    )
    some = table.with_columns(earned=pl.col("reward").cum_sum())[:: 1 + len(table) // _MOST_POINTS]
    page.section("The run").table(table)
    page.chart(Chart("pulls", partial(_by_step, some, "arm", ".")), "The arm pulled at each step.")
    return page.chart(Chart("rewards", partial(_by_step, some, "earned", "-")), "The sum so far.")


def _add_regret(page: Page, found: Findings, environment: Environment) -> None:
    summary, shown = found.summary, found.shown
    bound, horizon = summary["lower_bound_constant"], summary["horizon"]
    _add_headline(page, found, "has the lowest mean regret", f"its regret after {horizon:,} steps")
    page.section("Regret", "What a policy lost by not always making the best choice.")
    if meaning := _MEANING_OF_REGRET.get(type(environment)):
        page.text(meaning)
    drawn_bound = bound if bound and math.isfinite(bound) else 0.0
    page.chart(
        Chart("regret", partial(_curves, found.table, shown, drawn_bound, False)),
        f"Mean regret, with a 95% confidence band for the mean.{_cut(found)}",
    )
    page.chart(
        Chart("regret on a log scale", partial(_curves, found.table, shown, drawn_bound, True)),
        "The same on logarithmic axes, where a straight rise of slope 1 means no learning.",
    )
    if drawn_bound:
        page.text(
            f"The long-run bound is {format_cell(bound)} × log(step), or "
            f"{format_cell(bound * math.log(horizon))} at the last step. No policy that "
            "learns every problem can stay below it for ever, but good ones do for a long time."
        )
    elif bound is None and isinstance(environment, Linear):
        page.text("No lower bound is drawn: the problem is too large to work it out quickly.")
    page.section("At the last step", "A good mean can hide a few runs that settle on a poor arm.")
    page.table(found.ranking.drop("median").rename({"worst_run": "worst"}), most=100)
    _add_spread(page, found, "regret of a run")


def _add_identification(page: Page, found: Findings) -> None:
    summary, shown = found.summary, found.shown
    _add_headline(page, found, "names a winner soonest", "its mean number of samples")
    if (found.ranking["stopped"] < 1).any():
        page.text(
            f"Some runs named no winner in {summary['horizon']:,} steps. They count as that many "
            "samples, so those means are too low. Give a longer horizon to see them end."
        )
    page.section(
        "Finding the best arm",
        "A run names a winner once its rewards rule out every other arm, at a risk of "
        f"{summary['delta']:g}. The same rule judges every policy, except that one which was "
        "given a delta of its own is judged at that.",
    )
    page.chart(
        Chart("stopped", partial(_shares, found.table, shown, "stopped")),
        f"The share of runs that have named a winner.{_cut(found)}",
    )
    page.chart(
        Chart("error", partial(_shares, found.table, shown, "error")),
        "The share of runs that would name a wrong arm, if they had to answer at that step.",
    )
    if math.isfinite(fewest := summary["lower_bound_samples"]):
        page.text(
            f"At that risk, any method needs a mean of {format_cell(fewest)} samples or more."
        )
    else:
        page.text("Several arms share the highest mean, so no number of samples singles one out.")
    page.section(
        "At the last step",
        "Stopped is the share of runs that named a winner, and wrong the share that named a wrong "
        "one. Error is the share whose best-looking arm is not the best.",
    )
    page.table(found.ranking.drop("median", "worst_run"), most=100)
    _add_spread(page, found, "samples until a winner")


def _add_headline(page: Page, found: Findings, merit: str, measure: str) -> None:
    (first, figure), *others = (row[:2] for row in found.ranking.head(2).iter_rows())
    page.headline(
        (first, merit),
        (format_cell(figure), measure),
        *((format_cell(value), f"that of the next, {label}") for label, value in others),
    )
    page.text(_verdict(found))


def _add_spread(page: Page, found: Findings, measure: str) -> None:
    finals = {label: found.finals[label] for label in found.shown}
    page.chart(
        Chart("spread", partial(_spread, finals, measure), (5.0, 1.0 + 0.4 * len(finals))),
        "Each line goes from the best run to the worst. Its box holds the middle half, and is "
        "cut at the median.",
    )


def _cut(found: Findings) -> str:
    is_cut = len(found.ranking) > _MOST_CURVES
    return f" Only the best {_MOST_CURVES} policies are drawn." if is_cut else ""


def _setting(summary: dict[str, Any]) -> str:
    text = f"{summary['runs']:,} runs of each policy on {summary['problem']}."
    if summary["problems"] > 1:
        text += f" The runs take {summary['problems']} such problems in turn."
    delay, jitter, batch = summary["delay"], summary["jitter"], summary["batch"]
    if delay or jitter:
        text += f" Rewards come {delay:,}{f' to {delay + jitter:,}' if jitter else ''} steps late."
    return text + (f" Rewards come in batches of {batch:,} steps." if batch > 1 else "")


def _verdict(found: Findings) -> str:
    runs = found.summary["runs"]
    if runs < 2:
        return "One run says little: it may be far from the mean."
    if len(found.ranking) < 2:
        return f"The mean is known to within ±{format_cell(_Z_95 * found.ranking['stderr'][0])}."
    first, second = found.ranking["policy"].head(2)
    leads = found.finals[second] - found.finals[first]  # the runs are paired
    margin = _Z_95 * float(leads.std(ddof=1)) / math.sqrt(runs)
    lead = f"{first} leads {second} by {format_cell(float(leads.mean()))} ± {format_cell(margin)}"
    return lead + (" (95%)." if leads.mean() > margin else " (95%), which may be chance.")


def _curves(
    table: pl.DataFrame, shown: list[str], bound: float, logarithmic: bool, axes: Axes
) -> None:
    lines, labels, bottom, top = [], [_short(label) for label in shown], 0.0, 0.0
    for label in shown:
        curve = table.filter(pl.col("policy") == label)
        steps, mean = curve["step"].to_numpy(), curve["regret"].to_numpy()
        margin = _Z_95 * curve["stderr"].fill_null(0).to_numpy()
        lines += axes.plot(steps, mean, marker="o" if len(mean) == 1 else "")
        colour = lines[-1].get_color()
        axes.fill_between(steps, mean - margin, mean + margin, color=colour, alpha=0.2, lw=0)
        bottom, top = min(bottom, mean.min()), max(top, (mean + margin).max())
    if bound:
        # The axes are set by the policies, so that a bound far above them doesn't flatten them.
        height = bound * np.log(steps)
        top = max(top, height[-1]) if logarithmic or height[-1] < 4 * top else top
        lines += axes.plot(steps[1:], height[1:], "--", color=GREY)
        labels.append("long-run lower bound" + ("" if height[-1] <= top else " (off the chart)"))
    if logarithmic and top > 0:
        log_scale(axes, "x")
        log_scale(axes, "y")
        axes.set_ylim(top / 10**4, 1.5 * top)
    else:
        axes.set_ylim(1.05 * bottom, 1.05 * top or 1)
        axes.yaxis.set_major_formatter("{x:,g}")
    axes.set_ylabel("regret")
    _finish(axes, lines, labels)


def _shares(table: pl.DataFrame, shown: list[str], column: str, axes: Axes) -> None:
    lines = []
    for label in shown:
        curve = table.filter(pl.col("policy") == label)
        lines += axes.plot(curve["step"], curve[column], marker="o" if len(curve) == 1 else "")
    if column == "error":
        log_scale(axes, "x")  # errors fall early in a run
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.set(ylabel="share of runs", ylim=(-0.02, 1.02))
    _finish(axes, lines, [_short(label) for label in shown])


def _drift(environment: Drifting, horizon: int, axes: Axes) -> None:
    steps, means = environment._reached(horizon), environment.means[:, :_MOST_CURVES]
    lines = axes.plot(
        [*steps, max(horizon, steps[-1])],
        np.vstack([means, means[-1]]),
        drawstyle="default" if environment.gradual else "steps-post",
    )
    axes.set(ylabel="mean reward", xlim=(0, horizon))
    _finish(axes, lines, [f"arm {arm}" for arm in range(len(lines))])


def _by_step(table: pl.DataFrame, column: str, style: str, axes: Axes) -> None:
    axes.plot(table["step"], table[column], style, markersize=3)
    axes.locator_params(axis="y", integer=table[column].dtype.is_integer())
    axes.set(xlabel="step", ylabel=column)


def _finish(axes: Axes, lines: list[Any], labels: list[str]) -> None:
    """Steps along the bottom, and a legend below them, which leaves the top to a title."""
    from matplotlib.ticker import EngFormatter

    if axes.get_xscale() == "linear":
        axes.locator_params(axis="x", nbins=5, integer=True)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("step")
    axes.legend(lines, labels, fontsize=9, ncols=2, loc="upper left", bbox_to_anchor=(0, -0.22))


def _spread(finals: dict[str, Floats], measure: str, axes: Axes) -> None:
    names, values = [_short(label) for label in finals][::-1], list(finals.values())[::-1]
    axes.boxplot(values, orientation="horizontal", tick_labels=names, whis=(0, 100), widths=0.5)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel(measure)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def _pulls(found: Findings, environment: Environment) -> pl.DataFrame:
    problem = environment.problem()
    arms = {"arm": np.arange(len(problem.worth))}
    pulls = {f"{label} ": found.pulls[label] for label in found.shown}  # so that no label is "arm"
    if not isinstance(environment, Arms | Linear):
        return pl.DataFrame(arms | pulls)
    columns = {**arms, "mean": problem.worth}
    if "groups" in problem.facts:
        columns |= {"group": problem.facts["groups"].astype(int), "seen as": problem.observed}
    return pl.DataFrame(columns | pulls).sort("mean", descending=True, maintain_order=True)
