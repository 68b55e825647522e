"""Dates and times as people write them."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables.options import DATE_ORDERS
from halfseen.tables.table import Table
from halfseen.tables.zones import DAY, utc_offsets

__all__ = ["DAY", "Times", "are_dates", "read_times"]

# English, French, German, Spanish, Italian and Dutch, by their first letters.
_MONTHS = (
    *("jan|jän|ene|gen", "f[eé][bv]", "mar|mär|mrz|maa|mrt", "a[pvb]r", "ma[yig]|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[ckt]t", "nov", "d[eéi][cz]"),
)
_ZONES_BY_HOUR = {
    0: "z utc gmt wet",
    1: "bst west cet mez",
    2: "cest mesz eet",
    3: "eest",
    -4: "edt",
    -5: "est cdt",
    -6: "cst mdt",
    -7: "mst pdt",
    -8: "pst",
    9: "jst",
    10: "aest",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_ZONE_HOURS = {name: hours for hours, names in _ZONES_BY_HOUR.items() for name in names.split()}
# What says more or less than a date and a time, and its replacement. Odder forms take a format.
_SHORTHANDS = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+|\[.*\]$", ""),
    (r"^\pL+\.?,?\s+(\d{1,4}[-/.]\d\d?[-/.]\d\d)", "$1"),
    # A month stands for its first day.
    (r"^((?:19|20)\d\d)[-/](\d\d?)$", "$1-$2-1"),
    (r"^(\pL+|\d\d?)[-/ ](\d{4})$", "$2-$1-1"),
    # An interval stands for its start.
    (r"^(\d{4}-\S+?(z|[+-]\d\d:?\d\d))(/|\s+(-|to)\s+)\d{4}-.*", "$1"),
    (r"(:\d\d.*?)\s+(-|to)\s+[\d./\-\s:t]+", "$1 "),
    (r"(\s\d\d?:\d\d)-((1[3-9]|2\d):\d\d|\d\d:(15|45))$", "$1"),
    # ISO 8601 without its hyphens.
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)t?(\d|\s|$)", "$1-$2-$3 $4"),
)
_NUMBER = r"^\d+[.,]\d+$|^\d{1,3}([., ]\d{3})+([.,]\d+)?$"
_COMPACT_HOUR = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d$"  # as long as Unix time
_PLAIN = r"(?-u)^\d+[-/.]\d+[-/.]\d+([t ]\d+:\d\d(:\d\d(\.\d+)?([+-]\d\d:\d\d)?)?z?)?$"
_STAMP = (
    r"^(?<a>\d{1,4}|\pL{3,10})[-/.,\s]+(?<b>\d{1,2}|\pL{3,10})[-/.,\s]+(?<c>\d{4}|\d{1,2})"
    r"(?:(?:t|,?\s+(?:at\s+)?|[:_])(?<hour>\d{1,2})"
    r"(?:[:h.]?(?<minute>\d\d)(?:[:.]?(?<second>\d\d(?:[.,]\d+)?))?|h)?"
    r"\s*(?<half>[ap]\.? ?m\.?)?)?"
    rf"\s*\(?(?<zone>{'|'.join(_ZONE_HOURS)})?"
    r"(?:(?<sign>[+-])(?<east>\d\d?):?(?<east_minutes>[0-5]\d)?)?\)?\s*(?<again>dst|\*|x)?$"
).replace(r"\d", "[0-9]")  # other scripts' digits would match, and then not be read as numbers


@dataclass(frozen=True)
class Times:
    """A column of times. An interval stands for its start, and 24:00 for the next midnight."""

    clock: Ints  # seconds from 1970 on the clock as written
    offset: Floats  # seconds east of UTC; NaN where none is written
    again: Mask  # marked as the second pass through a repeated hour
    has_clock: bool = True
    has_24: bool = False
    order: str | None = None  # of day, month and year, where the text leaves it open
    zone: str | None = None  # the time zone of a typed column

    @property
    def seconds(self) -> Floats:
        """From 1970: in UTC where there is an offset, and otherwise on the clock as written."""
        return np.asarray(self.clock - np.nan_to_num(self.offset), float)

    def take(self, index: Ints | Mask) -> "Times":
        return replace(
            self, clock=self.clock[index], offset=self.offset[index], again=self.again[index]
        )


def read_times(
    table: Table, column: str, clock_column: str | None = None, order: str | None = None
) -> Times:
    """The times in a column, or the dates in one and the times of day in another."""
    order, form = order or table.options.get("date_order"), table.options.get("time_format")
    values = table.frame[table.require(column)]
    if isinstance(values.dtype, pl.Datetime) and not clock_column and not values.null_count():
        return _typed(values, values.dtype.time_zone)
    text = table.text(column).fill_null("")
    if values.dtype.is_temporal():
        form = None
    if clock_column:
        # A workbook gives a date a time of day, and a time of day a date.
        clock = table.text(clock_column).fill_null("?")
        if clock.str.starts_with("1899-").any():
            clock = clock.replace("1900-01-01 00:00:00", "24:00")
        clock = clock.str.replace(r"^1(899|900)-\S+ ", "")
        if clock.str.contains(r"^\d{1,4}$").all() and clock.str.contains(r"\d{4}").any():
            clock = clock.str.zfill(4)  # 0015 loses its zeros on the way through a spreadsheet
        text = text.str.replace(r"[ T]00:00:00(\.0*)?$", "") + " " + clock
        column = f"{column}, {clock_column}"
    first_rows = text.arg_unique()
    distinct = text.gather(first_rows)
    times = _Parser(distinct, replace(table, rows=table.rows[first_rows]), column, form).times(
        order
    )
    index = text.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.Int64)
    return times.take(index.to_numpy().astype(np.intp))


def are_dates(text: pl.Series, form: str | None) -> bool:
    """Whether most of these cells are written as dates. Plain numbers are, only by a format."""
    if form and 2 * _by_format(text, form).count() > len(text):
        return True
    marked = text.filter(text.str.contains(r"\w[-/., ]+\d|\dT\d") & ~text.str.contains(_NUMBER))
    if 2 * len(marked) <= len(text):
        return False
    parts = _normalised(marked).str.extract_groups(_STAMP)
    month = rf"^([0-9]|{'|'.join(_MONTHS)})"
    fits = parts.struct["a"].str.contains(month) & parts.struct["b"].str.contains(month)
    return 2 * fits.sum() > len(text)


def _typed(values: pl.Series, zone: str | None) -> Times:
    seconds = (values.dt.epoch("ms").to_numpy() + 500) // 1000
    offset = utc_offsets(seconds, zone) if zone else np.full(len(seconds), np.nan)
    clock = seconds + np.nan_to_num(offset).astype(np.int64)
    return Times(clock, offset.astype(float), np.zeros(len(clock), bool), zone=zone)


def _by_format(text: pl.Series, form: str) -> pl.Series:
    """The cells in ISO 8601, and null where they don't fit the format."""
    has_clock = re.search("%[HIcX]", form)
    if re.search("%[bB]", form) and not re.search("%[aA]", form):  # strptime knows one language
        form = re.sub("%[bB]", "%m", form)
        for number, start in enumerate(_MONTHS, start=1):
            text = text.str.replace(rf"(?i)(^|\PL)(?:{start})\pL*", f"${{1}}{number:02}")

    def read(cell: str) -> str | None:
        with suppress(ValueError, re.error):
            moment = datetime.strptime(cell.strip(), form)
            return str(moment if has_clock else moment.date())
        return None

    return pl.Series([read(cell) for cell in text], dtype=pl.String)


def _normalised(text: pl.Series) -> pl.Series:
    text = text.str.to_lowercase().str.strip_chars()
    if text.str.contains(_PLAIN).all():  # the usual case, which needs nothing more
        return text
    text = text.str.normalize("NFKC").str.replace_all("[–−]", "-")
    if (counted := _from_counts(text)) is not None:
        return counted
    for pattern, replacement in _SHORTHANDS:
        text = text.str.replace(pattern, replacement)
    return text.str.strip_chars()


def _from_counts(text: pl.Series) -> pl.Series | None:
    """Dates, if most cells are a spreadsheet's count of days, or Unix time in s, ms, us or ns."""
    days = text.str.extract(r"^([0-9]{5}([.,][0-9]+)?)$").str.replace(",", ".").cast(pl.Float64)
    unix = text.str.extract(r"^([6-9][0-9]{8}|[12][0-9]{9})([0-9]{3})*(\.0*)?$").cast(pl.Float64)
    if 2 * days.count() > len(text):
        seconds = ((days - 25_569) * DAY).round()
        layout = "%F %T" if (seconds % DAY != 0).any() else "%F"
    elif 2 * unix.count() > len(text) >= 2 * text.str.contains(_COMPACT_HOUR).sum():
        seconds, layout = unix, "%F %Tz"
    else:
        return None
    return (seconds * 1000).cast(pl.Int64).cast(pl.Datetime("ms")).dt.strftime(layout)


class _Parser:
    """Reads distinct texts; `table` holds the first row of each, for messages."""

    def __init__(self, text: pl.Series, table: Table, column: str, form: str | None) -> None:
        self.text, self.table, self.column, self.form = text, table, column, form
        if form:
            text = _by_format(text, form).fill_null("")
        self.parts = _normalised(text).str.extract_groups(_STAMP).struct.unnest()

    def times(self, order: str | None) -> Times:
        self._refuse(self.parts["a"].is_null().to_numpy())
        days, order = self._days(order)
        hour, minute, second = (self._number(name, 0) for name in ("hour", "minute", "second"))
        half = self.parts["half"].str.slice(0, 1).fill_null("").to_numpy()
        self._refuse((half != "") & (hour > 12) | (minute > 59) | (second >= 61))
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        of_day = hour * 3600 + minute * 60 + np.rint(second)
        self._refuse(of_day > DAY)
        return Times(
            clock=(days * DAY + of_day).astype(np.int64),
            offset=self._offsets(hour * 3600 + minute * 60),
            again=self.parts["again"].is_not_null().to_numpy(),
            has_clock=bool(self.parts["hour"].count()),
            has_24=bool((hour == 24).any()),
            order=order,
        )

    def _number(self, part: str, absent: float = np.nan) -> Floats:
        digits = self.parts[part].str.replace(",", ".", literal=True)
        return digits.cast(pl.Float64, strict=False).fill_null(absent).to_numpy()

    def _offsets(self, of_day: Floats) -> Floats:
        named = self.parts["zone"].replace_strict(_ZONE_HOURS, return_dtype=pl.Float64).to_numpy()
        east = self._number("east") * 3600 + self._number("east_minutes", 0) * 60
        west = self.parts["sign"].eq_missing("-").to_numpy()
        # In 01:00-02:00 the second half ends an interval: unlike an offset, it moves.
        if len(np.unique(east[west])) > 3 and len(np.unique((east - of_day)[west] % DAY)) == 1:
            return np.asarray(named * 3600)
        self._refuse(east > 14 * 3600)
        return np.where(np.isnan(east), named * 3600, np.where(west, -east, east))

    def _days(self, order: str | None) -> tuple[Floats, str | None]:
        """Days from 1970. The column as a whole settles the order of day, month and year."""
        readings = {name: self._read_as(name) for name in ([order] if order else DATE_ORDERS)}
        self._refuse(np.asarray(np.isnan(list(readings.values())).all(axis=0)))
        valid = {name: days for name, days in readings.items() if not np.isnan(days).any()}
        if not valid:
            one, other = (int(np.isnan(readings[name]).argmax()) for name in ("dmy", "mdy"))
            raise InputError(
                f"{self._cell(one)} and {self._cell(other)} put the day and the month in "
                "different orders. Write every date the same way, best as 2024-01-31."
            )
        if "ymd" in valid and len(valid) > 1 and len(self.text):
            # With two-digit years, the wrong reading scatters the days over decades.
            spans = {name: np.ptp(days) for name, days in valid.items()}
            valid = {n: d for n, d in valid.items() if spans[n] <= min(spans.values()) + 366}
        (name, days), *others = valid.items()
        for _, rival in others:
            if (rival != days).any():
                raise InputError(
                    f"{self._cell(int((rival != days).argmax()))}: the day and the month can't be "
                    f"told apart. Give {' or '.join(option('date_order', n) for n in valid)}."
                )
        return days, None if others else name

    def _read_as(self, order: str) -> Floats:
        a, b, c = (self._number(part) for part in "abc")
        named_first, named_second = np.isnan(a), np.isnan(b)
        year_first = (a > 31) | ((order == "ymd") & (c <= 31) & ~named_first & ~named_second)
        month_first = ~year_first & ~named_second & (named_first | (order == "mdy"))
        month = np.where(month_first, self._month("a", a), self._month("b", b))
        day = np.where(year_first, c, np.where(month_first, b, a))
        year = np.where(year_first, a, c)
        year = np.where(year < 100, year + np.where(year < 70, 2000, 1900), year)
        valid = (month >= 1) & (month <= 12) & (day >= 1) & (year >= 1900) & (year < 2200)
        valid &= year_first | named_first | named_second | (order != "ymd")
        months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).view("M8[M]")
        start, end = ((months + k).astype("M8[D]").astype(np.int64) for k in (0, 1))
        return np.where(valid & (day <= end - start), start + day - 1, np.nan)

    def _month(self, part: str, numbers: Floats) -> Floats:
        if np.isnan(numbers).any():
            for number, start in enumerate(_MONTHS, start=1):
                named = self.parts[part].str.contains(f"^({start})").to_numpy()
                numbers = np.where(named, number, numbers)
        return numbers

    def _cell(self, row: int) -> str:
        return f"{self.table.where(row)}: {listing([self.text[row]])} in column {self.column!r}"

    def _refuse(self, unread: Mask) -> None:
        if unread.any():
            way_out = (
                f"It doesn't fit {option('time_format', self.form)}."
                if self.form
                else "Write it as 2024-01-31 13:30, or give the column's format, as in "
                f"{option('time_format', '%d%b%Y %H:%M')}."
            )
            raise InputError(
                f"{self._cell(int(unread.argmax()))} can't be read as a time. {way_out}"
            )
