"""The reports of `pick`: the next batch with its outlook, and a replay."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from halfseen.bandits.pool.outlook import Outlook
from halfseen.bandits.pool.picking import Plan
from halfseen.report.charts import COLOURS, GREY, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

_MOST_COLUMNS = 12
_MOST_POINTS = 200


def pick_report(plan: Plan) -> str:
    outcomes = plan.outcomes
    aim = "the lowest numbers" if outcomes.minimize else "the highest numbers"
    if outcomes.binary and len(outcomes.tried):
        aim = "to find “no” or 0" if outcomes.minimize else "to find hits"
    page = Page(
        f"The next {plan.table.height:,} rows to try",
        f"Of {len(outcomes.values):,} rows, {len(outcomes.tried):,} are tried and "
        f"{outcomes.pending.sum():,} are pending. "
        f"The aim is {aim} in the column “{outcomes.name}”.",
    )
    if plan.outlook is None:
        page.text("There is no outcome yet, so this batch is spread over the table to learn from.")
    else:
        _add_outlook(page, plan, plan.outlook)
    page.section("The batch", "The estimate is the outcome that each row is expected to give.")
    page.table(plan.table.drop(outcomes.name, strict=False)[:, :_MOST_COLUMNS])
    page.section("Columns", f"Columns learned from: {len(plan.columns.used):,}.")
    if influence := dict(list(plan.batch.influence.items())[:_MOST_COLUMNS]):
        page.chart(
            Chart(
                "columns",
                lambda axes: _draw_influence(axes, influence),
                (5, 0.9 + 0.25 * len(influence)),
            ),
            "How far each column, on its own, moves the estimates. This shows no cause.",
        )
    if left_out := plan.columns.left_out:
        page.table(pl.DataFrame({"left_out": list(left_out), "why": list(left_out.values())}))
    return page.html()


def replay_report(curve: pl.DataFrame, outcome: str, minimize: bool) -> str:
    last = curve.row(-1, named=True)
    counted = curve["found"].dtype.is_integer()
    found, random, best = (
        _figure(last[name], last["tried"], counted) for name in ("found", "random", "best")
    )
    what = _unit(outcome, counted, minimize)

    def draw(axes: Axes) -> None:
        tried = curve["tried"].to_numpy()
        lines = [("found", "picked", COLOURS[0], "-"), ("best", "best possible", COLOURS[2], ":")]
        for name, label, colour, style in [*lines, ("random", "at random", GREY, "--")]:
            sums = curve[name].to_numpy()
            points = (np.r_[0, tried], np.r_[0, sums]) if counted else (tried, sums / tried)
            axes.plot(*points, style, color=colour, label=label, marker="o" * (len(tried) == 1))
        axes.set(xlabel="rows tried", ylabel=what)
        axes.legend()

    return (
        Page(
            "What picking would have found",
            f"The column “{outcome}” was hidden, then revealed for the rows picked: "
            f"{last['tried']:,} rows in {last['batch']:,} batches.",
        )
        .headline((found, f"{what}, picked"), (random, "at random"), (best, "best possible"))
        .chart(Chart("replay", draw), "The best possible needs every outcome in advance.")
        .section("Batch by batch", f"The {what} so far.")
        .table(
            curve
            if counted
            else curve.with_columns(pl.col("found", "random", "best") / pl.col("tried"))
        )
        .html()
    )


def _add_outlook(page: Page, plan: Plan, outlook: Outlook) -> None:
    outcomes, left = plan.outcomes, plan.tries_left
    counted, tried = outcomes.binary, len(outcomes.tried)
    what = _unit(outcomes.name, counted, outcomes.minimize)
    page.headline(
        (_figure(outlook.found, tried, counted), f"{what} so far"),
        (_figure(outlook.found_by_random, tried, counted), "had the rows been random (estimated)"),
        (_figure(outlook.ahead[-1], left, counted), f"expected of the next {left:,} tries"),
        (_figure(outlook.random_rate * left, left, counted), "expected of as many random ones"),
    )
    text = "This is the model's own forecast, with an allowance for what it will yet learn."
    if outlook.ahead_range:
        low, high = (_figure(end, left, counted) for end in outlook.ahead_range)
        amount = f"{low} to {high} {what}" if counted else f"a {what} of {low} to {high}"
        text = f"The next {left:,} tries should give {amount} (a rough 90% range). {text}"
    if not plan.budget_given:
        text += " No budget was given, so ten more batches are assumed."
    page.section("So far, and the rest of the budget", text)

    def draw_so_far(axes: Axes) -> None:
        sums = np.array([outlook.found, outlook.found_by_random])
        bars = axes.bar(["tried", "at random"], sums / (1 if counted else tried), 0.6)
        bars[1].set_color(GREY)
        axes.bar_label(bars, [_figure(total, tried, counted) for total in sums])
        axes.set(ylabel=what)

    def draw_ahead(axes: Axes) -> None:
        tries = np.unique(np.linspace(1, left, _MOST_POINTS).astype(int))
        divisor = 1 if counted else tries
        axes.plot(tries, outlook.ahead[tries - 1] / divisor, label="picked")
        axes.plot(tries, outlook.random_rate * tries / divisor, "--", color=GREY, label="at random")
        if outlook.ahead_range:
            ends = np.array(outlook.ahead_range) / (1 if counted else left)
            axes.plot([left, left], ends, "_-", color=COLOURS[0], linewidth=1)
        axes.set(xlabel="further tries", ylabel=f"expected {what}")
        axes.legend()

    page.chart(
        Chart("so far", draw_so_far), f"The {tried:,} rows tried, against as many random rows."
    )
    page.chart(
        Chart("ahead", draw_ahead), "Where the curve bends, the promising rows are running out."
    )


def _draw_influence(axes: Axes, influence: dict[str, float]) -> None:
    places = -np.arange(len(influence))
    axes.barh(places, list(influence.values()))
    axes.set_yticks(places, [name[:24] for name in influence])
    axes.set(xlabel="spread of its effect")


def _unit(outcome: str, counted: bool, minimize: bool) -> str:
    if counted:
        return f"rows with {outcome[:30]}" if minimize else "hits"
    return f"mean {outcome[:30]}"


def _figure(total: float, tries: int, counted: bool) -> str:
    """Hits are counted, and numbers are averaged."""
    if counted:
        return f"{total:,.0f}" if total >= 10 or total % 1 == 0 else f"{total:.1f}"
    return format_cell(float(total / tries))
