"""A fitted block model: what was learned, and the tables and probabilities that follow from it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.options import on_command_line
from halfseen.networks.blocks.assurance import Assurance
from halfseen.networks.designs import Design
from halfseen.networks.drawing.overlay import Overlay
from halfseen.networks.group_report import agreement_with_categories
from halfseen.networks.model import NetworkModel, capped
from halfseen.networks.ranking import Factors


def effect_interval(size: float, error: float) -> tuple[float, float]:
    """The 95% interval of what a term multiplies the rate by."""
    return float(np.exp(size - 1.96 * error)), float(np.exp(size + 1.96 * error))


class FittedBlocks(NetworkModel):
    """What reports and saved files read. `BlockModel` fits it, and documents its attributes."""

    k_: int
    degree_corrected_: bool
    labels_: Ints
    memberships_: Floats
    proportions_: Floats
    connectivity_: Floats
    observed_rates_: Floats
    mean_weights_: Floats | None
    weights_: Floats
    icl_: float
    bound_: float
    icl_by_k_: dict[str, dict[int, float]]
    icl_by_sampling_: dict[str, float]
    sampling_: Design
    sampling_note_: str
    effects_: dict[str, float]
    effect_errors_: dict[str, float]
    cells_: Ints | None
    boost_: Floats | None
    bounds_: tuple[float, float] | None

    _assurance: Assurance

    @cached_property
    def confidence_(self) -> Floats:
        """Each node's probability of being in its block. It is worked out when first asked for."""
        self._require_fitted()
        return self._assurance.confidence(self.memberships_, self.labels_)

    @cached_property
    def better_communities_(self) -> int:
        """The number of communities if they describe the network better than blocks do; or 0."""
        self._require_fitted()
        return self._assurance.better_communities(self.memberships_, self.labels_)

    def _assure(self, assurance: Assurance) -> None:
        self._assurance = assurance
        for answer in ("confidence_", "better_communities_"):
            vars(self).pop(answer, None)  # an earlier fit's

    def blocks(self) -> pl.DataFrame:
        """List every node's block.

        Returns
        -------
        polars.DataFrame
            The columns are `node`, `block` and `confidence`, and `side` for a bipartite network.
            Blocks count from 0, the largest first.
        """
        self._require_fitted()
        table = pl.DataFrame(
            {"node": self.graph_.nodes, "block": self.labels_, "confidence": self.confidence_}
        )
        side = self.graph_.names.second_side
        if side is None:
            return table
        return table.with_columns(side=np.where(side, "target", "source"))

    def facts(self) -> dict[str, Any]:
        """Give the part of the summary that is about the fit, and not about the network.

        Returns
        -------
        dict
        """
        return {
            "k": self.k_,
            "icl": self.icl_,
            "degree_corrected": self.degree_corrected_,
            "proportions": self.proportions_,
            "connectivity": self.connectivity_,
            "sampling": self.sampling_.name,
            "sampling_parameters": self.sampling_.parameters(),
            "sampling_note": self.sampling_note_,
            "icl_by_sampling": self.icl_by_sampling_,
            "icl_by_k": self.icl_by_k_,
            "effects": self.effects_,
            "effect_errors": self.effect_errors_,
            "mean_weights": self.mean_weights_,
            "k_by_side": self._k_by_side(),
        }

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts of the network and of the fit, as a dict of plain values."""
        return super().summary | {
            "better_communities": self.better_communities_,
            "agreement": agreement_with_categories(self.graph_, self.labels_),
        }

    def _k_by_side(self) -> dict[str, int] | None:
        if (second := self.graph_.names.second_side) is None:
            return None
        targets = int((self.memberships_[second].sum(axis=0) > 0).sum())
        return {"source": self.k_ - targets, "target": targets}

    def _bare_overlay(self) -> Overlay:
        return Overlay(self.graph_, groups=self.labels_, group_title="block")

    def _overlay(self) -> Overlay:
        self._require_fitted()
        return replace(self._bare_overlay(), node_values={"confidence": self.confidence_})

    def describe(self) -> str:
        """Say what was found, in a few sentences.

        Returns
        -------
        str
        """
        self._require_fitted()
        kind = "degree-corrected" if self.degree_corrected_ else "plain"
        sentences = [f"{self.k_} {'block' if self.k_ == 1 else 'blocks'} ({kind} model)."]
        if (used := len(np.unique(self.labels_))) < self.k_:
            sentences.append(f"Only {used} of them are any node's likeliest.")
        if sides := self._k_by_side():
            sentences.append(
                f"The sources have {sides['source']} and the targets {sides['target']}."
            )
        for name, size in self.effects_.items():
            sentence = f"The rate of links is multiplied by {np.exp(size):.3g} for {name}"
            if name in self.effect_errors_:
                low, high = effect_interval(size, self.effect_errors_[name])
                sentence += f" (95% interval: {low:.3g} to {high:.3g})"
            sentences.append(f"{sentence}.")
        if self.graph_.n_unobserved:
            sentences.append(self.sampling_note_)
        if self.better_communities_:
            call = "`halfseen communities`" if on_command_line() else "hs.Communities"
            sentences.append(
                f"About {self.better_communities_:,} communities describe this network better "
                f"than these blocks do. Find them with {call}."
            )
        return " ".join(sentences)

    def factors(self, tilted: bool = False) -> Factors:
        """Give the rates of all pairs as a product of two thin matrices.

        Parameters
        ----------
        tilted : bool
            By default the rates are those of observed pairs. If True, each is multiplied by its
            ends' own factors under the sampling design, as the rate of an unobserved pair is.

        Returns
        -------
        Factors
            Its `scores(i, j)` gives the rates at pairs of node positions.
        """
        tilts = self.sampling_.node_factors() if tilted else None
        weight = self.weights_ if tilts is None else self.weights_ * tilts.astype(np.float32)
        left = self.memberships_ @ self.observed_rates_.astype(np.float32)
        left *= weight[0, :, None]
        return Factors(left, self.memberships_ * weight[-1, :, None], self.cells_, self.boost_)

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        graph, design = self.graph_, self.sampling_
        rate = self.factors().scores(i, j)
        chance = capped(rate) if self.degree_corrected_ or self.effects_ else rate.clip(0, 1)
        if graph.open_world:
            return self._unrecorded(chance)
        if design.at_random:
            return np.asarray(chance)
        factor = design.odds_factors(graph, i, j)
        return np.asarray(chance * factor / (1 - chance + chance * factor))

    def _ranking_factors(self) -> Factors:
        return self.factors(tilted=True)
