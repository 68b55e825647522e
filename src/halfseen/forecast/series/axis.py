"""The regular grid of times that all zones share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError
from halfseen.tables.zones import DAY, utc_offsets

MAX_YEARS = 60


@dataclass(frozen=True)
class Axis:
    """Evenly spaced intervals, each given by its start. Daily ones follow the local clock."""

    seconds: Ints
    offsets: Ints
    step: int
    timezone: str | None
    style: str
    hour_ending: bool

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def per_day(self) -> int:
        return DAY // self.step

    @property
    def label_shift(self) -> int:
        """The seconds from an interval's start to the time that labels it."""
        return self.step if self.hour_ending else 0

    @cached_property
    def local(self) -> Ints:
        return self.seconds + self.offsets

    @cached_property
    def day(self) -> Ints:
        """Local days from 1970."""
        if self.step == DAY:
            return np.asarray(np.arange(len(self)) + self.local[0] // DAY)
        return self.local // DAY

    @cached_property
    def slot(self) -> Ints:
        """Which interval of the local day each one is."""
        return self.local % DAY // self.step

    @cached_property
    def slots(self) -> list[Ints]:
        """The positions at each time of day."""
        order = np.argsort(self.slot, kind="stable")
        return np.split(order, np.searchsorted(self.slot[order], np.arange(1, self.per_day)))

    def position(self, seconds: Ints) -> Ints:
        return np.asarray(np.rint((seconds - self.seconds[0]) / self.step), np.int64)

    def spanning(self, first: int, stop: int) -> "Axis":
        """Positions `first` to `stop`, which may lie beyond either end."""
        if (stop - first) * self.step > MAX_YEARS * 366 * DAY:
            raise InputError(
                f"The times span over {MAX_YEARS} years. Check the first and the last."
            )
        wanted = np.arange(first, stop)
        nearest = wanted.clip(0, len(self) - 1)
        seconds = self.seconds[nearest] + (wanted - nearest) * self.step
        offsets = utc_offsets(seconds, self.timezone) if self.timezone else self.offsets[nearest]
        if self.step == DAY and self.style != "utc":
            seconds += self.offsets[nearest] - offsets
        return replace(self, seconds=seconds, offsets=offsets)

    def refined(self, step: int) -> "Axis":
        """The same span at a shorter interval, which divides this one."""
        parts = self.step // step
        seconds = (self.seconds[:, None] + step * np.arange(parts)).ravel()
        return replace(self, seconds=seconds, offsets=self.offsets.repeat(parts), step=step)

    def times(self, positions: Ints) -> pl.Series:
        """The times as the user labels them: dates, or datetimes with a zone if one is known."""
        if self.style == "date":
            return pl.Series("time", self.local[positions] // DAY).cast(pl.Date)
        labels = (self.seconds[positions] + self.label_shift) * 1_000_000
        zone = {"plain": None, "utc": "UTC"}.get(self.style, self.timezone or "UTC")
        return pl.Series("time", labels).cast(pl.Datetime("us", zone))

    def local_times(self, times: pl.Series) -> pl.Series:
        """Some of `times`, as the local clock shows them."""
        if times.dtype == pl.Date or self.style == "plain":
            return times
        # By our own offsets: the rules built into polars go out of date.
        labels = times.dt.epoch("s").to_numpy()
        if self.timezone:
            offsets = utc_offsets(labels, self.timezone)
        else:
            offsets = self.offsets[self.position(labels - self.label_shift)]
        return pl.Series(times.name, (labels + offsets) * 1_000_000).cast(pl.Datetime("us"))

    def iso_text(self, times: pl.Series) -> pl.Series:
        """Some of `times` in ISO 8601, to the second, with the offsets that the table had."""
        if self.style == "date" or not times.count():
            return times.cast(pl.String)
        if self.style != "offset":
            return times.dt.strftime("%FT%TZ" if self.style == "utc" else "%FT%T")
        local = self.local_times(times.fill_null(strategy="min")).set(times.is_null(), None)
        east = (local.dt.epoch("s") - times.dt.epoch("s")) // 60
        text = {
            m: f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}"
            for m in east.drop_nulls().unique()
        }
        return local.dt.strftime("%FT%T") + east.replace_strict(text, return_dtype=pl.String)

    def label(self, position: int) -> str:
        return str(self.iso_text(self.times(np.array([position])))[0])
