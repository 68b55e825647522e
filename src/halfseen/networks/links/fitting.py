"""Fitting the predictor: its stacks, the level of its probabilities and the sampling design."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.notes import warn
from halfseen.core.options import option
from halfseen.networks.blocks.choice import fitted_designs
from halfseen.networks.blocks.em import tally
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.designs import Design
from halfseen.networks.graph import history
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.history import Formed, Horizon
from halfseen.networks.graph.negative import without_negative_ties
from halfseen.networks.links import training
from halfseen.networks.links.check import Check
from halfseen.networks.links.features.columns import Memo
from halfseen.networks.links.features.recency import Activity
from halfseen.networks.links.features.side import SideData
from halfseen.networks.links.features.table import Features
from halfseen.networks.links.horizon import (
    expected_new_links,
    links_to_learn_from,
    training_windows,
    usual_horizon,
)
from halfseen.networks.links.level import Probe, shift_for_total
from halfseen.networks.links.ranker import TIMELESS, Ranker, new_nodes, train_stacks, with_timeless
from halfseen.networks.links.repeats import Repeats
from halfseen.networks.links.stack import Stack
from halfseen.networks.links.training import NONE_NEW
from halfseen.networks.model import missing_chance
from halfseen.networks.proximity.sides import is_mirrored

_BLOCKS_FOR_THE_DESIGN = 40
_LARGEST_CORRECTION = 1.0  # of the log odds, where the observed pairs themselves give the level
_FEWEST_FOR_WINDOWS = 30  # links; with fewer in the windows, only the folds have enough to teach
_DOUBT_IN_LINKS = 100  # with this many links, the top log odds are 0.7 of what they seem
_SURPRISES = 3  # the rule of three: what never failed in n trials may still fail 3 times in n
_NO_PAIRS = (np.empty(0, np.int64), np.empty(0, np.int64))


@dataclass(eq=False)
class Fitted:
    ranker: Ranker
    shift: float  # added to the ranker's log odds
    design: Design
    design_note: str
    seed: int
    horizon: float | None = None
    repeats: Repeats | None = None
    check: Check | None = None  # if the folds are like the pairs that it will be asked about

    def probabilities(self, i: Ints, j: Ints) -> Floats:
        graph = self.ranker.features.graph
        if self.repeats is None:
            log_odds = self.ranker.log_odds(i, j) + self.shift
            factors = self.design.odds_factors(_as_sampled(graph), i, j)
            return _chance(graph, log_odds + np.log(factors))
        found, known = np.empty(len(i)), graph.has_link(i, j)
        found[~known] = _chance(graph, self.ranker.log_odds(i[~known], j[~known]) + self.shift)
        if known.any():
            found[known] = self.repeats.probabilities(self.activity(), i[known], j[known])
        return found

    def activity(self) -> Activity:
        features = self.ranker.features
        return features.recency or Activity(
            features.graph, len(history.linking_events(features.graph).time)
        )

    def timeless_parts(self) -> tuple[Graph, SideData, Stack]:
        """What scores a pair by the rest of the network, with no regard to time."""
        features, stacks = self.ranker.features, self.ranker.stacks
        graph, side = replace(features.graph, events=None), replace(features.side, event_count=0)
        if not features.side.event_count:
            return graph, side, stacks[NONE_NEW]
        return graph, side, stacks.get(TIMELESS) or _timeless_stack(graph, side, self.seed)


def learned_graph(graph: Graph) -> tuple[Graph, Formed | None]:
    """The graph that the features read: if it is timed, in the form of its earlier states."""
    if graph.events is None:
        return graph, None
    formed = history.formed_links(graph)
    return history.until(graph, formed, np.inf), formed


def fit(
    graph: Graph, missing_rate: float, sampling: str, horizon: Horizon | None, seed: int
) -> Fitted:
    length = None if horizon is None else history.horizon_length(horizon, graph)
    graph, formed = learned_graph(graph)
    memo = Memo()
    side = SideData.of(graph, memo)
    if formed is not None:
        return _fit_over_time(graph, side, memo, formed, length or usual_horizon(formed), seed)
    new, pairs = new_nodes(graph, side), without_negative_ties(graph, graph.candidates)
    probe = None if graph.open_world else Probe.draw(graph, pairs, new, seed)
    harvest = training.from_folds(graph, side, new, probe[:2] if probe else _NO_PAIRS, seed)
    memo.update(harvest.positions)
    stacks = train_stacks(graph, harvest.cases, seed)
    ranker = Ranker(Features(graph, side, seed, memo=memo), stacks, new)
    if probe is None:
        missing = graph.n_links * missing_rate / (1 - missing_rate)
        shift = _shift_for(ranker, missing, np.zeros_like(new), seed)
    else:
        target = harvest.cases[NONE_NEW].target
        credence = (target.sum() + 1e-9) / (np.count_nonzero(target) + 1e-9)
        as_trained = expit(ranker.stacks[NONE_NEW].log_odds(harvest.probe_columns)) @ probe.weight
        log_odds = ranker.log_odds(probe.i, probe.j)
        shift = probe.shift(expit, log_odds, as_trained / credence, _LARGEST_CORRECTION)
    check = None if new.any() else Check.of(graph, stacks[NONE_NEW], harvest.cases[NONE_NEW], seed)
    return Fitted(ranker, shift, *_fit_design(ranker.features, sampling, seed), seed, check=check)


def _fit_over_time(
    graph: Graph, side: SideData, memo: Memo, formed: Formed, horizon: float, seed: int
) -> Fitted:
    assert graph.events is not None
    now, new = float(graph.events.time[-1]), np.asarray(graph.degrees == 0)
    windows = training_windows(formed, now, horizon)
    if (usable := links_to_learn_from(formed, graph.n_nodes, windows)) < _FEWEST_FOR_WINDOWS:
        if usable < len(formed.between(windows[-1][0], now).time) / 10:
            warn(
                "Nearly every link of this network brings a new node, so few are expected among "
                f"the known ones. To find missing links instead, leave out {option('time')}."
            )
        side = replace(side, event_count=0, verdicts=side.verdicts | {"times": False})
    if side.event_count:
        cases = training.from_windows(graph, side, formed, windows, new, seed).cases
        stacks, own = {}, cases[NONE_NEW]
        if np.count_nonzero(own.target) < training.LINKS_WANTED // 2:
            # The windows hold few of the links. The folds teach from all of them.
            stacks[TIMELESS] = _timeless_stack(graph, side, seed)
            cases[NONE_NEW] = own._replace(columns=with_timeless(own.columns, stacks, own.left_out))
        stacks |= train_stacks(graph, cases, seed)
        del cases, own
    else:
        stacks = train_stacks(
            graph, training.from_folds(graph, side, new, _NO_PAIRS, seed).cases, seed
        )
    repeats = Repeats.train(graph, formed, horizon, seed)
    ranker = Ranker(Features(graph, side, seed, memo=memo), stacks, new)
    expected = expected_new_links(formed, graph.n_nodes, now, horizon)
    shift = _shift_for(ranker, expected, new, seed)
    design = _fit_design(ranker.features, "auto", seed)
    return Fitted(ranker, shift, *design, seed, horizon, repeats)


def _timeless_stack(graph: Graph, side: SideData, seed: int) -> Stack:
    graph, side = replace(graph, events=None), replace(side, event_count=0)
    none_new = np.zeros(graph.n_nodes, bool)
    cases = training.from_folds(graph, side, none_new, _NO_PAIRS, seed).cases
    return train_stacks(graph, cases, seed)[NONE_NEW]


def _shift_for(ranker: Ranker, links: float, left_out: Mask, seed: int) -> float:
    graph = ranker.features.graph
    return shift_for_total(
        ranker.features,
        without_negative_ties(graph, graph.candidates),
        left_out,
        ranker.log_odds,
        lambda log_odds: _chance(graph, log_odds),
        links,
        seed,
    )


def _chance(graph: Graph, log_odds: Floats) -> Floats:
    log_odds = np.clip(log_odds, -40, 30)
    if graph.events is not None:
        return np.asarray(expit(log_odds))
    if graph.open_world:
        return missing_chance(np.exp(log_odds))
    # Few links leave the stack itself in doubt. Averaging over that doubt pulls high odds down.
    slope = (1 + _DOUBT_IN_LINKS / graph.n_links) ** -0.5
    surprise = _SURPRISES / (graph.n_links + 2 * _SURPRISES)
    return np.asarray((1 - surprise) * expit(np.minimum(log_odds, slope * log_odds)))


def _as_sampled(graph: Graph) -> Graph:
    """Without directions, if every answer stands twice: counted so, chance would seem a design."""
    seen = graph.observed
    if not is_mirrored(graph) or (seen.base != seen.base.T).any():
        return graph
    if (seen.exceptions != seen.reversed.exceptions).nnz:
        return graph
    return replace(graph, observed=replace(seen, directed=False))


def _fit_design(features: Features, sampling: str, seed: int) -> tuple[Design, str]:
    graph = _as_sampled(features.graph)
    if sampling == "auto":
        # The features' own blocks show cheaply whether a search for the design is called for.
        memberships = features.views[-1].blocks["plain"].right
        simplest, *others = fitted_designs(tally(Problem.of(graph, False), memberships))
        if all(design.score < simplest.score for design in others):
            return simplest, simplest.describe()
    most = min(_BLOCKS_FOR_THE_DESIGN, max(2, graph.n_nodes // 2))
    model = BlockModel(k=(1, most), sampling=sampling, restarts=0, random_state=seed).fit(graph)
    return model.sampling_, model.sampling_note_
