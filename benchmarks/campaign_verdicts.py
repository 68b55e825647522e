"""False winners, the users that a verdict takes, and what is lost meanwhile.

    python benchmarks/campaign_verdicts.py [--runs 200] [--through sums|batches|singles] [WORD ...]

The status is read at the end of every day. `sums` gives each day's tallies straight to the
campaign's own allocation and verdict. `batches` and `singles` go through a campaign file; with
batches it must give the very same results. Words choose among the cases.
"""

import argparse
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from halfseen.bandits import Campaign
from halfseen.bandits.campaign.choosers.base import draw
from halfseen.bandits.campaign.verdicts.allocation import make_plan, shares
from halfseen.bandits.campaign.verdicts.comparisons import ArmComparison
from halfseen.bandits.campaign.verdicts.periods import Tallies, lopsided_periods, period_of

START = datetime(2026, 1, 5, tzinfo=UTC)


class Case(NamedTuple):
    rates: np.ndarray  # a row for each day
    users: int  # a day
    goal: str
    lag: int = 0  # days until a failure is told


def cases():
    days = np.arange(14)
    trends = {
        "late": np.full(14, 0.05),
        "rising": np.linspace(0.04, 0.08, 14),
        "falling": np.linspace(0.08, 0.04, 14),
        "weekly": np.where(days % 7 < 5, 0.04, 0.08),
    }
    for goal in ("earn", "decide"):
        for arms in (2, 10):
            for name, trend in trends.items():
                users, lag = (1000, 7) if name == "late" else (3000, 0)
                rates = np.repeat(trend[:, None], arms, axis=1)
                yield f"identical {name} {arms}-arms {goal}", Case(rates, users, goal, lag)
        rising = np.repeat(np.linspace(0.04, 0.08, 84)[:, None], 2, axis=1)
        yield f"identical often {goal}", Case(rising, 500, goal)
        yield f"5-6 {goal}", Case(np.tile([0.05, 0.06], (20, 1)), 5000, goal)
        yield f"5-6 slowly {goal}", Case(np.tile([0.05, 0.06], (100, 1)), 1000, goal)
        yield f"5-6 late {goal}", Case(np.tile([0.05, 0.06], (20, 1)), 5000, goal, 7)
        yield f"one-of-ten {goal}", Case(np.tile([0.05] * 9 + [0.07], (20, 1)), 5000, goal)


def through_sums(case, seed, rng):
    """Yields each day's arms, and the winner at its end."""
    days, n_arms = case.rates.shape
    periods = period_of(np.arange(1, days * case.users + 1), n_arms).reshape(days, -1)
    asked, told = np.zeros((2, len(Tallies._fields), periods.max() + 1, n_arms))
    active, waiting, origin = np.ones(n_arms, bool), [], None

    def so_far(sums, day):
        return Tallies(*sums[:, : periods[day, -1] + 1])

    for day in range(days):
        chances = active / n_arms
        if origin is not None:
            plan = make_plan(
                so_far(asked, day - 1), so_far(told, day - 1), origin, active, case.goal
            )
            chances = shares(plan, active, case.goal)
        arms = np.array([arm for arm, _ in draw(seed, day * case.users + 1, case.users, chances)])
        rewards = 1.0 * (rng.random(case.users) < case.rates[day, arms])
        rows = np.array([periods[day], arms, 1 / chances[arms], rewards])
        waiting.append(rows[:, rewards == 0])
        due = [rows[:, rewards == 1], *([waiting[day - case.lag]] if day >= case.lag else [])]
        origin = 1.0
        for sums, (period, arm, weight, reward) in ((asked, rows), (told, np.hstack(due))):
            cells = period.astype(int), arm.astype(int)
            sums += Tallies.of(*cells, weight, reward - origin, sums.shape[1:])
        known = so_far(told, day)
        fair = ~lopsided_periods(so_far(asked, day).rewards.sum(axis=1), known, origin)
        verdict = ArmComparison(Tallies(*np.array(known) * fair[:, None]), case.goal).verdict(
            active
        )
        yield arms, verdict and verdict.winner


def through_file(case, seed, rng, singles, timed):
    days, n_arms = case.rates.shape
    with tempfile.TemporaryDirectory() as folder:
        path, waiting = Path(folder) / "c.db", []
        Campaign.create(path, range(n_arms), goal=case.goal, random_state=seed).close()
        with Campaign(path, flush=False) as live:
            for day in range(days):
                at = START + timedelta(days=day) if timed else None
                luck, tickets, arms = rng.random(case.users), [], []
                for value in luck if singles else ():
                    ticket, arm = live.ask(at=at)
                    tickets.append(ticket)
                    arms.append(int(arm))
                    if (won := value < case.rates[day, arms[-1]]) or not case.lag:
                        live.tell(ticket, won, at=at)
                if not singles:
                    batch = live.ask_batch(case.users, at=at)
                    tickets, arms = batch["ticket"], batch["arm"].cast(int)
                tickets, arms = np.array(tickets), np.array(arms)
                won = luck < case.rates[day, arms]
                waiting.append(tickets[~won])
                lost = waiting[day - case.lag] if day >= case.lag else tickets[:0]
                rewards = np.repeat([1, 0], [won.sum(), len(lost)])
                live.tell_from({"ticket": np.r_[tickets[won], lost], "reward": rewards}, at=at)
                winner = live.status(at=at).winner
                yield arms, winner and int(winner)


def run(case, seed, through, timed=True):
    """The first winner, the users by then, and the loss as a share of an even split's."""
    rng = np.random.default_rng(seed)
    days = through_sums(case, seed, rng)
    if through != "sums":
        days = through_file(case, seed, rng, through == "singles", timed)
    gaps = case.rates.max(axis=1, keepdims=True) - case.rates
    first, users, loss = None, np.inf, 0.0
    for day, (arms, winner) in enumerate(days):
        loss += gaps[day, arms].sum()
        if first is None and winner is not None:
            first, users = winner, (day + 1) * case.users
            if case.goal == "decide":
                break
    return first, users, loss / (case.users * gaps.mean(axis=1).sum() or 1)


def describe(case, results):
    winners, users, losses = zip(*results, strict=True)
    if not np.ptp(case.rates, axis=1).any():
        return f"a winner in {np.isfinite(users).sum()} of {len(users)}"
    wrong = sum(winner not in (None, case.rates[0].argmax()) for winner in winners)
    quartiles = np.quantile(users, [0.25, 0.5, 0.75], method="higher")
    text = "users {:,.0f} / {:,.0f} / {:,.0f}".format(*quartiles)
    text += f", decided in {np.isfinite(users).sum()} of {len(users)}, wrongly in {wrong}"
    if case.goal == "earn":
        return f"{text}, loss {np.mean(losses):.2f} of an even split's"
    return f"{text}, by 18,000 users in {np.sum(np.array(users) <= 18_000)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--through", choices=["sums", "batches", "singles"], default="sums")
    parser.add_argument("--untimed", action="store_true", help="pass no times to the campaign")
    arguments = parser.parse_args()
    for name, case in cases():
        if set(arguments.words) <= set(name.split()):
            seeds = range(arguments.runs)
            results = [run(case, seed, arguments.through, not arguments.untimed) for seed in seeds]
            text = describe(case, results)
            if arguments.through == "batches":
                same = sum(run(case, seed, "sums") == results[seed] for seed in seeds)
                text += f"; the same as from sums in {same}"
            print(f"{name}: {text}", flush=True)
