"""What other policies would have earned, estimated from a log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.campaign import targets
from halfseen.bandits.campaign.arms import Arm, Names, numbered
from halfseen.bandits.campaign.foreign import Column, read_foreign
from halfseen.bandits.campaign.forks import read_safely
from halfseen.bandits.campaign.report import evaluation_page
from halfseen.bandits.campaign.settings import Settings, family_of
from halfseen.bandits.campaign.targets import Decisions, Rule, Target
from halfseen.bandits.campaign.verdicts import off_policy
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.core.parallel import serial_blas
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable
from halfseen.tables import TableOptions

_MOST_CELLS = 200_000_000  # users times policies, all of whose weights are held at once
_COLUMNS = {
    "policy": pl.String,
    **dict.fromkeys(["estimate", "low", "high"], pl.Float64),
    **dict.fromkeys(["weighted", "weighted_low", "weighted_high"], pl.Float64),
    "effective_users": pl.Int64,
    "cannot_tell": pl.String,
}


@dataclass(frozen=True)
class Evaluation(Reportable):
    """What other policies would have earned, as `evaluate_log` and `Campaign.evaluate` return it.

    Attributes
    ----------
    table : polars.DataFrame
        A row for each policy. `estimate`, `low` and `high` are its doubly robust mean reward with
        a 95% interval, and `weighted` is the estimate without a model. Where the log can't tell,
        they are blank and `cannot_tell` says why.
    logged : float
        The mean reward of the log itself.
    users : int
        The number of decisions that have a reward.

    Examples
    --------
    >>> log = {"arm": ["a", "b"] * 100, "reward": [1, 0, 1, 1] * 50, "probability": [0.5] * 200}
    >>> hs.bandits.evaluate_log(log, "b").logged
    0.75
    """

    table: pl.DataFrame
    logged: float
    users: int

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts as a dict of plain values, as the command's summary file holds them."""
        return {"users": self.users, "logged": self.logged, "policies": self.table.to_dicts()}

    def findings(self) -> list[str]:
        """The result in a few sentences.

        Returns
        -------
        list of str
        """
        rows = self.table.to_dicts()
        known = [row for row in rows if row["cannot_tell"] is None]
        found = [f"The log earned {self.logged:.3g} a user, over {self.users:,} users."]
        if known:
            best = max(known, key=lambda row: row["estimate"])
            found.append(
                f"{best['policy']!r} would have earned {best['estimate']:.3g} "
                f"({best['low']:.3g} to {best['high']:.3g})."
            )
        if len(known) > 1:
            found.append(f"It is the highest of {len(known):,} estimates, so it may flatter.")
        if unknown := [row for row in rows if row["cannot_tell"]]:
            others = f", nor for {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
            name, why = unknown[0]["policy"], unknown[0]["cannot_tell"]
            found.append(f"The log can't tell for {name!r} ({why}){others}.")
        return found

    def _page(self) -> Page:
        return evaluation_page(self.findings(), self.table, self.logged)


def evaluate_log(
    log: Any,
    policy: Rule | Sequence[Rule] | None = None,
    *,
    choice: Column = None,
    arm: Column = None,
    reward: Column = None,
    probability: Column = None,
    time: Column = None,
    context: Names = (),
    random_state: int | None = 0,
    **reading: Unpack[TableOptions],
) -> Evaluation:
    """Estimate what other policies would have earned, from a table of past decisions.

    Parameters
    ----------
    log : path, frame or mapping
        A row for each decision: its arm, the probability that the arm had, and its reward.
    policy : str, mapping, callable or a list of them, optional
        An arm's name, to give it to everyone; shares such as a=0.9,b=0.1; random; learned, for the
        best arm by a model of the earlier users; or a policy's name, such as thompson. In Python
        it may be a function from a user's context to an arm. By default: random, learned, and
        each arm.
    choice : str, optional
        A column that names the arm which your own policy would have chosen.
    arm, reward, probability, time : str, optional
        The column of that meaning, if its title is not a usual one.
    context : str or list of str
        The columns that describe the users.
    random_state : int or None
        The seed of a policy that is replayed.
    **reading
        How to read the table, as for `read_table`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> log = {"arm": ["a", "b"] * 100, "reward": [1, 0, 1, 1] * 50, "probability": [0.5] * 200}
    >>> hs.bandits.evaluate_log(log, ["a", "b"]).table["weighted"].to_list()
    [1.0, 0.5]
    """
    columns = {"arm": arm, "reward": reward, "probability": probability, "time": time}
    found = read_safely(
        read_foreign, log, columns | {"choice": choice, "user": "none"}, context, reading
    )
    rows = np.flatnonzero(~np.isnan(found.rewards))
    if blank := len(found.rewards) - len(rows):
        note(f"Left out {blank:,} decisions with a blank reward. If they are failures, write 0.")
    arms = [Arm(name) for name in found.names]
    known = numbered(arms)
    # An arm that the log never gave is no mistake: the answer is that the log can't tell.
    arms += [Arm(name) for key, name in targets.by_key(found.choices).items() if key not in known]
    settings = Settings(
        kind="arms",
        rewards=family_of(found.rewards),
        seed=checks.seed(random_state),
        salt="",
        context=found.context,
    )
    contexts = [found.contexts[row] for row in rows]
    decisions = Decisions(
        settings, arms, found.arms[rows], found.probabilities[rows], found.rewards[rows], contexts
    )
    own = []
    if found.choices:
        own = [targets.by_user(str(choice), [found.choices[row] for row in rows], decisions)]
    return evaluate(decisions, policy, own)


@serial_blas()
def evaluate(
    log: Decisions, policy: Rule | Sequence[Rule] | None, own: Sequence[Target] = ()
) -> Evaluation:
    size = len(log.rewards)
    if not size:
        raise InputError("The log has no reward yet, so it can't tell what any policy would earn.")
    if np.isnan(log.probabilities).any():
        raise InputError(
            "The log can't tell what another policy would have earned: it lacks the probability "
            f"that each arm had. If a table has them, name the column with {option('probability')}."
        )
    rules = policy if isinstance(policy, list | tuple) else [] if policy is None else [policy]
    chosen = [*own, *targets.given_targets(rules, log)] or targets.usual_targets(log)  # type: ignore[arg-type]
    if size * len(chosen) > _MOST_CELLS:
        raise InputError(f"There are too many arms to try each. Choose with {option('policy')}.")
    weights, expected = np.empty((2, len(chosen), size))
    predicted = np.empty(size)
    for rows, means in targets.predictions(log):
        given = np.arange(len(means)), log.chosen[rows]
        predicted[rows] = means[given]
        for place, each in enumerate(chosen):
            chances = each.chances(rows, means)
            weights[place, rows] = np.broadcast_to(chances, means.shape)[given]
            expected[place, rows] = (
                means @ chances if chances.ndim == 1 else (means * chances).sum(1)
            )
    weights /= np.maximum(log.probabilities, 1e-12)
    found = []
    for each, ratios, outlook in zip(chosen, weights, expected, strict=True):
        values: list[float | None] = [None] * 6
        if (objection := off_policy.objection(ratios, log.rewards)) is None:
            robust = off_policy.doubly_robust(ratios, log.rewards, predicted, outlook)
            plain = off_policy.weighted(ratios, log.rewards)
            values = np.clip([*robust, *plain], *log.settings.reward_range).tolist()
        found.append(
            (each.name, *values, math.floor(off_policy.effective_size(ratios) + 0.5), objection)
        )
    table = {name: [row[place] for row in found] for place, name in enumerate(_COLUMNS)}
    return Evaluation(pl.DataFrame(table, _COLUMNS), float(log.rewards.mean()), size)
