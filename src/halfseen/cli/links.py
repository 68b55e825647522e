from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from halfseen.cli.blocks import parse_k
from halfseen.cli.common import deliver_result, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.cli.network_output import NETWORK_DEFAULTS, NetworkCommon
from halfseen.core.docstrings import help_from
from halfseen.core.errors import InputError
from halfseen.core.notes import note, status
from halfseen.networks.catalogue import make_model
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.nodes import names_from
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.networks.links.findings import check_request, find_links
from halfseen.networks.links.predictor import LinkPredictor
from halfseen.networks.model import NetworkModel, locate_nodes


@help_from(find_links, LinkPredictor)
def links(
    network: Path | None = None,
    /,
    *,
    top: int | None = None,
    per_node: int | None = None,
    for_nodes: Annotated[tuple[str, ...], Parameter(name="--for", show_default=False)] = (),
    pairs: Path | None = None,
    doubtful: int | None = None,
    reasons: bool = False,
    horizon: str | None = None,
    repeats: bool = False,
    model: Literal["auto", "sbm", "dcsbm", "lowrank", "robust"] = "auto",
    missing_rate: float | None = None,
    sampling: str | None = None,
    k: str | None = None,
    save: Path | None = None,
    load: Path | None = None,
    reading: Reading = AS_IS,
    common: NetworkCommon = NETWORK_DEFAULTS,
) -> None:
    """Rank the likeliest missing links.

    Parameters
    ----------
    network
        An edge list, a matrix, or a GML, GraphML, GEXF, Pajek or Matrix Market file.
    for_nodes
        Give only the links of these nodes, separated by commas, without searching the rest.
    model
        auto is a stack trained on your network, and the most accurate.
    missing_rate
        For a plain edge list, the share of links taken to be missing. It doesn't change the order.
        Default: 0.1.
    k
        For sbm and dcsbm, the number of blocks or a range such as 1:12.
    save
        Also write the fitted model, with its network, to this file.
    load
        Ask a saved model, instead of fitting one to a network.
    """
    with running(common, [*reading.files(network or Path()), pairs, load], [save]):
        check_request(top, per_node, for_nodes or None, pairs, doubtful)
        if model != "auto" and (save or load or doubtful):
            raise InputError(f"--save, --load and --doubtful need the model auto, not {model}.")
        settings = {
            "random_state": common.given_seed,
            "missing_rate": missing_rate,
            "sampling": sampling,
            "k": parse_k(k),
            "horizon": horizon,
        }
        if load:
            if network or reading != AS_IS or any(x is not None for x in settings.values()):
                raise InputError(
                    "A saved model holds its network and settings. With --load, give only what to "
                    "ask of it, such as --top, --for or --pairs."
                )
            predictor = _loaded(load, repeats)
            nodes = _names(for_nodes, predictor.graph_)
        elif network:
            predictor = make_model(model, **settings, repeats=repeats or None)
            graph = reading.read(network)
            nodes = _names(for_nodes, graph)
            if graph.events is not None and (model != "auto" or missing_rate or sampling):
                raise InputError(
                    "With --time, the history sets the probabilities, by the model auto. Leave out "
                    "--model, --missing-rate and --sampling, or else --time."
                )
            if pairs and str(pairs) != "-":  # a wrong name should not have to wait for the fit
                locate_pairs(graph, pairs)
            predictor.fit(graph)
        else:
            raise InputError("Give a network file, or a saved model with --load.")
        found = find_links(
            predictor,
            top=top,
            per_node=per_node,
            for_nodes=nodes,
            pairs=pairs,
            doubtful=doubtful,
            reasons=reasons,
        )
        if save and isinstance(predictor, LinkPredictor):
            predictor.save(save)
            status(f"Wrote {save}")
        deliver_result(common, found, found)


def _loaded(path: Path, repeats: bool) -> NetworkModel:
    predictor = LinkPredictor.load(path).set_params(repeats=repeats)
    note(f"Opened a model of {predictor.graph_.describe()}")
    return predictor


def _names(given: tuple[str, ...], graph: Graph) -> list[str] | None:
    """Each value is split at its commas, unless it is a node's name as it stands."""
    if not given:
        return None
    whole = graph.names.find(names_from(given)) >= 0
    lists = ([text] if known else text.split(",") for text, known in zip(given, whole, strict=True))
    names = [name.strip() for some in lists for name in some if name.strip()]
    locate_nodes(graph, names)
    return names
