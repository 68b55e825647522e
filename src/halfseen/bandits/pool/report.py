"""The report of `pick`: the best so far, whether to go on, what is good, and the next batch."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from halfseen.bandits.pool.findings import Effect, noise
from halfseen.bandits.pool.outcomes import Outcomes
from halfseen.bandits.pool.plan import Plan
from halfseen.bandits.pool.search.outlook import Outlook
from halfseen.bandits.pool.search.prospects import Prospects
from halfseen.bandits.pool.wording import amount, sum_unit
from halfseen.core.arrays import Ints
from halfseen.core.options import option
from halfseen.report.charts import COLOURS, GREY, Chart
from halfseen.report.page import Page
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COLUMNS = 9
_MOST_POINTS = 200
_BEST_ROWS = 5
_CHARTED_COLUMNS = 4
_CHARTED_LEVELS = 12
_CHARTED_ROWS = 25
_LABEL_WIDTH = 26  # characters
_SURE = 0.99  # no model of a few outcomes is surer than this


def pick_page(plan: Plan) -> Page:
    search, count = plan.search, len(plan.batch.rows)
    page = Page(
        f"The next {count:,} rows to try" if count > 1 else "The next row to try",
        f"Of {len(search):,} rows, {len(search.tried):,} are tried and {len(search.pending):,} are "
        f"pending. {_aim(plan)}",
    )
    if not len(search.tried):
        page.text("There is no outcome yet, so this batch is spread over the table to learn from.")
    else:
        _add_headline(page, plan)
        _add_best_rows(page, plan)
        _add_effects(page, plan)
    if plan.outlook:
        _add_outlook(page, plan, plan.outlook)
    _add_batch(page, plan)
    page.section("Columns", f"Columns learned from: {len(plan.columns.used):,}.")
    if left_out := plan.columns.left_out:
        page.table(pl.DataFrame({"left_out": list(left_out), "why": list(left_out.values())}))
    return page


def _aim(plan: Plan) -> str:
    search, first = plan.search, plan.outcomes
    ends = [f"{'low' if aim.minimize else 'high'} “{aim.name}”" for aim in search.aims]
    if search.n_aims > 1:
        aim = f"the best trade-offs between {' and '.join(ends)}"
    elif first.binary and len(search.tried):
        aim = f"to find {'“no” or 0' if first.minimize else 'hits'} in the column “{first.name}”"
    elif search.goal == "best":
        aim = f"the one row with the {'lowest' if first.minimize else 'highest'} “{first.name}”"
    else:
        aim = f"many rows with {ends[0]}"
    limits = " and ".join(each.text for each in search.requirements)
    return f"The aim is {aim}{f', with {limits}' if limits else ''}."


def _add_headline(page: Page, plan: Plan) -> None:
    first, best, prospects = plan.outcomes, plan.best_rows, plan.prospects
    figures = []
    if plan.search.n_aims > 1:
        figures.append((f"{len(best):,}", "rows on the trade-off front"))
    elif not first.binary and len(best):
        figures.append(
            (first.spelled(best[0]), f"best {first.name[:30]} so far, in row {best[0] + 1:,}")
        )
    elif first.binary and not plan.outlook:
        figures.append((f"{len(best):,}", f"{sum_unit(first)} so far"))
    if prospects:
        figures.append((_percent(prospects.chance_better), "chance that a better row remains"))
        if plan.search.seeks_best or plan.search.n_aims > 1:
            figures.append(("Go on" if prospects.go_on else "Stop", "is the advice"))
    if outlook := plan.outlook:
        tried, left, counted = len(plan.search.tried), len(outlook.ahead), first.binary
        figures.append((amount(outlook.found, tried, counted), f"{sum_unit(first)} so far"))
        figures.append(
            (amount(outlook.ahead[-1], left, counted), f"expected of the next {left:,} tries")
        )
        by_random = amount(outlook.random_rate * left, left, counted)
        figures.append((by_random, "expected of as many random ones"))
    if figures:
        page.headline(*figures)
    if prospects:
        page.text(_advice(plan, prospects))


def _advice(plan: Plan, prospects: Prospects) -> str:
    first, best = plan.outcomes, plan.best_rows
    is_single = plan.search.n_aims == 1 and len(best) > 0
    if is_single and first.sign * first.values[best[0]] >= plan.ceiling:
        return f"No row can do better than {first.spelled(best[0])}, the best possible outcome."
    text = (
        f"The {plan.tries_left:,} most hopeful rows, which the rest of the budget pays for, hold a "
        f"better one with a chance of {_percent(prospects.chance_found)}."
    )
    if prospects.expected_gain is not None:
        text += (
            f" They should improve the best by {format_cell(prospects.expected_gain)} on average."
        )
    if not prospects.go_on:
        text += " That is little, so if the single best row is what you need, you can stop here."
    elif is_single and first.values[best[0]] == 100 and not first.minimize:
        text += (
            " If 100 is the most that a row can give, stop here; "
            f"{option('best_possible', 100)} tells the model so."
        )
    return text


def _percent(chance: float) -> str:
    if chance > _SURE:
        return f"over {_SURE:.0%}"
    return f"under {1 - _SURE:.0%}" if chance < 1 - _SURE else f"{chance:.0%}"


def _add_best_rows(page: Page, plan: Plan) -> None:
    search, rows = plan.search, plan.best_rows
    if search.n_aims > 1:
        page.section(
            "The trade-off front", "No other tried row is as good as one of these in every outcome."
        )
    else:
        page.section("The hits so far" if plan.outcomes.binary else "The best rows so far")
        rows = rows[:_BEST_ROWS]
    if not len(rows):
        page.text(
            "No tried row meets every requirement yet." if search.requirements else "None yet."
        )
        return
    ours = pl.DataFrame({"row": rows + 1})
    if (repeats := plan.repeats(plan.outcomes)) is not None:
        counts = repeats.select("row", measurements="count", their_mean="mean")
        ours = ours.join(counts, on="row", how="left", maintain_order="left")
    table = plan.beside_rows(ours, rows)
    leading = ["row", *(each.name for each in search.measured if each.name != "row")]
    # Outcomes may have come in the results, and not in the sheet.
    table = table.with_columns(
        _spelled(each, rows) for each in search.measured if each.name != "row"
    )
    others = [name for name in table.columns if name not in leading]
    _add_table(page, table.select(*leading, *others), len(leading))
    if repeats is not None:
        page.text(
            "Repeated measurements of one candidate have a standard deviation of "
            f"{format_cell(noise(repeats))}. Smaller differences between rows may be luck."
        )
    if search.n_aims > 1:
        page.chart(
            Chart("front", partial(_draw_front, plan)), "The first two outcomes of the tried rows."
        )


def _shortened(text: str) -> str:
    """Long names, such as SMILES, differ at their ends."""
    half = _LABEL_WIDTH // 2
    return text if len(text) <= _LABEL_WIDTH else f"{text[:half]}…{text[-half:]}"


def _add_table(page: Page, table: pl.DataFrame, ours: int = 0) -> None:
    """Our columns, and the first of the user's, with long cells shortened."""
    table = table[:, : ours + _MOST_COLUMNS]
    texts = [column for column in table if column.dtype == pl.String]
    short = [
        pl.Series(each.name, [cell and _shortened(cell) for cell in each], pl.String)
        for each in texts
    ]
    page.table(table.with_columns(short))


def _spelled(outcomes: Outcomes, rows: Ints) -> pl.Series:
    if outcomes.binary:
        return pl.Series(outcomes.name, outcomes.values[rows] == 1)
    return pl.Series(outcomes.name, [outcomes.spelled(row) for row in rows])


def _draw_front(plan: Plan, axes: Axes) -> None:
    across, up = plan.search.aims[:2]
    tried, front = plan.search.tried, plan.best_rows
    tried = tried[:: max(len(tried) // (10 * _MOST_POINTS), 1)]
    axes.plot(across.ordinary[tried], up.ordinary[tried], ".", color=GREY, label="tried")
    axes.plot(across.values[front], up.values[front], "o", color=COLOURS[0], label="on the front")
    hopes = (plan.batch.estimates(aim, plan.batch.rows[:_MOST_POINTS]) for aim in (across, up))
    axes.plot(*hopes, "x", color=COLOURS[1], label="next batch, estimated")
    axes.set(xlabel=across.name[:40], ylabel=up.name[:40])
    axes.legend()


def _add_effects(page: Page, plan: Plan) -> None:
    if not plan.effects:
        return
    first = plan.outcomes
    what = "chance of yes" if first.binary else f"mean {first.name[:30]}"
    page.section(
        "Which levels and ranges are good",
        f"The {what} that is expected of all the table's rows at a level, with the columns that "
        "matter most first. A level with few tries is a guess, and none of this shows a cause.",
    )
    lines = []
    for effect in plan.effects:
        order = np.argsort(-first.sign * effect.means, kind="stable")
        (best, high), (worst, low) = ((effect.labels[k], effect.means[k]) for k in order[[0, -1]])
        lines.append(
            {"column": effect.name, "best": best, "at_best": high, "worst": worst, "at_worst": low}
        )
    _add_table(page, pl.DataFrame(lines))
    for effect in plan.effects[:_CHARTED_COLUMNS]:
        height = 1.2 + 0.24 * min(len(effect.labels), _CHARTED_LEVELS)
        chart = Chart(f"levels of {effect.name}", partial(_draw_effect, effect, what), (5, height))
        some = (
            f"The best {_CHARTED_LEVELS} levels"
            if len(effect.labels) > _CHARTED_LEVELS
            else "The levels"
        )
        page.chart(chart, f"{some} of “{effect.name}”, with their number of tries.")


def _draw_effect(effect: Effect, what: str, axes: Axes) -> None:
    places = -np.arange(min(len(effect.labels), _CHARTED_LEVELS))
    tries = effect.tries[: len(places)]
    names = [
        f"{_shortened(label)} ({count:,})"
        for label, count in zip(effect.labels, tries, strict=False)
    ]
    axes.plot(effect.means[: len(places)], places, "o-" if effect.is_ordered else "o")
    axes.set_yticks(places, names, fontsize="small")
    axes.grid(axis="y", color="#e8ecf0")
    axes.set_title(_shortened(effect.name), fontsize="medium")
    axes.set(xlabel=what, ylim=(places[-1] - 0.6, 0.6))


def _add_batch(page: Page, plan: Plan) -> None:
    search, table = plan.search, plan.table
    text = "The estimate is a row's expected outcome. Nine in ten fall between low and high."
    if plan.outcomes.binary:
        text = (
            "The estimate is a row's chance of yes, and low to high is a 90% range for that chance."
        )
    if not len(search.tried):
        text, table = "", table.drop(table.columns[1 : 1 + 3 * len(search.measured)])
    if search.costs is not None:
        cost = search.cost_of(plan.batch.rows)
        left = format_cell(float(plan.budget_left))
        text += f" The batch costs {format_cell(cost)}, of the {left} that is left."
    page.section("The batch", text)
    table = table.drop([each.name for each in search.measured], strict=False)
    _add_table(page, table, 3 * len(search.measured))
    if not plan.table["low"].has_nulls():
        page.chart(Chart("batch", partial(_draw_batch, plan)), "Each row's estimate and 90% range.")


def _draw_batch(plan: Plan, axes: Axes) -> None:
    shown, first = plan.table.head(_CHARTED_ROWS), plan.outcomes
    places = np.arange(shown.height)
    axes.vlines(places, shown["low"], shown["high"], color=COLOURS[0], linewidth=1)
    axes.plot(places, shown["estimate"], "o", color=COLOURS[0])
    if len(plan.best_rows) and not first.binary:
        axes.axhline(
            first.values[plan.best_rows[0]], linestyle="--", color=GREY, label="best so far"
        )
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1))
    axes.set_xticks(
        places, map(str, shown["row"]), rotation=90 if shown.height > 6 else 0, fontsize="small"
    )
    axes.set(xlabel="row", ylabel="chance of yes" if first.binary else first.name[:30])


def _add_outlook(page: Page, plan: Plan, outlook: Outlook) -> None:
    outcomes, left = plan.outcomes, len(outlook.ahead)
    counted, tried, what = outcomes.binary, len(outcomes.tried), sum_unit(outcomes)
    text = "This is the model's own forecast, with an allowance for what it will yet learn."
    if outlook.ahead_range:
        low, high = (amount(end, left, counted) for end in outlook.ahead_range)
        between = f"{low} to {high} {what}" if counted else f"a {what} of {low} to {high}"
        text = f"The next {left:,} tries should give {between} (a rough 90% range). {text}"
    if not plan.budget_given:
        text += " No budget was given, so ten more batches are assumed."
    page.section("So far, and the rest of the budget", text)

    def draw_so_far(axes: Axes) -> None:
        sums = np.array([outlook.found, outlook.found_by_random])
        bars = axes.bar(["tried", "at random (estimated)"], sums / (1 if counted else tried), 0.6)
        bars[1].set_color(GREY)
        axes.bar_label(bars, [amount(total, tried, counted) for total in sums])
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
