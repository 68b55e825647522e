"""Additive models on any table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.estimator import Estimator
from halfseen.core.parallel import serial_blas
from halfseen.forecast.models.additive.design import DesignMatrix
from halfseen.forecast.models.additive.fitting import Target, fit_groups
from halfseen.forecast.models.additive.formula import Term, parse_formula
from halfseen.tables import Table, as_table


@dataclass(kw_only=True, eq=False)
class AdditiveModel(Estimator):
    """A sum of smooth effects, with the smoothing chosen by REML.

    `terms` is a formula such as "load ~ factor(weekday) + s(temperature, k=10)". `by` names a
    column whose values each get a model of their own. `periods` gives the two ends of cyclic
    variables. With `shrink`, REML may also shrink lines and factors towards zero.
    """

    terms: str = ""
    by: str | None = None
    periods: Mapping[str, tuple[float, float]] | None = None
    shrink: bool = False

    def fit(self, table: Any, target: str | None = None) -> Self:
        """Rows with a gap in any column of the model are left out."""
        data = as_table(table)
        response, terms = parse_formula(self.terms)
        if not (name := target or response):
            raise InputError("Name the target, in `fit` or before a ~ in the terms.")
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
        self.edf_ = dict(zip(design.names, self.fit_.freedom.mean(axis=0).tolist(), strict=True))
        return self

    def predict(self, table: Any) -> Floats:
        """NaN for a row with a gap."""
        return self._explain(as_table(table))[0]

    def effects(self, table: Any) -> pl.DataFrame:
        """A column for each term. With `intercept`, they add up to the prediction."""
        predictions, effects = self._explain(as_table(table))
        columns = dict(zip(self.terms_, effects.T, strict=True))
        return pl.DataFrame({"intercept": predictions - effects.sum(axis=1)} | columns)

    def curve(self, term: str, points: int = 50) -> pl.DataFrame:
        """One term's `effect` on a grid of its variables, ready to plot. Plain variables are 1."""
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
        """For each row, whether the training rows held its group and its factors' levels."""
        data = as_table(table)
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
