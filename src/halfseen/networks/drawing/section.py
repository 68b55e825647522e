"""The section of a report that draws the network."""

from functools import partial

from halfseen.networks.drawing import painting, palette, scenes
from halfseen.networks.drawing.layout import HEIGHT, WIDTH
from halfseen.networks.drawing.overlay import Overlay, shown_names
from halfseen.networks.drawing.scenes import Scene
from halfseen.report.charts import Chart
from halfseen.report.page import KeyEntry, Page

# With more nodes than this, they are specks, and a map of the groups says more.
MOST_DRAWN = 5000
_INCHES = WIDTH / 72, HEIGHT / 72
_LONGEST_IN_KEY = 24  # characters of a node's name


def add_network(page: Page, overlay: Overlay) -> None:
    """Draw the whole network or, if it is large, its groups; then the findings from close by."""
    shown = len(scenes.drawn_nodes(overlay))
    if not shown:
        return
    page.section("The network")
    if shown <= MOST_DRAWN:
        scene = scenes.whole(overlay)
        _add(page, "network", scene, _key(overlay, scene), _whole_caption(overlay, scene))
    elif len(scenes.mapped_groups(overlay)) > 1:
        scene = scenes.group_map(overlay)
        _add(page, "network", scene, [], _map_caption(overlay, scene))
    if shown > MOST_DRAWN or (shown > scenes.FEW_NODES and scenes.has_findings(overlay)):
        scene = scenes.close_up(overlay)
        name = "close-up" if any(chart.name == "network" for chart in page.charts) else "network"
        _add(page, name, scene, _key(overlay, scene), _close_caption(overlay, scene))


def _add(page: Page, name: str, scene: Scene, key: list[KeyEntry], caption: str) -> None:
    page.drawing(
        Chart(name, partial(painting.draw_for_figure, scene, key), _INCHES),
        partial(painting.svg_for_page, scene),
        key,
        caption,
    )


def _key(overlay: Overlay, scene: Scene) -> list[KeyEntry]:
    key = []
    if len(scene.predicted.i):
        key.append(KeyEntry("line", palette.PREDICTED, overlay.predicted_title))
    if len(scene.doubtful.i):
        key.append(KeyEntry("dots", palette.DOUBTFUL, "doubtful link"))
    if len(scene.outliers):
        key.append(KeyEntry("ring", palette.INK, "outlier"))
    if overlay.graph.bipartite:
        key += [
            KeyEntry("disc", palette.LINK, "source"),
            KeyEntry("square", palette.LINK, "target"),
        ]
    if len(overlay.main_groups) > 1:
        present, colours = set(scene.groups.tolist()), palette.group_colours(overlay)
        keyed = [g for g in overlay.main_groups[: palette.KEYED_GROUPS] if g in present]
        for group in sorted(keyed):
            leader = shown_names(overlay.graph, overlay.leaders[[group]])[0][:_LONGEST_IN_KEY]
            leader = f"node {leader}" if leader.isdigit() else leader
            text = f"{overlay.group_title} {group} ({leader})"
            key.append(KeyEntry("disc", palette.hex_code(colours[group]), text))
        if others := len(present) - len(keyed):
            key.append(KeyEntry("disc", palette.OTHER_GROUPS, f"{others:,} more, in pale colours"))
    return key


def _whole_caption(overlay: Overlay, scene: Scene) -> str:
    graph = overlay.graph
    sentences = ["Larger nodes have more links."]
    if len(overlay.main_groups) > 1:
        sentences.append(f"The key names the best-connected node of each {overlay.group_title}.")
    if graph.counts or graph.weights is not None:
        sentences.append("Heavier links are thicker.")
    if len(overlay.predicted.i) > len(scene.predicted.i):
        marked, total = len(scene.predicted.i), len(overlay.predicted.i)
        sentences.append(f"The first {marked} of the {total:,} pairs are marked.")
    if graph.n_links > scenes.MOST_LINKS:
        sentences.append(
            f"A sample of {scenes.MOST_LINKS:,} of the {graph.n_links:,} links is drawn."
        )
    if left_out := graph.n_nodes - len(scene.areas):
        sentences.append(f"Nodes without a link are left out: {left_out:,}.")
    return " ".join(sentences)


def _map_caption(overlay: Overlay, scene: Scene) -> str:
    sentences = [
        f"Each disc is one {overlay.group_title}, and bears its number. Its area is in proportion "
        "to its nodes.",
        "Lines lead to the three that it shares most links with, and are thicker for more links.",
    ]
    if scene.names:
        sentences.append("The name beside it is that of its best-connected node.")
    if len(scene.areas) < len(overlay.main_groups):
        sentences.append(
            f"These are the main {len(scene.areas)} of {len(overlay.main_groups):,}, and "
            f"hold {scene.areas.sum() / overlay.graph.n_nodes:.0%} of the nodes."
        )
    return " ".join(sentences)


def _close_caption(overlay: Overlay, scene: Scene) -> str:
    if scenes.has_findings(overlay):
        subject = "the top findings"
    elif len(overlay.main_groups) > 1:
        subject = "the best-connected nodes of the main groups"
    else:
        subject = "the best-connected node"
    return (
        f"A close-up of {subject}, with some of the neighbours: {len(scene.areas):,} nodes in all. "
        "Larger nodes have more links in the whole network."
    )
