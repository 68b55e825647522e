"""What the other columns of an edge list say: marks, counts, weights, times and directions."""

from dataclasses import replace

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.networks.io.ends import TIME_TITLES, column_option
from halfseen.networks.io.listing import Listing
from halfseen.networks.io.options import Options
from halfseen.tables import Table
from halfseen.tables.cells import as_text, fold, is_missing, parse_flags, plain_numbers
from halfseen.tables.times import are_dates, read_times

_RESULTS = {"+": "1", "-": "0", "positive": "1", "negative": "0"}
_MAX_COUNT = 1e9
_FIRST_CELLS = 200
_MOST_CHECKED = 200  # unused columns: any more are a vector of features
_MOST_VERDICTS = 2  # any more columns with zeros are evidence about links, as STRING's are
_COMMON_ZEROS = 0.05  # fewer may be the start of a scale, such as the hour 0


def named_columns(table: Table, options: Options) -> list[str]:
    """The columns to which an option has given a meaning."""
    given = (options.status, options.counts, options.weights, options.time)
    if True in [value for value in given if isinstance(value, bool)]:
        raise InputError(f"{table.name} lists pairs, so name the column that holds the values.")
    return [*(table.require(column) for column in given if column), *table.named(options.ignore)]


def with_values(
    found: Listing, table: Table, used: list[str], options: Options, are_edges: bool = False
) -> Listing:
    """`are_edges` says that the format declares every row an edge, whatever its attributes."""
    taken = {*used, *named_columns(table, options), *table.labels}
    unused = [title for title in table.columns if title not in taken]
    status = options.status or _link_column(table, unused, are_edges)
    marks = _with_results_as_flags(table, status).flags(status) if status else None
    counts = _counts(table, options.counts, marks) if options.counts else None
    if marks is None and counts is not None and not (counts > 0).all():
        marks = np.sign(counts)
    found = replace(found, marks=marks, has_status=marks is not None, counts=counts)
    if options.weights:
        found.weights = _weights(table, options.weights)
    if options.time:
        found.times, found.dated = _times(table, table.require(options.time))
    unused = [title for title in unused if title != status]
    checked = unused[:_MOST_CHECKED]
    if kind := next((title for title in checked if _holds_directions(table, title)), None):
        found.one_way = (
            (table.text(kind).str.to_lowercase() == "directed").fill_null(False).to_numpy()
        )
        unused.remove(kind)
    if not status:
        _check_rows_are_links(table, checked, options, are_edges)
    if unused:
        found.remarks = found.remarks | {"unused_columns": unused}
        times = [] if options.time else [title for title in checked if _holds_times(table, title)]
        hint = "".join(f" To use the times, give {column_option('time', table, c)}." for c in times)
        note(f"{table.name}: columns not used: {listing(unused)}.{hint}")
    return found


def _link_column(table: Table, unused: list[str], are_edges: bool) -> str | None:
    """The column `link`, unless it only happens to be called so, as one of web addresses may."""
    title = next((title for title in unused if fold(title) == "link"), None)
    if title is None or are_edges:
        return title if title and _kind(table, title) == "status" else None
    first = _first_cells(table, title)
    return title if is_missing(first).all() or parse_flags(first).count() else None


def _first_cells(table: Table, title: str) -> pl.Series:
    return as_text(table.frame[title].drop_nulls().head(_FIRST_CELLS)).drop_nulls()


def _holds_directions(table: Table, title: str) -> bool:
    """Gephi's edge tables have such a column."""
    words = set(_first_cells(table, title).str.to_lowercase())
    return bool(words) and words <= {"directed", "undirected", "mutual"}


def _holds_times(table: Table, title: str) -> bool:
    cells = _first_cells(table, title)
    is_unix = len(cells) > 0 and cells.str.contains(r"^(9\d{8}|[12]\d{9})(\.\d+)?$").all()
    is_titled = fold(title) in TIME_TITLES
    return is_titled or is_unix or (len(cells) > 0 and are_dates(cells, None))


def _with_results_as_flags(table: Table, column: str | int) -> Table:
    """The table with 1 and 0 in a column that holds an assay's results, such as + and -."""
    title = table.require(column)
    first = _first_cells(table, title).str.to_lowercase()
    is_result = first.is_in(list(_RESULTS))
    if not (is_result & (first != "-")).any() or not (is_result | is_missing(first)).all():
        return table
    flags = table.text(title).str.to_lowercase().replace(_RESULTS)
    return replace(table, frame=table.frame.with_columns(flags))


def _kind(table: Table, title: str) -> str | None:
    """The option that would read this column as telling links from other pairs, if it might."""
    table = _with_results_as_flags(table, title)
    first = _first_cells(table, title)
    first = first.filter(~is_missing(first))
    numbers = plain_numbers(first)
    if len(first) and not parse_flags(first).has_nulls():
        words = table.text(title).unique()
        if {*parse_flags(words.filter(~is_missing(words)))} == {0, 1}:
            return "status"
    if 2 * numbers.count() <= len(first) or _holds_times(table, title):
        return None
    values = plain_numbers(table.text(title)).drop_nulls()
    zeros = int((values == 0).sum())
    if not (values > 0).any() or not (zeros or (values < 0).any()):
        return None
    if (values < 0).any() or (values % 1 > 0).any():
        return "weights"
    return None if values.n_unique() == len(values) else "counts"  # all different: they are ids


def _check_rows_are_links(
    table: Table, unused: list[str], options: Options, are_edges: bool
) -> None:
    """Rows that another column marks 0, or rates below 0, must not pass for links unnoticed."""
    has_values = bool(options.counts or options.weights)
    kinds = {title: kind for title in unused if (kind := _kind(table, title))}
    kinds = {title: kind for title, kind in kinds.items() if kind == "status" or not has_values}
    if not kinds:
        return
    values = {
        title: (parse_flags if kind == "status" else plain_numbers)(
            _with_results_as_flags(table, title).text(title)
        )
        for title, kind in kinds.items()
    }
    marking = [title for title, kind in kinds.items() if kind == "status"]
    clear = marking + [title for title in kinds if _are_often_zero_or_negative(values[title])]
    title = [*clear, *kinds][0]
    is_odd = (values[title] <= 0).fill_null(False)
    places = [c if table.has_header else table.columns.index(c) + 1 for c in kinds]
    row = is_odd.arg_max() or 0
    message = (
        f"{table.where(row)} has {table.text(title)[row]!r} in column {title!r}. Such rows "
        f"({is_odd.sum():,}) may not be links. Give {column_option(kinds[title], table, title)} "
        f"if they are not, or {option('ignore', places)} if every row is a link."
    )
    are_evidence = len(kinds) > _MOST_VERDICTS
    if are_evidence and marking:  # kinds of evidence, if every row has some
        are_evidence = (pl.DataFrame(values).max_horizontal() > 0).all()
    if clear and not (are_evidence or are_edges):
        raise InputError(f"{message}\n{table.preview()}")
    warn(f"{message} For now they count as links.")


def _are_often_zero_or_negative(values: pl.Series) -> bool:
    return (values < 0).any() or (values == 0).sum() >= _COMMON_ZEROS * len(values)


def _counts(table: Table, column: str | int, marks: Floats | None) -> Floats:
    counts = table.numbers(column)
    bad = (counts < 0) | (counts % 1 > 0) | (counts > _MAX_COUNT)
    if marks is not None:
        bad |= (marks == 1) != (counts > 0)
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"{table.where(row)}: {counts[row]:g} in column {column!r} is not a count. A link "
            "needs a whole number from 1 to a billion, and any other pair 0 or a blank. For other "
            f"numbers, give {option('weights', column)}."
        )
    return counts


def _weights(table: Table, column: str | int) -> Floats:
    weights = table.numbers(column)
    if len(table) and not (weights > 0).any():
        raise InputError(f"{table.name}: no weight in {column!r} is above 0, so no row is a link.")
    if (is_blank := np.isnan(weights)).any():
        usual = np.median(weights[weights > 0])
        note(f"{table.name}: rows with no weight ({is_blank.sum():,}) get the median, {usual:g}.")
        weights[is_blank] = usual
    return weights


def _times(table: Table, title: str) -> tuple[Floats, bool]:
    """Each row's time, and whether it was given as a date."""
    first, form = _first_cells(table, title), table.options.get("time_format")
    are_numbers = 2 * first.str.contains(r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$").sum() > len(first)
    if form or table.types.get(title) == "time" or not are_numbers:
        return read_times(table, title).seconds, True
    times = table.numbers(title)
    if (is_blank := np.isnan(times)).any():
        raise InputError(f"{table.where(int(is_blank.argmax()))}: the time is missing. Fill it in.")
    return times, False
