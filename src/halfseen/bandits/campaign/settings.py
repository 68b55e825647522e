"""What a campaign was set up to do, and the policy that follows from it."""

import json
import sqlite3
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.catalog import POLICIES, make_policy, policy_name
from halfseen.bandits.divergence import RANGES, family_code
from halfseen.bandits.linear.bias import Geometry
from halfseen.bandits.linear.stages import StagedPolicy
from halfseen.bandits.policy import Policy
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.storage import to_json

FAMILIES = ("bernoulli", "gaussian", "poisson", "exponential")


@dataclass(frozen=True)
class Settings:
    kind: str  # "arms", "linear" or "fair"
    policy: str
    rewards: str
    sigma: float | None
    horizon: int | None
    seed: int
    group: str | None = None
    intercept: bool = False
    revision: int = 0  # rises with each change to the settings or the arms

    @classmethod
    def load(cls, db: sqlite3.Connection) -> "Settings":
        return cls(**json.loads(db.execute("SELECT value FROM settings").fetchone()[0]))

    def save(self, db: sqlite3.Connection) -> None:
        db.execute("DELETE FROM settings")
        db.execute("INSERT INTO settings VALUES (?)", [to_json(asdict(self))])

    def checked(self) -> "Settings":
        """With each value in its usual spelling. `auto` becomes the policy that it stands for, if
        that has a name, so that another default in a later release leaves the campaign alone.
        """
        policies, name = POLICIES[self.kind], policy_name(self.policy, self.kind)
        if name == "auto":
            name = next((k for k in policies if k != name and policies[k] == policies[name]), name)
        return replace(
            self,
            policy=name,
            rewards=checks.one_of("The kind of rewards", self.rewards, FAMILIES),
            sigma=None if self.sigma is None else checks.positive("sigma", self.sigma),
            horizon=None if self.horizon is None else checks.whole("The horizon", self.horizon),
            seed=checks.whole("The seed", self.seed, 0, 2**64 - 1),
        )

    @property
    def reward_range(self) -> tuple[float, float]:
        return RANGES[family_code(self.rewards)]

    def members(self, arms: list[Arm]) -> list[int]:
        """The arms that the policy knows of.

        A linear policy goes on learning from the retired ones, unless it works in stages: a stage
        would wait for their rewards for ever.
        """
        staged = issubclass(POLICIES[self.kind][self.policy][0], StagedPolicy)
        keeps_retired = self.kind != "arms" and not staged
        return [number for number, arm in enumerate(arms) if arm.active or keeps_retired]

    def actions(self, arms: list[Arm]) -> Floats:
        return np.array([[1.0] * self.intercept + arm.features for arm in arms])

    def geometry(self, arms: list[Arm]) -> Geometry:
        return Geometry.of(self.actions(arms), [arm.sign for arm in arms] if self.group else None)

    def make_policy(self, arms: list[Arm]) -> Policy:
        facts: dict[str, Any] = {"horizon": self.horizon, "n_arms": len(arms)}
        if self.kind == "arms":
            facts["family"] = self.rewards
            if self.rewards == "gaussian":
                if self.sigma is None and self.policy not in ("thompson", "random"):
                    raise InputError(
                        f"{self.policy} needs the standard deviation of a reward: give sigma "
                        "(--sigma). The default policy learns it."
                    )
                facts["sigma"] = self.sigma
        else:
            facts |= {"actions": self.actions(arms), "groups": None}
            if self.group:
                self.geometry(arms)  # refuses a bias that can't be identified, whatever the policy
                facts["groups"] = [arm.sign for arm in arms]
            if self.sigma is not None:
                facts["noise"] = self.sigma
        return make_policy(self.policy, self.kind, random_state=self.seed, **facts)
