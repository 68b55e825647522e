from pathlib import Path

from halfseen.cli.common import deliver_result, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.cli.network_output import NETWORK_DEFAULTS, NetworkCommon
from halfseen.core.docstrings import help_from
from halfseen.networks import comparison
from halfseen.networks.evaluation.holdout import USUAL_TOP


@help_from(comparison.evaluate)
def evaluate(
    network: Path,
    /,
    *,
    hide: float = 0.1,
    model: list[str] | None = None,
    test: Path | None = None,
    repeats: int = 1,
    horizon: str | None = None,
    top: int = USUAL_TOP,
    per_node: int = comparison.USUAL_PER_NODE,
    reading: Reading = AS_IS,
    common: NetworkCommon = NETWORK_DEFAULTS,
) -> None:
    """Hide known pairs and compare the models on them.

    Parameters
    ----------
    network
        An edge list, a matrix, or a GML, GraphML, GEXF, Pajek or Matrix Market file.
    model
        Any of auto, sbm, dcsbm, lowrank and robust, separated by commas. Default: the first three.
        Simple baselines are always added.
    """
    with running(common, [*reading.files(network), test]):
        names = [name.strip() for name in ",".join(model or comparison.USUAL_MODELS).split(",")]
        result = comparison.evaluate(
            reading.read(network),
            names,
            hide,
            common.seed,
            test=test,
            repeats=repeats,
            horizon=horizon,
            top=top,
            per_node=per_node,
        )
        deliver_result(common, result.table, result)
