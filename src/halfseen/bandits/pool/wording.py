"""Sums of outcomes as the reports show them: hits are counted, and numbers are averaged."""

from halfseen.bandits.pool.outcomes import Outcomes
from halfseen.report.text import format_cell


def sum_unit(outcomes: Outcomes) -> str:
    if outcomes.binary:
        return f"rows with {outcomes.name[:30]}" if outcomes.minimize else "hits"
    return f"mean {outcomes.name[:30]}"


def amount(total: float, tries: float, counted: bool) -> str:
    if counted:
        return f"{total:,.0f}" if total >= 10 or total % 1 == 0 else f"{total:.1f}"
    return format_cell(float(total / tries))
