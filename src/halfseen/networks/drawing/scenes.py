"""What a picture holds: the whole network, a map of its groups, or a close-up of the findings."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.drawing.layout import Layout, between_groups, lay_out, node_areas
from halfseen.networks.drawing.overlay import NO_NODES, NO_PAIRS, Overlay, Pairs, shown_names
from halfseen.networks.drawing.palette import KEYED_GROUPS, group_colours
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix

# Among more nodes than this the findings are hard to make out, and get a close-up of their own.
FEW_NODES = 300
# More marks than these would hide the network.
MARKED_PAIRS = 15
MARKED_DOUBTS = 5
# More names than this are not read.
_NAMED = 40
# Past this many links, a picture gains only bytes.
MOST_LINKS = 6000

_MAPPED_GROUPS = 60
# A group this many times smaller than the largest would be a speck on the map.
_MOST_SIZE_RATIO = 300
_LINES_PER_GROUP = 3

# What a close-up is drawn around, and how much of the surroundings it takes in.
_CLOSE_PAIRS = 10
_CLOSE_NODES = 6
_SHARED_NEIGHBOURS = 4
_NEIGHBOURS_OF_AN_END = 3
_NEIGHBOURS_OF_A_NODE = 24


@dataclass(frozen=True, eq=False)
class Scene:
    """Discs and lines. Positions count the discs of the scene, not the nodes of the network."""

    links: Matrix  # each line's weight; symmetric unless directed
    directed: bool
    groups: Ints  # discs of one group are kept together
    colours: Floats  # a row of channels for each disc
    areas: Floats
    squares: Mask  # the second side of a bipartite network
    names: dict[int, str]  # the first have first claim on the room
    predicted: Pairs = NO_PAIRS
    doubtful: Pairs = NO_PAIRS
    outliers: Ints = field(default_factory=lambda: NO_NODES)
    numbers: Ints | None = None  # on a map, the group that each disc stands for

    @property
    def is_map(self) -> bool:
        return self.numbers is not None

    @cached_property
    def layout(self) -> Layout:
        ties = self.links + self.links.T if self.directed else self.links.copy()
        ties.data = np.sqrt(ties.data)  # heavy links pull harder, but not in proportion
        # A marked pair pulls if an end has no link yet, or that end could lie anywhere.
        i, j, _ = self.predicted
        degrees = np.diff(ties.indptr)
        loose = np.minimum(degrees[i], degrees[j]) == 0
        keys = sparse.distinct(sparse.pair_keys(i[loose], j[loose], len(self.areas), False))
        ties = sparse.tidy(ties + sparse.from_keys(keys, len(self.areas), False, 0.3))
        if self.is_map:
            return lay_out(ties, self.groups, self.areas, cover=0.15, largest=50, gravity=1.0)
        if len(self.areas) <= FEW_NODES:
            return lay_out(ties, self.groups, self.areas, cover=0.055, largest=12, gravity=0.7)
        return lay_out(ties, self.groups, self.areas, cover=0.1, largest=12)


def drawn_nodes(overlay: Overlay) -> Ints:
    """The nodes that have a link or a mark."""
    shown = overlay.graph.degrees > 0
    for marked in (overlay.predicted.head(MARKED_PAIRS).ends, overlay.outliers, overlay.focus):
        shown[marked] = True
    return np.flatnonzero(shown)


def whole(overlay: Overlay) -> Scene:
    return _scene_of(overlay, drawn_nodes(overlay), MARKED_PAIRS, findings_first=False)


def close_up(overlay: Overlay) -> Scene:
    """The top findings with some of their neighbours; failing any, the hearts of the groups."""
    graph = overlay.graph
    nodes = [np.append(overlay.focus[:_CLOSE_NODES], overlay.outliers[:_CLOSE_NODES])]
    for node in nodes[0]:
        # An even sample in the order of the groups shows where the node's links go.
        around = _neighbours(graph, node)
        around = around[np.argsort(overlay.membership[around], kind="stable")]
        nodes.append(around[:: 1 + len(around) // (_NEIGHBOURS_OF_A_NODE + 1)])
    for pairs in (overlay.predicted.head(_CLOSE_PAIRS), overlay.doubtful.head(_CLOSE_PAIRS // 2)):
        for i, j in zip(pairs.i, pairs.j, strict=True):
            nodes += [np.array([i, j]), *_around_pair(graph, i, j)]
    if not has_findings(overlay):
        for group in overlay.main_groups[:KEYED_GROUPS]:
            around = _neighbours(graph, overlay.leaders[group])
            inside = around[overlay.membership[around] == group]
            count = max(KEYED_GROUPS, 100 // len(overlay.main_groups))
            nodes += [overlay.leaders[[group]], _best_connected(graph, inside, count)]
    return _scene_of(overlay, np.unique(np.concatenate(nodes)), _CLOSE_PAIRS, findings_first=True)


def mapped_groups(overlay: Overlay) -> Ints:
    """The groups that get a disc on the map."""
    main = overlay.main_groups[:_MAPPED_GROUPS]
    sizes = overlay.group_sizes[main]
    return np.asarray(main[sizes * _MOST_SIZE_RATIO >= sizes.max()])


def group_map(overlay: Overlay) -> Scene:
    """A disc for each of the main groups, and lines to the groups that it links to most."""
    graph, shown = overlay.graph, mapped_groups(overlay)
    count = len(shown)
    place = np.full(len(overlay.group_sizes), count)  # the other groups share one more place
    place[shown] = np.arange(count)
    links = between_groups(graph.neighbours, place[overlay.membership], count + 1)
    links = links.toarray()[:count, :count]
    strongest = np.zeros((count, count), bool)
    np.put_along_axis(strongest, np.argsort(-links, kind="stable")[:, :_LINES_PER_GROUP], True, 1)
    leaders, side = overlay.leaders[shown], graph.names.second_side
    names = shown_names(graph, leaders)
    return Scene(
        links=sparse.tidy(links * (strongest | strongest.T)),
        directed=False,
        groups=np.zeros(count, int),
        colours=group_colours(overlay)[shown],
        areas=overlay.group_sizes[shown].astype(float),
        squares=np.zeros(count, bool) if side is None else side[leaders],
        # A node's number beside a group's would only confuse.
        names={at: name for at, name in enumerate(names[:_NAMED]) if not name.isdigit()},
        numbers=shown,
    )


def has_findings(overlay: Overlay) -> bool:
    found = (overlay.predicted.i, overlay.doubtful.i, overlay.outliers, overlay.focus)
    return any(len(nodes) for nodes in found)


def link_weights(graph: Graph) -> Matrix:
    """Each link's count or weight, and 1 where the network has neither."""
    if graph.weights is None:
        return graph.links
    return sparse.tidy(graph.weights.maximum(graph.adjacency * np.float32(1e-30)))


def _scene_of(overlay: Overlay, nodes: Ints, marked_pairs: int, findings_first: bool) -> Scene:
    graph = overlay.graph
    place = np.full(graph.n_nodes, -1)
    place[nodes] = np.arange(len(nodes))

    def within(pairs: Pairs) -> Pairs:
        inside = (place[pairs.i] >= 0) & (place[pairs.j] >= 0)
        return Pairs(place[pairs.i[inside]], place[pairs.j[inside]], pairs.probability[inside])

    def present(chosen: Ints) -> Ints:
        return np.asarray(place[chosen][place[chosen] >= 0])

    predicted = within(overlay.predicted.head(marked_pairs))
    doubtful = within(overlay.doubtful.head(min(marked_pairs, MARKED_DOUBTS)))
    outliers, degrees = present(overlay.outliers), graph.degrees[nodes]
    leaders = present(overlay.leaders[overlay.main_groups[:KEYED_GROUPS]])
    hubs = np.argsort(-degrees, kind="stable")
    findings = [outliers[:_CLOSE_NODES], predicted.ends, doubtful.ends, outliers]
    if findings_first:
        claims = [*findings, leaders, hubs[: _NAMED // 2]]
    elif len(nodes) <= FEW_NODES:
        claims = [findings[0], hubs[:3], predicted.ends[:6], leaders, hubs[:12], *findings, hubs]
    else:
        claims = [findings[0], hubs[:3], leaders, hubs[: _NAMED // 2]]
    claimed = np.concatenate([present(overlay.focus)[:_CLOSE_NODES], *claims])
    named = np.array(list(dict.fromkeys(claimed.tolist()))[:_NAMED], int)
    links = sparse.tidy(link_weights(graph)[nodes][:, nodes])
    if links.nnz:
        links.data /= np.median(links.data)
    side = graph.names.second_side
    return Scene(
        links=links,
        directed=graph.directed,
        groups=overlay.membership[nodes],
        colours=group_colours(overlay)[overlay.membership[nodes]],
        areas=node_areas(degrees),
        squares=np.zeros(len(nodes), bool) if side is None else side[nodes],
        names=dict(zip(named.tolist(), shown_names(graph, nodes[named]), strict=True)),
        predicted=predicted,
        doubtful=doubtful,
        outliers=outliers,
    )


def _around_pair(graph: Graph, i: int, j: int) -> list[Ints]:
    """Neighbours that show why two nodes belong together: shared ones, or those a link apart."""
    ours, theirs = _neighbours(graph, i), _neighbours(graph, j)
    shared = np.intersect1d(ours, theirs)
    # The least connected of the shared neighbours say most about the pair.
    found = [shared[np.argsort(graph.degrees[shared], kind="stable")[:_SHARED_NEIGHBOURS]]]
    if len(shared) < _SHARED_NEIGHBOURS:
        bridges = graph.neighbours[ours][:, theirs]
        for around, counts in ((ours, bridges.sum(axis=1)), (theirs, bridges.sum(axis=0))):
            found.append(around[np.argsort(-counts, kind="stable")[:_NEIGHBOURS_OF_AN_END]])
    return found


def _neighbours(graph: Graph, node: int) -> Ints:
    start, stop = graph.neighbours.indptr[node : node + 2]
    return np.asarray(graph.neighbours.indices[start:stop])


def _best_connected(graph: Graph, nodes: Ints, count: int) -> Ints:
    return nodes[np.argsort(-graph.degrees[nodes], kind="stable")[:count]]
