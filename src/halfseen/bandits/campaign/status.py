"""Where a campaign stands, in figures and in sentences."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from halfseen.bandits.campaign.clock import spoken
from halfseen.bandits.campaign.report import status_page
from halfseen.bandits.campaign.settings import Settings
from halfseen.core.errors import listing
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

_MOST_CLAIMS = 12  # sentences about segments
_MOST_NAMED = 4  # rivals, or segments of one arm, in a sentence


class Bias(NamedTuple):
    """Rewards overrate the group `favoured_if_positive` by `estimate`, and underrate the other."""

    estimate: float
    stderr: float
    low: float
    high: float
    favoured_if_positive: str
    other: str


@dataclass(frozen=True)
class Status(Reportable):
    """Where a campaign stands, as `Campaign.status` returns it.

    Attributes
    ----------
    winner : str or None
        The arm that has beaten every other active arm. The chance that a campaign ever names one
        that is not the best is at most 5%, however often you look.
    leader : str or None
        The active arm that is ahead so far.
    rivals : list of str
        The other active arms that may still be better, likeliest first.
    table : polars.DataFrame
        A row for each arm: its counts; its mean reward (`estimate`, `low`, `high`); how much more
        it pays than the control (`lift`, `lift_low`, `lift_high`, `relative_lift`); `chance_best`.
    control : str
        The arm that lifts are measured from.
    users_needed : int or None
        About how many more rewards a verdict takes, if the differences are as they look now.
    held_back : int
        The rewards that don't count yet, because others of the same period are still to come.
    warnings : list of str
        What is wrong with the traffic, or with how rewards are told.
    bias : Bias or None
        In a fair campaign, how far rewards overrate one group: `estimate`, `low` and `high`.
    segments : polars.DataFrame or None
        With a context, the `leader` and the `winner` for each kind of user.
    periods : polars.DataFrame
        How often each arm was given, in runs of tickets.
    settings
        What the campaign was set up to do.

    Examples
    --------
    >>> with hs.bandits.Campaign.create("status.db", "old,new") as campaign:
    ...     for _ in range(200):
    ...         ticket, arm = campaign.ask()
    ...         _ = campaign.tell(ticket, arm == "new" and ticket % 3 > 0)
    ...     status = campaign.status()
    >>> status.winner, status.control
    ('new', 'old')
    """

    winner: str | None
    leader: str | None
    rivals: list[str]
    table: pl.DataFrame
    control: str
    users_needed: int | None
    held_back: int
    warnings: list[str]
    bias: Bias | None
    segments: pl.DataFrame | None
    periods: pl.DataFrame = field(repr=False)
    settings: Settings = field(repr=False)

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts as a dict of plain values, as the command's summary file holds them."""
        settings, bias = self.settings, self.bias._asdict() if self.bias else {}
        unknown = [name for name, x in bias.items() if isinstance(x, float) and math.isnan(x)]
        return {
            "winner": self.winner,
            "leader": self.leader,
            "rivals": self.rivals,
            "control": self.control,
            "users_needed": self.users_needed,
            **{name: int(self.table[name].sum()) for name in ("asked", "told", "pending")},
            "held_back": self.held_back,
            "warnings": self.warnings,
            "kind": settings.kind,
            "policy": settings.policy,
            "goal": settings.goal,
            "rewards": settings.rewards,
            "split": settings.split,
            "window_seconds": settings.window,
            "context": settings.context,
            "bias": bias | dict.fromkeys(unknown) or None,
            "arms": self.table.to_dicts(),
            "segments": None if self.segments is None else self.segments.to_dicts(),
        }

    def findings(self) -> list[str]:
        """Where the campaign stands, in a few sentences.

        Returns
        -------
        list of str
        """
        return [self._overview(), *self._answer(), *self._caveats(), *self._bias()]

    def _page(self) -> Page:
        answer = " ".join([*self._answer(), *self._bias()])
        figures = self._figures()
        texts = answer, self._caveats(), self._overview()
        return status_page(*texts, figures, self.table, self.control, self.periods, self.segments)

    def _overview(self) -> str:
        settings = self.settings
        kind = "K-armed" if settings.kind == "arms" else settings.kind
        rule = (
            f"the goal {settings.goal}"
            if settings.policy == "auto"
            else f"the policy {settings.policy}"
        )
        window = f", with a window of {spoken(settings.window)}" if settings.window else ""
        return (
            f"A {kind} campaign with {'a fixed split' if settings.split else rule} and "
            f"{settings.rewards} rewards{window}: {self.table['asked'].sum():,} decisions, "
            f"{self.table['told'].sum():,} rewards."
        )

    def _answer(self) -> list[str]:
        if self.leader is None:
            return ["No winner yet."]
        overall = " over all users" if self.settings.context else ""
        if self.winner is not None:
            found = [f"{self.winner!r} is the winner{overall}: it beats every other active arm."]
        elif not self.rivals:
            found = [f"{self.leader!r} is the only active arm."]
        else:
            many = len(self.rivals) > _MOST_NAMED
            named = f"{len(self.rivals):,} arms" if many else listing(self.rivals)
            found = [f"No winner yet{overall}: {self.leader!r} leads, but is not clear of {named}."]
            if self.users_needed:
                found.append(
                    f"If its lead is real, it takes about {self.users_needed:,} more users."
                )
        if (row := self._challenger()) is not None:
            share = "" if row["relative_lift"] is None else f", or {row['relative_lift']:+.1%}"
            found.append(
                f"The lift of {row['arm']!r} over {self.control!r} is {row['lift']:+.3g} "
                f"({row['lift_low']:+.3g} to {row['lift_high']:+.3g}){share}."
            )
        return [*self._for_whom(), *found]

    def _challenger(self) -> dict[str, Any] | None:
        """The leader's row; or if the control leads, that of the best other arm."""
        rows = [
            row for row in self.table.to_dicts() if row["active"] and row["lift_low"] is not None
        ]
        return max(rows, key=lambda row: (row["arm"] == self.leader, row["lift"]), default=None)

    def _for_whom(self) -> list[str]:
        """The segments that an arm has won, and those where it is at least half way there."""
        rows = [] if self.segments is None else self.segments.to_dicts()
        claims: dict[str, list[str]] = {}
        for row in sorted(rows, key=lambda row: -row["low"]):
            if row["winner"] or row["lead"] > -row["low"]:
                verb = "wins" if row["winner"] else "leads, but has not won yet,"
                segments = claims.setdefault(f"{row['leader']!r} {verb}", [])
                segments.append(f"where {row['column']} is {row['value']}")
        if rows and not claims:
            return ["No arm stands out for any kind of user yet."]
        found = []
        for claim, segments in list(claims.items())[:_MOST_CLAIMS]:
            if more := len(segments[_MOST_NAMED:]):
                segments[_MOST_NAMED:] = [f"and in {more:,} more"]
            found.append(f"{claim} {'; '.join(segments)}.")
        return found

    def _caveats(self) -> list[str]:
        found = list(self.warnings)
        if self.held_back:
            reason = "windows are open" if self.settings.window else "other rewards are missing"
            found.append(f"{self.held_back:,} rewards don't count yet: in their periods, {reason}.")
        rows = [
            row for row in self.table.to_dicts() if row["active"] and row["estimate"] is not None
        ]
        top = max(rows, key=lambda row: row["estimate"], default=None)
        if top and self.winner and top["arm"] != self.winner:
            found.append(
                f"{top['arm']!r} has the highest estimate only because it was given at better "
                "times. The verdict and the lifts compare arms within the same period."
            )
        return found

    def _bias(self) -> list[str]:
        if (bias := self.bias) is None:
            return []
        if math.isnan(bias.low):
            return ["The rewards so far are too few to measure the bias."]
        side = 1 if bias.estimate >= 0 else -1
        over, under = (bias.favoured_if_positive, bias.other)[::side]
        low, high = sorted((side * bias.low, side * bias.high))
        found = [
            f"Estimated bias: rewards overrate group {over!r} by {abs(bias.estimate):.3g} "
            f"({low:.3g} to {high:.3g}) and underrate {under!r} by as much."
        ]
        return [*found, "So far this can't be told from no bias at all."] if low <= 0 else found

    def _figures(self) -> list[tuple[str, str]]:
        figures = [(self.winner, "wins") if self.winner else ("Not yet", "a winner")]
        if (row := self._challenger()) is not None:
            share = row["relative_lift"]
            lift = f"{row['lift']:+.3g}" if share is None else f"{share:+.1%}"
            figures.append((lift, f"{row['arm']} over {self.control}"))
        if self.users_needed:
            figures.append((f"{self.users_needed:,}", "more users, roughly"))
        if (bias := self.bias) and not math.isnan(bias.high):
            favoured = bias.favoured_if_positive if bias.estimate >= 0 else bias.other
            margin = f"± {bias.high - bias.estimate:.3g}"
            figures.append((f"{abs(bias.estimate):.3g}", f"bias in favour of {favoured}, {margin}"))
        return [*figures, (f"{self.table['asked'].sum():,}", "decisions")]
