"""Local clocks, by the rules that `zoneinfo` has. Those built into polars go out of date."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from halfseen.core.arrays import Ints, Mask
from halfseen.core.errors import InputError

DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"{name!r} is not a time zone. Use a name such as Europe/Paris or America/Chicago."
        ) from None


def utc_offsets(seconds: Ints, timezone: str) -> Ints:
    """How many seconds the local clock is ahead of UTC at each instant."""
    zone = find_zone(timezone)

    def look_up(instants: Ints) -> Ints:
        distinct, index = np.unique(instants, return_inverse=True)
        local = [(_EPOCH + timedelta(seconds=at)).astimezone(zone) for at in distinct.tolist()]
        shown = [(moment.replace(tzinfo=UTC) - _EPOCH).total_seconds() for moment in local]
        return (np.array(shown, np.int64) - distinct)[index]

    # Only on the days when the clocks change does each instant need a look of its own.
    days, day = np.unique(seconds // DAY, return_inverse=True)
    at_start, at_end = look_up(days * DAY), look_up((days + 1) * DAY)
    offsets, changing = at_start[day], (at_start != at_end)[day]
    offsets[changing] = look_up(seconds[changing])
    return offsets


def both_instants(clock: Ints, timezone: str) -> tuple[Ints, Ints, Mask]:
    """The first and last instants at which a clock shows each time, and whether it ever does."""
    before, after = (clock - utc_offsets(clock + shift, timezone) for shift in (-DAY, DAY))
    fits_before, fits_after = (t + utc_offsets(t, timezone) == clock for t in (before, after))
    first = np.where(fits_after & ~fits_before, after, before)
    return first, np.where(fits_after, after, first), fits_before | fits_after
