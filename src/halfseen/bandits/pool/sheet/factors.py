"""A table of factors, and its expansion into every combination of their levels."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from halfseen.bandits.pool.outcomes import read_marked_outcomes
from halfseen.bandits.pool.sheet.results import own_title
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.tables import Table, TableOptions, as_table, cells

MAX_ROWS = 20_000_000
USUAL_LEVELS = 11  # of a range with no step

_NAME_TITLES = ("factor", "name", "parameter", "variable")
_LEVEL_TITLES = ("levels", "level", "values", "value", "range")
_END_TITLES = {"low": ("low", "min", "from"), "high": ("high", "max", "to"), "step": ("step", "by")}
_NUMBER = r"([-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d{1,2})?)"
_RANGE = re.compile(rf"(?i){_NUMBER}\s*(\.\.\.?|to|–|-)\s*{_NUMBER}(?:\s*(?:step|by)\s*{_NUMBER})?")
_GROUPED = re.compile(r"(?<![\d,])[1-9]\d{0,2},\d{3}(?!\d)")
_PADDING = ["NA", "N/A", "NaN", "nan"]
_SEPARATORS = (r"\|", ";", r",\s", ",")  # the first that a cell holds divides it


class _Range(NamedTuple):
    low: Decimal
    step: Decimal
    size: int


class _Factor(NamedTuple):
    place: str
    parts: list[str | _Range]

    @property
    def size(self) -> int:
        return sum(part.size if isinstance(part, _Range) else 1 for part in self.parts)

    def levels(self) -> list[str]:
        levels: list[str] = []
        for part in self.parts:
            if isinstance(part, str):
                levels.append(part)
            else:
                steps = (part.low + step * part.step for step in range(part.size))
                levels += (f"{value.normalize():f}" for value in steps)
        return list(dict.fromkeys(levels))


def expand_factors(factors: Any, **reading: Unpack[TableOptions]) -> pl.DataFrame:
    """Make a table of candidates from factors: one row for every combination of their levels.

    Parameters
    ----------
    factors : path, frame or dict
        A column for each factor, with its levels beneath; or a row for each, under the titles
        `factor` and `levels`, or `factor`, `low`, `high` and `step`. A level may be a range such
        as "20 to 80 step 10". A range with no step has 11 levels.
    **reading
        How to read a file: the keywords of `halfseen.tables.read_table`.

    Returns
    -------
    polars.DataFrame
        A column for each factor. The last one changes fastest.

    Examples
    --------
    >>> candidates = hs.expand_factors({"solvent": ["water", "DMF"], "heat": "20 to 80 step 30"})
    >>> candidates.rows()[:4]
    [('water', 20), ('water', 50), ('water', 80), ('DMF', 20)]
    """
    found = _read_factors(factors, reading)
    if not found:
        raise InputError("The table of factors names no factor.")
    count = 1
    for name, factor in found.items():
        if not factor.size:
            raise InputError(f"{factor.place}: {name!r} has no level. Give some, or delete it.")
        if (count := count * factor.size) > MAX_ROWS:
            total = math.prod(max(each.size, 1) for each in found.values())
            raise InputError(
                f"{factor.place}: with the {factor.size:,} levels of {name!r}, the factors pass "
                f"the limit of {MAX_ROWS:,} rows; in all they make {Decimal(total):.3g}. Take "
                "larger steps or fewer levels, and refine around the best rows later."
            )
    levels = [_typed(name, factor.levels()) for name, factor in found.items()]
    frame = levels[0].to_frame()
    for column in levels[1:]:
        frame = frame.join(column.to_frame(), how="cross", maintain_order="left_right")
    sizes = " × ".join(f"{len(column):,} of {column.name!r}" for column in levels)
    note(f"{frame.height:,} candidates, from the levels: {sizes}.")
    return frame


def _read_factors(source: Any, reading: TableOptions) -> dict[str, _Factor]:
    if isinstance(source, Mapping) and not any(cells.fold(str(key)) == "factor" for key in source):
        return {
            str(name): _factor("The factors", _texts(given, isinstance(given, str)))
            for name, given in source.items()
        }
    table = as_table(source, "the factors", **({"header": True} | reading))
    table.refuse_total()

    def titled(usual: Iterable[str]) -> str | None:
        return next(filter(None, map(table.find, usual)), None)

    names, levels = titled(_NAME_TITLES), titled(_LEVEL_TITLES)
    ends = {end: title for end, usual in _END_TITLES.items() if (title := titled(usual))}
    if names is None or (levels is None and not ends):
        return {name: _factor(table.name, _texts(table.text(name), True)) for name in table.columns}
    if unused := set(table.columns) - {names, levels, *ends.values()}:
        note(f"Not read in {table.name}: {listing(sorted(unused))}.")
    found: dict[str, _Factor] = {}
    titles = table.text(names).forward_fill().to_list()
    rows_of = Counter(titles)
    for row, name in enumerate(titles):
        place = table.where(row)
        # With a row for each level, a comma is part of one: 0,5 or 2,6-lutidine.
        texts = _texts([table.text(levels)[row]], rows_of[name] == 1) if levels else []
        given = {end: cell for end, title in ends.items() if (cell := table.text(title)[row])}
        if given:
            step = f" step {given['step']}" if "step" in given else ""
            texts.append(f"{given.get('low', '')} to {given.get('high', '')}{step}")
        if name is None or (given and not _RANGE.fullmatch(texts[-1])):
            raise InputError(f"{place}: a factor needs a name, and a range a number at each end.")
        earlier = found[name].parts if name in found else []
        is_alone = len(texts) == 1 and rows_of[name] == 1
        found[name] = _Factor(place, earlier + [_part(place, text, is_alone) for text in texts])
    return found


def _texts(given: Any, may_list: bool) -> list[str]:
    """The levels as text. If `may_list`, a lone cell may hold several."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    filled = (str(level).strip() for level in ([given] if is_one else given) if level is not None)
    texts = [text for text in filled if text]
    if len(texts) != 1 or not may_list or _RANGE.fullmatch(texts[0]):
        return texts
    separator = next((each for each in _SEPARATORS if re.search(each, texts[0])), ",")
    return [part.strip() for part in re.split(separator, texts[0]) if part.strip()]


def _factor(place: str, texts: list[str]) -> _Factor:
    return _Factor(place, [_part(place, text, len(texts) == 1) for text in texts])


def _part(place: str, text: str, is_alone: bool) -> str | _Range:
    if _GROUPED.search(text) and not re.search(r"[^\W\d]", re.sub("to|step|by", "", text)):
        raise InputError(
            f"{place}: the comma in {listing([text])} may mark thousands or decimals. Leave it "
            "out, or write a decimal point."
        )
    found = _RANGE.fullmatch(text)
    # Among other levels, 20-40 is the name of a band.
    if not found or (found[2] in "–-" and not (is_alone or found[4])):
        return text
    low, high = (Decimal(end.replace(",", ".")) for end in (found[1], found[3]))
    step = Decimal(found[4].replace(",", ".")) if found[4] else (high - low) / (USUAL_LEVELS - 1)
    if not (low < high and 0 < step <= high - low):
        raise InputError(
            f"{place}: the range {listing([text])} must rise, by a step above 0 that fits in it."
        )
    return _Range(low, step, int((high - low) / step) + 1)


def _typed(name: str, levels: list[str]) -> pl.Series:
    """Numbers if all the levels are written as numbers; 007 is a name."""
    text = pl.Series(name, levels)
    if text.str.contains(r"^0\d").any():
        return text
    # R and pandas fill the short columns of a table with NA.
    plain = text.filter(~text.is_in(_PADDING)).str.normalize("NFKC").str.replace(",", ".")
    for kind in (pl.Int64, pl.Float64):
        numbers = plain.cast(kind, strict=False)
        if len(numbers) and not numbers.has_nulls():
            return numbers.unique(maintain_order=True)
    if numbers.count():
        warn(
            f"{listing(plain.filter(numbers.is_null()), 5)} stands among the numbers of the factor "
            f"{name!r}. If it is no level, delete it."
        )
    return text


def with_runs(candidates: pl.DataFrame, runs: list[Table], outcomes: list[str]) -> Table:
    """The candidates with the runs' outcomes. A repeat, or a run off the grid, gets a new row."""
    factors = candidates.columns
    if clash := {cells.fold(name) for name in outcomes} & set(map(cells.fold, factors)):
        raise InputError(f"{listing(clash)} is a factor, so it is no outcome.")
    frame = candidates.with_columns(pl.lit(None, pl.String).alias(name) for name in outcomes)
    if runs:
        files = [_run_rows(run, candidates, outcomes) for run in runs]
        done = _each_run_once(files, factors, outcomes)
        frame = frame.cast(done.schema)  # whole levels may have been run at 22.5
        rows = _rows_of(done.select(factors), frame.select(factors))
        placed = rows.is_not_null() & rows.is_first_distinct()
        frame = frame.with_columns(
            frame[name].scatter(rows.filter(placed), done[name].filter(placed)) for name in outcomes
        )
        frame = pl.concat([frame, done.filter(~placed)])
        if rows.has_nulls():
            note(
                f"Runs at other levels than the factors', also learned from: {rows.null_count():,}."
            )
    return replace(as_table(frame, "the candidates"), rows=np.arange(1, frame.height + 1))


def _each_run_once(
    files: list[pl.DataFrame], factors: list[str], outcomes: list[str]
) -> pl.DataFrame:
    """A run may stand in several files: blank in one and done in another, or copied."""
    runs = pl.concat(files, how="vertical_relaxed")
    keys = pl.DataFrame(
        {
            "file": np.repeat(np.arange(len(files)), [each.height for each in files]),
            "levels": runs.select(factors).hash_rows(),
            "run": runs.hash_rows(),
            "is_done": runs.select(pl.any_horizontal(pl.col(outcomes) != "pending")).to_series(),
        }
    )
    nth = pl.int_range(pl.len()).over("file", "run")  # repeats within a file are real
    is_done = pl.col("is_done")
    done_elsewhere = is_done.sum().over("levels") > is_done.sum().over("levels", "file")
    is_new = pl.struct("run", nth=nth).is_first_distinct() & (is_done | ~done_elsewhere)
    kept = runs.filter(keys.select(is_new).to_series())
    if kept.height < runs.height:
        note(f"Runs that stand in another file too count once: {runs.height - kept.height:,}.")
    return kept


def _run_rows(run: Table, candidates: pl.DataFrame, outcomes: list[str]) -> pl.DataFrame:
    """One file's runs, typed and spelled as the candidates are. A blank run is pending."""
    columns = []
    for levels in candidates:
        if run.find(levels.name, by_number=False) is None:
            raise run.lacks(f"no column {levels.name!r}, which {option('factors')} needs.")
        title = own_title(run, levels.name)
        if levels.dtype.is_numeric():
            values = pl.Series(levels.name, run.numbers(title)).fill_nan(None)
            is_whole = levels.dtype.is_integer() and (values == values.round()).all()
            columns.append(values.cast(pl.Int64) if is_whole else values)
        else:
            spelled = {level.casefold(): level for level in levels.unique(maintain_order=True)}
            known = set(levels.unique())
            typed = (cell and cell.strip() for cell in run.text(title))
            fixed = [
                cell if not cell or cell in known else spelled.get(cell.casefold(), cell)
                for cell in typed
            ]
            columns.append(pl.Series(levels.name, fixed, pl.String))
    for name in outcomes:
        title = own_title(run, name)
        read_marked_outcomes(run, title, False)  # any message names the run's own row
        text, (numbers, _) = run.text(title), run.read_numbers(title)
        keeps_text = np.isnan(numbers) | text.str.ends_with("%").fill_null(False).to_numpy()
        text = text.zip_with(pl.Series(keeps_text), pl.Series(numbers).cast(pl.String))
        columns.append(text.set(cells.is_missing(text), "pending").alias(name))
    return pl.DataFrame(columns)


def _rows_of(runs: pl.DataFrame, candidates: pl.DataFrame) -> pl.Series:
    """The row of each run among the candidates, or null. A spreadsheet may round a last digit."""
    rounded = pl.selectors.float().round_sig_figs(10)
    known, asked = (frame.with_columns(rounded).hash_rows() for frame in (candidates, runs))
    places = known.is_in(asked.implode()).arg_true()
    lookup = dict(zip(known.gather(places), places, strict=True))
    return pl.Series([lookup.get(key) for key in asked], dtype=pl.UInt32)
