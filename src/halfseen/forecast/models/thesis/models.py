"""The additive model of one zone, and the errors and effects that the forests learn from."""

from functools import partial
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.core.parallel import run_tasks
from halfseen.forecast.models.additive.fitting import Target, fit_groups
from halfseen.forecast.models.engine import ZoneModel
from halfseen.forecast.models.terms import zone_design
from halfseen.forecast.series.filters import smoothed
from halfseen.forecast.series.hierarchy import Hierarchy
from halfseen.forecast.series.zone import Zone

_FEWEST_DAYS = 5


class Explained(NamedTuple):
    """One zone from some position on, divided by its mean at each time of day."""

    predictions: Floats
    errors: Floats
    inputs: dict[str, Floats]
    means: Floats
    terms: list[str]  # the inputs that are the model's effects


def slot_means(model: ZoneModel) -> Floats:
    """The mean load at each time of day, kept away from zero so that it can divide."""
    return np.maximum(np.abs(model.fit.intercepts[model.fit.nearest_fitted()]), 0.05) * model.size


def fit_zone(zone: Zone, stop: int, formula: str | None, with_covariates: bool) -> ZoneModel:
    if (days := zone.days_known(stop)) < _FEWEST_DAYS:
        raise InputError(
            f"{zone.name!r} has {days} days of loads before {option('change_from')}. "
            "Choose a later date."
        )
    known = ~np.isnan(zone.load[:stop])
    # Lags from before the history all point at its first position.
    lags = zone.lag_columns(np.append(np.nan, zone.load[1:]), np.arange(stop))
    lagged = known & ~np.isnan(lags["lag_day"] + lags["lag_week"])
    known = lagged if 2 * lagged.sum() > known.sum() else known
    size = float(np.abs(zone.load[:stop][known]).mean()) or 1.0
    design = zone_design(zone, np.flatnonzero(known), formula, True, with_covariates)
    groups = zone.timing.by_slot(known)
    targets = [Target(zone.load / size)]
    fits = fit_groups(design, zone.observed_columns, targets, groups, tolerance=0.01)
    return ZoneModel(fits[0], size)


def with_finer_effects(explained: list[Explained], hierarchy: Hierarchy) -> list[Explained]:
    """Each sum with more inputs: the effects that its parts' own models find, added up (A.3)."""
    out = list(explained)
    for zone, parts, _ in hierarchy.sums:
        own, finer = explained[zone], {"finer models": -explained[zone].predictions}
        for part in (explained[index] for index in parts):
            share = part.means / own.means
            finer["finer models"] = finer["finer models"] + share * part.predictions
            for name in part.terms:
                key = f"finer {name}"
                finer[key] = finer.get(key, 0) + share * part.inputs[name]
        out[zone] = own._replace(inputs=own.inputs | finer)
    return out


def explain_zones(zones: list[Zone], models: tuple[ZoneModel, ...], since: int) -> list[Explained]:
    return run_tasks(partial(_explain, since=since), zip(zones, models, strict=True), "Zones")


def _explain(pair: tuple[Zone, ZoneModel], since: int) -> Explained:
    zone, model = pair
    timing, size, everything = zone.timing, len(zone.load), np.arange(len(zone.load))
    first = max(since - 7 * timing.lag_weeks * timing.axis.per_day, 0)
    columns = zone.columns | {name: zone.columns[name].copy() for name in ("lag_day", "lag_week")}
    predictions, effects = np.full(size, np.nan), np.zeros((size, len(model.fit.design.names)))
    slots = timing.axis.slot
    predictions[first:], effects[first:] = model.fit.explain(
        columns, everything[first:], slots[first:]
    )
    # A lag that falls in a gap takes the model's own forecast of it, a day at a time.
    filled = zone.carried.copy()
    gap = np.isnan(zone.load) & (everything >= first)
    lags = timing.lags(everything)
    stale = np.flatnonzero(gap | gap[lags.day] | gap[lags.week])
    blocks = stale // (timing.lag_days.min() * timing.axis.per_day)
    for rows in np.split(stale, np.flatnonzero(np.diff(blocks)) + 1) if len(stale) else ():
        for name, values in zone.lag_columns(filled, rows).items():
            columns[name][rows] = zone.columns[name][rows] if name in zone.covariates else values
        predictions[rows], effects[rows] = model.fit.explain(columns, rows, slots[rows])
        filled[rows] = np.where(gap[rows], predictions[rows] * model.size, filled[rows])
    scale = model.size / slot_means(model)[slots]
    errors = (zone.load / model.size - predictions) * scale
    carried = np.nan_to_num(smoothed(errors, 0.0, timing.axis.per_day))
    inputs = dict(zip(model.fit.design.names, effects.T * scale, strict=True))
    inputs |= {f"input {name}": columns[name] for name in ("weekday", *zone.covariates)}
    inputs |= {"error a day before": carried[lags.day], "error a week before": carried[lags.week]}
    return Explained(
        (predictions * scale)[since:],
        errors[since:],
        {name: values[since:] for name, values in inputs.items()},
        slot_means(model)[slots[since:]],
        model.fit.design.names,
    )
