"""What is done to each zone's own forecast: other people's join it, and the levels add up."""

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.forecast.aggregation.blend import Rounds, blend_weights
from halfseen.forecast.aggregation.rules import mixed
from halfseen.forecast.series.filters import smoothed
from halfseen.forecast.series.hierarchy import Hierarchy
from halfseen.forecast.series.zone import Zone

_BOTTOM_UP_PRIOR = np.array([0.3, 0.7])  # a sum's own forecast, and that of its parts
_GAP_MEMORY = 0.7  # kept each day, of the gap between a total and its parts
_SETTLING_DAYS = 28  # that a sum's own model needs after one of its parts stopped or jumped
_STILL_ADDS_UP = 0.005  # the recent gap between a sum and its parts, as a share of it
_GUEST_PRIOR = 0.3  # the weight of all other people's forecasts, before any error is known
_BIAS_MEMORY = 0.9  # kept each day, of a guest's bias at each time of day
_WILD = 10  # times its usual distance from our own forecast, for a guest's value to be left out


def with_guests(own: Floats, zone: Zone, origin: int, rounds: Rounds) -> tuple[Floats, Floats]:
    """Our forecast blended with the zone's experts, and the (time, 1 + expert) weights.

    Each expert comes twice: as it is, and less its recent bias. A blank or a wild value counts as
    our own forecast.
    """
    timing, per_day = zone.timing, zone.timing.axis.per_day
    rows = np.arange(origin, len(zone.load))
    load, latest = (zone.load * zone.scale)[origin:], timing.latest[rows] - origin
    same_time = timing.days_before(rows, timing.lag_days[rows]) - origin

    def known(values: Floats, at: Ints) -> Floats:
        return np.asarray(np.append(values, np.nan)[at.clip(-1)])

    own_error = smoothed(np.abs(load - own), 1 - 1 / (7 * per_day), 1)
    columns = []
    for values in zone.experts.values():
        distance = np.abs(values[origin:] - own)
        # A mean of logarithms, which one wild value hardly moves.
        usual = np.exp(smoothed(np.log(distance + 1e-100), 1 - 1 / (7 * per_day), 1))
        limit = _WILD * np.fmax(known(2 * usual, latest), known(own_error, latest))
        guest = np.where(distance > limit, np.nan, values[origin:])
        bias = known(smoothed(guest - load, _BIAS_MEMORY, per_day), same_time)
        columns += [guest, guest - np.nan_to_num(bias)]
    guests = np.column_stack(columns)
    experts = np.column_stack([own, np.where(np.isnan(guests), own[:, None], guests)])
    prior = np.append(1 - _GUEST_PRIOR, np.full(len(columns), _GUEST_PRIOR / len(columns)))
    weights = blend_weights(experts[None], load[None], prior, rounds)[0]
    shares = np.where(np.isnan(guests), 0, weights[:, 1:]).reshape(len(own), -1, 2).sum(axis=2)
    return mixed(experts, weights), np.column_stack([1 - shares.sum(axis=1), shares])


def from_the_bottom_up(
    forecasts: Floats, zones: list[Zone], hierarchy: Hierarchy, origin: int, rounds: Rounds | None
) -> tuple[Floats, Mask]:
    """Each sum's forecast blended with its parts', and where it must equal theirs.

    Without `rounds` nothing is blended. The parts' sum still replaces a sum's own forecast where
    that one's loads are days older than theirs, or its parts have lately changed.
    """
    timing, per_day = zones[0].timing, zones[0].timing.axis.per_day
    rows = np.arange(origin, len(timing.axis))
    latest = timing.latest[rows].clip(0)
    same_time = timing.days_before(rows, timing.lag_days[rows])
    out, adding_up = forecasts.copy(), np.zeros(forecasts.shape, bool)
    for index, parts, is_exact in hierarchy.sums:
        zone, summed = zones[index], out[parts].sum(axis=0)
        is_open = np.array([zones[part].is_open for part in parts])
        load = zone.load * zone.scale
        loads = np.where(is_open, [zones[part].load * zones[part].scale for part in parts], 0)
        gap = np.nan_to_num(smoothed(load - loads.sum(axis=0), _GAP_MEMORY, per_day))[same_time]
        adding_up[index] = is_exact
        if index < len(zones) - len(hierarchy.added):
            # A sum that is read may part from its zones, as when one's meter stops or goes wrong.
            size = hierarchy.sizes[index] * zone.scale[latest]
            adding_up[index] &= np.abs(gap) <= _STILL_ADDS_UP * size
        summed = np.where(adding_up[index], summed, summed + gap)
        if rounds is not None:
            both = np.column_stack([out[index], summed])[None]
            shares = blend_weights(both, load[None, origin:], _BOTTOM_UP_PRIOR, rounds)
            out[index] = mixed(both, shares)[0]
        freshest = np.min([zones[part].stale_days(origin) for part in parts], axis=0)
        is_stale = zone.stale_days(origin) > freshest + 1
        makeup = np.where(is_open, [zones[part].scale for part in parts], 0)
        changes = np.flatnonzero((makeup[:, 1:] != makeup[:, :-1]).any(axis=0)) + 1
        settled = np.searchsorted(changes, latest - _SETTLING_DAYS * per_day, "right")
        is_new = np.searchsorted(changes, latest, "right") > settled
        out[index] = np.where(adding_up[index] & (is_stale | is_new), summed, out[index])
    return out, adding_up
