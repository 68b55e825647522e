"""Loads and their inputs for each zone, on a regular grid of times."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.errors import InputError, listing
from halfseen.forecast.series.clock import Ints, utc_offsets
from halfseen.tables.times import DAY

Floats = NDArray[np.float64]

MAX_CELLS = 20_000_000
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
    def slots(self) -> list[NDArray[np.intp]]:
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

    def times(self, positions: Ints) -> pl.Series:
        """The times as the user labels them: dates, or datetimes with a zone if one is known."""
        if self.style == "date":
            return pl.Series("time", self.local[positions] // DAY).cast(pl.Date)
        labels = (self.seconds[positions] + self.hour_ending * self.step) * 1_000_000
        zone = {"plain": None, "utc": "UTC"}.get(self.style, self.timezone or "UTC")
        return pl.Series("time", labels).cast(pl.Datetime("us", zone))

    def label(self, position: int) -> str:
        return str(iso_text(self.times(np.array([position])))[0])


@dataclass(frozen=True)
class Panel:
    """Each array is (zone, time), with NaN for what is not known."""

    axis: Axis
    zones: list[str]
    load: Floats
    listed: NDArray[np.bool_]  # where the table has a row
    temperature: Floats | None
    holiday: Floats | None
    covariates: dict[str, Floats]

    def spanning(self, first: int, stop: int) -> "Panel":
        check_size(len(self.zones), stop - first)
        axis, size = self.axis.spanning(first, stop), len(self.axis)
        padding = [(0, 0), (max(-first, 0), max(stop - size, 0))]
        kept = slice(max(first, 0), max(first, 0) + stop - first)

        def fitted(values: Floats) -> Floats:
            return np.pad(values, padding, constant_values=np.nan)[:, kept]

        return Panel(
            axis,
            self.zones,
            fitted(self.load),
            np.pad(self.listed, padding)[:, kept],
            None if self.temperature is None else fitted(self.temperature),
            None if self.holiday is None else fitted(self.holiday),
            {name: fitted(values) for name, values in self.covariates.items()},
        )

    def joined(self, later: "Panel") -> "Panel":
        """With another table's values laid over these. Only its rows count as listed."""
        if unknown := [zone for zone in later.zones if zone not in self.zones]:
            raise InputError(
                f"The model has no zone {listing(unknown)}; it has {listing(self.zones)}. "
                "Fit a new model to add a zone."
            )
        if (later.axis.style == "plain") != (self.axis.style == "plain") and self.axis.step < DAY:
            raise InputError(
                "One of the model's history and this table has UTC offsets and the other has "
                "none. Write the times as in the history."
            )
        at = self.axis.position(later.axis.seconds)
        if self.axis.step < DAY and (later.axis.seconds[0] - self.axis.seconds[0]) % self.axis.step:
            raise InputError(f"{later.axis.label(0)} lies between two of the model's times.")
        whole = self.spanning(0, max(len(self.axis), int(at[-1]) + 1))
        kept = at >= 0
        whole.axis.seconds[at[kept]] = later.axis.seconds[kept]
        whole.axis.offsets[at[kept]] = later.axis.offsets[kept]
        cells = np.ix_(np.array([self.zones.index(zone) for zone in later.zones]), at[kept])
        whole.listed[:] = False
        whole.listed[cells] = later.listed[:, kept]
        for old, new in zip(whole.arrays(), later.arrays(), strict=True):
            if old is not None and new is not None:
                old[cells] = np.where(np.isnan(new[:, kept]), old[cells], new[:, kept])
        return whole

    def describe(self) -> str:
        """What was read, for the user to check."""
        axis, count = self.axis, len(self.zones)
        every = "day" if axis.step == DAY else f"{axis.step // 60} minutes"
        inputs = ["temperature"] * (self.temperature is not None)
        inputs += ["holidays"] * (self.holiday is not None) + list(self.covariates)
        return (
            f"Read {np.count_nonzero(~np.isnan(self.load)):,} loads in {count:,} "
            f"zone{'s' * (count > 1)}, one every {every} from {axis.label(0)} to {axis.label(-1)}"
            f"{', each labelled by its end' * axis.hour_ending}. "
            f"Inputs: {', '.join(inputs) or 'none but the calendar'}."
        )

    def arrays(self) -> list[Floats | None]:
        return [self.load, self.temperature, self.holiday, *self.covariates.values()]

    @property
    def known_until(self) -> int:
        """The position after the last load."""
        known = np.flatnonzero(~np.isnan(self.load).all(axis=0))
        return int(known[-1]) + 1 if len(known) else 0


def check_size(zones: int, times: int) -> None:
    if zones * times > MAX_CELLS:
        raise InputError(
            f"{zones:,} zones by {times:,} times is over the limit of {MAX_CELLS:,} readings. "
            "Give fewer zones or a shorter history."
        )


def iso_text(times: pl.Series) -> pl.Series:
    """ISO 8601, to the second."""
    if not isinstance(times.dtype, pl.Datetime):
        return times.cast(pl.String)
    suffix = {None: "", "UTC": "Z"}.get(times.dtype.time_zone, "%:z")
    return times.dt.strftime(f"%Y-%m-%dT%H:%M:%S{suffix}")
