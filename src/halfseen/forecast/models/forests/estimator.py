"""The quantile forest as a scikit-learn regressor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.forecast.models.forests import explain
from halfseen.forecast.models.forests.forest import Forest
from halfseen.forecast.models.forests.report import forest_page
from halfseen.forecast.models.regressor import Regressor, r_squared
from halfseen.report.page import Page

_ROWS_EXPLAINED = 500


@dataclass(kw_only=True, eq=False)
class QuantileForest(Regressor):
    """A random forest that gives any quantile. The defaults are ranger's.

    `fit` only sorts the data: each `predict` grows the branches that its rows reach, so ask for
    many rows at once.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_features : int, optional
        How many inputs are tried at each split. By default it is the root of their number.
    min_node_size : int
        A node with no more rows than this is a leaf.
    random_state : int
        The same seed gives the same forest.

    Examples
    --------
    >>> forest = hs.forecast.QuantileForest(min_node_size=1).fit([[0], [1]] * 9, [5, 8] * 9)
    >>> forest.predict([[1]], quantiles=[0.1, 0.9])
    array([[8., 8.]])
    """

    n_estimators: int = 500
    max_features: int | None = None
    min_node_size: int = 5
    random_state: int = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Take the training rows.

        Parameters
        ----------
        X : array of shape (rows, columns)
            The inputs, with no gaps.
        y : array of shape (rows,)
            The target.

        Returns
        -------
        self
        """
        for name, value in self.get_params().items():
            if value is not None and (not isinstance(value, int | np.integer) or value < 0):
                raise InputError(f"{name} must be a whole number from 0, not {value!r}.")
        inputs, target = self._validated(X, y=y, y_numeric=True)
        self.forest_ = Forest(
            inputs,
            target,
            seed=self.random_state,
            trees=self.n_estimators,
            max_features=self.max_features,
            min_node_size=self.min_node_size,
        )
        sample = np.random.default_rng(self.random_state).permutation(len(target))[:_ROWS_EXPLAINED]
        self._sample = inputs[sample], target[sample]
        return self

    def predict(self, X: ArrayLike, quantiles: Sequence[float] | None = None) -> Floats:
        """Predict each row's mean, or some of its quantiles.

        Parameters
        ----------
        X : array of shape (rows, columns)
            The inputs, with no gaps.
        quantiles : list of float, optional
            Levels between 0 and 1.

        Returns
        -------
        numpy.ndarray
            A value for each row, or a column for each quantile.
        """
        self._require_fitted()
        return self.forest_.predict(self._validated(X, reset=False), quantiles)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Measure the R² of the predicted means.

        Parameters
        ----------
        X : array of shape (rows, columns)
            The inputs.
        y : array of shape (rows,)
            The true values.

        Returns
        -------
        float
        """
        return r_squared(np.asarray(y, float).ravel(), self.predict(X))

    @property
    def summary(self) -> dict[str, Any]:
        """The numbers of trees, rows and inputs."""
        self._require_fitted()
        forest = self.forest_
        return {"trees": forest.trees, "rows": len(forest.target), "inputs": len(forest.edges)}

    def _page(self) -> Page:
        lead = "{trees:,} trees on {rows:,} rows of {inputs:,} inputs.".format(**self.summary)
        inputs, target = self._sample
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(inputs.shape[1])])
        rises = explain.permutation_importance(self.forest_, inputs, target, 0.5, repeats=1)
        importance = pl.DataFrame({"input": list(names), "importance": explain.as_shares(rises)})
        curves = {}
        for column in np.argsort(-rises)[:4]:
            values, effects = explain.accumulated_local_effects(
                self.forest_, inputs, int(column), 0.5, bins=20
            )
            curves[names[column]] = pl.DataFrame({"value": values, "effect": effects})
        return forest_page("Quantile forest", lead, importance, curves)

    def _validated(self, inputs: ArrayLike, **checks: Any) -> Any:
        from sklearn.utils.validation import validate_data

        try:
            return validate_data(self, inputs, dtype=np.float64, **checks)
        except ValueError as error:
            raise InputError(str(error)) from error
