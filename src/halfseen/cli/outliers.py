"""halfseen outliers: the nodes whose links fit no group."""

import warnings
from pathlib import Path
from typing import Literal

from halfseen.cli.common import deliver_result, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.cli.network_output import NETWORK_DEFAULTS, NetworkCommon
from halfseen.core.docstrings import help_from
from halfseen.core.notes import note
from halfseen.networks.lowrank.objective import FitWarning
from halfseen.networks.outliers.finding import find_outliers
from halfseen.networks.outliers.robust import RobustLowRank


@help_from(find_outliers, RobustLowRank)
def outliers(
    network: Path,
    /,
    *,
    fdr: float = 0.05,
    lambda1: float | None = None,
    lambda2: float | None = None,
    epsilon: float = 0.1,
    solver: Literal["auto", "proximal", "mcgd"] = "auto",
    max_iterations: int | None = None,
    clusters: int | None = None,
    reading: Reading = AS_IS,
    common: NetworkCommon = NETWORK_DEFAULTS,
) -> None:
    """Find hubs and nodes that straddle groups.

    Parameters
    ----------
    network
        An edge list, a matrix, or a GML, GraphML, GEXF, Pajek or Matrix Market file.
    """
    with running(common, reading.files(network)):
        graph = reading.read(network)
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # the note says it
            found = find_outliers(
                graph,
                fdr=fdr,
                lambda1=lambda1,
                lambda2=lambda2,
                epsilon=epsilon,
                solver=solver,
                max_iterations=max_iterations,
                clusters=clusters,
                random_state=common.seed,
            )
        note(found.describe())
        deliver_result(common, found.table, found)
