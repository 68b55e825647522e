"""Signs that the log is not what the campaign planned, and a verdict from it might mislead."""

from dataclasses import replace

import numpy as np

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.choosers.base import has_fixed_shares, planned_weights
from halfseen.bandits.campaign.history import History
from halfseen.bandits.campaign.log import Log
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.verdicts.periods import ratio
from halfseen.bandits.campaign.verdicts.samples import Sample

_ALARM = 4.5  # standard errors: a status that is read every day must seldom cry wolf
_FEWEST = 10  # tickets that an arm should have had, before its count can alarm


def departure(log: Log, settings: Settings, arms: list[Arm], history: History) -> str | None:
    """A sample ratio mismatch: an arm with more or fewer tickets than its probabilities allow."""
    if has_fixed_shares(settings):
        planned_for, is_free = log.tickets > history.last_change, history.offers == 0
        # A split is a promise about all users. Even shares are only among the available arms.
        rows = planned_for if settings.split else planned_for & is_free
        counts = np.bincount(log.arms[rows], minlength=len(arms))
        cause = "" if is_free[rows].all() else " Some arms were not always available."
        weights = planned_weights(settings, arms) * [arm.active for arm in arms]
        planned, total = weights / weights.sum(), counts.sum()
        expected = total * planned
        z = ratio(np.abs(counts - expected), np.sqrt((expected + _FEWEST) * (1 - planned)))
        if z[worst := z.argmax()] > _ALARM:
            return (
                f"The traffic departs from the plan: {arms[worst].name!r} has had "
                f"{counts[worst] / total:.1%} of the users, and should have {planned[worst]:.1%}."
                f"{cause}"
            )
    # Each arm's weights add up to the number of tickets, or to fewer if it was not always offered.
    logged = ~np.isnan(log.probabilities)
    chosen, weights = log.arms[logged], log.weights[logged]
    excess = np.bincount(chosen, weights, len(arms)) - len(chosen)
    z = excess / np.sqrt(np.bincount(chosen, weights * np.abs(weights - 1), len(arms)) + _FEWEST)
    if z[worst := z.argmax()] > _ALARM:
        return (
            f"The traffic departs from the plan: {arms[worst].name!r} has more tickets than its "
            "logged probabilities allow. Rows of the other arms may have been lost."
        )
    return None


def uneven_telling(asked: Sample, arms: list[Arm]) -> str | None:
    """Whether, within the same periods, some arm's rewards go missing more than another's."""
    told = ~np.isnan(asked.rewards)
    if told.all() or not told.any():
        return None
    reference = int(np.bincount(asked.arms).argmax())
    gaps = replace(asked, rewards=told.astype(np.float64)).comparison("earn").gaps(reference, 0.05)
    z = np.nan_to_num(ratio(gaps.values, gaps.errors))
    if abs(z[worst := np.abs(z).argmax()]) <= _ALARM:
        return None
    fewer, more = (worst, reference) if z[worst] < 0 else (reference, worst)
    return (
        f"The traffic departs from the plan: rewards are missing more often for "
        f"{arms[fewer].name!r} than for {arms[more].name!r}, by {abs(gaps.values[worst]):.1%} of "
        "their tickets. Check how they are reported."
    )
