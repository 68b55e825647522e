"""The test in a report, from the pairs that training hid. It spares a second fit."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from halfseen.core.arrays import Floats, Mask
from halfseen.learning.regression import regress
from halfseen.networks.evaluation.metrics import Recovery
from halfseen.networks.evaluation.report import Tested
from halfseen.networks.graph.base import Graph
from halfseen.networks.links.stack import Cases, Stack

MOST_HIDDEN = 0.2  # folds hide a tenth of the links at most, and can't stand for a far larger loss
_PAIRS_KEPT = 30_000  # the likeliest, and as many of the rest, besides every link


class Check(NamedTuple):
    """Hidden pairs, each scored by a network that did not train on it."""

    log_odds: Floats
    allocation: Floats  # the log of the simple rule
    is_link: Mask
    weight: Floats  # how many pairs each stands for

    @classmethod
    def of(cls, graph: Graph, stack: Stack, cases: Cases, seed: int) -> "Check | None":
        """None if the folds held too little to score."""
        is_link = cases.target > 0
        if is_link.sum() < 2 or is_link.all():
            return None
        log_odds = stack.log_odds(cases.columns, cases.left_out)
        share = min(1.0, _PAIRS_KEPT / len(log_odds))
        chance = np.where(is_link | (log_odds >= np.quantile(log_odds, 1 - share)), 1, share)
        kept = np.random.default_rng([seed, 8]).random(len(chance)) < chance
        weight = np.where(is_link, 1, np.exp(cases.offset) / chance)
        rule = "alike/three steps" if graph.bipartite else "shared/resource allocation"
        allocation = cases.columns[f"{rule}, undirected" if graph.directed else rule]
        return cls(log_odds[kept], allocation[kept], is_link[kept], weight[kept])

    def tested(self, graph: Graph, hide: float) -> Tested:
        """Scaled to one test in which the share `hide` of the links has to be found."""
        is_link, count = self.is_link, int(self.is_link.sum())
        # In a plain edge list the missing links hide among all the non-links, not among a share.
        rivals = 1 / hide if graph.open_world else 1.0
        weight = np.where(is_link, 1, rivals * self.weight)
        curve = regress(self.allocation, is_link.astype(float), weight)
        log_odds = {
            "auto": self.log_odds - np.log(rivals),
            "resource_allocation": curve.intercept + max(curve.slopes[0], 1e-3) * self.allocation,
            "constant": np.full(len(weight), np.log(count / weight[~is_link].sum())),
        }
        weight *= hide * graph.n_links / count
        recoveries = [
            Recovery.of(name, expit(values), is_link, weight, 0)
            for name, values in log_odds.items()
        ]
        table = pl.DataFrame([{"model": each.model, **each.overall()} for each in recoveries])
        how = "removed without a trace" if graph.open_world else "hidden among observed pairs"
        text = (
            f"While the model trained, {count:,} links were {how}. Each was scored from the rest "
            "of the network, by a part of the model that had not learned from it. The figures are "
            f"scaled to a search for {100 * hide:.3g}% of the links. The scores were turned into "
            "probabilities on these same pairs, so for a test of that step, run evaluate."
        )
        facts = {
            "test": "training folds",
            "hide": hide,
            "repeats": 1,
            "hidden_pairs": round(weight.sum()),
            "hidden_links": round(recoveries[0].links),
            "models": table.to_dicts(),
        }
        return Tested(text, table, recoveries, count, facts)
