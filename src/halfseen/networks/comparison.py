"""Models compared on pairs that were hidden from them."""

from collections.abc import Sequence
from typing import Any

from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.core.parallel import serial_blas
from halfseen.networks.catalogue import make_model
from halfseen.networks.evaluation.holdout import USUAL_TOP, Evaluation, compare
from halfseen.networks.evaluation.splits import listed_split, usual_splits
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.history import Horizon, horizon_length
from halfseen.networks.model import NetworkModel

USUAL_MODELS = ("auto", "sbm", "dcsbm")
USUAL_PER_NODE = 20
MAX_REPEATS = 100


def evaluate(
    graph: Graph,
    models: Sequence[str | NetworkModel] = USUAL_MODELS,
    hide: float = 0.1,
    random_state: int = 0,
    told: bool | None = None,
    *,
    test: Any = None,
    repeats: int = 1,
    horizon: Horizon | None = None,
    top: int = USUAL_TOP,
    per_node: int = USUAL_PER_NODE,
) -> Evaluation:
    """Set some known pairs aside, fit each model to the rest, and score it on them.

    The test is like the task that the network poses. A plain edge list loses links without a
    trace. A network with unobserved pairs gets more of them. One with times is cut at a date.

    Parameters
    ----------
    graph : PartialGraph
        The network.
    models : list of names or of unfitted models
        Any of auto, sbm, dcsbm, lowrank and robust. Simple baselines are always added.
    hide : float
        The share of the links, or of the observed pairs, to set aside.
    random_state : int
        The same seed gives the same test.
    told : bool, optional
        Whether the models are told which pairs were hidden. By default they are told only if the
        network has unobserved pairs itself.
    test : path, data frame or array of shape (m, 2), optional
        Your own test pairs. If a further column holds 1 and 0, they are scored against each other.
        Otherwise all are links, to be found among all the candidates.
    repeats : int
        How many times to run the test. With more than one, each score has a standard error.
    horizon : float, str or timedelta, optional
        For links with times, the length of the final stretch that is the test: a number in the
        unit of the times, or a length such as 30d.
    top : int
        The k of hits at k and precision at k, over the whole network.
    per_node : int
        The k of recall and NDCG, in each node's own list.

    Returns
    -------
    Evaluation
        Its `table` has a row for each model. It also has a `summary`, a `plot()` and a
        `report(path)`.

    Examples
    --------
    >>> graph, _ = hs.networks.examples.les_miserables()
    >>> hs.evaluate(graph, ["dcsbm"]).table["model"].to_list()
    ['dcsbm', 'resource_allocation', 'constant']
    """
    if not isinstance(graph, Graph):
        raise InputError(
            f"evaluate takes a PartialGraph, not {type(graph).__name__}. See read_graph."
        )
    if not 1 <= repeats <= MAX_REPEATS:
        raise InputError(f"{option('repeats')} must be from 1 to {MAX_REPEATS}, not {repeats}.")
    if min(top, per_node) < 1:
        raise InputError(f"{option('top')} and {option('per_node')} must be at least 1.")
    graph.require_links()
    named = _by_name([models] if isinstance(models, str) else models, random_state)
    length = None if horizon is None else horizon_length(horizon, graph)
    with serial_blas():
        if test is None:
            splits = usual_splits(graph, hide, random_state, repeats, told, length)
        else:  # the repeats then differ only in the models' seeds
            splits = repeats * [listed_split(graph, test, random_state, length)]
        result = compare(graph, splits, named, hide, random_state, top, per_node)
    note(result.describe())
    return result


def _by_name(models: Sequence[str | NetworkModel], seed: int) -> dict[str, NetworkModel]:
    named: dict[str, NetworkModel] = {}
    for model in models:
        if isinstance(model, str):
            named[model] = make_model(model, random_state=seed)
            continue
        name = type(model).__name__
        namesakes = sum(other.partition(" ")[0] == name for other in named)
        named[f"{name} {namesakes + 1}" if namesakes else name] = model
    return named
