"""An open campaign file: transactions in which the learner agrees with the log."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from halfseen.bandits.campaign.arms import Arm, load_arms
from halfseen.bandits.campaign.asking import Request, issue, returning
from halfseen.bandits.campaign.changes import write_setup
from halfseen.bandits.campaign.learner import Learner
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.store import Store, check_log


class Session:
    def __init__(self, path: str | Path, flush: bool) -> None:
        self.store = Store.open(path, flush)
        self._learner: Learner | None = None

    @property
    def settings(self) -> Settings:
        """As last seen. A campaign's kind and the names of its context never change."""
        if (learner := self._learner) is not None:
            return learner.settings
        return self.current_settings()

    def current_settings(self) -> Settings:
        with self.store.transaction() as db, self.store.reading():
            return Settings.load(db)

    @contextmanager
    def writing(self) -> Iterator[tuple[sqlite3.Connection, Learner]]:
        """The learner is brought up to date if anyone else has written, and is saved at the end."""
        with self.store.transaction(write=True, on_failure=self._forget) as db:
            if self.store.was_changed(db) or self._learner is None:
                with self.store.reading():
                    self._learner = Learner.load(db, self._learner)
            changes = db.total_changes
            yield db, self._learner
            self._learner.save(db, only_if_new=db.total_changes == changes)

    @contextmanager
    def whole_log(self) -> Iterator[tuple[sqlite3.Connection, Settings, list[Arm]]]:
        with self.store.transaction() as db, self.store.reading():
            settings, arms = Settings.load(db), load_arms(db)
            check_log(db, len(arms), settings.reward_range)
            yield db, settings, arms

    def change(
        self,
        db: sqlite3.Connection,
        settings: Settings,
        arms: list[Arm],
        what: str | None,
        detail: object = None,
    ) -> None:
        self._learner = write_setup(db, settings, arms, what, detail)

    def issue(self, request: Request) -> list[tuple[int, str]]:
        """Each user's ticket and arm."""
        with self.writing() as (db, first):
            if known := returning(db, first, request):
                return known
            with self.store.reading():
                slow_work = first.chooser.prepare(db, len(request.contexts), request.time)
            if slow_work is None:
                return issue(db, first, request)
        with self.store.reading():
            finish = slow_work()
        with self.writing() as (db, learner):
            if learner is first:  # or else the arms or the log were changed meanwhile
                finish(db)
            return issue(db, learner, request)

    def _forget(self) -> None:
        """The learner in memory may have moved on from what the file holds."""
        self._learner = None
