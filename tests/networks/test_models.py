"""One contract for every network model."""

import json

import numpy as np
import pytest
from networks_support import KINDS, planted
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

import halfseen as hs
from halfseen.networks import designs
from halfseen.networks.catalogue import MODELS, make_model
from halfseen.networks.io.pair_lists import locate_pairs


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", KINDS[:3])
def test_contract(name, kind):
    graph, unfitted = planted(kind, designs.Dyad(0.7), n=90).graph, make_model(name)
    if name == "robust" and kind != "undirected":
        pytest.skip("the robust model is defined for undirected networks")
    with pytest.raises(hs.InputError, match="not fitted"):
        unfitted.top()
    with hs.workers(1):
        model = clone(unfitted).fit(graph)
        top = model.top(50)
    with hs.workers(3):
        assert unfitted.fit(graph).top(50).equals(top)
    assert top.columns == ["source", "target", "probability"] and top.height == 50
    assert (
        top["probability"].is_sorted(descending=True) and top["probability"].is_between(0, 1).all()
    )
    assert graph.unobserved.contains(*locate_pairs(graph, top)).all()
    pairs = top.select("source", "target").to_numpy()
    np.testing.assert_allclose(model.predict_proba(pairs), top["probability"], rtol=1e-5)
    if not graph.directed:
        np.testing.assert_allclose(
            model.predict_proba(pairs[:, ::-1]), top["probability"], rtol=1e-5
        )
    assert model.predict_proba([]).shape == (0,)
    with pytest.raises(hs.InputError, match="row 2: the network has no node '900'"):
        model.predict_proba([(0, 1), (900, 1)])


@pytest.mark.parametrize("name", ["constant", "sbm"])
def test_a_model_summarises_plots_and_reports_itself(name, tmp_path):
    model = make_model(name).fit(planted(sampling=designs.Dyad(0.7), n=40).graph)
    assert json.loads(json.dumps(model.summary))["nodes"] == 40
    assert model.plot().axes and "<table" in model._repr_html_()
    assert "<svg" in model.report(tmp_path / "report.html").read_text()


def test_scikit_learn_can_cross_validate_a_model_on_tested_pairs():
    graph = planted(n=60).graph
    i, j = graph.observed.members()
    pairs, is_link = np.column_stack([i, j]), graph.has_link(i, j)
    pipeline = make_pipeline(hs.BlockModel(k=3))
    scores = cross_val_score(pipeline, pairs, is_link, cv=KFold(3, shuffle=True, random_state=0))
    assert scores.min() > 1.5 * graph.density
    check_is_fitted(pipeline.fit(graph))
    assert pipeline.predict_proba([(0, 1)]).shape == (1,)


def test_a_node_with_no_positive_score_still_gets_its_links():
    graph = hs.PartialGraph.from_edges(
        [("a", "b"), *((f"n{x}", f"n{x // 2}") for x in range(1, 60))]
    )
    assert hs.LowRank().fit(graph).top(None, per_node=5, for_nodes=["a"]).height == 5
