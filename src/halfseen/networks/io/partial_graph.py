"""The graph that users hold, and the ways to get one from files and Python objects."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from halfseen.core.errors import InputError
from halfseen.networks.graph.base import Graph
from halfseen.networks.io import memory, writing
from halfseen.networks.io.assemble import assemble
from halfseen.networks.io.options import Format, Options, Unlisted
from halfseen.networks.io.sources import read_listing
from halfseen.tables import Names, TableOptions, unpack


class PartialGraph(Graph):
    """A network whose pairs are links, non-links or unobserved.

    Build one with `read_graph`, `from_edges`, `from_matrix` or `from_networkx`.

    Attributes
    ----------
    nodes : polars.Series
        The nodes' names, in the order of every per-node result.
    n_nodes, n_links, n_non_links, n_unobserved : int
        How many nodes, and pairs of each kind, it has.
    links : scipy.sparse.csr_array
        1, or the count, at each link. It is symmetric unless the network is directed.
    degrees : ndarray
        Each node's number of neighbours.
    directed, bipartite, counts : bool
        The kind of network.
    open_world : bool
        Whether it is a plain edge list, in which an unlisted pair may be an unrecorded link.
    weights, events, features, similarities, text, labels, covariates
        What its files carried besides the links.
    names, observed, marked, remarks, origin
        The nodes with their sides, the observed pairs, and notes on how it was read.

    Examples
    --------
    >>> graph = hs.PartialGraph.from_edges([("a", "b"), ("b", "c")], unobserved=[("a", "c")])
    >>> graph.n_nodes, graph.n_links, graph.n_unobserved
    (3, 2, 1)
    """

    @classmethod
    def from_edges(cls, edges: Any, **options: Any) -> PartialGraph:
        """Build a graph from its pairs.

        Parameters
        ----------
        edges : frame, mapping of columns, or sequence of pairs
            One row for each pair, as in an edge list.
        **options
            The keywords of `read_graph`.

        Returns
        -------
        PartialGraph
        """
        return cls.of(memory.graph_from_edges(edges, Options.of(**options)))

    @classmethod
    def from_matrix(cls, matrix: Any, **options: Any) -> PartialGraph:
        """Build a graph from its adjacency matrix, keeping the order of its rows.

        Parameters
        ----------
        matrix : array, frame or SciPy sparse matrix
            Above 0 at a link, 0 at a non-link and NaN where unobserved. A frame's labels name the
            nodes. With a sparse matrix, give `unobserved` as pairs or as a second matrix.
        **options
            The keywords of `read_graph`.

        Returns
        -------
        PartialGraph
        """
        return cls.of(memory.graph_from_matrix(matrix, Options.of(**options)))

    @classmethod
    def from_networkx(cls, graph: Any, **options: Any) -> PartialGraph:
        """Build a graph from a networkx graph, keeping the order of its nodes.

        Parameters
        ----------
        graph : networkx.Graph
            Its nodes' attributes serve as the node table, and its edges' as columns.
        **options
            The keywords of `read_graph`.

        Returns
        -------
        PartialGraph
        """
        return cls.of(memory.graph_from_networkx(graph, Options.of(**options)))

    def to_networkx(self, *results: Any, layout: bool = True) -> Any:
        """Convert to a networkx graph, with what any results have found.

        Parameters
        ----------
        *results
            Fitted models, results, or frames such as `model.top(20)`. Groups and scores become
            attributes of nodes, and predicted links become edges marked `predicted`.
        layout : bool
            Whether to give each node a position, as the attributes `x` and `y`.

        Returns
        -------
        networkx.Graph or networkx.DiGraph
        """
        return writing.to_networkx(self, *results, layout=layout)

    def export(self, path: str | Path, *results: Any) -> Path:
        """Write the network for Gephi or Cytoscape, with a layout and what any results have found.

        Parameters
        ----------
        path : str or Path
            The file to write, ending in .gexf or .graphml.
        *results
            As in `to_networkx`.

        Returns
        -------
        pathlib.Path
        """
        return writing.export(self, path, *results)


def read_graph(
    path: str | Path,
    *,
    format: Format | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    status: str | int | None = None,
    counts: str | int | None = None,
    weights: str | int | None = None,
    time: str | int | None = None,
    ignore: Names = None,
    unlisted: Unlisted | None = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
    as_typed: bool = False,
    unobserved: Any = None,
    nodes: Any = None,
    text: Names = None,
    features: Any = None,
    similarity: Any = None,
    **reading: Unpack[TableOptions],
) -> PartialGraph:
    """Read a network from a file.

    A column is given by its title, or by its number from 1.

    Parameters
    ----------
    path : str or Path
        An edge list, a matrix or a graph file, packed or not. "-" is stdin.
    format : str, optional
        The file's format. By default it is the one that the file declares or that its cells allow.
    source : str or int, optional
        The column of each pair's first node, or of a matrix's row names.
    target : str or int, optional
        The column of each pair's second node.
    status : str or int, optional
        The column of 1 (link), 0 (non-link) or blank (untested), if it is not called `link`.
    counts : str or int, optional
        The column of whole-number counts on the links. For a matrix of counts, give any word.
    weights : str or int, optional
        The column of strengths, confidences or ratings. A pair at 0 or below is not a link. For a
        matrix of weights, give any word.
    time : str or int, optional
        The column that says when each link formed, in dates or numbers.
    ignore : str or list, optional
        Columns to pass over, separated by commas.
    unlisted : {"absent", "unobserved"}, optional
        What unlisted pairs are. By default they are unobserved if any row is marked 0.
    directed : bool, optional
        Whether links have a direction. By default they have one only if the file says so.
    bipartite : bool, optional
        Whether sources and targets, or rows and columns, are two kinds of node.
    as_typed : bool
        Take every name for a node, even "-", a total such as "All", or 3.0 beside 3.
    unobserved : path, frame or sequence of pairs, optional
        The pairs that were never tested. Other unlisted pairs are then non-links.
    nodes : path, frame, or a list of them, optional
        A table whose first column is the node. The others are covariates, a `Label` to show, or
        `observed` (1 or 0). There may be several.
    text : str or list, optional
        The column of the node table that holds words about each node.
    features : path, frame or array, optional
        Rows of a node, a feature that it has, and perhaps a value.
    similarity : path, frame, array, or a list of them, optional
        Similarities between nodes: a labelled matrix, or rows of two nodes and a value.
        There may be several.
    **reading
        `sep`, `sheet`, `header` and the other keywords of `halfseen.tables.read_table`.

    Returns
    -------
    PartialGraph

    Examples
    --------
    >>> import pathlib
    >>> rows = "plant,bee,visits\\nrose,b1,3\\nrose,b2,0\\nivy,b2,5"
    >>> _ = pathlib.Path("bees.csv").write_text(rows)
    >>> graph = hs.read_graph("bees.csv", bipartite=True, counts="visits")
    >>> graph.n_links, graph.n_non_links, graph.n_unobserved
    (2, 1, 1)
    """
    keywords = {key: value for key, value in locals().items() if key not in ("path", "reading")}
    if not isinstance(path, str | PathLike):
        raise InputError(
            f"read_graph takes a file's path, not {type(path).__name__}. See PartialGraph's "
            "from_edges, from_matrix and from_networkx."
        )
    options = Options.of(**keywords, **reading)
    found, options = read_listing(unpack(path, reading.get("sheet"), once=True), options)
    graph = assemble(replace(found, as_text=True), options, keep_order=False)
    return replace(PartialGraph.of(graph), origin="stdin" if str(path) == "-" else Path(path).name)
