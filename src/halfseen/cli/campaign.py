"""`halfseen campaign`: a live experiment in one file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import App, Parameter

from halfseen.bandits.campaign import Campaign, Status
from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.core.errors import InputError
from halfseen.core.notes import note

campaign = App(name="campaign", help="Run a live experiment in one file.")


@campaign.command(sort_key=0)
def new(
    file: Path,
    /,
    *,
    arms: str | None = None,
    actions: Path | None = None,
    group: str | None = None,
    ignore: list[str] | None = None,
    no_intercept: bool = False,
    policy: str = "auto",
    rewards: str | None = None,
    sigma: float | None = None,
    horizon: int | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Start a campaign.

    Parameters
    ----------
    file
        The campaign's file. It must not exist yet.
    arms
        The names of the arms, between commas.
    actions
        For a linear or fair campaign: a table with each arm's name and features.
    group
        The column of two groups, between which rewards may be biased. Default: group.
    ignore
        Columns of the actions that are not features, between commas.
    no_intercept
        Don't add a constant feature.
    policy
        auto, or a policy's name: thompson, klucb, random, oful, fair-phased-elimination, ...
    rewards
        bernoulli (0 to 1; default with --arms), gaussian (any number), poisson or exponential.
    sigma
        The standard deviation of a reward, if it is known.
    horizon
        How many decisions are planned, for the policies that need to know.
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
            policy=policy,
            rewards=rewards,
            sigma=sigma,
            horizon=horizon,
            random_state=common.seed,
        ) as live,
    ):
        _show_status(common, live)


@campaign.command(sort_key=1)
def ask(
    file: Path, /, *, batch: int = 1, available: str | None = None, common: Common = DEFAULTS
) -> None:
    """Get the next arms to pull, each with a ticket.

    Parameters
    ----------
    batch
        How many decisions.
    available
        Choose only among these arms, between commas.
    """
    with _opened(file, common) as live:
        tickets = live.ask_batch(batch, available)
        first = tickets["ticket"][0]
        try:
            _deliver(common, live, tickets, {"asked": batch, "first_ticket": first})
        except InputError as error:
            raise InputError(
                f"{error} The tickets from {first} on were issued; `campaign export` lists them."
            ) from error


@campaign.command(sort_key=2)
def tell(
    file: Path,
    /,
    *,
    ticket: int | None = None,
    reward: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    table: Annotated[Path | None, Parameter(name="--from")] = None,
    common: Common = DEFAULTS,
) -> None:
    """Record rewards, in any order. It is safe to repeat.

    Parameters
    ----------
    ticket
        The ticket that ask gave.
    reward
        A number, or yes or no.
    table
        A table with the columns ticket and reward. If one row is bad, none is recorded.
    """
    with _opened(file, common, table) as live:
        if table and ticket is None and reward is None:
            recorded = live.tell_from(table)["ticket"].to_list()
        elif not table and ticket is not None and reward is not None:
            recorded = [ticket] if live.tell(ticket, reward) else []
            note("Recorded." if recorded else "This reward was known already.")
        else:
            raise InputError("Give either --ticket and --reward, or --from TABLE.")
        result = pl.DataFrame({"ticket": recorded}, {"ticket": pl.Int64})
        _deliver(common, live, result, {"recorded": len(recorded)})


@campaign.command(sort_key=3)
def status(file: Path, /, *, common: Common = DEFAULTS) -> None:
    """Show each arm's estimate and interval."""
    with _opened(file, common) as live:
        _show_status(common, live)


@campaign.command(sort_key=4)
def export(file: Path, /, *, common: Common = DEFAULTS) -> None:
    """Write out every decision and its reward."""
    with _opened(file, common) as live:
        log = live.export()
        _deliver(common, live, log, {"asked": log.height, "told": log["reward"].count()})


@campaign.command(sort_key=5)
def add(
    file: Path,
    /,
    *,
    arms: str | None = None,
    actions: Path | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Add arms, or bring retired ones back.

    Parameters
    ----------
    arms
        Their names, between commas.
    actions
        For a linear or fair campaign: a table of the new arms, with the same columns as the first.
    """
    with _opened(file, common, actions) as live:
        live.add_arms(arms, actions=actions)
        _show_status(common, live)


@campaign.command(sort_key=6)
def retire(file: Path, /, *, arms: str, common: Common = DEFAULTS) -> None:
    """Stop choosing some arms. Their late rewards are still accepted.

    Parameters
    ----------
    arms
        Their names, between commas.
    """
    with _opened(file, common) as live:
        live.retire_arms(arms)
        _show_status(common, live)


@campaign.command(name="set", sort_key=7)
def configure(
    file: Path,
    /,
    *,
    policy: str | None = None,
    rewards: str | None = None,
    sigma: float | None = None,
    horizon: int | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Change a setting given to new. The policy learns again from the log."""
    with _opened(file, common) as live:
        live.configure(policy=policy, rewards=rewards, sigma=sigma, horizon=horizon)
        _show_status(common, live)


@contextmanager
def _opened(file: Path, common: Common, source: Path | None = None) -> Iterator[Campaign]:
    sidecars = [Path(f"{file}-wal"), Path(f"{file}-shm")]
    with running(common, [file, source, *sidecars]), Campaign(file) as live:
        yield live


def _deliver(
    common: Common, live: Campaign, table: pl.DataFrame, summary: Mapping[str, Any]
) -> None:
    deliver(common, table, summary, lambda: _report(live.status()))


def _show_status(common: Common, live: Campaign) -> None:
    current = live.status()
    for sentence in current.findings():
        note(sentence)
    deliver(common, current.table, current.summary(), lambda: _report(current))


def _report(current: Status) -> str:
    from halfseen.bandits.campaign.report import campaign_report  # matplotlib is slow to import

    return campaign_report(current)
