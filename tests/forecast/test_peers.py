"""Agreement with R's mgcv, opera and viking, whose results `peers/make.R` wrote."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from halfseen.forecast import AdditiveModel, aggregate, kalman_forecasts

PEERS = Path(__file__).parent / "peers"


def read(name):
    return pl.read_csv(PEERS / f"{name}.csv", infer_schema_length=None)


@pytest.mark.parametrize(
    ("run", "options"),
    [
        ("mlpoly", {}),
        ("mlpoly_plain", {"gradient": False}),
        ("mlpoly_missing", {}),
        ("mlpoly_pinball", {"quantile": 0.9}),
        ("boa", {"rule": "boa"}),
        ("boa_plain", {"rule": "boa", "gradient": False}),
        ("ewa", {"rule": "ewa", "learning_rate": 0.05}),
        ("ewa_plain", {"rule": "ewa", "learning_rate": 0.05, "gradient": False}),
    ],
)
def test_equal_to_opera(run, options):
    table = read("experts_missing" if "missing" in run else "experts")
    found = aggregate(table, "y", **options).table.drop("row")
    np.testing.assert_allclose(found, read("opera").filter(run=run).drop("run"), rtol=0, atol=1e-9)


def test_equal_to_viking():
    table = read("experts")
    inputs = np.column_stack([(table["a", "b", "c"].to_numpy() - 60) / 10, np.ones(len(table))])
    found = kalman_forecasts(inputs, table["y"], start=[0, 10, 0, 60], drift=0.01)
    np.testing.assert_allclose(found, read("viking")["forecast"], rtol=0, atol=1e-9)


@pytest.mark.parametrize(("name", "smooths", "edf"), read("mgcv_fits").rows())
def test_equal_to_mgcv(name, smooths, edf):
    table = read("mgcv")
    model = AdditiveModel(terms=f"y ~ factor(dow) + lag + {smooths}", periods={"toy": (0, 1)})
    np.testing.assert_allclose(model.fit(table[:350]).predict(table), table[name], rtol=1e-4)
    assert 1 + sum(model.edf_.values()) == pytest.approx(edf, abs=0.02)
