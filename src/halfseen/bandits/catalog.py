"""The policies by name, for each setting."""

from collections.abc import Iterable
from dataclasses import MISSING, fields
from typing import Any

from halfseen.bandits import checks
from halfseen.bandits.arms.base import Uniform
from halfseen.bandits.arms.bayes_ucb import BayesUCB
from halfseen.bandits.arms.continuum import UCBC, ContinuumKLUCB
from halfseen.bandits.arms.elimination import SuccessiveElimination
from halfseen.bandits.arms.empirical import IMED, MED
from halfseen.bandits.arms.exp3 import EXP3
from halfseen.bandits.arms.greedy import EpsilonGreedy, ExploreThenCommit
from halfseen.bandits.arms.halving import SequentialHalving
from halfseen.bandits.arms.identification import TopTwo, TrackAndStop
from halfseen.bandits.arms.thompson import Thompson
from halfseen.bandits.arms.ucb import KLUCB, MOSS, UCB
from halfseen.bandits.arms.window import SlidingWindow
from halfseen.bandits.linear.fair import FairPhasedElimination
from halfseen.bandits.linear.ids import IDS, FairIDS
from halfseen.bandits.linear.linucb import LinUCB
from halfseen.bandits.linear.phased import PhasedElimination
from halfseen.bandits.linear.ridge import OFUL, LinearThompson
from halfseen.bandits.policy import Policy
from halfseen.bandits.pool.ucbf import UCBF, PoolKLUCB
from halfseen.core.errors import InputError

Entry = tuple[type[Policy], dict[str, Any]]

_LINEAR: dict[str, Entry] = {
    "oful": (OFUL, {}),
    "phased-elimination": (PhasedElimination, {}),
    "thompson": (LinearThompson, {}),
    "ids": (IDS, {}),
    "random": (Uniform, {}),
}
POLICIES: dict[str, dict[str, Entry]] = {
    "arms": {
        "auto": (Thompson, {}),
        "ucb": (UCB, {}),
        "ucb1": (UCB, {"horizon": None}),
        "ucb-hoeffding": (UCB, {"horizon": None, "exploration": 0.5}),
        "klucb": (KLUCB, {}),
        "klucb-loglog": (KLUCB, {"level": "log+3loglog"}),
        "klucb-plus": (KLUCB, {"level": "log-plus"}),
        "successive-elimination": (SuccessiveElimination, {}),
        "moss": (MOSS, {}),
        "thompson": (Thompson, {}),
        "bayes-ucb": (BayesUCB, {}),
        "med": (MED, {}),
        "imed": (IMED, {}),
        "epsilon-greedy": (EpsilonGreedy, {}),
        "explore-then-commit": (ExploreThenCommit, {}),
        "exp3": (EXP3, {}),
        "sliding-window": (SlidingWindow, {}),
        "sw-ucb": (SlidingWindow, {"index": "ucb"}),
        "top-two": (TopTwo, {}),
        "track-and-stop": (TrackAndStop, {}),
        "sequential-halving": (SequentialHalving, {}),
        "random": (Uniform, {}),
    },
    "contextual": {
        "auto": (LinUCB, {"rescale": True}),
        "linucb": (LinUCB, {}),
        "blind": (Thompson, {}),
        "random": (Uniform, {}),
    },
    "continuum": {
        "auto": (ContinuumKLUCB, {}),
        "ucbc": (UCBC, {}),
        "random": (UCBC, {"n_bins": 1}),
    },
    "pool": {"auto": (PoolKLUCB, {}), "ucbf": (UCBF, {}), "random": (UCBF, {"n_bins": 1})},
    "linear": {"auto": (IDS, {"caution": 1.3}), **_LINEAR},
    "fair": {
        "auto": (FairIDS, {}),
        "fair-ids": (FairIDS, {}),
        "fair-phased-elimination": (FairPhasedElimination, {}),
        **_LINEAR,
    },
}
# Thompson sampling is the better of the two as soon as rewards lag behind the pulls.
_AUTO_IF_IMMEDIATE: Entry = (KLUCB, {"level": "log-plus", "horizon": None})
_SHORT_NAMES = {
    "se": "successive-elimination",
    "pe": "phased-elimination",
    "fpe": "fair-phased-elimination",
    "linucb": "oful",
    "lints": "thompson",
    "ts": "thompson",
    "thompson sampling": "thompson",
    "klucb+": "klucb-plus",
    "kl-ucb+": "klucb-plus",
    "uniform": "random",
    "d-ucbf": "ucbf",
    "ε-greedy": "epsilon-greedy",
    "egreedy": "epsilon-greedy",
    "eps-greedy": "epsilon-greedy",
    "etc": "explore-then-commit",
}
# Facts about the problem. A policy takes those that it has a use for.
_SHAPE = {"n_arms", "n_features", "actions", "groups", "covariates"}
_FACTS = _SHAPE | {"family", "sigma", "horizon", "noise"}
_NOT_OPTIONS = _SHAPE | {"random_state"}


def policy_name(name: str, setting: str, also: Iterable[str] = ()) -> str:
    """The usual spelling of a policy's name: "kl-UCB" is "klucb". It may be one of `also`."""
    full = _SHORT_NAMES.get(name.strip().casefold()) if isinstance(name, str) else None
    spelled = full if full in POLICIES[setting] else name
    return checks.one_of(
        f"A policy for the {setting} setting", spelled, [*POLICIES[setting], *also]
    )


def make_policy(
    name: str = "auto", setting: str | None = None, *, immediate: bool = False, **params: Any
) -> Policy:
    """Build a policy by its name.

    Parameters
    ----------
    name : str, default "auto"
        A name in `POLICIES`, in any letter case. "auto" is the policy that measures best.
    setting : str, optional
        A key of `POLICIES`, such as "arms" or "linear". By default it follows from `params`.
    immediate : bool, default False
        Whether each reward will be told before the next pull, which changes "auto" for K arms.
    **params
        The policy's options, and facts about the problem such as `n_arms`, `actions`, `groups` or
        `horizon`. Facts that this policy has no use for are passed over.

    Returns
    -------
    Policy

    Examples
    --------
    >>> hs.bandits.make_policy("kl-UCB", n_arms=3).summary["policy"]
    'KLUCB'
    """
    setting = checks.one_of("The setting", setting or _setting_of(name, params), POLICIES)
    name = policy_name(name, setting)
    kind, preset = POLICIES[setting][name]
    if immediate and (setting, name) == ("arms", "auto") and params.get("sigma", 1) is not None:
        kind, preset = _AUTO_IF_IMMEDIATE
    known = {field.name: field for field in fields(kind)}
    if "n_arms" in known and params.get("actions") is not None:
        params.setdefault("n_arms", len(checks.action_matrix(params["actions"])))
    if unknown := sorted(params.keys() - known.keys() - _FACTS):
        options = ", ".join(sorted(known.keys() - _NOT_OPTIONS)) or "none"
        raise InputError(f"{name} has no option {unknown[0]!r}. Its options: {options}.")
    # A preset overrides the facts, and the caller's options override the preset.
    given = {key: value for key, value in params.items() if key in known}
    given |= {key: value for key, value in preset.items() if key in _FACTS or key not in given}
    for key, field in known.items():
        if field.default is MISSING and given.get(key) is None:
            raise InputError(f"{name} needs to be given the {key}.")
    return kind(**given)


def _setting_of(name: str, params: dict[str, Any]) -> str:
    clues = {
        "groups": "fair",
        "actions": "linear",
        "covariates": "pool",
        "n_features": "contextual",
        "n_arms": "arms",
    }
    for key, setting in clues.items():
        if params.get(key) is not None:
            return setting
    try:
        policy_name(name, "continuum")
    except InputError as error:
        raise InputError(f"Give n_arms, actions or covariates. Without them: {error}") from error
    return "continuum"
