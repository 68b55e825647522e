from pathlib import Path

from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.core.notes import note
from halfseen.networks.evaluation import holdout as evaluation


def evaluate(
    network: Path,
    /,
    *,
    hide: float = 0.1,
    model: list[str] | None = None,
    reading: Reading = AS_IS,
    common: Common = DEFAULTS,
) -> None:
    """Hide known pairs and compare the models on them.

    Parameters
    ----------
    network
        An edge list, a matrix, or a GML, GraphML, GEXF, Pajek or Matrix Market file.
    hide
        The share of the observed pairs to hide.
    model
        Any of auto, sbm, dcsbm, lowrank and robust, separated by commas. Default: the first three.
        Resource allocation and a constant are always added.
    """
    with running(common, reading.files(network)):
        names = [name.strip() for name in ",".join(model or evaluation.USUAL_MODELS).split(",")]
        graph = reading.read(network)
        result = evaluation.evaluate(graph, names, hide, common.seed)
        note(result.describe())

        def report() -> str:
            from halfseen.networks.evaluation.report import evaluation_report

            return evaluation_report(result, graph, network.name)

        deliver(common, result.table, graph.facts() | result.facts(), report)
