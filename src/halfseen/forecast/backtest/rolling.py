"""From a method's experts to forecasts that add up, with their intervals."""

from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats, Singles
from halfseen.core.parallel import serial_blas
from halfseen.forecast.backtest.intervals import error_bounds, error_sizes
from halfseen.forecast.models.engine import Engine
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.zone import Zone


@dataclass(frozen=True)
class State:
    """All that a fitted `Forecaster` knows."""

    panel: Panel
    plan: Plan
    engine: Engine
    record: Singles  # the experts' final forecasts, from the plan's origin on


@dataclass(frozen=True)
class Run:
    """Arrays are (zone, time), from the plan's origin to the end of the panel."""

    state: State
    zones: list[Zone]
    forecast: Floats
    low: Floats
    high: Floats
    weights: Floats
    experts: list[str]


def roll(state: State) -> Run:
    """Forecast every position that is not final yet, and learn from the loads among them."""
    plan = state.plan
    with serial_blas():
        zones = plan.zones(state.panel)
        fresh, engine = state.engine.roll(zones, plan, state.panel.known_until)
        record = np.concatenate([state.record, fresh], axis=1) if state.record.size else fresh
        floor, ceiling = np.stack([_plausible(zone, plan) for zone in zones], axis=1)
        experts = record.astype(float).clip(floor[..., None], ceiling[..., None])
        mix = engine.mix(experts, zones, plan)
    mix = mix._replace(forecasts=_with_fresh_total(mix.forecasts.clip(floor, ceiling), zones, plan))
    load = np.array([zone.load[plan.origin :] for zone in zones])
    spread = np.nansum(mix.weights * np.abs(experts - mix.forecasts[..., None]), axis=2)
    drift = load - experts[..., engine.drift_expert]
    errors = load - mix.forecasts
    sizes = np.array(
        [
            error_sizes(zone, plan.origin, errors[z], spread[z], drift[z])
            for z, zone in enumerate(zones)
        ]
    )
    forecast = plan.hierarchy.reconciled(mix.forecasts, np.nan_to_num(sizes))
    per_day = state.panel.axis.per_day
    pairs = zip(load - forecast, sizes, strict=True)
    below, above = np.stack([error_bounds(*pair, per_day, plan.lead) for pair in pairs], axis=1)
    return Run(
        State(state.panel, plan, engine, record[:, : engine.at - plan.origin]),
        zones,
        forecast,
        np.minimum(np.maximum(forecast - below, floor), forecast),
        forecast + above,
        mix.weights,
        mix.names,
    )


def _with_fresh_total(forecasts: Floats, zones: list[Zone], plan: Plan) -> Floats:
    """The zones' sum, wherever the total's loads are days older than theirs."""
    total, members = plan.hierarchy.total, plan.hierarchy.members
    if plan.hierarchy.adds_up:
        ages = np.array([zone.stale_days(plan.origin) for zone in zones])
        stale = ages[total] > ages[members].min(axis=0) + 1
        forecasts[total, stale] = forecasts[members].sum(axis=0)[stale]
    return forecasts


def _plausible(zone: Zone, plan: Plan) -> tuple[Floats, Floats]:
    """Well beyond the loads seen by each cut-off, but not below zero if none of them was."""
    latest = (np.arange(plan.origin, len(zone.load)) - plan.lead).clip(0)
    low, high = (np.nan_to_num(pick.accumulate(zone.load)[latest]) for pick in (np.fmin, np.fmax))
    margin = high - low
    return np.where(low >= 0, np.maximum(low - margin, 0), low - margin), high + margin
