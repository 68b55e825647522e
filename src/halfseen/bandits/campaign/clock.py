"""Times as the log holds them: ISO 8601 in UTC, to the millisecond, so that they sort as text."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.tables import Table
from halfseen.tables.times import read_times

Moment = datetime | str | None

_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_SHORT_UNITS = {unit[0]: unit for unit in _UNITS} | {"sec": "second", "min": "minute", "hr": "hour"}
_LONGEST_WINDOW = 3650 * _UNITS["day"]
_YEARS = range(1900, 9000)


def stamp(at: Moment) -> str:
    """Now, if no time is given. A time without a zone is local, as everywhere in Python."""
    moment: Any = datetime.now(UTC) if at is None else at
    try:
        if not isinstance(moment, datetime) and isinstance(moment, str | date | np.datetime64):
            moment = datetime.fromisoformat(str(moment).strip())
    except ValueError:
        moment = None
    if not isinstance(moment, datetime) or moment.year not in _YEARS:
        raise InputError(
            f"{option('at')} must be a time such as 2026-03-01T12:00Z, not {checks.shown(at)}."
        )
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def earlier(time: str, seconds: float) -> str:
    moment = datetime.fromisoformat(time) - timedelta(seconds=seconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def stamps(table: Table, column: str) -> list[str]:
    """A column of times, none of them blank."""
    times = read_times(table, column)
    keys = np.column_stack([times.seconds, np.isnan(times.offset)])
    distinct, index = np.unique(keys, axis=0, return_inverse=True)
    texts = [
        stamp(datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None if is_local else UTC))
        for seconds, is_local in distinct.tolist()
    ]
    return [texts[place] for place in index.ravel().tolist()]


def window_seconds(window: timedelta | str) -> float:
    seconds = window.total_seconds() if isinstance(window, timedelta) else 0.0
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+?)s?", str(window).strip().lower()):
        seconds = float(match[1]) * _UNITS.get(_SHORT_UNITS.get(match[2], match[2]), 0)
    if not 0 < seconds <= _LONGEST_WINDOW:
        raise InputError(
            f"{option('window')} must be a length of time with its unit, such as 30min, 12h, 7d "
            f"or 2w, and at most ten years; not {checks.shown(window)}."
        )
    return seconds


def spoken(seconds: float) -> str:
    """A length of time in its largest whole unit, up to days."""
    unit = next((u for u in ("day", "hour", "minute") if seconds % _UNITS[u] == 0), "second")
    count = seconds / _UNITS[unit]
    return f"{count:g} {unit}" if count == 1 else f"{count:g} {unit}s"
