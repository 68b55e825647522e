"""How far a fit can be trusted: each node's confidence, and whether communities do better."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import serial_blas
from halfseen.networks.blocks.degrees import bernoulli_correction
from halfseen.networks.blocks.em import memberships, sampled_memberships, tally
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.search import FIRST_K, Tried
from halfseen.networks.graph.ties import Ties
from halfseen.networks.partitions import agreement
from halfseen.networks.partitions.evidence import Partition, label_discount
from halfseen.networks.partitions.network import network_of
from halfseen.networks.partitions.search import from_one_start

# With fewer nodes than this in doubt, a node's neighbours are sure, and its membership is exact.
_LITTLE_DOUBT = 0.01
_STEPS = 1e8  # entries × blocks × sweeps for the sampling, which is a fraction of a second
_FEWEST_SWEEPS = 16
_MOST_SWEEPS = 120
_SAME_GROUPS = 0.9  # of their information and their number: then the blocks are the communities
_MOST_CORRECTED = 500  # communities; the correction costs k², and can't decide for so many
_QUICK = 5000  # links, up to which a search for communities takes no time to speak of


@dataclass(frozen=True, eq=False)
class Assurance:
    """What a fit leaves behind, to be worked through only if it is asked for."""

    problem: Problem
    rivals: list[Tried]  # the fits that came near the best, itself included
    seed: int
    may_hide_groups: bool  # not if k was given, or if several blocks withstood being split

    def confidence(self, tau: Floats, labels: Ints) -> Floats:
        """The probability of each node's block, but no more than the share of fits that agree."""
        nodes = np.arange(len(labels))
        shares, informed = tau[nodes, labels], ~self.problem.uninformed
        if 1 - shares[informed].mean() > _LITTLE_DOUBT or len(labels) * tau.shape[1] < 10_000:
            entries = len(self.problem.layout.links.other) + 10 * len(labels)
            sweeps = int(np.clip(_STEPS / entries / tau.shape[1], _FEWEST_SWEEPS, _MOST_SWEEPS))
            rng = np.random.default_rng([self.seed, 3])
            with serial_blas():
                sampled = sampled_memberships(tally(self.problem, tau), sweeps, rng)
            shares = sampled[nodes, labels]
        scores, agreeing = np.array([rival.score for rival in self.rivals]), np.zeros(len(labels))
        weights = agreement.weights_of_fits(scores, len(labels))
        for weight, (score, theirs) in zip(weights, self.rivals, strict=True):
            same = agreement.matches(theirs, labels, scores.max() - score)[theirs] == labels
            agreeing[same] += weight
        return np.where(informed, np.minimum(shares, agreeing), shares).clip(0, 1).astype(float)

    def better_communities(self, tau: Floats, labels: Ints) -> int:
        """The number of communities if they describe the network better than these blocks; or 0."""
        problem, graph, k = self.problem, self.problem.graph, tau.shape[1]
        # A large network that needs only a few blocks hides no communities.
        needs_few = graph.n_links > _QUICK and 2 < k <= FIRST_K
        if not self.may_hide_groups or problem.effects or needs_few:
            return 0
        with serial_blas():
            network, linked = network_of(Ties(graph, problem.strengths))
            found = Partition(network, from_one_start(network, self.seed, 0))
            if not found.is_real:
                return 0
            shared = agreement.adjusted_mutual_information(found.labels, labels[linked])
            if min(shared, k / found.k) > _SAME_GROUPS:
                return 0
            is_better = self._communities_score(found, linked) > self._blocks_score(tau, labels)
        return found.k if is_better else 0

    def _blocks_score(self, tau: Floats, labels: Ints) -> float:
        """Their ICL, with the labels priced as those of communities are."""
        problem, k = replace(self.problem, design=None), tau.shape[1]
        hard = memberships(labels, k)
        hard[problem.uninformed] = tau[problem.uninformed]
        fit, sizes = tally(problem, hard), np.bincount(labels[problem.graph.degrees > 0])
        return float(fit.icl + fit.bernoulli_offset + gammaln(k + 1) + label_discount(sizes))

    def _communities_score(self, found: Partition, linked: Ints) -> float:
        """On the same scale: their gain over one block, plus the ICL of one block."""
        graph, sides = self.problem.graph, self.problem.side
        flat = tally(Problem.of(graph, True), sides)
        if found.k > _MOST_CORRECTED:
            return flat.icl + flat.bernoulli_offset + found.score
        labels = np.zeros(graph.n_nodes, int)
        labels[linked] = found.labels
        rates = np.where(np.eye(found.k, dtype=bool), found.rates, found.mean_rates[1])
        rates *= flat.links.sum() / flat.exposure.sum()
        offset = bernoulli_correction(graph, flat.problem.layout.weight, labels, rates)
        return flat.icl + offset + found.score
