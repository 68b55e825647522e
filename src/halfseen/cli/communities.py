from pathlib import Path

from halfseen.cli.common import deliver_result, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.cli.network_output import NETWORK_DEFAULTS, NetworkCommon
from halfseen.core.docstrings import help_from
from halfseen.core.notes import note
from halfseen.networks.communities.model import Communities


@help_from(Communities)
def communities(
    network: Path,
    /,
    *,
    overlaps: bool = False,
    restarts: int | None = None,
    reading: Reading = AS_IS,
    common: NetworkCommon = NETWORK_DEFAULTS,
) -> None:
    """Find the communities of a network: groups with more links inside than between them.

    Parameters
    ----------
    network
        An edge list, a matrix, or a GML, GraphML, GEXF, Pajek or Matrix Market file.
    overlaps
        Add the column also_in: the other communities of each node that belongs to several.
    """
    with running(common, reading.files(network)):
        model = Communities(restarts=restarts, random_state=common.seed).fit(reading.read(network))
        note(model.describe())
        deliver_result(common, model.communities(overlaps=overlaps), model)
