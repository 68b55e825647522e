"""Loads and their inputs for each zone, on a regular grid of times."""

from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.forecast.series.axis import Axis
from halfseen.tables.times import DAY

MAX_CELLS = 20_000_000
MAX_GAP_YEARS = 5
_COVARIATES_A_CELL = 10  # that many take the memory of a load and all that is derived for it


@dataclass(frozen=True)
class Panel:
    """Each array is (zone, time), with NaN for what is not known."""

    axis: Axis
    zones: list[str]
    load: Floats
    listed: Mask  # where the table has a row
    temperature: Floats | None
    holiday: Floats | None
    covariates: dict[str, Floats]

    def spanning(self, first: int, stop: int) -> "Panel":
        check_size(len(self.zones), stop - first, len(self.covariates))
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
        at = self._positions(later.axis)
        whole = self.spanning(0, max(len(self.axis), int(at[-1]) + 1))
        if not (kept := at >= 0).all():
            note(f"Rows left out, as older than the model's history: before {self.axis.label(0)}.")
        if "date" not in (self.axis.style, later.axis.style):
            whole.axis.seconds[at[kept]] = later.axis.seconds[kept]
            whole.axis.offsets[at[kept]] = later.axis.offsets[kept]
        cells = np.ix_(np.array([self.zones.index(zone) for zone in later.zones]), at[kept])
        whole.listed[:] = False
        whole.listed[cells] = later.listed[:, kept]
        for old, new in zip(whole.arrays(), later.arrays(), strict=True):
            if old is not None and new is not None:
                old[cells] = np.where(np.isnan(new[:, kept]), old[cells], new[:, kept])
        return whole

    def _positions(self, later: Axis) -> Ints:
        """Where another table's times fall on this axis."""
        axis, styles = self.axis, (self.axis.style, later.style)
        if axis.step == DAY:
            at = np.rint((later.local - axis.local[0]) / DAY).astype(np.int64)
            stray = abs(later.local[0] - axis.local[0] - at[0] * DAY) > 3600
            if "date" in styles:
                at, stray = later.day - axis.day[0], False
        elif "date" in styles or styles.count("plain") == 1:
            raise InputError(
                f"This table has times such as {later.label(0)}, and the model's history such as "
                f"{axis.label(0)}. Write both with an offset, or both without."
            )
        else:
            at = axis.position(later.seconds)
            stray = (later.seconds[0] - axis.seconds[0]) % axis.step
        if stray:
            raise InputError(f"{later.label(0)} lies between two of the model's times.")
        if at[-1] < 0 or at[0] - len(axis) > MAX_GAP_YEARS * 366 * axis.per_day:
            raise InputError(
                f"This table starts at {later.label(0)}, and the model's history runs from "
                f"{axis.label(0)} to {axis.label(-1)}. Correct the year, or fit a new model."
            )
        return np.asarray(at)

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


def check_size(zones: int, times: int, covariates: int) -> None:
    if zones * times > (most := MAX_CELLS // max(covariates // _COVARIATES_A_CELL, 1)):
        raise InputError(
            f"{zones:,} zones by {times:,} times is over the limit of {most:,} readings"
            f"{f' with {covariates:,} covariates' * (most < MAX_CELLS)}. "
            "Give fewer zones or a shorter history."
        )
