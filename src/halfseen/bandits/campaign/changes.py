"""Setting a campaign up and changing it: from what the user gives to settings and arms."""

import re
import secrets
import sqlite3
from dataclasses import replace
from typing import Any

from halfseen.bandits.campaign import arms as arm_list
from halfseen.bandits.campaign.arms import Arm, Names
from halfseen.bandits.campaign.clock import window_seconds
from halfseen.bandits.campaign.forks import read_safely
from halfseen.bandits.campaign.learner import Learner
from halfseen.bandits.campaign.rewards import range_objection
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.splits import covering, names_and_weights, read_shares, split_among
from halfseen.bandits.campaign.store import record
from halfseen.bandits.campaign.users import context_names
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables import TableOptions

_SEVERAL_NAMES = re.compile(r"(?i)[;|]|\.(csv|tsv|txt|xlsx|parquet)$")


def first_arms(
    arms: Names | None,
    split: Any,
    actions: Any,
    group: str | None,
    ignore: Names,
    reading: TableOptions,
) -> tuple[list[Arm], Any, str | None, str | None]:
    """The arms, their split if any, and the columns of their groups and names."""
    if arms is None and actions is None and split is not None:
        arms = list(read_shares(split))
    if (arms is None) == (actions is None) or (arms is not None and (group or ignore or reading)):
        raise InputError(
            f"Give either the names of the arms ({option('arms')}), or a table of their features "
            f"({option('actions')}), which {option('group')}, {option('ignore')} and the options "
            "for reading refer to."
        )
    if arms is None:
        first, group, names = read_safely(arm_list.first_actions, actions, group, ignore, reading)
        return first, split, group, names
    given, weights = names_and_weights(arms)
    if weights and split is not None:
        raise InputError(f"Give the shares either with the arms or in {option('split')}, not both.")
    if isinstance(arms, str) and len(given) == 1 and _SEVERAL_NAMES.search(arms):
        raise InputError(
            f"{listing([arms])} would be the only arm. Put commas between the names, as in "
            f"a,b,c. A file of arms and their features goes in {option('actions')}."
        )
    return [Arm(name) for name in given], weights or split, None, None


def blank_settings(
    arms: list[Arm], group: str | None, intercept: bool, context: Any, seed: int | None
) -> Settings:
    kind = "fair" if group else "linear" if arms[0].features else "arms"
    return Settings(
        kind=kind,
        rewards="bernoulli" if kind == "arms" else "gaussian",
        seed=secrets.randbits(63) if seed is None else seed,
        salt=secrets.token_hex(16),
        context=context_names(context),
        group=group,
        intercept=bool(intercept) and kind != "arms",
    )


def configured(settings: Settings, arms: list[Arm], given: dict[str, Any]) -> Settings:
    """With the values that are not None. The word none takes a split or a window away."""
    new = {name: value for name, value in given.items() if value is not None}
    if "control" in new:
        (number,) = arm_list.find_arms([new["control"]], arm_list.numbered(arms), arms)
        new["control"] = arms[number].name
    if "split" in new:
        new["split"] = None if _is_none(new["split"]) else split_among(new["split"], arms)
    if "window" in new:
        new["window"] = None if _is_none(new["window"]) else window_seconds(new["window"])
    settings = replace(settings, **new).checked()
    if settings.split:
        covering(settings.split, arms)
    return settings


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == "none"


def check_rewards(db: sqlite3.Connection, settings: Settings) -> None:
    for extreme in db.execute("SELECT min(reward), max(reward) FROM decisions").fetchone():
        if extreme is not None and (objection := range_objection(settings, extreme)):
            raise InputError(f"The log doesn't allow this: {objection}")


def with_names(learner: Learner, names: Names) -> list[Arm]:
    """The arms with these added, or brought back."""
    changed = list(learner.arms)
    given, weights = names_and_weights(names)
    if weights:
        raise InputError(f"Give the names alone, and every arm's share in {option('split')}.")
    for name in given:
        number = learner.numbers.get(arm_list.name_key(name))
        if number is not None and not changed[number].active:
            changed[number] = replace(changed[number], active=True)
        elif number is None and learner.settings.kind != "arms":
            raise InputError(f"The new arm {name!r} needs features. Give {option('actions')}.")
        else:
            changed.append(Arm(name))
    return changed


def write_setup(
    db: sqlite3.Connection,
    settings: Settings,
    arms: list[Arm],
    what: str | None,
    detail: object = None,
) -> Learner:
    """Store them, say `what` happened in the history, and learn again from the log."""
    learner = Learner(replace(settings, revision=settings.revision + 1), arms)
    learner.settings.save(db)
    arm_list.save_arms(db, arms)
    learner.rebuild(db)
    if what:
        record(db, what, detail)
    return learner
