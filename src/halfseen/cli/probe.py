from pathlib import Path
from typing import Literal

from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.core.notes import note
from halfseen.networks.probing import choosing
from halfseen.networks.probing.replay import replay_probe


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
    common: Common = DEFAULTS,
) -> None:
    """Choose the untested pairs to test next.

    Parameters
    ----------
    network
        The results so far, best as an edge list with a `link` column of 1 and 0.
    batch
        How many pairs to choose.
    goal
        Find the most links, or learn the blocks fastest.
    per_node
        The most pairs of the batch that one node may be in.
    k
        For the goal blocks, their number if you know it.
    replay
        Rehearse a campaign on a network that is known, beside random testing.
    rounds
        For --replay, how many batches to test.
    start
        For --replay, the share of pairs tested at random beforehand.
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
            facts = table.row(-1, named=True)
        else:
            table = choosing.probe(
                graph, batch, goal=goal, per_node=per_node, k=k, random_state=common.seed
            )
            facts = {"batch": table.height, "expected_links": table["probability"].sum()}
            if table.height < batch:
                note(f"Only {table.height:,} pairs could be chosen.")
            if graph.remarks.get("unlisted") == "non-links" and not (
                reading.unobserved or reading.unlisted
            ):
                note("Once you add rows marked 0, say --unlisted absent to keep that meaning.")

        def report() -> str:
            from halfseen.networks.probing import report as pages

            return (pages.replay_report if replay else pages.probe_report)(
                table, graph, goal, network.name
            )

        deliver(common, table, graph.facts() | {"goal": goal} | facts, report)
