"""What a simulation found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.bandits.divergence import kl_divergence
from halfseen.bandits.simulation.environments import Arms, Biased, Environment, Linear
from halfseen.bandits.simulation.loop import Feedback
from halfseen.bandits.simulation.report import Findings, simulation_page, trace_page
from halfseen.bandits.theory.allocation import characteristic_time
from halfseen.bandits.theory.lower_bounds import lai_robbins, linear_lower_bound
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

_MOST_BOUND_WORK = 2_000_000  # problems × actions × features²; beyond it the bound takes seconds
_SOUND_DIGITS = 10  # the rest is rounding


class Identification(NamedTuple):
    """How well one policy found the best arm."""

    errors: Floats  # at each step, the share of runs whose best-looking arm is not the best
    stops: Floats  # the step at which each run named a winner; infinite if it never did
    is_wrong: Mask  # whether each run named a winner that is not the best


@dataclass(frozen=True, repr=False)
class Simulation(Reportable):
    """The runs of a simulation. Regret is measured on the true means, without the rewards' noise.

    Attributes
    ----------
    environments : list
        The problems that were played.
    steps : numpy.ndarray
        The steps at which the regret was noted.
    feedback : tuple
        The `delay`, `jitter` and `batch` of the rewards.
    regrets : dict of numpy.ndarray
        For each policy, the regret with one row a run and one column a step.
    pulls : dict of numpy.ndarray
        For each policy, each arm's mean number of pulls. A continuum and a pool have none.
    seconds : dict of float
        For each policy, the processor time of its runs.
    delta : float or None
        The risk of naming a wrong arm, if the goal was to find the best one.
    identifications : dict
        For that goal and each policy: the `errors` at each step, the step at which each run named
        a winner (`stops`, infinite if it never did), and whether that winner `is_wrong`.

    Examples
    --------
    >>> result = hs.bandits.run_simulation(hs.bandits.Bernoulli([0.5, 0.3]), "klucb", 100, runs=3)
    >>> result.regrets["klucb"].shape
    (3, 100)
    """

    environments: list[Environment]
    steps: Ints
    feedback: Feedback
    regrets: dict[str, Floats]
    pulls: dict[str, Floats]
    seconds: dict[str, float]
    delta: float | None = None
    identifications: dict[str, Identification] = field(default_factory=dict)

    @property
    def horizon(self) -> int:
        """The number of steps in a run."""
        return int(self.steps[-1])

    @property
    def runs(self) -> int:
        """The number of runs of each policy."""
        return len(next(iter(self.regrets.values())))

    @cached_property
    def table(self) -> pl.DataFrame:
        """Each `policy`'s mean `regret` at each `step`, and its `stderr`, null for a single run.

        If the goal was to find the best arm, `error` is the share of runs whose best-looking arm
        is not the best, and `stopped` the share that have named a winner.
        """
        table = pl.concat(self._curve(label) for label in self.regrets).fill_nan(None)
        return table.with_columns(pl.col(pl.Float64).round_sig_figs(_SOUND_DIGITS))

    @cached_property
    def ranking(self) -> pl.DataFrame:
        """The policies at the horizon, best first: by `regret`, or by `samples` until a winner."""
        finals = np.column_stack(list(self._finals.values()))
        ranking: dict[str, Any] = {
            "policy": list(self.regrets),
            "samples" if self.delta else "regret": finals.mean(axis=0),
            "stderr": _stderr(finals),
            "median": np.median(finals, axis=0),
            "worst_run": finals.max(axis=0),
        }
        if self.delta:
            found = self.identifications.values()
            ranking |= {
                "stopped": [np.isfinite(each.stops).mean() for each in found],
                "wrong": [each.is_wrong.mean() for each in found],
                "error": [each.errors[-1] for each in found],
                "regret": [regrets[:, -1].mean() for regrets in self.regrets.values()],
            }
        order = ["samples", "error"] if self.delta else ["regret"]
        return pl.DataFrame(ranking).fill_nan(None).sort(order, maintain_order=True)

    @property
    def summary(self) -> dict[str, Any]:
        """The problem, the size of the simulation, its lower bound and the ranking."""
        identifying = {"delta": self.delta, "lower_bound_samples": self.fewest_samples}
        return {
            "setting": self.environments[0].setting,
            "problem": self.environments[0].describe(),
            "problems": len(self.environments),
            "goal": "best" if self.delta else "earn",
            "horizon": self.horizon,
            "runs": self.runs,
            **self.feedback._asdict(),
            "lower_bound_constant": self.lower_bound,
            **(identifying if self.delta else {}),
            "best": self.ranking["policy"][0],
            "policies": self.ranking.to_dicts(),
        }

    @cached_property
    def lower_bound(self) -> float | None:
        """c, where no consistent policy's regret stays below c log T as T grows.

        It is None unless the problems are fixed arms, or linear and small enough to bound quickly.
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

    @cached_property
    def fewest_samples(self) -> float | None:
        """A lower bound on the mean samples of any method that errs with a risk of `delta`."""
        if not self.delta:
            return None
        arms = [each for each in self.environments if isinstance(each, Arms)]
        times = [characteristic_time(each.means, each.family, each.sigma) for each in arms]
        return float(np.resize(times, self.runs).mean()) * float(
            kl_divergence(self.delta, 1 - self.delta)
        )

    def __repr__(self) -> str:
        problem = self.environments[0].describe()
        return f"{self.runs:,} runs of {self.horizon:,} steps on {problem}\n{self.ranking}"

    @property
    def _finals(self) -> dict[str, Floats]:
        """What each run is ranked by. A run that names no winner counts as the whole horizon."""
        if self.delta:
            found = self.identifications
            return {label: found[label].stops.clip(max=self.horizon) for label in found}
        return {label: regrets[:, -1] for label, regrets in self.regrets.items()}

    def _curve(self, label: str) -> pl.DataFrame:
        regrets = self.regrets[label]
        columns = {"step": self.steps, "regret": regrets.mean(axis=0), "stderr": _stderr(regrets)}
        if found := self.identifications.get(label):
            stopped = np.searchsorted(np.sort(found.stops), self.steps, side="right")
            columns |= {"error": found.errors, "stopped": stopped / self.runs}
        return pl.DataFrame({"policy": label, **columns})

    def _page(self) -> Page:
        findings = Findings(self.summary, self.table, self.ranking, self._finals, self.pulls)
        return simulation_page(findings, self.environments[0])


@dataclass(frozen=True)
class Trace(Reportable):
    """One run, step by step."""

    table: pl.DataFrame
    policy: str
    problem: str
    regret: float

    @property
    def summary(self) -> dict[str, Any]:
        """The policy and the problem, and what the run earned and lost."""
        return {
            "policy": self.policy,
            "problem": self.problem,
            "horizon": len(self.table),
            "total_reward": self.table["reward"].sum(),
            "regret": self.regret,
        }

    def _page(self) -> Page:
        return trace_page(self.summary, self.table)


def _stderr(values: Floats) -> Floats:
    if len(values) < 2:
        return np.full(values.shape[1], np.nan)
    return np.asarray(values.std(axis=0, ddof=1) / np.sqrt(len(values)))
