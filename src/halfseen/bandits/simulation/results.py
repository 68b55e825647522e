"""What a simulation found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits.simulation.environments import Arms, Biased, Environment, Linear
from halfseen.bandits.simulation.loop import Feedback
from halfseen.bandits.theory.lower_bounds import lai_robbins, linear_lower_bound
from halfseen.core.arrays import Floats, Ints

_MOST_BOUND_WORK = 2_000_000  # problems × actions × features²


@dataclass(frozen=True)
class Simulation:
    """Regret is measured on the true means, so it has none of the rewards' own noise."""

    environments: list[Environment]
    steps: Ints
    feedback: Feedback
    regrets: dict[str, Floats]  # by policy: one row a run, one column a step
    pulls: dict[str, Floats]  # by policy: each arm's mean number of pulls, where arms repeat
    seconds: dict[str, float]  # by policy: processor time

    @property
    def horizon(self) -> int:
        return int(self.steps[-1])

    @property
    def runs(self) -> int:
        return len(next(iter(self.regrets.values())))

    @cached_property
    def table(self) -> pl.DataFrame:
        """policy, step, regret, stderr. One run has no standard error."""
        return pl.concat(
            pl.DataFrame(
                {
                    "policy": label,
                    "step": self.steps,
                    "regret": regrets.mean(axis=0),
                    "stderr": _stderr(regrets),
                }
            ).fill_nan(None)
            for label, regrets in self.regrets.items()
        ).with_columns(pl.col("regret", "stderr").round_sig_figs(10))  # the rest is rounding

    @cached_property
    def ranking(self) -> pl.DataFrame:
        """Each policy's regret at the horizon, best first, with its spread over the runs."""
        finals = np.column_stack([regrets[:, -1] for regrets in self.regrets.values()])
        ranking = {
            "policy": list(self.regrets),
            "regret": finals.mean(axis=0),
            "stderr": _stderr(finals),
            "median": np.median(finals, axis=0),
            "worst_run": finals.max(axis=0),
        }
        return pl.DataFrame(ranking).fill_nan(None).sort("regret", maintain_order=True)

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "setting": self.environments[0].setting,
            "problem": self.environments[0].describe(),
            "horizon": self.horizon,
            "runs": self.runs,
            **self.feedback._asdict(),
            "lower_bound_constant": self.lower_bound,
            "best": self.ranking["policy"][0],
            "policies": self.ranking.to_dicts(),
        }

    @cached_property
    def lower_bound(self) -> float | None:
        """c, where no consistent policy's regret stays below c log T as T grows.

        None on a continuum or a pool, and where the problems are too large to bound quickly.
        """
        constants = []
        for environment in self.environments:
            if isinstance(environment, Arms):
                constants.append(
                    lai_robbins(environment.means, environment.family, environment.sigma)
                )
            elif isinstance(environment, Linear):
                actions = environment.actions
                if len(self.environments) * actions.size * actions.shape[1] > _MOST_BOUND_WORK:
                    return None
                groups = environment.groups if isinstance(environment, Biased) else None
                constants.append(
                    linear_lower_bound(actions, environment.theta, environment.noise, groups)
                )
            else:
                return None
        return float(np.resize(constants, self.runs).mean())


def _stderr(values: Floats) -> Floats:
    if len(values) < 2:
        return np.full(values.shape[1], np.nan)
    return np.asarray(values.std(axis=0, ddof=1) / np.sqrt(len(values)))
