"""Scores for one model's probabilities on pairs that were hidden from it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.ranking import highest


@dataclass(frozen=True)
class Recovery:
    """One model's probabilities for the hidden pairs, best first. A pair stands for `weight`."""

    model: str
    probability: Floats
    is_link: Mask
    weight: Floats
    seconds: float
    by_node: dict[str, float] = field(default_factory=dict)  # scores of each node's own list

    @classmethod
    def of(
        cls,
        model: str,
        probability: Floats,
        is_link: Mask,
        weight: Floats,
        seconds: float,
        by_node: dict[str, float] | None = None,
    ) -> Self:
        order = highest(probability)
        return cls(model, probability[order], is_link[order], weight[order], seconds, by_node or {})

    @property
    def links(self) -> float:
        """How many there are to find."""
        return float(self.weight[self.is_link].sum())

    def curve(self) -> tuple[Floats, Floats]:
        """Pairs offered and links found, at each distinct probability from the top down."""
        last = np.append(np.diff(self.probability) != 0, True)
        found = np.cumsum(np.where(self.is_link, self.weight, 0))
        return np.cumsum(self.weight)[last], found[last]

    def precision_at(self, count: Any) -> Floats:
        offered, found = self.curve()
        count = np.minimum(count, offered[-1])
        return np.asarray(np.interp(count, np.append(0, offered), np.append(0, found)) / count)

    def hits_at(self, count: int) -> float:
        """The share of the links that score above the `count`-th best non-link."""
        passed = np.cumsum(np.where(self.is_link, 0, self.weight))
        if passed[-1] < count:
            return 1.0
        threshold = self.probability[np.searchsorted(passed, count)]
        links = self.is_link
        return float(np.average(self.probability[links] > threshold, weights=self.weight[links]))

    def overall(self) -> dict[str, float]:
        """The scores that depend on no length of list."""
        offered, found = self.curve()
        recall, false_rate = found / found[-1], (offered - found) / (offered - found)[-1]
        probability = self.probability.clip(1e-9, 1 - 1e-9)
        likelihood = np.where(self.is_link, probability, 1 - probability)
        return {
            "auc": float(np.trapezoid(np.append(0, recall), np.append(0, false_rate))),
            "average_precision": float(np.diff(recall, prepend=0) @ (found / offered)),
            "log_loss": float(-np.average(np.log(likelihood), weights=self.weight)),
        }

    def scores(self, top: int) -> dict[str, float]:
        return {
            **self.overall(),
            "seconds": round(self.seconds, 3),
            f"hits_at_{top}": self.hits_at(top),
            f"precision_at_{top}": float(self.precision_at(top)),
            **self.by_node,
        }

    def calibration(self, bins: int = 8) -> tuple[Floats, Floats]:
        """Mean probability and share of links, in bins that each expect equally many links."""
        expected = np.cumsum(self.weight * self.probability)
        first_of_tie = np.searchsorted(-self.probability, -self.probability)
        place = expected[first_of_tie] / (expected[-1] * 1.0001 + 1e-300)
        group = np.unique((bins * place).astype(int), return_inverse=True)[1]
        pairs = np.bincount(group, self.weight)
        links = np.bincount(group, np.where(self.is_link, self.weight, 0))
        return np.bincount(group, self.weight * self.probability) / pairs, links / pairs


def scores_by_node(node: Ints, is_link: Mask, wanted: Ints, count: int) -> dict[str, float]:
    """Recall and NDCG of each node's first `count` offers, averaged over the nodes with links.

    `node` and `is_link` describe the offers, best first; `wanted` counts each node's hidden links.
    """
    order = np.argsort(node, kind="stable")
    node, is_link = node[order], is_link[order]
    place = np.arange(len(node)) - np.searchsorted(node, node)
    hit, tested = is_link & (place < count), wanted > 0
    discount = 1 / np.log2(2 + np.arange(min(count, len(wanted))))
    found = np.bincount(node[hit], None, len(wanted))[tested]
    gain = np.bincount(node[hit], discount[place[hit]], len(wanted))[tested]
    ideal = np.cumsum(discount)[np.minimum(wanted[tested], len(discount)) - 1]
    return {
        f"recall_at_{count}": float(np.mean(found / wanted[tested])),
        f"ndcg_at_{count}": float(np.mean(gain / ideal)),
    }
