"""The calls of a `Campaign` that only read it: its status, its log, and other policies' worth."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from halfseen.bandits.campaign.assessment import read_decisions, read_status
from halfseen.bandits.campaign.clock import Moment, stamp
from halfseen.bandits.campaign.evaluation import Evaluation, evaluate
from halfseen.bandits.campaign.log import exported
from halfseen.bandits.campaign.session import Session
from halfseen.bandits.campaign.status import Status
from halfseen.bandits.campaign.targets import Rule
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable


class Results(Reportable):
    """Each call reads the whole log, as it stands at that moment."""

    _session: Session

    def status(self, *, at: Moment = None) -> Status:
        """Say whether an arm has won, by how much, and for whom. It may be read at any time.

        Parameters
        ----------
        at : datetime or str, optional
            The time by which windows have closed, if it is not now.

        Returns
        -------
        Status
        """
        now = stamp(at)
        with self._session.whole_log() as (db, settings, arms):
            return read_status(db, settings, arms, now)

    def evaluate(
        self, policy: Rule | Sequence[Rule] | None = None, *, at: Moment = None
    ) -> Evaluation:
        """Estimate what other policies would have earned from this campaign's users.

        Parameters
        ----------
        policy : str, mapping, callable or a list of them, optional
            As for `evaluate_log`.
        at : datetime or str, optional
            The time by which windows have closed, if it is not now.

        Returns
        -------
        Evaluation
        """
        now = stamp(at)
        with self._session.whole_log() as (db, settings, arms):
            decisions = read_decisions(db, settings, arms, now)
        return evaluate(decisions, policy)

    def export(self, *, at: Moment = None) -> pl.DataFrame:
        """Every decision and its reward.

        Parameters
        ----------
        at : datetime or str, optional
            The time by which windows have closed, if it is not now. Their rewards are 0.

        Returns
        -------
        polars.DataFrame
            `ticket`, `arm`, `probability`, `reward`, `asked_at` and `told_at`; then the hash of
            each `user` and the context, if the campaign has them.
        """
        now = stamp(at)
        with self._session.whole_log() as (db, settings, arms):
            return exported(db, settings, arms, now)

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts of the campaign as it stands now: the summary of its `status`."""
        return self.status().summary

    def _page(self) -> Page:
        return self.status()._page()

    def _repr_html_(self) -> str | None:
        return None if self._session.store.is_closed else self.status()._repr_html_()
