"""The longer of the things that a `Campaign` does, each as one transaction."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from halfseen.bandits.campaign import changes
from halfseen.bandits.campaign.arms import Arm, Names, more_actions
from halfseen.bandits.campaign.clock import stamp
from halfseen.bandits.campaign.foreign import Column, ForeignLog, add_log, read_foreign
from halfseen.bandits.campaign.forks import read_safely
from halfseen.bandits.campaign.rewards import Reports, Told, apply_rewards, read_reports, too_late
from halfseen.bandits.campaign.session import Session
from halfseen.bandits.campaign.settings import Settings, family_of
from halfseen.bandits.campaign.splits import Split
from halfseen.bandits.campaign.store import Store, first_record
from halfseen.bandits.campaign.users import context_names
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.tables import TableOptions
from halfseen.tables.cells import fold


def create(
    path: str | Path,
    settings: Settings,
    arms: list[Arm],
    name_column: str | None,
    log: ForeignLog | None = None,
) -> None:
    with Store.creating(path) as db:
        detail = settings.stored() | {"name_column": name_column}
        learner = changes.write_setup(db, settings, arms, "created", detail)
        if log is not None:
            add_log(db, learner, log, stamp(None))
            changes.write_setup(db, learner.settings, arms, None)


def import_log(
    path: str | Path,
    source: Any,
    columns: dict[str, Column],
    context: Names,
    seed: int | None,
    reading: TableOptions,
) -> None:
    if not Path(path).exists():
        log = read_safely(read_foreign, source, columns, context, reading)
        arms = [Arm(name) for name in log.names]
        settings = changes.blank_settings(arms, None, False, log.context, seed)
        control = next((name for name in log.names if fold(name) == "control"), None)
        settings = replace(settings, rewards=family_of(log.rewards), control=control)
        create(path, settings.checked(), arms, None, log)
        return
    session = Session(path, flush=True)
    with closing(session.store):
        own = session.settings.context
        if context and set(map(fold, context_names(context))) != set(map(fold, own)):
            raise InputError(
                f"The context of {path} is {listing(own) or 'empty'}, and can't change. Leave "
                f"{option('context')} out, or import into a new file."
            )
        log = read_safely(read_foreign, source, columns, own, reading)
        with session.writing() as (db, learner):
            add_log(db, learner, log, stamp(None))
            session.change(db, learner.settings, learner.arms, None)


def tell_one(session: Session, told: Told, now: str) -> list[int]:
    with session.writing() as (db, learner):
        new, late = apply_rewards(db, learner, Reports([told], str(session.store.path)), now)
    if late:
        raise InputError(too_late(learner.settings, late))
    return [reward.ticket for reward in new]


def tell_table(session: Session, table: Any, now: str, reading: TableOptions) -> pl.DataFrame:
    reports = read_reports(table, session.current_settings().window is not None, reading)
    with session.writing() as (db, learner):
        new, late = apply_rewards(db, learner, reports, now)
    blank = sum(told.reward is None for told in reports.told)
    known = len(reports.told) - len(new) - len(late) - blank
    note(f"Rewards: {len(new):,} new, {known:,} known already, {blank:,} blank.")
    if late:
        warn(too_late(learner.settings, late))
    columns = {"ticket": [told.ticket for told in new], "reward": [told.value for told in new]}
    return pl.DataFrame(columns, {"ticket": pl.Int64, "reward": pl.Float64})


def add_arms(
    session: Session, names: Names | None, actions: Any, split: Split | None, reading: TableOptions
) -> None:
    if (names is None) == (actions is None):
        raise InputError(
            f"Give either names ({option('arms')}) or a table of features ({option('actions')})."
        )
    with session.writing() as (db, learner):
        settings = learner.settings
        if names is not None:
            changed = changes.with_names(learner, names)
        elif settings.kind == "arms":
            raise InputError(f"The arms of this campaign have no features. Give {option('arms')}.")
        else:
            with session.store.reading():
                column = first_record(db).get("name_column")
            changed = read_safely(
                more_actions, actions, learner.arms, settings.group, column, reading
            )
        before = {arm.name for arm in learner.arms if arm.active}
        added = [arm.name for arm in changed if arm.active and arm.name not in before]
        session.change(
            db, changes.configured(settings, changed, {"split": split}), changed, "added", added
        )


def configure(session: Session, wanted: dict[str, Any]) -> None:
    given = {name: value for name, value in wanted.items() if value is not None}
    if not given:
        raise InputError(f"Give something to change: {', '.join(map(option, wanted))}.")
    with session.writing() as (db, learner):
        settings = changes.configured(learner.settings, learner.arms, given)
        changes.check_rewards(db, settings)
        session.change(db, settings, learner.arms, "configured", given)
