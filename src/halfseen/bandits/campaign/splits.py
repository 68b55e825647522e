"""Fixed shares of the users, as people write them: a=0.9,b=0.1 or a=90%,b=10%."""

import math
import re
from collections.abc import Mapping
from typing import Any

from halfseen.bandits import checks
from halfseen.bandits.campaign.arms import Arm, Names, clean_names, find_arms, name_key, numbered
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option

Split = Mapping[Any, float] | str

_NAME_AND_SHARE = re.compile(r"(.+?)\s*[=:]\s*(\d*\.?\d+)\s*%?")
_ROUNDING = 0.02  # three shares of 0.33 are meant as thirds


def read_shares(split: Split) -> dict[str, float]:
    """Shares that sum to 1, from fractions, percentages or ratios."""
    if isinstance(split, str):
        matches = [_NAME_AND_SHARE.fullmatch(part.strip()) for part in split.split(",")]
        pairs = [(match[1], float(match[2])) for match in matches if match]
        is_whole = len(pairs) == len(matches)
    else:
        is_whole = hasattr(split, "items")
        pairs = list(split.items()) if is_whole else []
    if not (pairs and is_whole):
        raise InputError(
            f"{option('split')} takes each arm's share, as in a=0.9,b=0.1; "
            f"not {checks.shown(split)}."
        )
    names = clean_names([name for name, _ in pairs])
    numbered([Arm(name) for name in names])  # refuses a name that is given twice
    weights = [checks.positive(f"The share of {name!r}", weight) for name, weight in pairs]
    total = sum(weights)
    if max(weights) < 1 and abs(total - 1) > _ROUNDING:
        raise InputError(f"The shares in {option('split')} sum to {total:g}. Make them sum to 1.")
    return {name: weight / total for name, weight in zip(names, weights, strict=True)}


def split_among(split: Split, arms: list[Arm]) -> dict[str, float]:
    """The shares by the arms' own names. Every active arm needs one."""
    shares = read_shares(split)
    numbers = find_arms(list(shares), numbered(arms), arms)
    return covering(dict(zip([arms[n].name for n in numbers], shares.values(), strict=True)), arms)


def covering(shares: dict[str, float], arms: list[Arm]) -> dict[str, float]:
    if lacking := [arm.name for arm in arms if arm.active and arm.name not in shares]:
        raise InputError(
            f"The split has no share for {listing(lacking)}. Give {option('split')} with a share "
            "for every arm."
        )
    return shares


def names_and_weights(arms: Names) -> tuple[list[str], dict[str, float] | None]:
    """The arms' names, and their shares if they came with weights."""
    if isinstance(arms, list | tuple) and arms and all(_is_pair(arm) for arm in arms):
        numbered([Arm(name) for name in clean_names([name for name, _ in arms])])
        arms = dict(arms)
    if isinstance(arms, Mapping):
        shares = read_shares(arms)
        return list(shares), shares
    names = clean_names(arms)
    matches = [match for name in names if (match := _NAME_AND_SHARE.fullmatch(name))]
    # In rate=0.1,rate=0.9 the numbers are what tells the arms apart.
    if len({name_key(match[1]) for match in matches}) < max(len(matches), 2):
        return names, None
    total = sum(float(match[2]) for match in matches)
    is_whole = any(math.isclose(total, whole, rel_tol=_ROUNDING) for whole in (1, 100))
    if len(matches) < len(names) or not is_whole:
        warn(f"Took {listing(names)} as names. For fixed shares, give them in {option('split')}.")
        return names, None
    note("Took the numbers beside the arms' names as their fixed shares.")
    shares = read_shares({match[1]: float(match[2]) for match in matches})
    return list(shares), shares


def _is_pair(arm: Any) -> bool:
    is_two = isinstance(arm, tuple | list) and len(arm) == 2
    return is_two and isinstance(arm[0], str) and isinstance(arm[1], int | float)
