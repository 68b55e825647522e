"""Loads and their inputs for each zone, on a regular grid of times."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.forecast.series.axis import Axis
from halfseen.tables.zones import DAY

TEMPERATURE = "temperature"
MAX_CELLS = 20_000_000
MAX_GAP_YEARS = 5
_MOST_WITHDRAWN_DAYS = 7  # more blanks than that are likelier an empty column than a correction
_COVARIATES_A_CELL = 10  # that many take the memory of a load and all that is derived for it


def station_key(name: str) -> str:
    return f"station {name}"


@dataclass(frozen=True)
class Panel:
    """Each array is (zone, time), with NaN for what is not known. A station's has one row."""

    axis: Axis
    zones: list[str]
    load: Floats
    listed: Mask  # where the table has a row
    temperature: Floats | None
    holiday: Floats | None
    covariates: dict[str, Floats]
    stations: dict[str, Floats] = field(default_factory=dict)
    forecasts: dict[str, Floats] = field(default_factory=dict)  # of `inputs`, by the same names
    experts: dict[str, Floats] = field(default_factory=dict)
    # Forecasts from the latest table, which serve this run even where older ones are kept.
    newest: dict[str, Floats] = field(default_factory=dict)

    @property
    def inputs(self) -> dict[str, Floats]:
        """All that a forecast needs to know of its own day, apart from the calendar."""
        own = {} if self.temperature is None else {TEMPERATURE: self.temperature}
        return self.covariates | own | {station_key(k): v for k, v in self.stations.items()}

    def spanning(self, first: int, stop: int) -> "Panel":
        check_size(len(self.zones), stop - first, len(self.covariates))
        padding = [(0, 0), (max(-first, 0), max(stop - len(self.axis), 0))]
        kept = slice(max(first, 0), max(first, 0) + stop - first)
        return self._mapped(
            lambda values: np.pad(values, padding, constant_values=np.nan)[:, kept],
            self.axis.spanning(first, stop),
            np.pad(self.listed, padding)[:, kept],
        )

    def refined(self, step: int) -> "Panel":
        """On a shorter interval, with nothing known between the readings."""
        parts = self.axis.step // step
        check_size(len(self.zones), len(self.axis) * parts, len(self.covariates))

        def spaced(values: Floats) -> Floats:
            out = np.full((len(values), values.shape[1] * parts), np.nan)
            out[:, ::parts] = values
            return out

        return self._mapped(spaced, self.axis.refined(step), spaced(self.listed.astype(float)) == 1)

    def _mapped(self, change: Callable[[Floats], Floats], axis: Axis, listed: Mask) -> "Panel":
        groups = (self.covariates, self.stations, self.forecasts, self.experts, self.newest)
        return Panel(
            axis,
            self.zones,
            change(self.load),
            listed,
            None if self.temperature is None else change(self.temperature),
            None if self.holiday is None else change(self.holiday),
            *({name: change(values) for name, values in group.items()} for group in groups),
        )

    def joined(self, later: "Panel", withdrawing: Container[str] = ()) -> "Panel":
        """With another table's values laid over these. Only its rows count as listed.

        In the zones of `withdrawing`, a row with a blank load takes back the earlier reading.
        """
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
        rows = np.array([self.zones.index(zone) for zone in later.zones])
        whole.listed[:] = False
        whole.listed[np.ix_(rows, at[kept])] = later.listed[:, kept]
        withdrawn = np.zeros_like(whole.listed)
        withdrawn[np.ix_(rows, at[kept])] = (later.listed & np.isnan(later.load))[:, kept]
        withdrawn[[zone not in withdrawing for zone in self.zones]] = False
        whole._withdraw(withdrawn & ~np.isnan(whole.load))
        for name in later.forecasts.keys() - whole.forecasts.keys():
            whole.forecasts[name] = np.full_like(whole.inputs[name], np.nan)
        pairs = [(whole.load, later.load), (whole.holiday, later.holiday)]
        for group in "inputs", "forecasts", "experts":
            own = getattr(whole, group)
            pairs += [(own[name], values) for name, values in getattr(later, group).items()]
        for old, new in pairs:
            if old is not None and new is not None:
                cells = np.ix_(rows if len(old) > 1 else np.zeros(1, int), at[kept])
                old[cells] = np.where(np.isnan(new[:, kept]), old[cells], new[:, kept])
        return whole

    def _withdraw(self, cells: Mask) -> None:
        if cells.any():
            position, zone = np.argwhere(cells.T)[0]
            first = f"{self.axis.label(position)} in {self.zones[zone]!r}"
            if cells.sum(axis=1).max() > _MOST_WITHDRAWN_DAYS * self.axis.per_day:
                raise InputError(
                    f"Blank loads would withdraw over {_MOST_WITHDRAWN_DAYS} days of readings, "
                    f"from {first}. To keep them, leave out the loads' column or those rows. To "
                    "withdraw them, send a week at a time."
                )
            warn(f"Readings withdrawn by a blank load: {cells.sum():,}, from {first}.")
            self.load[cells] = np.nan

    def remembering(self, new: "Panel", lead: int | None = None) -> "Panel":
        """With the inputs that a new table gives past the last load kept as forecasts.

        They outlive the observed values that will replace them. A day's forecast is renewed until
        the day begins or its `lead` has passed. A column of forecasts in the table comes first.
        """
        end, at = self.known_until, self._positions(new.axis)
        if not (ahead := at >= max(end, 1)).any():
            return replace(self, newest={})
        at, forecasts, newest = at[ahead], dict(self.forecasts), {}
        is_renewed = self.axis.day[at] > self.axis.day[max(end - 1, 0)]
        if lead:
            is_renewed |= at - lead >= end - 1
        rows = np.array([self.zones.index(zone) for zone in new.zones])
        for name, values in new.inputs.items():
            given = values[:, ahead]
            if name in new.forecasts:
                given = np.where(np.isnan(new.forecasts[name][:, ahead]), given, np.nan)
            # A covariate of words has a column for each word, and no error to correct.
            if "=" in name or np.isnan(given).all():
                continue
            kept = np.array(forecasts.get(name, np.full_like(self.inputs[name], np.nan)))
            cells = np.ix_(rows if len(kept) > 1 else np.zeros(1, int), at)
            is_taken = ~np.isnan(given) & (is_renewed | np.isnan(kept[cells]))
            kept[cells], forecasts[name] = np.where(is_taken, given, kept[cells]), kept
            newest[name] = np.full_like(kept, np.nan)
            newest[name][cells] = given
        return replace(self, forecasts=forecasts, newest=newest)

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
        named = {
            TEMPERATURE: self.temperature is not None,
            f"{len(self.stations)} weather stations": len(self.stations) > 1,
            next(iter(self.stations), ""): len(self.stations) == 1,
            "holidays": self.holiday is not None,
        }
        inputs = [*(name for name, is_given in named.items() if is_given), *self.covariates]
        if self.forecasts:
            inputs.append(f"forecasts of {', '.join(self.forecasts)}")
        labels = ", each labelled by its end" if axis.hour_ending else ""
        return (
            f"Read {np.count_nonzero(~np.isnan(self.load)):,} loads in {count:,} "
            f"{'zones' if count > 1 else 'zone'}, one every {every} from {axis.label(0)} to "
            f"{axis.label(-1)}{labels}. Inputs: {', '.join(inputs) or 'none but the calendar'}."
        )

    @property
    def known_until(self) -> int:
        """The position after the last load."""
        known = np.flatnonzero(~np.isnan(self.load).all(axis=0))
        return int(known[-1]) + 1 if len(known) else 0


def check_size(zones: int, times: int, covariates: int) -> None:
    if zones * times > (most := MAX_CELLS // max(covariates // _COVARIATES_A_CELL, 1)):
        cause = f" with {covariates:,} covariates" if most < MAX_CELLS else ""
        raise InputError(
            f"{zones:,} zones by {times:,} times is over the limit of {most:,} readings{cause}. "
            "Give fewer zones or a shorter history."
        )
