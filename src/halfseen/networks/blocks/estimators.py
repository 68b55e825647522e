"""From the fit that the search chose to each estimator's memberships and rates."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.networks.blocks import restricted
from halfseen.networks.blocks.degrees import shrunk_weights
from halfseen.networks.blocks.em import Fit, memberships, saem, tally, unshrunk
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.strengths import by_blocks
from halfseen.networks.designs import Design
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.ties import unweighted

HARD_ESTIMATORS = ("ml-var", "restricted", "least-squares")
ESTIMATORS = ("auto", "variational", "saem", *HARD_ESTIMATORS)
_EFFECT_STEPS = 10  # the effects and the rates are fitted in turn, and settle in this many
Bounds = tuple[float, float]


class Estimate(NamedTuple):
    """The tables are by pair of blocks."""

    fit: Fit
    design: Design
    tau: Floats
    observed_rates: Floats  # of links, among observed pairs
    connectivity: Floats  # of links or counts, among all pairs
    mean_weights: Floats | None
    bounds: Bounds | None = None


def estimate(
    name: str, graph: Graph, fit: Fit, design: Design, bounds: Bounds | None,
    rng: np.random.Generator,
) -> Estimate:  # fmt: skip
    if name in HARD_ESTIMATORS:
        return _with_hard_labels(name, graph, fit, design, bounds, rng)
    if name == "saem":
        fit = saem(fit, rng)
        design = fit.problem.design or design
    elif name == "variational" and design.at_random:
        fit = unshrunk(fit)
    fit = _with_shrunk_weights(_of_links_alone(fit, graph))
    if name != "auto" and design.at_random:
        observed = np.divide(
            fit.links, fit.exposure, out=fit.rates.copy(), where=fit.exposure > 1e-9
        )
        connectivity = observed
    else:
        evidence = fit.evidence
        observed = design.shaping(evidence).rates if fit.problem.binary else fit.rates
        connectivity = fit.rates * design.connectivity(evidence) / evidence.rates
    if graph.counts:
        connectivity = connectivity * _mean_by_blocks(graph.links, fit.tau)
    return Estimate(fit, design, fit.tau, observed, connectivity, _mean_weights(graph, fit.tau))


def _with_hard_labels(
    name: str, graph: Graph, fit: Fit, design: Design, bounds: Bounds | None,
    rng: np.random.Generator,
) -> Estimate:  # fmt: skip
    fitted, labels = graph, fit.labels
    if name == "restricted" and not bounds:
        fitted, bounds = restricted.adaptive_bounds(graph, rng)
    limits = (float(bounds[0]), float(bounds[1])) if bounds else (0.0, np.inf)
    if name != "ml-var":
        labels = restricted.best_labels(fitted, labels, fit.k, limits, name == "least-squares", rng)
    observed, connectivity = (
        restricted.block_means(each, labels, fit.k).clip(*limits)
        for each in (unweighted(fitted), fitted)
    )
    tau = memberships(labels, fit.k)
    return Estimate(fit, design, tau, observed, connectivity, _mean_weights(graph, tau), bounds)


def _of_links_alone(fit: Fit, graph: Graph) -> Fit:
    """Negative ties helped to find the blocks, but are not links."""
    problem = fit.problem
    if problem.graph.n_links == graph.n_links:
        return fit
    linked, effects = unweighted(graph), problem.effects
    if effects is not None:
        effects = effects.with_links_of(linked)
    fit = tally(Problem.of(linked, problem.degree_corrected, effects), fit.tau)
    for _ in range(_EFFECT_STEPS):
        if effects is not None:
            effects = effects.refitted(linked, fit.problem.layout.weight, fit.tau, fit.rates)
            fit = tally(replace(fit.problem, effects=effects), fit.tau)
    return fit


def _with_shrunk_weights(fit: Fit) -> Fit:
    problem = fit.problem
    if not problem.degree_corrected:
        return fit
    weight = shrunk_weights(problem.graph, problem.layout.weight, fit.tau, fit.rates)[0]
    return tally(problem.with_weights(weight), fit.tau)


def _mean_weights(graph: Graph, tau: Floats) -> Floats | None:
    if graph.weights is None and not graph.counts:
        return None
    return _mean_by_blocks(graph.links if graph.weights is None else graph.weights, tau)


def _mean_by_blocks(values: sparse.Matrix, tau: Floats) -> Floats:
    """The mean of the stored values by pair of blocks; with none, the mean of them all."""
    count, trace = by_blocks(sparse.pattern(values), tau), 1e-6
    return np.asarray((by_blocks(values, tau) + trace * values.data.mean()) / (count + trace))
