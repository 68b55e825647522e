"""An additive model, corrected by a quantile forest that learns from its errors (A.2.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.estimator import Estimator
from halfseen.forecast.forests import explain
from halfseen.forecast.forests.forest import QuantileForest
from halfseen.forecast.io.layout import Names, split_names
from halfseen.forecast.models.additive.model import AdditiveModel
from halfseen.tables import Table, as_table

_MOST_ROWS_EXPLAINED = 2000


@dataclass(kw_only=True, eq=False)
class StackedForest(Estimator):
    """The forest sees the model's effects, its numeric variables and any `covariates`.

    With `by`, each zone has its own additive model and all share one common forest, on errors
    divided by the zone's mean. `select` keeps only that many inputs, chosen by the lasso.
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
        target: str | None = None,
        *,
        later: Any = None,
        source: AdditiveModel | None = None,
    ) -> Self:
        """Fit the model on `table`, and the forest on errors that are out of sample.

        Those are its errors on `later` if given, else on blocks of consecutive rows left out in
        turn. The effects of `source`, a model fitted on finer data, become more inputs (A.3).
        """
        data = as_table(table)
        self.model_, self.source_ = self._additive().fit(data, target), source
        name = self.model_.target_
        sizes = pl.DataFrame({"zone": self._zones(data), "size": np.abs(data.numbers(name))})
        self.sizes_ = dict(sizes.drop_nans().group_by("zone").mean().iter_rows())
        covariates = split_names(self.covariates, data)
        self.variables_ = [
            variable
            for variable in dict.fromkeys([*self.model_.fit_.design.variables, *covariates])
            if variable in covariates or data.numbers_or_none(variable) is not None
        ]
        if later is None:
            predictions = self._cross_predictions(data)
        else:
            data = as_table(later, "the later table")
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
        forest = QuantileForest(n_estimators=self.n_estimators, random_state=self.random_state)
        self.forest_ = forest.fit(*self.examples_)
        return self

    def predict(self, table: Any, quantiles: Sequence[float] | None = None) -> Floats:
        """Each row's mean or, with `quantiles`, a column for each. NaN for a row with a gap."""
        self._require_fitted()
        data = as_table(table)
        values = self._inputs(data).select(pl.selectors.by_name(self.inputs_)).to_numpy()
        known = np.isfinite(values).all(axis=1)
        found = self.forest_.predict(values[known], quantiles)
        corrections = np.full((len(data), *found.shape[1:]), np.nan)
        corrections[known] = found
        return np.asarray((self.model_.predict(data) + self._sizes(data) * corrections.T).T)

    def importance(self, quantile: float = 0.5, repeats: int = 3) -> pl.DataFrame:
        """Permutation importance over the training rows, scaled to add up to 100."""
        if repeats < 1:
            raise InputError(f"repeats must be 1 or more, not {repeats}.")
        inputs, errors = self._sample()
        rises = explain.permutation_importance(self.forest_, inputs, errors, quantile, repeats)
        shares = 100 * rises.clip(0) / (rises.clip(0).sum() or 1)
        frame = pl.DataFrame({"input": self.inputs_, "importance": shares})
        return frame.sort("importance", descending=True, maintain_order=True)

    def local_effects(self, name: str, quantile: float = 0.5, bins: int = 20) -> pl.DataFrame:
        """Accumulated local effects of an input on the correction, as a share of the mean."""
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
        for prefix, model in (("effect", self.model_), ("source effect", self.source_)):
            if model is not None:
                size = self._sizes(data) if model is self.model_ else 1.0
                effects = model.effects(data).drop("intercept")
                columns |= {f"{prefix} {part.name}": part.to_numpy() / size for part in effects}
        return pl.DataFrame(columns)
