from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from networks_support import KINDS, planted

import halfseen as hs
from halfseen.networks.drawing import layout, painting, scenes, section
from halfseen.networks.drawing.overlay import Overlay, Pairs
from halfseen.report.page import Page


def page_of(overlay):
    section.add_network(page := Page("A network"), overlay)
    return page


def with_findings(graph, groups):
    i, j = graph.non_links.sample(30 / graph.non_links.size, np.random.default_rng(0))
    return Overlay(graph, groups, "block", Pairs(i, j, np.ones(len(i))), outliers=np.array([3, 7]))


def test_the_grid_gives_the_repulsion_of_a_sum_over_all_pairs():
    rng = np.random.default_rng(0)
    points, mass = rng.random(500) + 1j * rng.random(500), np.full(500, 1 / 500)
    apart = points[:, None] - points
    exact = (mass * apart / (np.abs(apart) ** 2 + 1e-30)).sum(axis=1)
    error = np.abs(layout._Field(128).repulsion(points, mass) - exact)
    assert np.median(error) < 0.03 * np.median(np.abs(exact))


@pytest.mark.parametrize("told", [True, False])
def test_groups_lie_together_and_no_two_discs_overlap(told):
    graph, labels, _ = planted(n=240)
    centres, radii = scenes.whole(Overlay(graph, labels if told else None)).layout
    distances = np.abs(centres[:, None] - centres) + np.diag(np.full(240, np.inf))
    assert (labels[distances.argmin(axis=1)] == labels).mean() > 0.95
    assert (distances > radii[:, None] + radii).all()
    assert (centres.real > 0).all() and (centres.real < layout.WIDTH).all()


@pytest.mark.parametrize("n", [1, 2, 400])
def test_close_pairs_are_those_of_a_search_over_all_pairs(n):
    rng = np.random.default_rng(n)
    points, reach = rng.normal(0, n**0.5, n) + 1j * rng.normal(0, n**0.5, n), 1 + 3 * rng.random(n)
    close = np.triu(np.abs(points[:, None] - points) < reach[:, None] + reach, 1)
    found = np.sort(layout._close_pairs(points, reach), axis=0).T
    assert sorted(found.tolist()) == np.argwhere(close).tolist()


@pytest.mark.parametrize("layer", ["desktop", "phone"])
def test_names_as_matplotlib_sets_them_neither_overlap_nor_leave_the_picture(layer):
    graph, labels, _ = planted(n=200)
    names = pl.Series([f"WWW protein {node} " + "m" * (node % 30) for node in range(200)])
    scene = scenes.whole(with_findings(replace(graph, labels=names), labels))
    figure = Figure(figsize=(layout.WIDTH / 72, layout.HEIGHT / 72))
    texts = [
        figure.text(
            float(text.get("x")) / layout.WIDTH,
            1 - float(text.get("y")) / layout.HEIGHT,
            text.text,
            fontsize=float(group.get("font-size")),
            horizontalalignment="center",
        )
        for group in ElementTree.fromstring(painting.svg_for_page(scene))
        for text in group.iterfind("text")
        if group.get("class") == layer
    ]
    boxes = [text.get_window_extent() for text in texts]
    assert len(boxes) >= 5 and texts[0].get_text().startswith("WWW protein 3 ")
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_the_page_and_the_figure_hold_the_same_nodes_links_and_names():
    graph, labels, _ = planted(n=60)
    scene = scenes.whole(Overlay(graph, labels))
    page = ElementTree.fromstring(painting.svg_for_page(scene))
    painting.draw_for_figure(scene, [], axes := Figure().subplots())
    discs = [disc for disc in page.iter("circle") if disc.get("fill") != "none"]
    centres = [(float(disc.get("cx")), layout.HEIGHT - float(disc.get("cy"))) for disc in discs]
    assert np.allclose(centres, axes.collections[0].get_offsets(), atol=0.06)
    links = [
        path.get("d") for group in page if not group.get("class") for path in group.iter("path")
    ]
    assert "".join(links).count("M") == graph.n_links
    names = [text.text for text in page.iterfind("g[@class='desktop']/text")]
    assert names == [text.get_text() for text in axes.texts]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_network_is_drawn_the_same_each_time(kind):
    overlay = with_findings(*planted(kind, n=40)[:2])
    html = page_of(overlay).html()
    assert "predicted link" in html and "outlier" in html and "block 1 (" in html
    assert html == page_of(overlay).html()


def test_a_large_network_is_drawn_as_its_groups_and_around_its_findings():
    graph, labels, _ = hs.simulate_blocks(8000, 1e-4 + 4e-3 * np.eye(8), random_state=0)
    overlay = with_findings(graph, labels)
    page = page_of(overlay)
    assert [chart.name for chart in page.charts] == ["network", "close-up"]
    assert len(page.html()) < 400_000
    groups, close = scenes.group_map(overlay), scenes.close_up(overlay)
    assert groups.areas.tolist() == np.bincount(labels)[groups.numbers].tolist()
    assert list(close.names.values())[:2] == ["3", "7"]
    assert close.names[close.predicted.i[0]] == str(overlay.predicted.i[0])
    assert [chart.name for chart in page_of(Overlay(graph)).charts] == ["network"]


def test_labels_stand_for_names_and_stay_text():
    graph = hs.PartialGraph.from_networkx(nx.star_graph(3))
    labels = pl.Series(["<script>$x^$", "a\x00b", None, "中文"])
    html = page_of(Overlay(replace(graph, labels=labels), np.array([0, 0, 1, 1]))).html()
    assert "&lt;script&gt;$x^$" in html and "<script" not in html
    assert ">2</text>" in html and ">中文</text>" in html


@pytest.mark.parametrize("network", [nx.path_graph(2), nx.complete_graph(30), nx.star_graph(900)])
def test_plain_shapes_are_drawn(network):
    graph = hs.PartialGraph.from_matrix(nx.to_numpy_array(network))
    pair = Pairs(np.array([0]), np.array([1]), np.ones(1))
    assert "nan" not in page_of(Overlay(graph, predicted=pair)).html()
