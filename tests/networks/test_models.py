"""One contract for every network model."""

import numpy as np
import pytest
from networks_support import KINDS, planted
from sklearn.base import clone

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
