"""halfseen outliers: the nodes whose links fit no group."""

import warnings
from pathlib import Path
from typing import Literal

from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.core.notes import note
from halfseen.networks.lowrank.objective import FitWarning
from halfseen.networks.lowrank.penalised import Penalised
from halfseen.networks.outliers.finding import find_outliers
from halfseen.networks.outliers.robust import RobustLowRank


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
    reading: Reading = AS_IS,
    common: Common = DEFAULTS,
) -> None:
    """Find hubs and nodes that straddle groups.

    Parameters
    ----------
    network
        An edge list, a matrix, or a GML, GraphML, GEXF, Pajek or Matrix Market file.
    fdr
        The share of the flagged nodes that may be false, on average.
    lambda1
        Flag by the thesis's penalised estimator instead, with this penalty on the low-rank part.
    lambda2
        That estimator's penalty on outliers. A higher one flags fewer.
    epsilon
        That estimator's ridge penalty.
    solver
        That estimator's solver: proximal, or the published and slower mcgd.
    max_iterations
        The solver's most steps. Default: 500, or 2000 for mcgd.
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
                random_state=common.seed,
            )
        note(found.describe())
        if isinstance(found.model.fit_, Penalised):
            if fdr != RobustLowRank.fdr:
                note("--fdr played no part: the penalties decide which nodes are flagged.")
        elif epsilon != RobustLowRank.epsilon or max_iterations is not None:
            note("--epsilon and --max-iterations played no part: they go with --lambda1.")

        def report() -> str:
            from halfseen.networks.outliers.report import outliers_report

            return outliers_report(found, network.name)

        deliver(common, found.table, graph.facts() | found.facts(), report)
