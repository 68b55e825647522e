"""Additive models on any table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.parallel import serial_blas
from halfseen.forecast.models.additive.design import DesignMatrix
from halfseen.forecast.models.additive.fitting import Target, fit_groups
from halfseen.forecast.models.additive.formula import Term, parse_formula
from halfseen.forecast.models.additive.report import additive_page
from halfseen.forecast.models.regressor import Regressor, as_columns, r_squared, with_target
from halfseen.report.page import Page
from halfseen.tables import Table


@dataclass(kw_only=True, eq=False)
class AdditiveModel(Regressor):
    """A sum of smooth effects, with the smoothing chosen by REML.

    Parameters
    ----------
    terms : str
        A formula in mgcv's notation, such as "load ~ factor(weekday) + s(temperature, k=10)".
    by : str, optional
        A column whose values each get a model of their own.
    periods : dict, optional
        The two ends of each cyclic variable, such as {"toy": (0, 1)}.
    shrink : bool
        Let REML shrink lines and factors towards zero too, which suits short tables.

    Attributes
    ----------
    terms_ : list of str
        The names of the terms.
    edf_ : dict
        Each term's effective degrees of freedom, averaged over the groups.

    Examples
    --------
    >>> table = hs.forecast.example_load(days=100, zones=1, per_day=2)
    >>> model = hs.forecast.AdditiveModel(terms="load ~ s(temperature)").fit(table)
    >>> model.curve("s(temperature)", points=5).shape
    (5, 2)
    """

    terms: str = ""
    by: str | None = None
    periods: Mapping[str, tuple[float, float]] | None = None
    shrink: bool = False

    def fit(self, table: Any, y: Any = None) -> Self:
        """Fit the model. Rows with a gap in any of its columns are left out.

        Parameters
        ----------
        table : path, frame or array
            The training rows. An array's columns are named x0, x1 and so on.
        y : str or array, optional
            The target's column or its values. By default it is named before the ~ in `terms`.

        Returns
        -------
        self
        """
        response, terms = parse_formula(self.terms)
        data, name = with_target(table, y, response)
        terms = [_words_as_factors(term, data) for term in terms]
        outcome = data.numbers(name)
        columns, complete = self._columns(data, terms)
        complete &= ~np.isnan(outcome)
        labels = self._labels(data)
        levels = np.unique(labels[complete])
        groups = [np.flatnonzero(complete & (labels == level)) for level in levels]
        least = 3 if self.shrink else 3 + len(terms)
        if (fewest := min(map(len, groups), default=0)) < least:
            raise InputError(f"{data.name}: a model has {fewest} complete rows, and needs {least}.")
        training = {key: values[complete] for key, values in columns.items()}
        with serial_blas():
            design = DesignMatrix.learn(terms, training, self.periods or {}, self.shrink)
            self.fit_ = fit_groups(design, columns, [Target(outcome)], groups)[0]
        self.target_, self.groups_, self.terms_ = name, levels, design.names
        self.n_rows_ = int(complete.sum())
        self.edf_ = dict(zip(design.names, self.fit_.freedom.mean(axis=0).tolist(), strict=True))
        return self

    def predict(self, table: Any) -> Floats:
        """Predict each row.

        Parameters
        ----------
        table : path, frame or array
            The rows, with the columns that the terms name.

        Returns
        -------
        numpy.ndarray
            A row with a gap gets NaN.
        """
        return self._explain(as_columns(table))[0]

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
        data, name = with_target(table, y, self.target_)
        return r_squared(data.numbers(name), predicted)

    @property
    def summary(self) -> dict[str, Any]:
        """The target, the rows and groups fitted, and each term's degrees of freedom."""
        self._require_fitted()
        counts = {"rows": self.n_rows_, "groups": len(self.groups_)}
        return {"target": self.target_, **counts, "edf": self.edf_}

    def _page(self) -> Page:
        summary = self.summary
        return additive_page(summary, {term: self.curve(term) for term in self.terms_}, self.by)

    def effects(self, table: Any) -> pl.DataFrame:
        """Split each row's prediction into the parts of its terms.

        Parameters
        ----------
        table : path, frame or array
            The rows, with the columns that the terms name.

        Returns
        -------
        polars.DataFrame
            `intercept` and a column for each term, which add up to the prediction.
        """
        predictions, effects = self._explain(as_columns(table))
        columns = dict(zip(self.terms_, effects.T, strict=True))
        return pl.DataFrame({"intercept": predictions - effects.sum(axis=1)} | columns)

    def curve(self, term: str, points: int = 50) -> pl.DataFrame:
        """Trace one term's effect on a grid of its variables, ready to plot.

        Parameters
        ----------
        term : str
            One of `terms_`.
        points : int
            How many values each smoothed variable takes. A plain variable is held at 1.

        Returns
        -------
        polars.DataFrame
            The term's variables and its `effect`, for each group.
        """
        self._require_fitted()
        if term not in self.terms_:
            raise InputError(f"There is no term {term!r}. The terms are {listing(self.terms_)}.")
        index, fit = self.terms_.index(term), self.fit_
        block = fit.design.blocks[index]
        axes = {
            margin.variable: np.linspace(spline.breaks[0], spline.breaks[-1], points)
            for margin, spline in zip(block.term.margins, block.splines, strict=True)
        }
        axes |= dict(zip(block.term.factors, block.levels, strict=True))
        axes |= {name: np.ones(1) for name in block.term.linear if name not in axes}
        mesh = np.meshgrid(*axes.values(), indexing="ij")
        grid = {name: values.ravel() for name, values in zip(axes, mesh, strict=True)}
        matrix = np.empty((block.width, mesh[0].size))
        block.fill(grid, matrix)
        effects = fit.coefficients[:, fit.design.spans[index]] @ matrix
        if not block.term.linear:
            effects -= fit.offsets[:, [index]]
        return pl.concat(
            pl.DataFrame(({self.by: str(label)} if self.by else {}) | grid | {"effect": values})
            for label, values in zip(self.groups_, effects, strict=True)
        )

    def _labels(self, data: Table) -> NDArray[np.str_]:
        return _words(data, self.by) if self.by else np.full(len(data), "all")

    def _columns(self, data: Table, terms: list[Term]) -> tuple[dict[str, NDArray[Any]], Mask]:
        factors = {name for term in terms for name in term.factors}
        numeric = {v for term in terms for v in term.variables[: -len(term.factors) or None]}
        columns: dict[str, NDArray[Any]] = {name: data.numbers(name) for name in sorted(numeric)}
        complete = self._labels(data) != ""
        for values in columns.values():
            complete &= ~np.isnan(values)
        for name in sorted(factors - numeric):
            columns[name] = _words(data, name)
            complete &= columns[name] != ""
        return columns, complete

    def has_seen(self, table: Any) -> Mask:
        """Tell which rows have only groups and levels of factors that the training rows held.

        Parameters
        ----------
        table : path, frame or array
            The rows to check.

        Returns
        -------
        numpy.ndarray of bool
        """
        data = as_columns(table)
        return np.asarray(~np.any([new for _, new in self._new_levels(data)], axis=0))

    def _new_levels(self, data: Table) -> list[tuple[str, Mask]]:
        self._require_fitted()
        known: list[tuple[str, Any, Any]] = [(self.by or "", self._labels(data), self.groups_)]
        for block in self.fit_.design.blocks:
            for name, levels in zip(block.term.factors, block.levels, strict=True):
                read = _words if levels.dtype.kind == "U" else Table.numbers
                known.append((name, read(data, name), levels))
        return [(name, ~np.isin(values, levels)) for name, values, levels in known]

    def _explain(self, data: Table) -> tuple[Floats, Floats]:
        new_levels = self._new_levels(data)
        columns, complete = self._columns(data, [block.term for block in self.fit_.design.blocks])
        for name, new in new_levels:
            if (new & complete).any():
                row = int((new & complete).argmax())
                raise InputError(
                    f"{data.where(row)}: the model never saw {data.text(name)[row]!r} in {name!r}."
                )
        rows = np.flatnonzero(complete)
        groups = np.searchsorted(self.groups_, self._labels(data)[rows])
        predictions = np.full(len(data), np.nan)
        effects = np.full((len(data), len(self.terms_)), np.nan)
        predictions[rows], effects[rows] = self.fit_.explain(columns, rows, groups)
        return predictions, effects


def _words(data: Table, name: str) -> NDArray[np.str_]:
    return data.text(name).fill_null("").to_numpy().astype(str)


def _words_as_factors(term: Term, data: Table) -> Term:
    """A column of words needs no factor() around it."""
    words = [
        name
        for name in term.linear
        if data.numbers_or_none(name) is None and not data.text(name).str.contains(r"^-?\d").any()
    ]
    linear = tuple(name for name in term.linear if name not in words)
    return replace(term, linear=linear, factors=(*term.factors, *words))
