"""Terms and training data -> the columns of a model matrix, with their penalties."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.forecast.models.additive.formula import Margin, Term, completed
from halfseen.forecast.models.additive.splines import make_spline, place_breaks

Columns = Mapping[str, NDArray[Any]]
Periods = Mapping[str, tuple[float, float]]

MAX_COEFFICIENTS = 3000


class Block:
    """A term's columns: its knots and levels are fixed by the training data."""

    def __init__(self, term: Term, breaks: Sequence[Any], levels: Sequence[Any]) -> None:
        self.term = term
        self.levels = [np.asarray(values) for values in levels]
        self.splines = [
            make_spline(margin.basis, np.asarray(points))
            for margin, points in zip(term.margins, breaks, strict=True)
        ]
        self.cells = math.prod(len(values) for values in self.levels)
        # The intercept holds a smooth's constant, unless the smooth multiplies a variable.
        self.first = 1 if term.margins and not term.linear else 0
        self.cell_width = math.prod(len(spline.roughness) for spline in self.splines) - self.first
        self.width = self.cells * self.cell_width

    def fill(self, columns: Columns, out: Floats) -> None:
        """Write a row of `out` for each coefficient."""
        parts = [
            columns[name] == values[:, None]
            for name, values in zip(self.term.factors, self.levels, strict=True)
        ]
        parts += [columns[name][None] for name in self.term.linear]
        if self.splines:
            margins = zip(self.splines, self.term.margins, strict=True)
            bases = [spline(columns[margin.variable]) for spline, margin in margins]
            parts.append(reduce(_all_products, bases)[self.first :])
        out[:] = reduce(_all_products, parts)

    def penalties(self, shrink: bool) -> Floats:
        """The diagonal of each penalty: one for each margin and level."""
        grids = np.meshgrid(*(spline.roughness for spline in self.splines), indexing="ij")
        rough = np.array([grid.ravel()[self.first :] for grid in grids])
        rows = np.kron(np.eye(self.cells), rough.reshape(len(grids), self.cell_width))
        free = rows.sum(axis=0) == 0
        return np.vstack([rows, free]) if shrink and free.any() else rows


class DesignMatrix:
    """The model matrix of a list of terms. With `shrink`, even straight lines are penalised."""

    def __init__(self, blocks: list[Block], shrink: bool) -> None:
        self.blocks, self.shrink = blocks, shrink
        edges = np.cumsum([0, *(block.width for block in blocks)])
        self.width = int(edges[-1])
        if self.width > MAX_COEFFICIENTS:
            raise InputError(
                f"These terms need {self.width:,} coefficients, over the limit of "
                f"{MAX_COEFFICIENTS:,}. Lower k, or drop a factor with many levels."
            )
        self.spans = [slice(*edges[i : i + 2]) for i in range(len(blocks))]
        names = [block.term.name for block in blocks]
        # x and factor(x) are two terms with one name.
        self.names = [name + "'" * names[:index].count(name) for index, name in enumerate(names)]
        self.variables = list(dict.fromkeys(v for block in blocks for v in block.term.variables))

    @classmethod
    def learn(cls, terms: Sequence[Term], columns: Columns, periods: Periods, shrink: bool) -> Self:
        """Place knots and list levels. A smooth of a constant has no effect and is left out."""
        blocks = []
        for term in completed(terms):
            breaks = [
                place_breaks(columns[m.variable], m.basis, m.size, periods.get(m.variable))
                for m in term.margins
            ]
            if all(points[-1] > points[0] for points in breaks):
                blocks.append(Block(term, breaks, [np.unique(columns[f]) for f in term.factors]))
        return cls(blocks, shrink)

    def matrix(self, columns: Columns, rows: Ints, spare: int = 0) -> Floats:
        """(coefficient, row) for the chosen rows, and `spare` unfilled coefficients at the end."""
        chosen = {name: columns[name][rows] for name in self.variables}
        out = np.empty((self.width + spare, len(rows)))
        for block, span in zip(self.blocks, self.spans, strict=True):
            block.fill(chosen, out[span])
        return out

    @cached_property
    def penalties(self) -> Floats:
        blocks = (block.penalties(self.shrink) for block in self.blocks)
        parts = [(row, span) for rows, span in zip(blocks, self.spans, strict=True) for row in rows]
        out = np.zeros((len(parts), self.width))
        for padded, (row, span) in zip(out, parts, strict=True):
            padded[span] = row
        return out

    def describe(self) -> dict[str, Any]:
        """Plain data, from which `restore` builds the same design."""
        blocks = [
            {
                "margins": [
                    {"variable": margin.variable, "basis": margin.basis, "size": margin.size}
                    for margin in block.term.margins
                ],
                "factors": block.term.factors,
                "linear": block.term.linear,
                "breaks": [spline.breaks.tolist() for spline in block.splines],
                "levels": [values.tolist() for values in block.levels],
            }
            for block in self.blocks
        ]
        return {"blocks": blocks, "shrink": self.shrink}

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        blocks = []
        for block in description["blocks"]:
            margins = tuple(Margin(m["variable"], m["basis"], m["size"]) for m in block["margins"])
            term = Term(margins, tuple(block["factors"]), tuple(block["linear"]))
            blocks.append(Block(term, block["breaks"], block["levels"]))
        return cls(blocks, description["shrink"])


def _all_products(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(len(left) * len(right), left.shape[1])
