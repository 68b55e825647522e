"""`halfseen campaign`: a live experiment in one file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import App, Parameter

from halfseen.bandits.campaign import Campaign, evaluate_log
from halfseen.bandits.campaign.store import is_database
from halfseen.cli.common import DEFAULTS, Common, deliver_result, running
from halfseen.cli.reading import AS_DECLARED, Reading
from halfseen.core.docstrings import help_from
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

campaign = App(name="campaign", help="Run a live experiment in one file.")

FromTable = Annotated[Path | None, Parameter(name="--from", allow_leading_hyphen=True)]
AnyText = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@campaign.command(sort_key=0)
@help_from(Campaign.create)
def new(
    file: Path,
    /,
    *,
    arms: str | None = None,
    actions: Path | None = None,
    group: str | None = None,
    ignore: list[str] | None = None,
    no_intercept: bool = False,
    goal: str = "earn",
    control: str | None = None,
    split: str | None = None,
    window: str | None = None,
    context: list[str] | None = None,
    policy: str = "auto",
    rewards: str | None = None,
    sigma: float | None = None,
    horizon: int | None = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Start a campaign.

    Parameters
    ----------
    file
        The campaign's file. It must not exist yet.
    no_intercept
        Don't add a constant feature.
    """
    with (
        running(common, [file, actions]),
        Campaign.create(
            file,
            arms,
            actions=actions,
            group=group,
            ignore=ignore or (),
            intercept=not no_intercept,
            goal=goal,
            control=control,
            split=split,
            window=window,
            context=",".join(context) if context else (),
            policy=policy,
            rewards=rewards,
            sigma=sigma,
            horizon=horizon,
            random_state=common.seed,
            **reading.options,
        ) as live,
    ):
        _show_status(common, live)


@campaign.command(sort_key=1)
@help_from(Campaign.ask, Campaign.ask_batch)
def ask(
    file: Path,
    /,
    *,
    batch: int | None = None,
    available: str | None = None,
    user: AnyText = None,
    context: list[str] | None = None,
    table: FromTable = None,
    at: str | None = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Get an arm and a ticket for each user.

    Parameters
    ----------
    batch
        How many decisions. Default: 1.
    """
    if context and "=" not in context[0]:
        raise InputError("--context takes names and values here, as in age=31,country=fr.")
    with _opened(file, common, table) as live:
        tickets = live.ask_batch(
            1 if batch is None and table is None else batch,
            available,
            user=None if user is None else [user],
            context=",".join(context) if context else None,
            table=table,
            at=at,
            **reading.options,
        )
        first = tickets["ticket"][0]
        if user is not None:
            tickets = tickets.drop("user")
        try:
            deliver_result(common, tickets, _Receipt(live, asked=len(tickets), first_ticket=first))
        except InputError as error:
            raise InputError(
                f"{error} The tickets from {first} on were issued; `campaign export` lists them."
            ) from error


@campaign.command(sort_key=2)
@help_from(Campaign.tell, Campaign.tell_from)
def tell(
    file: Path,
    /,
    *,
    ticket: int | None = None,
    user: AnyText = None,
    reward: AnyText = None,
    table: FromTable = None,
    at: str | None = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Record rewards, in any order. It is safe to repeat."""
    with _opened(file, common, table) as live:
        if table and ticket is None and user is None and reward is None:
            recorded = live.tell_from(table, at=at, **reading.options)["ticket"].to_list()
        elif not table and reward is not None:
            recorded = live._tell(ticket, reward, user, at)
            note("Recorded." if recorded else "This reward was known already.")
        else:
            raise InputError("Give either --reward with --ticket or --user, or --from TABLE.")
        result = pl.DataFrame({"ticket": recorded}, {"ticket": pl.Int64})
        deliver_result(common, result, _Receipt(live, recorded=len(recorded)))


@campaign.command(sort_key=3)
@help_from(Campaign.status)
def status(
    file: Path, /, *, segments: bool = False, at: str | None = None, common: Common = DEFAULTS
) -> None:
    """Say whether an arm has won, by how much, and for whom.

    Parameters
    ----------
    segments
        Write a row for each kind of user, and not for each arm.
    """
    with _opened(file, common) as live:
        _show_status(common, live, at, segments)


@campaign.command(sort_key=4)
@help_from(Campaign.export)
def export(file: Path, /, *, at: str | None = None, common: Common = DEFAULTS) -> None:
    """Write out every decision and its reward."""
    with _opened(file, common) as live:
        log = live.export(at=at)
        deliver_result(common, log, _Receipt(live, asked=log.height, told=log["reward"].count()))


@campaign.command(sort_key=5)
@help_from(Campaign.add_arms)
def add(
    file: Path,
    /,
    *,
    arms: str | None = None,
    actions: Path | None = None,
    split: str | None = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Add arms, or bring retired ones back."""
    with _opened(file, common, actions) as live:
        live.add_arms(arms, actions=actions, split=split, **reading.options)
        _show_status(common, live)


@campaign.command(sort_key=6)
@help_from(Campaign.retire_arms)
def retire(file: Path, /, *, arms: str, common: Common = DEFAULTS) -> None:
    """Stop choosing some arms. Their late rewards are still accepted."""
    with _opened(file, common) as live:
        live.retire_arms(arms)
        _show_status(common, live)


@campaign.command(name="set", sort_key=7)
@help_from(Campaign.create)
def configure(
    file: Path,
    /,
    *,
    goal: str | None = None,
    control: str | None = None,
    split: str | None = None,
    window: str | None = None,
    policy: str | None = None,
    rewards: str | None = None,
    sigma: float | None = None,
    horizon: int | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Change a setting given to new. The word none takes a split or a window away."""
    with _opened(file, common) as live:
        live.configure(
            goal=goal,
            control=control,
            split=split,
            window=window,
            policy=policy,
            rewards=rewards,
            sigma=sigma,
            horizon=horizon,
        )
        _show_status(common, live)


@campaign.command(name="import", sort_key=8)
@help_from(Campaign.import_log)
def import_log(
    file: Path,
    log: FromTable = None,
    *,
    arm: str | None = None,
    reward: str | None = None,
    probability: str | None = None,
    time: str | None = None,
    user: str | None = None,
    context: list[str] | None = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Start a campaign from another system's log, or add that log to one that exists."""
    if log is None:
        raise InputError("Give the log too, as in: campaign import test.db --from log.csv")
    with (
        running(common, [*_with_sidecars(file), log]),
        Campaign.import_log(
            file,
            log,
            arm=arm,
            reward=reward,
            probability=probability,
            time=time,
            user=user,
            context=",".join(context) if context else (),
            random_state=common.seed,
            **reading.options,
        ) as live,
    ):
        _show_status(common, live)


@campaign.command(sort_key=9)
@help_from(evaluate_log, Campaign.evaluate)
def evaluate(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    policy: list[str] | None = None,
    choice: str | None = None,
    arm: str | None = None,
    reward: str | None = None,
    probability: str | None = None,
    time: str | None = None,
    context: list[str] | None = None,
    at: str | None = None,
    reading: Reading = AS_DECLARED,
    common: Common = DEFAULTS,
) -> None:
    """Estimate from a log what other policies would have earned.

    Parameters
    ----------
    file
        A campaign, or a table with each decision's arm, probability and reward.
    """
    of_table: dict[str, Any] = {"choice": choice, "arm": arm, "reward": reward, "time": time}
    of_table |= {"probability": probability, "context": context, **reading.options}
    given = {name: value for name, value in of_table.items() if value is not None}
    with running(common, _with_sidecars(file)):
        if not is_database(file):
            result = evaluate_log(file, policy, random_state=common.seed, **given)
        elif given:
            raise InputError(f"{file} is a campaign, and --{next(iter(given))} is for a table.")
        else:
            with Campaign(file) as live:
                result = live.evaluate(policy, at=at)
        for sentence in result.findings():
            note(sentence)
        deliver_result(common, result.table, result)


class _Receipt(Reportable):
    """What a command did. Its report is the campaign's status, which is read only if wanted."""

    def __init__(self, live: Campaign, **facts: object) -> None:
        self._live, self._facts = live, facts

    @property
    def summary(self) -> dict[str, Any]:
        return self._facts

    def _page(self) -> Page:
        return self._live._page()


def _with_sidecars(file: Path) -> list[Path]:
    return [file, Path(f"{file}-wal"), Path(f"{file}-shm")]


@contextmanager
def _opened(file: Path, common: Common, source: Path | None = None) -> Iterator[Campaign]:
    with running(common, [*_with_sidecars(file), source]), Campaign(file) as live:
        yield live


def _show_status(
    common: Common, live: Campaign, at: str | None = None, by_segment: bool = False
) -> None:
    current = live.status(at=at)
    table = current.segments if by_segment else current.table
    if table is None:
        raise InputError("--segments needs a campaign that was started with --context.")
    for sentence in current.findings():
        note(sentence)
    deliver_result(common, table, current)
