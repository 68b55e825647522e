"""What a campaign was set up to do."""

import json
import sqlite3
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.catalog import POLICIES, policy_name
from halfseen.bandits.contextual.fitting import Arms
from halfseen.bandits.divergence import RANGES, family_code
from halfseen.bandits.linear.bias import Geometry
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.core.storage import to_json

FAMILIES = ("bernoulli", "gaussian", "poisson", "exponential")
GOALS = ("earn", "decide")

# Each key in the file, which never changes, and the field that holds its value.
_STORED = {
    "kind": "kind",
    "policy": "policy",
    "rewards": "rewards",
    "sigma": "sigma",
    "horizon": "horizon",
    "seed": "seed",
    "group": "group",
    "intercept": "intercept",
    "revision": "revision",
    "goal": "goal",
    "control": "control",
    "split": "split",
    "window_seconds": "window",
    "context": "context",
    "salt": "salt",
}


def family_of(rewards: Floats) -> str:
    return "gaussian" if np.any((rewards < 0) | (rewards > 1)) else "bernoulli"


@dataclass(frozen=True, kw_only=True)
class Settings:
    kind: str  # "arms", "linear" or "fair"
    rewards: str
    seed: int
    salt: str  # of the hashes of users' keys
    context: list[str]  # the names of what is known about each user
    policy: str = "auto"
    sigma: float | None = None
    horizon: int | None = None
    group: str | None = None
    intercept: bool = False
    goal: str = "earn"
    control: str | None = None
    split: dict[str, float] | None = None  # fixed shares, by the arms' names
    window: float | None = None  # seconds
    revision: int = 0  # rises with each change to the settings or the arms

    @classmethod
    def load(cls, db: sqlite3.Connection) -> "Settings":
        stored = json.loads(db.execute("SELECT value FROM settings").fetchone()[0])
        return cls(**{field: stored[key] for key, field in _STORED.items()})

    def stored(self) -> dict[str, object]:
        return {key: getattr(self, field) for key, field in _STORED.items()}

    def save(self, db: sqlite3.Connection) -> None:
        db.execute("DELETE FROM settings")
        db.execute("INSERT INTO settings VALUES (?)", [to_json(self.stored())])

    def checked(self) -> "Settings":
        """With each value in its usual spelling. Contradictions are refused."""
        settings = replace(
            self,
            policy=policy_name(self.policy, self.kind),
            rewards=checks.one_of("The kind of rewards", self.rewards, FAMILIES),
            goal=checks.one_of("The goal", self.goal, GOALS),
            sigma=None if self.sigma is None else checks.positive("sigma", self.sigma),
            horizon=None if self.horizon is None else checks.whole("The horizon", self.horizon),
            seed=checks.whole("The seed", self.seed, 0, 2**64 - 1),
        )
        if settings.policy not in ("auto", "random"):
            clashes = {
                option("split"): settings.split,
                option("goal", "decide"): settings.goal == "decide",
                option("context"): settings.context,
            }
            for clash in filter(clashes.get, clashes):
                raise InputError(
                    f"The policy {settings.policy} can't follow {clash}. Give "
                    f"{option('policy', 'auto')} with it."
                )
        if settings.window and settings.rewards == "exponential":
            raise InputError(
                f"{option('window')} counts an untold ticket as 0, which an exponential reward "
                f"can't be. Give {option('rewards', 'gaussian')} with it."
            )
        return settings

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        return RANGES[family_code(self.rewards)]

    @property
    def policy_class(self) -> type:
        return POLICIES[self.kind][self.policy][0]

    def actions(self, arms: list[Arm]) -> Floats:
        constant = [1.0] if self.intercept else []
        return np.array([constant + arm.features for arm in arms])

    def geometry(self, arms: list[Arm]) -> Geometry | None:
        """None for arms without features. A bias that can't be identified is refused."""
        if self.kind == "arms":
            return None
        return Geometry.of(self.actions(arms), [arm.sign for arm in arms] if self.group else None)

    def contextual_arms(self, arms: list[Arm]) -> Arms:
        signs = np.array([arm.sign for arm in arms], np.float64) if self.group else None
        return Arms(len(arms), None if self.kind == "arms" else self.actions(arms), signs)
