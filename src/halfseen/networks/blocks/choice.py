"""Choosing between the plain and the degree-corrected model, and among sampling designs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.core.parallel import run_tasks
from halfseen.networks.blocks import counts, degrees, moves
from halfseen.networks.blocks.effects import Effects
from halfseen.networks.blocks.em import Fit, memberships, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.search import FIRST_K, Search
from halfseen.networks.designs import DESIGNS, Design
from halfseen.networks.graph.base import Graph

_CLEAR = 3.0  # nats by which a design must beat a simpler one: odds of 20 to 1
_WORTH_FITTING = 12.0  # nats behind the leading design, which moving the labels may still make up
_MOST_COVARIATES = 20  # with more, a design on covariates is slow to fit and rarely meant


@dataclass(frozen=True)
class Request:
    graph: Graph
    fewest: int
    most: int
    every_k: bool
    families: tuple[bool, ...]  # whether degree-corrected
    design: Design | None  # None to choose one
    effects: Effects | None
    seed: int
    start: Ints | None = None  # labels to resume from, for one family and no counts


@dataclass
class Choice:
    fit: Fit
    design: Design
    icl: float
    icl_by_k: dict[bool, dict[int, float]]  # by whether degree-corrected
    design_icls: dict[str, float]
    doubt: str  # what the data can't tell about the design
    dispersion: float  # the unit of the fit's counts


def _searches(request: Request) -> tuple[list[Search], float]:
    """One finished search for each family worth fitting, and the unit of their counts."""
    if request.start is not None:
        search, start = _search(request, request.families[-1]), request.start
        if start.max() >= request.most:
            merges = Merges(tally(search.problem, memberships(start)), request.most)
            start = np.unique(merges.memberships(request.most).argmax(1), return_inverse=True)[1]
        return [search.resume(start)], 1.0
    first_k = min(request.most, max(request.fewest, FIRST_K))
    if len(request.families) == 2 and degrees.are_even(request.graph):
        request = replace(request, families=(False,))
    points = moves.coordinates(request.graph, first_k, np.random.default_rng(request.seed))
    started = run_tasks(partial(_start, request, points), request.families, "Starting block models")
    unit = counts.dispersion(started[-1].best) if request.graph.counts else 1.0
    if unit > 1:
        effects = request.effects and replace(request.effects, links=request.effects.links / unit)
        request = replace(request, graph=counts.in_units_of(request.graph, unit), effects=effects)
        started = run_tasks(partial(_start, request, points), request.families, "Starting again")
    del points
    if len(started) == 2 and not _uneven(started[1].best):
        started.pop()  # with even degrees the two models agree, and the plain one is simpler
    return run_tasks(partial(_complete, request.every_k), started, "Fitting block models"), unit


def choose(request: Request) -> Choice:
    searches, unit = _searches(request)
    offsets = [_offset(search.best) for search in searches]
    at = int(
        np.argmax(
            [search.best.icl + offset for search, offset in zip(searches, offsets, strict=True)]
        )
    )
    curves = {
        search.problem.degree_corrected: {
            k: icl + offset for k, icl in sorted(search.icl_by_k.items())
        }
        for search, offset in zip(searches, offsets, strict=True)
    }
    fit, doubt = searches[at].best, ""
    icls: dict[str, float] = {}
    if request.design is not None:
        design = (fit.problem.design or request.design).fit(fit.evidence)
    else:
        fit, design, icls, doubt = _with_best_design(fit)
    if design.score == -np.inf:
        raise InputError(
            "No snowball of up to 3 waves gives these sampled nodes. "
            f"Try {option('sampling', 'auto')}."
        )
    # Put the curves on the scale of the final ICL, which includes the design's likelihood.
    icl = fit.link_icl + offsets[at] + design.score
    shift = icl - searches[at].best.icl - offsets[at]
    curves = {
        family: {k: value + shift for k, value in curve.items()} for family, curve in curves.items()
    }
    return Choice(
        fit, design, icl, curves, {name: icl + gap for name, gap in icls.items()}, doubt, unit
    )


def _start(request: Request, points: Floats, degree_corrected: bool) -> Search:
    return _search(request, degree_corrected).start(points)


def _search(request: Request, degree_corrected: bool) -> Search:
    problem = Problem.of(request.graph, degree_corrected, request.effects)
    if request.design is not None and not request.design.at_random:
        problem = replace(problem, design=request.design)
    rng = np.random.default_rng([request.seed, degree_corrected])
    return Search(problem, request.fewest, request.most, rng)


def _complete(every_k: bool, search: Search) -> Search:
    return search.improve().survey(every_k)


def _uneven(fit: Fit) -> bool:
    weight = fit.problem.layout.weight
    return degrees.shrunk_weights(fit.problem.graph, weight, fit.tau, fit.rates)[1] > 0


def _offset(fit: Fit) -> float:
    problem = fit.problem
    if problem.binary or problem.graph.counts or problem.effects:
        return 0.0
    return degrees.bernoulli_correction(problem.graph, problem.layout.weight, fit.labels, fit.rates)


def fitted_designs(fit: Fit) -> list[Design]:
    """Every design that could have left this graph's gaps, the simplest first."""
    graph, evidence = fit.problem.graph, fit.evidence
    kinds = [
        kind
        for kind in DESIGNS.values()
        if kind.by_node == (graph.sampled is not None)
        and (not kind.needs_covariates or 0 < len(graph.covariates.names) <= _MOST_COVARIATES)
    ]
    return [kind().fit(evidence) for kind in (kinds if graph.n_unobserved else kinds[:1])]


def _with_best_design(start: Fit) -> tuple[Fit, Design, dict[str, float], str]:
    graph, designs = start.problem.graph, fitted_designs(start)
    fits, leader = [start] * len(designs), max(design.score for design in designs)
    for at, design in enumerate(designs):
        if not design.at_random and design.score > max(
            leader - _WORTH_FITTING, designs[0].score - _CLEAR
        ):
            fits[at] = refine(replace(start.problem, design=design), start.tau.copy())
            designs[at] = fits[at].problem.design or design
    # The bound, not the ICL: a design must not win by making the labels look surer.
    scores = np.array(
        [f.bound + d.score if f is start else f.bound for f, d in zip(fits, designs, strict=True)]
    )
    chosen = int(np.argmax(scores > scores.max() - _CLEAR))
    close = [
        d.name
        for at, d in enumerate(designs)
        if at > chosen and scores[at] > scores[chosen] - _CLEAR
    ]
    doubt = (
        f"The data can't tell this from {' or '.join(close)}; the simpler design was kept."
        if close
        else ""
    )
    if chosen == 0 and graph.n_unobserved and graph.sampled is None and _flat(start):
        doubt = (
            "With no groups to compare, the data can't tell this from double-standard; the "
            "simpler design was kept."
        )
    icls = {
        d.name: float(s - scores[chosen])
        for d, s in zip(designs, scores, strict=True)
        if s > -np.inf
    }
    return fits[chosen], designs[chosen], icls, doubt


def _flat(fit: Fit) -> bool:
    return len(set(fit.labels.tolist())) <= (2 if fit.problem.graph.bipartite else 1)
