"""The contextual policy by itself, outside a campaign."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.contextual.basis import Context
from halfseen.bandits.contextual.fitting import Arms
from halfseen.bandits.contextual.model import MOST_REWARDS, RewardModel, refit_interval


@dataclass(eq=False)
class ContextualLearner:
    """`ask` for an arm given a context of numbers and words, and `tell` its reward at any time."""

    n_arms: int
    _: KW_ONLY
    random_state: int | np.random.Generator | None = None

    def __post_init__(self) -> None:
        self._arms = Arms(checks.whole("n_arms", self.n_arms, 1, checks.MAX_ARMS))
        self._rng = np.random.default_rng(checks.seed(self.random_state))
        self._told: list[tuple[Context, int, float]] = []
        self._unfitted = 0
        self._model: RewardModel | None = None

    def ask(self, context: Any) -> int:
        if self._unfitted >= refit_interval(self._model.rewards if self._model else 0):
            self._told, self._unfitted = self._told[-MOST_REWARDS:], 0
            contexts, chosen, rewards = zip(*self._told, strict=True)
            self._model = RewardModel.fit(
                contexts, np.array(chosen), np.array(rewards), self._arms, self._model
            )
        if self._model is None:
            return int(self._rng.integers(self.n_arms))
        ends = next(self._model.chances([_cells(context)], np.ones(self.n_arms, np.bool_))).cumsum()
        return int(ends.searchsorted(self._rng.random() * ends[-1], side="right"))

    def tell(self, arm: int, reward: float, context: Any) -> None:
        arm = checks.whole("The arm", arm, 0, self.n_arms - 1)
        self._told.append((_cells(context), arm, checks.number("A reward", float(reward))))
        self._unfitted += 1


def _cells(context: Any) -> Context:
    return [cell if cell is None or isinstance(cell, str) else float(cell) for cell in context]
