"""The policies that a log is asked about, each as its probability of every arm for every user."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from halfseen.bandits.campaign.arms import Arm, find_arms, name_key, numbered
from halfseen.bandits.campaign.choosers.stepwise import named_policy
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.splits import read_shares
from halfseen.bandits.catalog import policy_name
from halfseen.bandits.contextual.basis import Context
from halfseen.bandits.contextual.model import MOST_REWARDS, RewardModel
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.core.parallel import run_tasks

Rule = str | Mapping[Any, float] | Callable[[dict[str, Any]], Any]

_FIRST_BLOCK = 20  # users for each arm, before the first model
_BLOCK_GROWTH = 2
_CELLS_AT_ONCE = 1_000_000  # users times arms


class Decisions(NamedTuple):
    """The decisions that have a reward, in order of time."""

    settings: Settings
    arms: list[Arm]
    chosen: Ints
    probabilities: Floats
    rewards: Floats
    contexts: Sequence[Context]


class Target(NamedTuple):
    """`chances(rows, predicted)` gives a row of probabilities for all of them, or one for each."""

    name: str
    chances: Callable[[slice, Floats], Floats]


def predictions(log: Decisions) -> Iterator[tuple[slice, Floats]]:
    """Each arm's reward for each user, from a model of earlier users alone.

    The model's errors are then unrelated to its own fit, even if the log's policy was learning.
    """
    n_arms, size = len(log.arms), len(log.rewards)
    start, end, model = 0, _FIRST_BLOCK * n_arms, None
    while start < size:
        # Each arm's mean, drawn towards the overall mean by as many users as the first block has.
        level = log.rewards[:start].mean() if start else np.median(log.rewards[:end])
        totals = np.bincount(log.chosen[:start], log.rewards[:start] - level, n_arms)
        means = level + totals / (np.bincount(log.chosen[:start], minlength=n_arms) + _FIRST_BLOCK)
        if start and log.settings.context:
            past = slice(max(start - MOST_REWARDS, 0), start)
            facts = log.settings.contextual_arms(log.arms)._replace(signs=None)
            model = RewardModel.fit(
                log.contexts[past], log.chosen[past], log.rewards[past], facts, model
            )
        end, step = min(end, size), min(_CELLS_AT_ONCE // n_arms, MOST_REWARDS // 10)
        for first in range(start, end, step):
            rows = slice(first, min(first + step, end))
            shape = rows.stop - first, n_arms
            yield (
                rows,
                model.predict(log.contexts[rows]) if model else np.broadcast_to(means, shape),
            )
        start, end = end, _BLOCK_GROWTH * end


def usual_targets(log: Decisions) -> list[Target]:
    always = [arm.name for arm in log.arms]
    return [_even(log), _learned(), *(_fixed(f"always {name}", {name: 1}, log) for name in always)]


def given_targets(rules: Sequence[Rule], log: Decisions) -> list[Target]:
    found = [_target(rule, log) for rule in rules]
    names = list(dict.fromkeys(each for each in found if isinstance(each, str)))
    replay, replayed = partial(_replay, log._replace(contexts=())), {}
    for name, choices in zip(names, run_tasks(replay, names, "Policies"), strict=True):
        seen = np.count_nonzero(choices == log.chosen)
        note(f"{name} could learn from {seen:,} of the rewards. Run live, it would learn from all.")
        replayed[name] = _deterministic(name, choices, len(log.arms))
    return [replayed[each] if isinstance(each, str) else each for each in found]


def _target(rule: Rule, log: Decisions) -> Target | str:
    """The target, or the name of a policy that has to be replayed."""
    names = by_key([arm.name for arm in log.arms])
    if callable(rule):
        answers = (rule(dict(zip(log.settings.context, row, strict=True))) for row in log.contexts)
        return by_user(getattr(rule, "__name__", "own"), [str(arm) for arm in answers], log)
    if isinstance(rule, str) and name_key(rule) in names:
        return _fixed(f"always {names[name_key(rule)]}", {rule: 1}, log)
    if not isinstance(rule, str) or "=" in rule:
        shares = read_shares(rule)
        return _fixed(",".join(f"{name}={p:.3g}" for name, p in shares.items()), shares, log)
    if name_key(rule) in ("learned", "auto"):
        return _learned()
    try:
        name = policy_name(rule, log.settings.kind)
    except InputError as error:
        raise InputError(
            f"{option('policy')} takes an arm ({listing(names.values(), 5)}), shares such as "
            f"a=0.9,b=0.1, 'learned', or a policy's name. {error}"
        ) from None
    return _even(log) if name == "random" else name


def by_key(names: Sequence[str] | None) -> dict[str, str]:
    return {name_key(name): name for name in dict.fromkeys(names or ())}


def by_user(name: str, choices: Sequence[str], log: Decisions) -> Target:
    distinct = list(dict.fromkeys(choices))
    numbers = dict(zip(distinct, find_arms(distinct, numbered(log.arms), log.arms), strict=True))
    return _deterministic(name, np.array([numbers[choice] for choice in choices]), len(log.arms))


def _deterministic(name: str, arms: Ints, n_arms: int) -> Target:
    return Target(name, lambda rows, _: (arms[rows, None] == np.arange(n_arms)).astype(np.float64))


def _fixed(name: str, shares: Mapping[str, float], log: Decisions) -> Target:
    chances = np.zeros(len(log.arms))
    chances[find_arms(list(shares), numbered(log.arms), log.arms)] = list(shares.values())
    return Target(name, lambda *_: chances)


def _even(log: Decisions) -> Target:
    return Target("random", lambda *_: np.full(len(log.arms), 1 / len(log.arms)))


def _learned() -> Target:
    def best(_: slice, predicted: Floats) -> Floats:
        ties = predicted == predicted.max(axis=1, keepdims=True)
        return np.asarray(ties / ties.sum(axis=1, keepdims=True))

    return Target("learned", best)


def _replay(log: Decisions, name: str) -> Ints:
    """The policy chooses for each user, and learns the reward when the log made the same choice."""
    settings = replace(log.settings, policy=name, horizon=log.settings.horizon or len(log.rewards))
    if settings.rewards == "gaussian" and settings.sigma is None:
        settings = replace(settings, sigma=float(log.rewards.std()) or 1.0)
    policy, choices = named_policy(settings, log.arms), []
    for arm, reward in zip(log.chosen.tolist(), log.rewards.tolist(), strict=True):
        choices.append(policy.ask())
        if choices[-1] == arm:
            policy.tell(arm, reward)
    return np.array(choices)
