"""An additive model, corrected by a quantile forest that learns from its errors (A.2.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.forecast.models.additive.formula import parse_formula
from halfseen.forecast.models.additive.model import AdditiveModel
from halfseen.forecast.models.forests import explain
from halfseen.forecast.models.forests.forest import Forest
from halfseen.forecast.models.forests.report import forest_page
from halfseen.forecast.models.regressor import Regressor, as_columns, r_squared, with_target
from halfseen.report.page import Page
from halfseen.tables import Names, Table

_MOST_ROWS_EXPLAINED = 2000


@dataclass(kw_only=True, eq=False)
class StackedForest(Regressor):
    """An additive model whose errors a quantile forest corrects.

    The forest sees the model's effects, its numeric variables and any `covariates`.

    Parameters
    ----------
    terms : str
        The additive model's formula, such as "load ~ factor(weekday) + s(temperature)".
    by : str, optional
        A column whose values each get an additive model. All share one forest, on errors divided
        by each group's mean.
    periods : dict, optional
        The two ends of each cyclic variable.
    covariates : list of str
        More columns for the forest alone.
    select : int, optional
        Keep only this many of the forest's inputs, chosen by the lasso.
    folds : int
        How many blocks of consecutive rows are left out in turn, to get errors out of sample.
    n_estimators : int
        The number of trees.
    random_state : int
        The same seed gives the same forest.

    Attributes
    ----------
    model_ : AdditiveModel
        The additive model.
    inputs_ : list of str
        The names of the forest's inputs.

    Examples
    --------
    >>> table = hs.forecast.example_load(days=100, zones=1, per_day=2)
    >>> stack = hs.forecast.StackedForest(terms="load ~ s(temperature)", n_estimators=20)
    >>> stack.fit(table).predict(table[:3], quantiles=[0.1, 0.9]).shape
    (3, 2)
    """

    terms: str = ""
    by: str | None = None
    periods: Mapping[str, tuple[float, float]] | None = None
    covariates: Names = ()
    select: int | None = None
    folds: int = 5
    n_estimators: int = 500
    random_state: int = 0

    def fit(
        self,
        table: Any,
        y: Any = None,
        *,
        later: Any = None,
        source: AdditiveModel | Sequence[AdditiveModel] | None = None,
    ) -> Self:
        """Fit the additive model, and the forest on its errors out of sample.

        Parameters
        ----------
        table : path, frame or array
            The training rows. An array's columns are named x0, x1 and so on.
        y : str or array, optional
            The target's column or its values. By default it is named before the ~ in `terms`.
        later : path or frame, optional
            Rows on whose errors the forest learns. By default blocks of `table` serve in turn.
        source : AdditiveModel or list of them, optional
            Models fitted on finer series. Their effects, summed, become more inputs.

        Returns
        -------
        self
        """
        data, name = with_target(table, y, parse_formula(self.terms)[0])
        self.model_ = self._additive().fit(data, name)
        self.sources_ = [source] if isinstance(source, AdditiveModel) else list(source or ())
        sizes = pl.DataFrame({"zone": self._zones(data), "size": np.abs(data.numbers(name))})
        self.sizes_ = dict(sizes.drop_nans().group_by("zone").mean().iter_rows())
        covariates = data.named(self.covariates)
        self.variables_ = [
            variable
            for variable in dict.fromkeys([*self.model_.fit_.design.variables, *covariates])
            if variable in covariates or data.numbers_or_none(variable) is not None
        ]
        if later is None:
            predictions = self._cross_predictions(data)
        else:
            data = as_columns(later, "the later table")
            predictions = self.model_.predict(data)
        if not (inputs := self._inputs(data)).width:
            raise InputError("The forest has no input. Give it a term or a covariate.")
        errors = (data.numbers(name) - predictions) / self._sizes(data)
        values = inputs.to_numpy()
        known = np.isfinite(errors) & np.isfinite(values).all(axis=1)
        kept: Ints = np.arange(inputs.width)
        if self.select and known.any():
            kept = explain.lasso_selection(values[known], errors[known], self.select)
        self.inputs_ = [inputs.columns[column] for column in kept]
        self.examples_ = values[known][:, kept], errors[known]
        self.forest_ = Forest(*self.examples_, seed=self.random_state, trees=self.n_estimators)
        return self

    def predict(self, table: Any, quantiles: Sequence[float] | None = None) -> Floats:
        """Predict each row's mean, or some of its quantiles.

        Parameters
        ----------
        table : path, frame or array
            The rows, with the columns that the model was fitted on.
        quantiles : list of float, optional
            Levels between 0 and 1.

        Returns
        -------
        numpy.ndarray
            A value for each row, or a column for each quantile. A row with a gap gets NaN.
        """
        self._require_fitted()
        data = as_columns(table)
        values = self._inputs(data).select(pl.selectors.by_name(self.inputs_)).to_numpy()
        known = np.isfinite(values).all(axis=1)
        found = self.forest_.predict(values[known], quantiles)
        corrections = np.full((len(data), *found.shape[1:]), np.nan)
        corrections[known] = found
        return np.asarray((self.model_.predict(data) + self._sizes(data) * corrections.T).T)

    def score(self, table: Any, y: Any = None) -> float:
        """Measure R² on the rows that have no gap.

        Parameters
        ----------
        table : path, frame or array
            The rows to predict.
        y : str or array, optional
            The true values or their column. By default it is the column that was fitted.

        Returns
        -------
        float
        """
        predicted = self.predict(table)
        data, name = with_target(table, y, self.model_.target_)
        return r_squared(data.numbers(name), predicted)

    @property
    def summary(self) -> dict[str, Any]:
        """The additive model's facts, and the forest's inputs."""
        self._require_fitted()
        forest = {"trees": self.n_estimators, "errors_learnt": len(self.examples_[1])}
        return self.model_.summary | forest | {"inputs": self.inputs_}

    def _page(self) -> Page:
        importance = self.importance(repeats=1)
        curves = {name: self.local_effects(name) for name in importance["input"][:4]}
        lead = f"A forest corrects the errors of an additive model of {self.model_.target_}."
        return forest_page("Stacked forest", lead, importance, curves)

    def importance(self, quantile: float = 0.5, repeats: int = 3) -> pl.DataFrame:
        """Measure each input's importance by shuffling it in the training rows.

        Parameters
        ----------
        quantile : float
            The level of the pinball loss whose rise is measured.
        repeats : int
            How many times each input is shuffled.

        Returns
        -------
        polars.DataFrame
            `input` and `importance`, which adds up to 100, with the most important first.
        """
        if repeats < 1:
            raise InputError(f"repeats must be 1 or more, not {repeats}.")
        inputs, errors = self._sample()
        rises = explain.permutation_importance(self.forest_, inputs, errors, quantile, repeats)
        frame = pl.DataFrame({"input": self.inputs_, "importance": explain.as_shares(rises)})
        return frame.sort("importance", descending=True, maintain_order=True)

    def local_effects(self, name: str, quantile: float = 0.5, bins: int = 20) -> pl.DataFrame:
        """Trace the accumulated local effect of an input on the correction.

        Parameters
        ----------
        name : str
            One of `inputs_`.
        quantile : float
            The quantile of the correction to follow.
        bins : int
            How many intervals the input's range is cut into.

        Returns
        -------
        polars.DataFrame
            `value` and `effect`, which is a share of the target's mean.
        """
        inputs, _ = self._sample()
        if name not in self.inputs_:
            raise InputError(f"The forest has no input {name!r}. It has {listing(self.inputs_)}.")
        column = self.inputs_.index(name)
        curve = explain.accumulated_local_effects(self.forest_, inputs, column, quantile, bins)
        return pl.DataFrame(dict(zip(("value", "effect"), curve, strict=True)))

    def _sample(self) -> tuple[Floats, Floats]:
        self._require_fitted()
        inputs, errors = self.examples_
        rows = np.random.default_rng(self.random_state).permutation(len(errors))
        return inputs[rows[:_MOST_ROWS_EXPLAINED]], errors[rows[:_MOST_ROWS_EXPLAINED]]

    def _additive(self) -> AdditiveModel:
        return AdditiveModel(terms=self.terms, by=self.by, periods=self.periods)

    def _zones(self, data: Table) -> pl.Series:
        return data.text(self.by) if self.by else pl.repeat("all", len(data), eager=True)

    def _sizes(self, data: Table) -> Floats:
        sizes = self._zones(data).replace_strict(self.sizes_, default=1.0).to_numpy()
        return np.where(sizes > 0, sizes, 1.0)

    def _cross_predictions(self, data: Table) -> Floats:
        if self.folds < 2:
            raise InputError(f"Cross-validation needs 2 folds or more, not {self.folds}.")
        place = (pl.int_range(pl.len()) * self.folds // pl.len()).over("zone")
        folds = self._zones(data).to_frame("zone").select(place).to_series().to_numpy()
        name, out = self.model_.target_, np.full(len(data), np.nan)
        for fold in np.unique(folds):
            model = self._additive().fit(data.take(folds != fold), name)
            # A level that only this block holds can't be predicted from the others.
            held = (folds == fold) & model.has_seen(data)
            out[held] = model.predict(data.take(held))
        return out

    def _inputs(self, data: Table) -> pl.DataFrame:
        columns = {name: data.numbers(name) for name in self.variables_}
        for part in self.model_.effects(data).drop("intercept"):
            columns[f"effect {part.name}"] = part.to_numpy() / self._sizes(data)
        # The finer series add up to the aggregate, and so do their effects.
        for model in self.sources_:
            for part in model.effects(data).drop("intercept"):
                name = f"source effect {part.name}"
                columns[name] = columns.get(name, 0) + part.to_numpy()
        return pl.DataFrame(columns)
