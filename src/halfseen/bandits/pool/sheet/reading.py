"""The table of candidates: as the user gave it, or made from factors."""

from typing import Any

import numpy as np

from halfseen.bandits.pool.sheet.aims import Search, split_aims, split_requirements
from halfseen.bandits.pool.sheet.factors import MAX_ROWS, expand_factors, with_runs
from halfseen.bandits.pool.sheet.results import refuse_mixed_units
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.tables import Names, Table, TableOptions, as_table
from halfseen.tables.cells import fold

MAX_CELLS = 1_000_000_000


def read_sheet(table: Any, outcome: Any, reading: TableOptions) -> Table:
    """The table of candidates. Of a workbook's sheets, it is the one with the first outcome."""
    sheet = as_table(table, needs=[split_aims(outcome)[0][0]], **reading)
    if len(sheet) > MAX_ROWS or len(sheet) * len(sheet.columns) > MAX_CELLS:
        raise InputError(
            f"{sheet.name} has {len(sheet):,} rows of {len(sheet.columns):,} columns. The limits "
            f"are {MAX_ROWS:,} rows and {MAX_CELLS:,} cells: pick from a part of it."
        )
    return sheet


def sheet_of_factors(
    factors: Any, runs: list[Table], outcome: Any, require: Names, reading: TableOptions
) -> Table:
    """The table of candidates that factors make, with the outcomes of the runs so far."""
    titles = runs[0].columns if runs else []
    names = [name for name, _ in split_aims(outcome, titles)]
    names += [name for name, _, _ in split_requirements(require)]
    distinct: dict[str, str] = {}
    for name in names:
        distinct.setdefault(fold(name), name)
    for name in distinct.values():
        refuse_mixed_units(runs, name)
    # The types are those of the candidates' columns, which the table of factors lacks.
    candidates = expand_factors(factors, **(reading | {"types": None}))
    sheet = with_runs(candidates, runs, list(distinct.values()))
    return sheet.with_types(reading.get("types"))


def note_ambiguous_outcomes(search: Search) -> None:
    for outcomes in search.measured:
        if outcomes.is_ambiguous and np.any(outcomes.values == 1):
            read, other, kind = "a measurement", "yes or no", "category"
            if outcomes.binary:
                read, other, kind = other, read, "number"
            note(
                f"{outcomes.name!r} holds only 0 and 1 so far, and is read as {read}. If it is "
                f"{other}, give {option('types', {outcomes.name: kind})}."
            )


def note_penalties(search: Search) -> None:
    for outcomes in search.measured:
        if len(outcomes.penalties):
            rows = np.flatnonzero(np.isin(outcomes.values, outcomes.penalties))
            values = " and ".join(f"{value:g}" for value in outcomes.penalties)
            note(
                f"In {outcomes.name!r}, {values} is far beyond the other outcomes. Its rows "
                f"({len(rows):,}) count as the worst ordinary one, {outcomes.ordinary[rows[0]]:g}."
            )
