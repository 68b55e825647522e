"""halfseen probe: the untested pairs to test next."""

from pathlib import Path
from typing import Literal

from halfseen.cli.common import deliver_result, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.cli.network_output import NETWORK_DEFAULTS, NetworkCommon
from halfseen.core.docstrings import help_from
from halfseen.core.notes import note
from halfseen.networks.probing import choosing
from halfseen.networks.probing.replay import replay_probe


@help_from(choosing.probe, replay_probe)
def probe(
    network: Path,
    /,
    *,
    batch: int = 20,
    goal: Literal["links", "blocks"] = "links",
    per_node: int | None = None,
    k: int | None = None,
    replay: bool = False,
    rounds: int = 10,
    start: float = 0.05,
    reading: Reading = AS_IS,
    common: NetworkCommon = NETWORK_DEFAULTS,
) -> None:
    """Choose the untested pairs to test next.

    Parameters
    ----------
    network
        The results so far, best as an edge list with a `link` column of 1 and 0.
    replay
        Rehearse a campaign on a network that is known, beside random testing.
    """
    with running(common, reading.files(network)):
        graph = reading.read(network)
        if replay:
            table = replay_probe(
                graph,
                batch,
                rounds=rounds,
                start=start,
                goal=goal,
                per_node=per_node,
                k=k,
                random_state=common.seed,
            )
        else:
            table = choosing.probe(
                graph, batch, goal=goal, per_node=per_node, k=k, random_state=common.seed
            )
            declared = reading.unobserved or reading.unlisted
            if graph.remarks.get("unlisted") == "non-links" and not declared:
                note("Once you add rows marked 0, say --unlisted absent to keep that meaning.")
        deliver_result(common, table, table)
