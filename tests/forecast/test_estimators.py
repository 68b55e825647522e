"""The regressors follow scikit-learn, and report themselves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

from halfseen.forecast import AdditiveModel, QuantileForest, StackedForest

MODELS = [
    AdditiveModel(terms="s(x0) + x1"),
    StackedForest(terms="s(x0)", covariates=["x1"], n_estimators=20),
    QuantileForest(n_estimators=20, max_features=2),
]
RNG = np.random.default_rng(0)
X = RNG.random((300, 2))
Y = 10 + np.sin(6 * X[:, 0]) + X[:, 1] + 0.05 * RNG.standard_normal(300)
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@pytest.mark.filterwarnings("ignore::UserWarning")  # it doesn't inherit from BaseEstimator
def test_the_forest_passes_the_estimator_checks():
    check_estimator(QuantileForest(n_estimators=10))


@each_model
def test_pipelines_and_cross_validation(model):
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    pipeline = make_pipeline(StandardScaler(), model)
    assert cross_val_score(pipeline, X, Y, cv=3).min() > 0.9
    frame = pd.DataFrame(X, columns=["x0", "x1"])
    assert cross_val_score(model, frame, Y, cv=3, scoring="neg_mean_absolute_error").min() > -0.15


def test_the_target_may_stay_in_the_table():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})
    assert cross_val_score(AdditiveModel(terms="y ~ s(a) + b"), frame, cv=3).min() > 0.98


@each_model
def test_a_fitted_model_reports_itself(model, tmp_path):
    fitted = clone(model).fit(X, Y)
    assert fitted.summary["rows"] == 300
    assert "x0" in fitted.report(tmp_path / "model.html").read_text("utf-8")
