from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from halfseen.cli.common import DEFAULTS, Common, running
from halfseen.cli.links import deliver_links
from halfseen.core.progress import note
from halfseen.networks.examples import les_miserables
from halfseen.networks.links.findings import Findings
from halfseen.networks.links.predictor import LinkPredictor
from halfseen.tables import write_table

_SHOWN = 20


def demo(
    name: Literal["links", "blocks", "evaluate", "outliers", "probe"] = "links",
    /,
    *,
    common: Common = DEFAULTS,
) -> None:
    """Run a command on the characters of Les Misérables, with some pairs hidden.

    Parameters
    ----------
    name
        The command to show. Its report goes to halfseen-demo.html unless --report says otherwise.
    """
    common = replace(common, report=common.report or _unused_report_path())
    graph, whole = les_miserables(random_state=common.seed % 2**32)
    if name != "links":
        from importlib import import_module

        with TemporaryDirectory() as folder:
            i, j = graph.observed.members()
            path = Path(folder) / "les-miserables.csv"
            write_table(
                graph.names.pairs_frame(i, j).with_columns(link=1 * graph.has_link(i, j)), path
            )
            getattr(import_module(f"halfseen.cli.{name}"), name)(path, common=common)
        return
    with running(common):
        note(f"Les Misérables, with some pairs hidden: {graph.describe()}")
        model = LinkPredictor(random_state=common.seed).fit(graph)
        table = model.top(_SHOWN)
        right = whole.has_link(*graph.names.locate_pairs(table)).sum()
        note(f"{right} of the top {_SHOWN} are real links in the novel.")
        deliver_links(common, Findings(model, "auto", table), "Les Misérables", reasons=False)


def _unused_report_path() -> Path:
    paths = (Path(f"halfseen-demo{f'-{number}' * (number > 1)}.html") for number in count(1))
    return next(path for path in paths if not path.exists())
