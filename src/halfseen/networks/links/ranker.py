"""Features and stacks together: the log odds of any pair, up to their common level."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.notes import track
from halfseen.networks.graph.base import Graph
from halfseen.networks.links.features.columns import Columns, evidence_of, taken
from halfseen.networks.links.features.recency import RECENT_ACTIVITY
from halfseen.networks.links.features.resemblance import has_say
from halfseen.networks.links.features.side import SideData
from halfseen.networks.links.features.table import NEW_END, OTHER_DEGREE, Features
from halfseen.networks.links.features.view import SIMPLE_MODELS
from halfseen.networks.links.stack import CAUTIOUS, USUAL, WHITENED, Cases, Recipe, Stack
from halfseen.networks.links.training import BOTH_NEW, NONE_NEW, ONE_NEW, USUAL_FOLDS

TIMELESS = "timeless"  # over time, the stack that was trained on folds; the others build on it
TIMELESS_ODDS = "position/timeless log odds"
_STEADY_OVER_TIME = ("recent/", "degrees/links", "reverse/is a link")
_STEADY_IN_CHOICES = ("alike/three steps", "degrees/links, source", "degrees/links, target")
_VOTES = ("/vote", "/vote by ridge")
_STEADY_FOR_NEW = ("/plain ridge", "/vote by likeness", "/likeness", "/cosine to neighbours")
_PERSISTENCE = 0.95  # over time, the best pairs link about a tenth less often than in the windows
_ENOUGH_TO_WHITEN = 3500  # links
_PAIRS_AT_ONCE = 2**20
_ENOUGH_STRANDED = 300  # nodes that some fold leaves without links, to learn about such nodes from


@dataclass(frozen=True, eq=False)
class Ranker:
    features: Features
    stacks: dict[str, Stack]
    new: Mask  # the nodes that are scored without their links

    def log_odds(self, i: Ints, j: Ints) -> Floats:
        found = np.empty(len(i))
        for rows, stack, columns in self._routes(i, j):
            found[rows] = stack.log_odds(columns)
        graph = self.features.graph
        if graph.open_world and (stranded := (graph.degrees == 0) & ~self.new).any():
            if not self.features.side.describes_nodes:
                # Training has hardly any pairs of two such nodes. They are all alike, and so
                # share one link a node at most.
                both = stranded[i] & stranded[j]
                found[both] = np.minimum(found[both], -np.log(stranded.sum()))
            discount = np.where(stranded, _stranded_discount(graph), 0)
            found += discount[i] + discount[j]
        return found

    def contributions(self, i: Ints, j: Ints) -> dict[str, Floats]:
        """What each kind of evidence adds to the log odds of each pair."""
        found: dict[str, Floats] = {}
        for rows, stack, columns in self._routes(i, j):
            for evidence, values in self._contributions(stack, columns).items():
                found.setdefault(evidence, np.zeros(len(i)))[rows] = values
        return found

    def _contributions(self, stack: Stack, columns: Columns) -> dict[str, Floats]:
        """The mean of what the evidence adds to a typical non-link, and to all the rest."""

        def log_odds(some: Columns) -> Floats:
            return stack.log_odds(
                with_timeless(some, self.stacks) if TIMELESS_ODDS in some else some
            )

        names, own = stack.scaling.names, stack.log_odds(columns)
        typical = {name: np.full(len(own), x) for name, x in zip(names, stack.typical, strict=True)}
        least = log_odds(taken(typical, slice(1)))
        found: dict[str, Floats] = {}
        for evidence in dict.fromkeys(map(evidence_of, names)):
            its = [name for name in names if evidence_of(name) == evidence]
            alone = log_odds(typical | {name: columns[name] for name in its})
            without = log_odds(columns | {name: typical[name] for name in its})
            found[evidence] = (alone - least + own - without) / 2
        return found

    def _routes(self, i: Ints, j: Ints) -> Iterator[tuple[Ints, Stack, Columns]]:
        """Batches of the pairs, each with the stack that scores it and its features."""
        features, new = self.features, self.new
        for start in track(range(0, len(i), _PAIRS_AT_ONCE), "Scoring batches of pairs"):
            batch = np.arange(start, min(start + _PAIRS_AT_ONCE, len(i)))
            first, second = new[i[batch]], new[j[batch]]
            if len(rows := batch[~first & ~second]):
                columns = features.table(i[rows], j[rows]).columns
                yield rows, self.stacks[NONE_NEW], with_timeless(columns, self.stacks)
            if len(rows := batch[first & ~second]):
                yield rows, self.stacks[ONE_NEW], features.one_new_columns(i[rows], j[rows], True)
            if len(rows := batch[~first & second]):
                is_source = not features.graph.directed
                columns = features.one_new_columns(j[rows], i[rows], is_source)
                yield rows, self.stacks[ONE_NEW], columns
            if len(rows := batch[first & second]):
                yield rows, self.stacks[BOTH_NEW], features.both_new_columns(i[rows], j[rows])


def with_timeless(
    columns: Columns, stacks: dict[str, Stack], left_out: Ints | None = None
) -> Columns:
    if TIMELESS not in stacks:
        return columns
    log_odds = stacks[TIMELESS].log_odds(columns, left_out)
    return columns | {TIMELESS_ODDS: log_odds.astype(np.float32)}


def train_stacks(graph: Graph, cases: dict[str, Cases], seed: int) -> dict[str, Stack]:
    """A stack for each set of cases, with those of its features that are models by themselves."""
    stacks = {}
    for name, some in cases.items():
        usual = (*SIMPLE_MODELS, RECENT_ACTIVITY, TIMELESS_ODDS, OTHER_DEGREE)
        simple = [column for column in usual if column in some.columns]
        if name != NONE_NEW:
            simple += [column for column in some.columns if column.endswith(_VOTES)]
        recipe = _recipe(graph, some, name != NONE_NEW)
        stacks[name] = Stack.train(some, simple or [NEW_END], seed, recipe)
    return stacks


def _recipe(graph: Graph, cases: Cases, for_new: bool) -> Recipe:
    """Where the links to be found are unlike the cases, a straight line carries over best."""
    names = list(cases.columns)
    if for_new:  # the cases are of nodes that do have links
        steady = tuple(name for name in names if name.endswith(_STEADY_FOR_NEW))
        return CAUTIOUS._replace(linear=steady, linear_share=1 / 2) if steady else USUAL
    if RECENT_ACTIVITY in names:  # the future is never quite like the windows
        steady = tuple(name for name in names if name.startswith(_STEADY_OVER_TIME))
        return CAUTIOUS._replace(linear=steady, linear_share=1 / 2, persistence=_PERSISTENCE)
    # Whitening stretches small differences between features. With votes by likeness among them,
    # or with few links, it measures worse.
    has_votes = any(name.endswith(_VOTES) for name in names)
    usual = USUAL if has_votes or np.count_nonzero(cases.target) < _ENOUGH_TO_WHITEN else WHITENED
    if graph.bipartite and graph.open_world:  # nor is what people choose next a random draw
        steady = tuple(name for name in names if name in _STEADY_IN_CHOICES or "/vote" in name)
        return usual._replace(linear=steady, linear_share=1 / 3)
    return usual


def new_nodes(graph: Graph, side: SideData) -> Mask:
    """The nodes whose lack of links says nothing of them.

    In a plain edge list, a node with no link may instead have lost them all. That is the likelier
    story where many nodes have just one, and the folds then show what to make of it.
    """
    silent = ~has_say(graph)
    if not graph.open_world:
        return silent
    stranded_in_folds = USUAL_FOLDS * _expected_stranded(graph)
    return silent & (side.describes_nodes and stranded_in_folds < _ENOUGH_STRANDED)


def _expected_stranded(graph: Graph) -> float:
    """How many nodes would be left with no link, if one fold of the links were lost."""
    return float(((1 / USUAL_FOLDS) ** graph.degrees[graph.degrees > 0].clip(max=20)).sum())


def _stranded_discount(graph: Graph) -> float:
    """In training, a node with no link has always lost one. In the file, only so many can have."""
    return float(np.log(min(1, (_expected_stranded(graph) + 0.5) / (graph.degrees == 0).sum())))
