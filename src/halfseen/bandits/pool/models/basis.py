"""The shapes that one column's effect may take in the additive model."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from halfseen.bandits.pool.models.levels import GAP, Codes, Column, Features
from halfseen.core.arrays import Floats

_COMFORTABLE_WIDTH = 280  # coefficients shared out among the columns; a fit costs their square
_MAX_WIDTH = 800  # beyond this, whole columns are left to the trees
_MAX_WAVES = 48  # enough for a peak that covers 2% of the rows
_SMOOTH_WAVES = 4  # these have a prior variance apart from the rougher ones
_WAVE_DECAY = 1.1  # near 1, the curves are as rough as a random walk
_MAX_INDICATORS = 200  # of one column's categories


class Shape(IntEnum):
    """Coefficients of one shape in one column share a prior variance."""

    TREND = 0
    SMOOTH = 1
    ROUGH = 2
    CATEGORY = 3


@dataclass(frozen=True)
class Term:
    """One column's basis functions, as a table of levels x functions."""

    column: int
    table: NDArray[np.float32]
    shapes: NDArray[np.intp]


def build_terms(features: Features, codes: Codes, target: Floats) -> list[Term]:
    """A term for each column; in a very wide table, for those that say most about the target."""
    columns = features.columns
    share = _COMFORTABLE_WIDTH // max(1, sum(len(column.counts) > 3 for column in columns))
    waves = min(_MAX_WAVES, max(0, share - 2))
    terms = [
        _category_term(index, column, codes[index], max(3 * share, 12))
        if column.values is None
        else _number_term(index, column, column.values, waves)
        for index, column in enumerate(columns)
    ]
    widths = np.array([len(term.shapes) for term in terms])
    if widths.sum() <= _MAX_WIDTH:
        return terms
    strength = np.array([_association(term, codes[term.column], target) for term in terms])
    order = np.argsort(-strength, kind="stable")
    return [terms[index] for index in np.sort(order[np.cumsum(widths[order]) <= _MAX_WIDTH])]


def design_matrix(terms: list[Term], codes: Codes) -> NDArray[np.float32]:
    """Rows x functions, after a leading column of ones."""
    blocks = [np.take(term.table, codes[term.column], axis=0) for term in terms]
    return np.hstack([np.ones((codes.shape[1], 1), np.float32), *blocks])


def _number_term(index: int, column: Column, values: Floats, waves: int) -> Term:
    """Trends in rank and in value, and cosines whose decay makes a Matérn-like prior."""
    share = column.counts[1:] / column.counts[1:].sum()
    position = column.positions()
    functions, shapes = [], []
    if len(values) == 2:
        functions, shapes = [np.array([0.0, 1.5])], [Shape.TREND]
    elif len(values) > 2:
        scaled = _standardise(values / np.abs(values).max(), share)
        functions = [0.7 * _standardise(position, share), 0.7 * np.clip(scaled, -4, 4)]
        shapes = [Shape.TREND, Shape.TREND]
        for wave in range(1, min(waves, len(values) - 1) + 1):
            smooth = wave <= _SMOOTH_WAVES
            height = 1.0 / max(wave, 2) ** 0.5 if smooth else 0.7 * (5 / wave) ** _WAVE_DECAY
            functions.append(height * np.cos(np.pi * wave * position))
            shapes.append(Shape.SMOOTH if smooth else Shape.ROUGH)
    has_gaps = bool(column.counts[GAP])
    table = np.zeros((len(column.counts), len(functions) + (1 if has_gaps else 0)), np.float32)
    for slot, function in enumerate(functions):
        table[1:, slot] = function - share @ function
    if has_gaps:
        table[GAP, -1] = 1.5
        shapes.append(Shape.CATEGORY)
    return Term(index, table, np.array(shapes, np.intp))


def _category_term(index: int, column: Column, tried: NDArray[np.uint16], most: int) -> Term:
    """An indicator for each category; among very many, for those tried most."""
    seen = np.bincount(tried, minlength=len(column.counts))
    order = np.lexsort((-column.counts, -seen))
    levels = order[column.counts[order] > 0][: min(most, _MAX_INDICATORS)]
    table = np.zeros((len(column.counts), len(levels)), np.float32)
    table[levels, np.arange(len(levels))] = 1.2
    table -= (column.counts @ table / column.counts.sum()).astype(np.float32)
    return Term(index, table, np.full(len(levels), Shape.CATEGORY, np.intp))


def _standardise(values: Floats, share: Floats) -> Floats:
    centred = values - share @ values
    return np.asarray(centred / (float(np.sqrt(share @ centred**2)) or 1.0))


def _association(term: Term, codes: NDArray[np.uint16], target: Floats) -> float:
    """The largest squared correlation of one of the term's functions with the target."""
    counts = np.bincount(codes, minlength=len(term.table))
    sums = np.bincount(codes, target - target.mean(), minlength=len(term.table))
    spread = counts @ term.table**2 - (counts @ term.table) ** 2 / len(codes)
    return float(np.max((sums @ term.table) ** 2 / (spread + 1.0)))
