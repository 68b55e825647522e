"""A campaign as its users see it: ask, tell, change the arms, and look at the results."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple, Self, Unpack

import polars as pl

from halfseen.bandits.campaign import arms as arm_list
from halfseen.bandits.campaign import changes, operations
from halfseen.bandits.campaign.arms import Names
from halfseen.bandits.campaign.asking import batch_request, single_request
from halfseen.bandits.campaign.clock import Moment, stamp
from halfseen.bandits.campaign.foreign import Column
from halfseen.bandits.campaign.results import Results
from halfseen.bandits.campaign.rewards import one_reward
from halfseen.bandits.campaign.session import Session
from halfseen.bandits.campaign.splits import Split
from halfseen.tables import TableOptions


class Decision(NamedTuple):
    ticket: int
    arm: str


class Campaign(Results):
    """A live experiment in one file. `Campaign(path)` opens one; `Campaign.create` starts one.

    Each call is on the disk when it returns, or has changed nothing. Any number of threads and
    processes of one machine may use the file at once, and a forked process may go on using the
    campaign that it inherited. `summary`, `plot` and `report` show its `status` at that moment.

    Parameters
    ----------
    path : str or Path
        The campaign's file.
    flush : bool
        False doesn't wait for the disk. A killed process still loses nothing, but a power cut may
        lose the latest calls.

    Examples
    --------
    >>> with hs.bandits.Campaign.create("buttons.db", ["red", "green"]) as campaign:
    ...     ticket, arm = campaign.ask()
    ...     campaign.tell(ticket, 1)
    True
    """

    def __init__(self, path: str | Path, *, flush: bool = True) -> None:
        self._session = Session(path, flush)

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
        goal: str = "earn",
        control: str | None = None,
        split: Split | None = None,
        window: timedelta | str | None = None,
        context: Names = (),
        policy: str = "auto",
        rewards: str | None = None,
        sigma: float | None = None,
        horizon: int | None = None,
        random_state: int | None = 0,
        **reading: Unpack[TableOptions],
    ) -> Self:
        """Start a campaign.

        Parameters
        ----------
        path : str or Path
            The campaign's file. It must not exist yet.
        arms : str or list of str
            The names of the arms. Weights given with them, as in a=0.9,b=0.1, are a split.
        actions : path or frame
            For a linear or fair campaign: a table with each arm's name and features.
        group : str, optional
            The column of two groups, between which rewards may be biased. Default: group.
        ignore : str or list of str
            Columns of the actions that are not features.
        intercept : bool
            Add a constant feature.
        goal : str
            earn gives most users the leading arm; decide reaches a verdict soonest.
        control : str, optional
            The arm that lifts are measured from. Default: the first.
        split : str or mapping, optional
            Fixed shares of the users, as in a=0.9,b=0.1.
        window : str or timedelta, optional
            How long a reward may take, as in 7d or 12h. After that an untold ticket counts as 0.
        context : str or list of str
            The names of the numbers and categories that are known about each user.
        policy : str
            auto, or a policy's name: thompson, klucb, random, oful, fair-phased-elimination, ...
        rewards : str, optional
            bernoulli (0 to 1; the default for named arms), gaussian (any number), poisson or
            exponential.
        sigma : float, optional
            The standard deviation of a reward, if it is known.
        horizon : int, optional
            How many decisions are planned, for the policies that need to know.
        random_state : int or None
            The seed of the choices.
        **reading
            How to read the table of actions, as for `read_table`.

        Returns
        -------
        Campaign
        """
        first, split, group, names = changes.first_arms(
            arms, split, actions, group, ignore, reading
        )
        if rewards is None and sigma is not None:
            rewards = "gaussian"
        given: dict[str, Any] = {"goal": goal, "control": control, "split": split, "window": window}
        given |= {"policy": policy, "rewards": rewards, "sigma": sigma, "horizon": horizon}
        blank = changes.blank_settings(first, group, intercept, context, random_state)
        operations.create(path, changes.configured(blank, first, given), first, names)
        return cls(path)

    @classmethod
    def import_log(
        cls,
        path: str | Path,
        log: Any,
        *,
        arm: Column = None,
        reward: Column = None,
        probability: Column = None,
        time: Column = None,
        user: Column = None,
        context: Names = (),
        random_state: int | None = 0,
        **reading: Unpack[TableOptions],
    ) -> Self:
        """Start a campaign from another system's log, or add that log to one that exists.

        Parameters
        ----------
        path : str or Path
            The campaign's file.
        log : path, frame or mapping
            A table with a row for each decision. If one row is bad, none is imported.
        arm, reward, probability, time, user : str, optional
            The column of that meaning, if its title is not a usual one; none to do without.
        context : str or list of str
            The columns that describe the users.
        random_state : int or None
            The seed of a new campaign.
        **reading
            How to read the table, as for `read_table`.

        Returns
        -------
        Campaign
        """
        columns = {"arm": arm, "reward": reward, "probability": probability}
        columns |= {"time": time, "user": user}
        operations.import_log(path, log, columns, context, random_state, reading)
        return cls(path)

    def ask(
        self,
        available: Names | None = None,
        *,
        user: Any = None,
        context: Any = None,
        at: Moment = None,
    ) -> Decision:
        """Choose an arm for one user.

        Parameters
        ----------
        available : str or list of str, optional
            Choose only among these arms.
        user : str or int, optional
            The user's key. The same key gets the same ticket and arm. Only a hash is stored.
        context : mapping, list or str, optional
            What is known about the user, as in age=31,country=fr.
        at : datetime or str, optional
            The time, if it is not now, as in 2026-03-01T12:00Z. Without a zone it is local.

        Returns
        -------
        Decision
            The `ticket` to report the reward under, and the `arm`.
        """
        request = single_request(self._session.settings, user, context, available, stamp(at))
        return Decision(*self._session.issue(request)[0])

    def ask_batch(
        self,
        size: int | None = None,
        available: Names | None = None,
        *,
        user: Iterable[Any] | None = None,
        context: Any = None,
        table: Any = None,
        at: Moment = None,
        **reading: Unpack[TableOptions],
    ) -> pl.DataFrame:
        """Choose arms for several users at once.

        Parameters
        ----------
        size : int, optional
            How many decisions, unless the users or their contexts say so.
        available : str or list of str, optional
            Choose only among these arms.
        user : list, optional
            The key of each user.
        context : frame, path, list or mapping, optional
            A row for each user, or one context for them all.
        table : path or frame, optional
            A table of the users, with a column user, the columns of the context, or both.
        at : datetime or str, optional
            The time, if it is not now.
        **reading
            How to read the table, as for `read_table`.

        Returns
        -------
        polars.DataFrame
            `ticket` and `arm` in the users' order, and `user` if they have keys.
        """
        settings = self._session.settings
        request = batch_request(settings, size, user, context, table, available, stamp(at), reading)
        tickets, arms = zip(*self._session.issue(request), strict=True)
        keys = {} if request.keys is None else {"user": request.keys}
        return pl.DataFrame({"ticket": tickets, "arm": arms} | keys)

    def tell(
        self,
        ticket: int | None = None,
        reward: float | str | None = None,
        *,
        user: Any = None,
        at: Moment = None,
    ) -> bool:
        """Record a reward, in any order. It is safe to repeat; a different reward is refused.

        Parameters
        ----------
        ticket : int
            The ticket that ask gave.
        reward : float, bool or str
            A number, or yes or no. One that comes after its window has closed is refused.
        user : str or int, optional
            The user's key, in place of the ticket.
        at : datetime or str, optional
            When the reward came, if not now.

        Returns
        -------
        bool
            False if the reward was known already.
        """
        return bool(self._tell(ticket, reward, user, at))

    def tell_from(
        self, table: Any, *, at: Moment = None, **reading: Unpack[TableOptions]
    ) -> pl.DataFrame:
        """Record every reward in a table, or none if one row is bad.

        Parameters
        ----------
        table : path, frame or mapping
            A table with the columns ticket (or user) and reward. Blank rewards are passed over.
        at : datetime or str, optional
            When the rewards came, if not now. A column told_at gives each row its own time.
        **reading
            How to read the table, as for `read_table`.

        Returns
        -------
        polars.DataFrame
            The `ticket` and the `reward` of those that were new.
        """
        return operations.tell_table(self._session, table, stamp(at), reading)

    def add_arms(
        self,
        arms: Names | None = None,
        *,
        actions: Any = None,
        split: Split | None = None,
        **reading: Unpack[TableOptions],
    ) -> None:
        """Add arms, or bring retired ones back.

        Parameters
        ----------
        arms : str or list of str
            Their names.
        actions : path or frame
            For a linear or fair campaign: a table of the new arms, with the columns of the first.
        split : str or mapping, optional
            For a campaign with fixed shares: every arm's share from now on.
        **reading
            How to read the table of actions, as for `read_table`.
        """
        operations.add_arms(self._session, arms, actions, split, reading)

    def retire_arms(self, arms: Names) -> None:
        """Stop choosing some arms. Their late rewards are still accepted.

        Parameters
        ----------
        arms : str or list of str
            Their names.
        """
        with self._session.writing() as (db, learner):
            changed = list(learner.arms)
            numbers = arm_list.find_arms(arms, learner.numbers, changed)
            for number in numbers:
                changed[number] = replace(changed[number], active=False)
            names = [changed[number].name for number in numbers]
            self._session.change(db, learner.settings, changed, "retired", names)

    def configure(
        self,
        *,
        goal: str | None = None,
        control: str | None = None,
        split: Split | None = None,
        window: timedelta | str | None = None,
        policy: str | None = None,
        rewards: str | None = None,
        sigma: float | None = None,
        horizon: int | None = None,
    ) -> None:
        """Change any of these settings. The policy learns again from the whole log.

        Parameters
        ----------
        goal, control, split, window, policy, rewards, sigma, horizon : optional
            As for `create`. The word none takes a split or a window away.
        """
        given: dict[str, Any] = {"goal": goal, "control": control, "split": split, "window": window}
        given |= {"policy": policy, "rewards": rewards, "sigma": sigma, "horizon": horizon}
        operations.configure(self._session, given)

    def close(self) -> None:
        """Close the file. A `with` block does this at its end."""
        self._session.store.close()

    def _tell(self, ticket: Any, reward: Any, user: Any, at: Moment) -> list[int]:
        """The ticket, if its reward was new."""
        return operations.tell_one(self._session, one_reward(ticket, user, reward), stamp(at))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
