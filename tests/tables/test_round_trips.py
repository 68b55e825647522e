"""Random tables, written as pandas, R and Excel write them, read as the clean ones.

A refusal is allowed only if it names an option, and the true value of that option then works.
"""

import bz2
import csv
import gzip
import io
import lzma
import os
import zipfile
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from halfseen import InputError
from halfseen.tables import read_table, type_columns
from halfseen.tables.source import zstd

TITLES = ["dose", "Temp (°C)", "yield, %", "x1", "% change", "batch size", "y", "a;b", "Größe"]
LEVELS = ["red", "new york", "roy, bob", "a;b", "zoë", 'the "big" one', "gi|566", "it's", "#tag"]
EPOCH = datetime(1970, 1, 1)


def random_table(rng):
    """Columns by title, each as its kind and its values, with None for a gap."""
    n = int(rng.choice([6, 15, 90]))
    start = datetime(2020, 1, 1) + timedelta(days=int(rng.integers(900)))
    levels = rng.choice(LEVELS, 2, replace=False).tolist()
    makers = [
        lambda: ("number", rng.normal(0, 50, n).round(rng.integers(1, 5)).tolist()),
        lambda: ("number", (rng.random(n) * 10.0 ** rng.integers(-12, 9)).tolist()),
        lambda: ("number", [512, *rng.integers(2, 5000, n - 1).tolist()]),
        lambda: ("category", [levels[row % 2] for row in range(n)]),
        lambda: ("text", [f"cpd {number}" for number in rng.permutation(n)]),
        lambda: ("flag", [row % 3 == 0 for row in range(n)]),
        lambda: ("time", [start + timedelta(hours=7 * row + 1) for row in range(n)]),
    ]
    titles = rng.choice(TITLES, rng.integers(2, 6), replace=False).tolist()
    table = {title: makers[rng.integers(len(makers))]() for title in titles}
    for kind, values in list(table.values())[1:]:
        if kind == "number" and rng.random() < 0.5:
            for row in 1 + rng.choice(n - 1, n - 2 if rng.random() < 0.3 else 2, replace=False):
                values[row] = None
    return table


def rows_of(table):
    return list(zip(*(values for _, values in table.values()), strict=True))


def by_pandas(table, rng):
    frame = pd.DataFrame({title: values for title, (_, values) in table.items()})
    indexes = [frame.index, 3 * rng.permutation(len(frame)), [f"r{n}" for n in frame.index]]
    frame.index = indexes[rng.integers(3)]
    index, out, form = bool(rng.integers(2)), io.BytesIO(), rng.integers(8)
    if form == 0:
        frame.to_parquet(out)
    elif form == 1:
        frame.to_feather(out)
    elif form == 2:
        corner = {"startrow": int(rng.integers(3)), "startcol": int(rng.integers(3))}
        frame.to_excel(out, index=index, engine="xlsxwriter", **corner)
    else:
        sep = str(rng.choice([*",;\t| "]))
        decimal = "," if sep in ";\t" and rng.random() < 0.5 else "."
        gap = str(rng.choice(["", "NaN"]))
        frame.to_csv(out, sep=sep, index=index, decimal=decimal, na_rep=gap)
        return out.getvalue(), {"sep": sep, "decimal": decimal, "row_labels": index}
    return out.getvalue(), {}


def by_r(table, rng):
    """write.csv, write.csv2 and write.table, which leaves the corner out and escapes quotes."""
    is_csv, row_names = rng.random() < 0.4, rng.random() < 0.7
    sep = str(rng.choice([*",;"] if is_csv else [*" \t,"]))
    decimal, gap = "," if sep == ";" else ".", "" if sep != " " and rng.random() < 0.3 else "NA"

    def cell(value):
        if isinstance(value, str):
            return '"' + value.replace('"', '""' if is_csv else '\\"') + '"'
        if isinstance(value, float):
            return f"{value:.15g}".replace(".", decimal)
        return gap if value is None else str(value).upper()

    names = range(1, 999) if rng.random() < 0.7 else rng.permutation(999) + 1
    rows = [[*([""] if is_csv and row_names else []), *table]]
    for name, row in zip(names, rows_of(table), strict=False):
        row = [str(value) if isinstance(value, datetime) else value for value in row]
        rows.append([str(name), *row] if row_names else row)
    text = "".join(sep.join(map(cell, row)) + "\n" for row in rows)
    return text.encode(), {"sep": sep, "decimal": decimal, "row_labels": row_names}


def by_excel(table, rng):
    """A workbook, or its text in an English or a German spreadsheet, maybe under a title."""
    title = [["Results of trial 4"], []][: rng.integers(3)]
    rows = [*title, list(table), *rows_of(table)]
    if rng.random() < 0.4:
        out = io.BytesIO()
        with xlsxwriter.Workbook(out, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if title:
                sheet.merge_range(0, 0, 0, len(table) - 1, title[0][0])
        return out.getvalue(), {}
    is_german = rng.random() < 0.5
    sep, encoding = [(";" if is_german else ",", "cp1252"), ("\t", "utf-16")][rng.integers(2)]
    marks = "," if rng.random() < 0.3 else ""

    def cell(value):
        if isinstance(value, datetime):
            return f"{value:%d.%m.%Y %H:%M}" if is_german else f"{value:%m/%d/%Y %I:%M %p}"
        if isinstance(value, bool):
            return ["FALSCH", "WAHR"][value] if is_german else str(value).upper()
        if isinstance(value, int | float):
            text = f"{value:{marks}.15G}"
            return text.translate(str.maketrans(",.", ".,")) if is_german else text
        return value

    out = io.StringIO()
    padded = [[*map(cell, row), *[None] * (len(table) - len(row))] for row in rows]
    csv.writer(out, delimiter=sep).writerows(padded)
    decimal, order = (",", "dmy") if is_german else (".", "mdy")
    return out.getvalue().encode(encoding), {"sep": sep, "decimal": decimal, "date_order": order}


def zipped(data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("README.txt", "About the data")
        archive.writestr("data/table.csv", data)
    return out.getvalue()


PACKERS = [bytes, bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress, zipped]


def typed(path, **options):
    table = read_table(path, **options)
    return type_columns(table, [name for name in table.columns if name not in table.labels])


@pytest.mark.filterwarnings("ignore:.*one cell short", "error:.*(date_order|types=)")
@pytest.mark.parametrize("writer", [by_pandas, by_r, by_excel])
@pytest.mark.parametrize("seed", range(int(os.environ.get("ROUND_TRIPS", 40))))
def test_a_table_reads_as_it_was_or_asks_for_an_option_that_works(tmp_path, writer, seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    data, truth = writer(table, rng)
    path = tmp_path / "table"
    path.write_bytes(PACKERS[rng.integers(len(PACKERS))](data))
    options = {}
    while True:
        try:
            columns = typed(path, **options)
            break
        except (InputError, UserWarning) as error:
            asked = {key: value for key, value in truth.items() if key in str(error)}
            assert asked.keys() - options.keys(), f"{error}\n{data[:400]}"
            options |= asked
    assert [column.name for column in columns] == list(table), data[:400]
    for column, (kind, values) in zip(columns, table.values(), strict=True):
        assert column.kind == kind, data[:400]
        if kind in ("category", "text"):
            assert column.values.to_list() == values, data[:400]
        else:
            values = [(v - EPOCH).total_seconds() if kind == "time" else v for v in values]
            np.testing.assert_allclose(
                column.values, np.array(values, float), 1e-14, 0, True, str(data[:400])
            )
