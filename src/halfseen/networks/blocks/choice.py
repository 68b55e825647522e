"""Choosing between the plain and the degree-corrected model, and among sampling designs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.core.parallel import run_tasks
from halfseen.networks.blocks import degrees, moves, restarts
from halfseen.networks.blocks.em import Fit, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.request import Request
from halfseen.networks.blocks.search import FIRST_K, Search, Tried
from halfseen.networks.designs import DESIGNS, Design

_STARTING = "Starting block models"
_CLEAR = 3.0  # nats by which a design must beat a simpler one: odds of 20 to 1
_WORTH_FITTING = 12.0  # nats behind the leading design, which moving the labels may still make up
_MOST_COVARIATES = 20  # with more, a design on covariates is slow to fit and rarely meant


@dataclass
class Choice:
    fit: Fit
    design: Design
    icl: float
    bound: float
    icl_by_k: dict[bool, dict[int, float]]  # by whether degree-corrected
    design_icls: dict[str, float]
    doubt: str  # what the data can't tell about the design
    rivals: list[Tried]
    is_firm: bool  # whether the blocks, when split, only merged back


def choose(request: Request) -> Choice:
    searches = _searches(request)
    offsets = [search.best.bernoulli_offset for search in searches]
    at = int(np.argmax([s.icl + offset for s, offset in zip(searches, offsets, strict=True)]))
    search, fit, doubt = searches[at], searches[at].best, ""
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
    shift = fit.link_icl + design.score - search.best.icl
    icl = search.icl + offsets[at] + shift
    curves = {
        each.problem.degree_corrected: {
            k: value + offset + shift for k, value in sorted(each.icl_by_k.items())
        }
        for each, offset in zip(searches, offsets, strict=True)
    }
    bound = fit.link_icl + offsets[at] + design.score + fit.bound - fit.icl
    by_design = {name: icl + gap for name, gap in icls.items()}
    return Choice(
        fit,
        design,
        icl,
        bound,
        curves,
        by_design,
        doubt,
        search.rivals(),
        search.is_firm and fit.k < search.most,
    )


def _searches(request: Request) -> list[Search]:
    """One finished search for each family worth fitting."""
    if request.start is not None:
        search, start, most = _search(request, request.families[-1]), request.start, request.k.most
        if not start.goes_on and start.labels.max() + 1 < request.k.fewest:
            raise InputError(f"Without a search, {request.k.fewest} blocks need as many labels.")
        if start.labels.max() >= most:
            groups = Merges(tally(search.problem, start.labels), most).groups(most)
            start = start._replace(labels=groups[start.labels])
        return [search.resume(start.labels, start.goes_on)]
    if len(request.families) == 2 and degrees.are_even(request.graph):
        request = replace(request, families=(False,))
    embeddings = _embeddings(request)
    has_choice = len(request.families) == 2 and not request.restarts
    if has_choice and request.k.most > max(request.k.fewest, FIRST_K) and not request.every_k:
        searches = run_tasks(partial(_start_both, request), [embeddings], _STARTING)[0]
    else:
        searches = run_tasks(partial(_start, request, embeddings), request.families, _STARTING)
        if has_choice and not _uneven(searches[1].best):
            searches.pop()
    points = embeddings[-1] if request.restarts else None
    del embeddings
    rivals = [-np.inf] * len(searches)
    if has_choice and len(searches) == 2 and request.k.fewest < request.k.most:
        plain, corrected = searches
        offset = corrected.best.bernoulli_offset
        rivals = [corrected.icl + offset, plain.icl - offset]
    races = list(zip(searches, rivals, strict=True))
    searches = run_tasks(partial(_complete, request.every_k), races, "Fitting block models")
    if points is not None:
        best, offsets = -np.inf, [search.best.bernoulli_offset for search in searches]
        for at in np.argsort(
            [-s.best.bound - offset for s, offset in zip(searches, offsets, strict=True)]
        ):
            restarts.improve(searches[at], points, request.restarts, best - offsets[at])
            best = max(best, searches[at].icl + searches[at].best.bernoulli_offset)
    return searches


def _embeddings(request: Request) -> list[Floats]:
    """Coordinates from the links; and, if they have strengths, from both."""
    graph, rng = request.graph, np.random.default_rng(request.seed)
    k = min(request.k.most, max(request.k.fewest, FIRST_K))
    points = moves.coordinates(graph, k, rng)
    if request.strengths is None:
        return [points]
    by_strength = moves.matrix_coordinates(request.strengths, graph.directed, k, rng)
    return [points, np.hstack([points, by_strength])]


def _start(request: Request, embeddings: list[Floats], degree_corrected: bool) -> Search:
    return _search(request, degree_corrected).start(embeddings)


def _start_both(request: Request, embeddings: list[Floats]) -> list[Search]:
    """The plain model needs more blocks, and gets them soonest from the corrected one's."""
    corrected = _start(request, embeddings, True)
    if not _uneven(corrected.best):
        return [_start(request, embeddings, False)]
    return [_search(request, False).start_by_degree(corrected.grow()), corrected]


def _search(request: Request, degree_corrected: bool) -> Search:
    problem = replace(
        Problem.of(request.graph, degree_corrected, request.effects),
        strengths=request.strengths,
        side_k=request.k.by_side,
    )
    if request.design is not None and not request.design.at_random:
        problem = replace(problem, design=request.design)
    rng = np.random.default_rng([request.seed, degree_corrected])
    return Search(problem, request.k.fewest, request.k.most, rng)


def _complete(every_k: bool, race: tuple[Search, float]) -> Search:
    search, rival = race
    if every_k:
        return search.improve().survey_every_k().polish()
    if not search.improve(rival).is_beaten(rival):
        search.survey().polish()
    return search.chart()


def _uneven(fit: Fit) -> bool:
    """Whether degrees vary inside blocks. If not, the models agree, and the plain one is simpler.

    That is judged from one start, so a search with restarts doesn't rely on it.
    """
    weight = fit.problem.layout.weight
    return degrees.shrunk_weights(fit.problem.graph, weight, fit.tau, fit.rates)[1] > 0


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
