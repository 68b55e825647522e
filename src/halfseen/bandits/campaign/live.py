"""A campaign as its users see it: ask, tell, change the arms, and look at the results."""

import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.campaign import arms as arm_list
from halfseen.bandits.campaign.arms import Arm, Names
from halfseen.bandits.campaign.forks import read_safely
from halfseen.bandits.campaign.learner import Learner
from halfseen.bandits.campaign.rewards import (
    Told,
    apply_rewards,
    one_reward,
    range_objection,
    table_of_rewards,
)
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.status import Status, read_log, read_status
from halfseen.bandits.campaign.store import (
    Store,
    check_log,
    first_record,
    last_ticket,
    now,
    record,
)
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.tables import as_table

MAX_BATCH = 1_000_000
_SEVERAL_NAMES = re.compile(r"(?i)[;|]|\.(csv|tsv|txt|xlsx|parquet)$")
_EXPORTED = {
    "ticket": pl.Int64,
    "arm": pl.String,
    "probability": pl.Float64,
    "reward": pl.Float64,
    "asked_at": pl.String,
    "told_at": pl.String,
}
# What reading a file raises when its tables hold what we never wrote.
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError, pl.exceptions.PolarsError)


class Decision(NamedTuple):
    ticket: int
    arm: str


class Campaign:
    """A live experiment in one file. `Campaign(path)` opens one; `Campaign.create` starts one.

    Each call is on the disk when it returns, or has changed nothing. Any number of threads and
    processes of one machine may use the file at once. `flush=False` doesn't wait for the disk:
    a killed process still loses nothing, but a power cut may lose the latest calls.
    """

    def __init__(self, path: str | Path, *, flush: bool = True) -> None:
        self._store = Store.open(path, flush)
        self._learner: Learner | None = None

    @classmethod
    def create(
        cls,
        path: str | Path,
        arms: Names | None = None,
        *,
        actions: Any = None,
        group: str | None = None,
        ignore: Names = (),
        intercept: bool = True,
        policy: str = "auto",
        rewards: str | None = None,
        sigma: float | None = None,
        horizon: int | None = None,
        random_state: int | None = 0,
    ) -> Self:
        """Start a K-armed campaign on the names `arms`, or a linear one on a table of `actions`.

        That table has a row for each arm: its name, then its features. With a `group` column of
        two labels the campaign is fair: rewards are taken to be biased by group.
        `rewards` is "bernoulli" (from 0 to 1; the default for `arms`), "gaussian" (any number),
        "poisson" or "exponential". `sigma` is a reward's standard deviation, if it is known.
        """
        if (arms is None) == (actions is None) or (arms is not None and (group or ignore)):
            raise InputError(
                "Give either the names of the arms (--arms), or a table of their features "
                "(--actions), which --group and --ignore refer to."
            )
        name_column = None
        if arms is not None:
            kind, first = "arms", [Arm(name) for name in arm_list.clean_names(arms)]
            if isinstance(arms, str) and len(first) == 1 and _SEVERAL_NAMES.search(arms):
                raise InputError(
                    f"{listing([arms])} would be the only arm. Put commas between the names, as "
                    "in a,b,c. A file of arms and their features goes in --actions."
                )
        else:
            table = arm_list.actions_table(actions)
            first, group, name_column = arm_list.first_actions(table, group, ignore)
            kind = "fair" if group else "linear"
        family = rewards or ("bernoulli" if kind == "arms" and sigma is None else "gaussian")
        seed = secrets.randbits(63) if random_state is None else random_state
        intercept = bool(intercept) and kind != "arms"
        settings = Settings(kind, policy, family, sigma, horizon, seed, group, intercept).checked()
        learner = Learner(settings, first)
        with Store.creating(path) as db:
            _write_setup(db, learner, "created", asdict(settings) | {"name_column": name_column})
        return cls(path)

    def ask(self, available: Names | None = None) -> Decision:
        """The arm to pull next, among the `available` ones, and the ticket to report it under."""
        return self._issue(1, available)[0]

    def ask_batch(self, size: int, available: Names | None = None) -> pl.DataFrame:
        """Several decisions at once: `ticket` and `arm`."""
        decisions = self._issue(checks.whole("The batch", size, 1, MAX_BATCH), available)
        return pl.DataFrame(decisions, {"ticket": pl.Int64, "arm": pl.String}, orient="row")

    def tell(self, ticket: int, reward: float | str) -> bool:
        """Record a reward, at any time. False if it was known; a different one is refused."""
        if isinstance(reward, str):
            told = read_safely(one_reward, ticket, reward)
        else:
            told = one_reward(ticket, reward)
        with self._writing() as (db, learner):
            return bool(apply_rewards(db, learner, [told], lambda _: str(self._store.path)))

    def tell_from(self, table: Any) -> pl.DataFrame:
        """Record every reward in the columns `ticket` and `reward` of a file or frame, or none.

        Rows with a blank reward are passed over. Returns the rewards that were new.
        """
        reports, places = read_safely(_read_rewards, table)
        with self._writing() as (db, learner):
            new = apply_rewards(db, learner, reports, places.__getitem__)
        blank = sum(told.reward is None for told in reports)
        known = len(reports) - len(new) - blank
        note(f"Rewards: {len(new):,} new, {known:,} known already, {blank:,} blank.")
        rows = [(ticket, reward) for ticket, (_, reward) in new.items()]
        return pl.DataFrame(rows, {"ticket": pl.Int64, "reward": pl.Float64}, orient="row")

    def add_arms(self, arms: Names | None = None, *, actions: Any = None) -> None:
        """New arms by name, or for a linear or fair campaign, as rows of `actions`.

        The name of a retired arm brings it back.
        """
        if (arms is None) == (actions is None):
            raise InputError("Give either names (--arms) or a table of features (--actions).")
        table = None if actions is None else arm_list.actions_table(actions)
        with self._writing() as (db, learner):
            settings, changed = learner.settings, list(learner.arms)
            if table is not None:
                if settings.kind == "arms":
                    raise InputError("The arms of this campaign have no features. Use --arms.")
                with self._reading():
                    names = first_record(db).get("name_column")
                changed = arm_list.more_actions(changed, table, settings.group, names)
            for name in [] if arms is None else arm_list.clean_names(arms):
                number = learner.numbers.get(arm_list.name_key(name))
                if number is not None and not changed[number].active:
                    changed[number] = replace(changed[number], active=True)
                elif number is None and settings.kind != "arms":
                    raise InputError(f"The new arm {name!r} needs features. Use --actions.")
                else:
                    changed.append(Arm(name))
            before = {arm.name for arm in learner.arms if arm.active}
            added = [arm.name for arm in changed if arm.active and arm.name not in before]
            self._change(db, settings, changed, "added", added)

    def retire_arms(self, arms: Names) -> None:
        """Stop choosing these arms. Their rewards, late ones too, stay in the log."""
        with self._writing() as (db, learner):
            changed = list(learner.arms)
            numbers = arm_list.find_arms(arms, learner.numbers, changed)
            for number in numbers:
                changed[number] = replace(changed[number], active=False)
            self._change(
                db, learner.settings, changed, "retired", [changed[n].name for n in numbers]
            )

    def configure(
        self,
        *,
        policy: str | None = None,
        rewards: str | None = None,
        sigma: float | None = None,
        horizon: int | None = None,
    ) -> None:
        """Change any of these settings. The policy learns again from the whole log."""
        wanted = {"policy": policy, "rewards": rewards, "sigma": sigma, "horizon": horizon}
        given: dict[str, Any] = {name: new for name, new in wanted.items() if new is not None}
        if not given:
            raise InputError("Give something to change: the policy, rewards, sigma or horizon.")
        with self._writing() as (db, learner):
            settings = replace(learner.settings, **given).checked()
            for extreme in db.execute("SELECT min(reward), max(reward) FROM decisions").fetchone():
                if extreme is not None and (objection := range_objection(settings, extreme)):
                    raise InputError(f"The log doesn't allow this: {objection}")
            self._change(db, settings, learner.arms, "configured", given)

    def status(self) -> Status:
        """Each arm's estimate and 95% interval, and for a fair campaign the bias."""
        with self._whole_log() as (db, settings, arms):
            return read_status(db, settings, arms)

    def export(self) -> pl.DataFrame:
        """Every decision: `ticket`, `arm`, `probability`, `reward`, `asked_at`, `told_at`."""
        with self._whole_log() as (db, _, arms):
            log = read_log(db, _EXPORTED)
            log["arm"] = [arms[number].name for number in log["arm"]]
            return pl.DataFrame(log, _EXPORTED)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _issue(self, size: int, available: Names | None) -> list[Decision]:
        with self._writing() as (db, learner):
            mask, first, time = learner.offered(available), last_ticket(db) + 1, now()
            if available is not None and mask is not None:
                record(db, "available", {"tickets": size, "arms": learner.names(mask)})
            choices = list(enumerate(learner.choose(first, size, mask), start=first))
            db.executemany(
                "INSERT INTO decisions (ticket, arm, probability, asked_at) VALUES (?, ?, ?, ?)",
                [(ticket, arm, chance, time) for ticket, (arm, chance) in choices],
            )
            learner.save(db)
        return [Decision(ticket, learner.arms[arm].name) for ticket, (arm, _) in choices]

    def _change(
        self, db: sqlite3.Connection, settings: Settings, arms: list[Arm], what: str, detail: object
    ) -> None:
        learner = Learner(replace(settings, revision=settings.revision + 1), arms)
        learner.load(db)
        _write_setup(db, learner, what, detail)
        self._learner = learner

    @contextmanager
    def _writing(self) -> Iterator[tuple[sqlite3.Connection, Learner]]:
        """A transaction, with the policy brought up to date if anyone else has written."""
        with self._store.transaction(write=True, on_failure=self._forget) as db:
            if self._store.was_changed(db) or self._learner is None:
                with self._reading():
                    settings = Settings.load(db)
                    if self._learner is None or self._learner.settings != settings:
                        self._learner = Learner(settings, arm_list.load_arms(db))
                    self._learner.load(db)
            yield db, self._learner

    @contextmanager
    def _whole_log(self) -> Iterator[tuple[sqlite3.Connection, Settings, list[Arm]]]:
        with self._store.transaction() as db, self._reading():
            settings, arms = Settings.load(db), arm_list.load_arms(db)
            check_log(db, len(arms), settings.reward_range)
            yield db, settings, arms

    def _forget(self) -> None:
        """The policy in memory may have moved on from what the file holds."""
        self._learner = None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _NONSENSE as error:
            raise self._store.damaged(str(error).partition("\n")[0]) from error


def _read_rewards(table: Any) -> tuple[list[Told], list[str]]:
    sheet = as_table(table)
    return table_of_rewards(sheet), [sheet.where(row) for row in range(len(sheet))]


def _write_setup(db: sqlite3.Connection, learner: Learner, what: str, detail: object) -> None:
    learner.settings.save(db)
    arm_list.save_arms(db, learner.arms)
    learner.save(db)
    record(db, what, detail)
