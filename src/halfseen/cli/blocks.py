import re
from pathlib import Path
from typing import Literal

from halfseen.cli.common import deliver_result, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.cli.network_output import NETWORK_DEFAULTS, NetworkCommon
from halfseen.core.docstrings import help_from
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.networks.blocks.graphon import estimate_graphon
from halfseen.networks.blocks.model import BlockModel


@help_from(BlockModel, estimate_graphon)
def blocks(
    network: Path,
    /,
    *,
    k: str | None = None,
    model: Literal["auto", "sbm", "dcsbm"] = "auto",
    sampling: str = "auto",
    estimator: Literal[
        "auto", "variational", "saem", "ml-var", "restricted", "least-squares", "graphon"
    ] = "auto",
    bounds: str | None = None,
    smoothness: float = 1.0,
    covariates: str | None = None,
    restarts: int | None = None,
    save: Path | None = None,
    reading: Reading = AS_IS,
    common: NetworkCommon = NETWORK_DEFAULTS,
) -> None:
    """Find the roles of a network's nodes, with a block model.

    Parameters
    ----------
    network
        An edge list, a matrix, or a GML, GraphML, GEXF, Pajek or Matrix Market file.
    k
        The number of blocks, a range such as 1:12, or 3,5 for the two sides of a bipartite
        network. Default: the best by ICL.
    model
        Plain (sbm) or degree-corrected (dcsbm). auto chooses by ICL.
    estimator
        auto is variational EM with shrunk rates; the others are as published.
    bounds
        LOW:HIGH on the probabilities, for restricted and graphon. Default: from the data.
    covariates
        Columns of --nodes, separated by commas, whose effects on the links are fitted.
    save
        Write the fitted model to this .npz file.
    """
    with running(common, reading.files(network), [save]):
        limits = _parse_bounds(bounds)
        if estimator == "graphon" and (k or covariates or model == "dcsbm" or sampling != "auto"):
            raise InputError("graphon sets its own k and model; drop the options that set them.")
        unfitted = BlockModel(
            k=parse_k(k),
            degree_corrected=None if model == "auto" else model == "dcsbm",
            sampling=sampling,
            estimator=estimator,
            bounds=limits,
            covariates=[name.strip() for name in covariates.split(",")] if covariates else (),
            restarts=restarts,
            random_state=common.seed,
        )
        graph = reading.read(network)
        graphon = (
            estimate_graphon(graph, smoothness, limits, common.seed)
            if estimator == "graphon"
            else None
        )
        fitted = graphon.model if graphon else unfitted.fit(graph)
        note(fitted.describe())
        if save:
            fitted.save(save)
        deliver_result(common, fitted.blocks(), graphon or fitted)


def parse_k(text: str | None) -> int | tuple[int, int] | dict[str, int] | None:
    if text is None or text == "auto":
        return None
    if sides := re.fullmatch(r"(\d{1,9}) *[,x×] *(\d{1,9})", text.strip()):
        return {"source": int(sides[1]), "target": int(sides[2])}
    if not (match := re.fullmatch(r"(\d{1,9})(?:(?::|-|\.\.)(\d{1,9}))?", text.strip())):
        raise InputError(
            "--k takes a number of blocks, a range such as 1:12, or one for each side such as 3,5; "
            f"not {text!r}."
        )
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def _parse_bounds(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError as error:
        raise InputError(
            f"--bounds takes two probabilities such as 0.01:0.5; not {text!r}."
        ) from error
    return low, high
