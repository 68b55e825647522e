from pathlib import Path

import numpy as np
import polars as pl
import pytest
from networks_support import planted
from polars.testing import assert_frame_equal

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.graph import sparse
from halfseen.networks.links.stack import Stack

FROZEN = Path(__file__).with_name("format-1.npz")


def rich_graph():
    """Directed, with times, weights, text, categories, labels and a node that has no link."""
    whole, groups, _ = planted("directed", n=36)
    i, j, _ = sparse.entries(whole.links, True)
    edges = {"source": i, "target": j, "day": i + j, "rating": groups[i] + 0.1 * (j % 7) - 0.15}
    groups = np.append(groups, 0)
    nodes = {
        "id": range(37),
        "Label": [f"node {at}" for at in range(37)],
        "team": [f"team {group}" for group in groups],
        "title": [f"about topic{group}" for group in groups],
    }
    return hs.PartialGraph.from_edges(
        pl.DataFrame(edges), directed=True, time="day", weights="rating", nodes=nodes, text="title"
    )


@pytest.mark.parametrize("rich", [True, False])
def test_a_saved_model_answers_alike_without_training(rich, tmp_path, monkeypatch):
    graph = rich_graph() if rich else planted(sampling=designs.DoubleStandard(0.8, 0.4)).graph
    model = hs.LinkPredictor(repeats=rich).fit(graph)
    model.save(tmp_path / "model.npz")
    monkeypatch.setattr(Stack, "train", None)
    opened = hs.LinkPredictor.load(tmp_path / "model.npz")
    assert_frame_equal(hs.explain(opened.top(None), opened), hs.explain(model.top(None), model))
    assert opened.summary == model.summary and opened.get_params() == model.get_params()
    assert opened.graph_.covariates.levels == graph.covariates.levels


def test_format_1_still_opens():
    model = hs.LinkPredictor.load(FROZEN)
    expected = pl.read_csv(FROZEN.with_suffix(".csv"))
    found = model.predict_proba(expected.select("source", "target"))
    np.testing.assert_allclose(found, expected["probability"], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("name", ["fitted/words voters", "fitted/links eigenvectors", "new_nodes"])
def test_a_file_whose_parts_do_not_fit_is_refused(name, tmp_path):
    arrays = dict(np.load(FROZEN))
    arrays[name] = arrays[name] + 1000 if "voters" in name else arrays[name][:5]
    np.savez(tmp_path / "wrong.npz", **arrays)
    with pytest.raises(hs.InputError, match="damaged"):
        hs.LinkPredictor.load(tmp_path / "wrong.npz")


def test_a_frozen_model_keeps_its_links_and_the_test_of_its_report():
    frozen = FROZEN.with_name("format-1-with-check.npz")
    model = hs.LinkPredictor.load(frozen)
    expected = pl.read_csv(frozen.with_suffix(".csv"))
    found = model.predict_proba(expected.select("source", "target"))
    np.testing.assert_allclose(found, expected["probability"], rtol=1e-3)
    assert model.top(3).details._check.facts["test"] == "training folds"
