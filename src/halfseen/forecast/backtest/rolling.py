"""From a method's experts to forecasts that add up, with their quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats, Mask, Singles
from halfseen.core.parallel import serial_blas
from halfseen.forecast.aggregation.blend import daily_rounds
from halfseen.forecast.backtest.horizons import rest_of_today, scenario_effects
from halfseen.forecast.backtest.intervals import error_multiples, error_sizes
from halfseen.forecast.backtest.levels import from_the_bottom_up, with_guests
from halfseen.forecast.models.engine import Engine
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.preparing import Prepared, Repair
from halfseen.forecast.series.zone import Zone


@dataclass(frozen=True)
class State:
    """All that a fitted `Forecaster` knows."""

    panel: Panel
    plan: Plan
    engine: Engine
    record: Singles  # (zone, time, expert): the final forecasts, from the plan's origin on


@dataclass(frozen=True)
class Run:
    """Arrays are (zone, time), from the plan's origin to the end of the panel."""

    state: State
    zones: list[Zone]
    repairs: list[Repair]
    forecast: Floats
    is_open: Mask  # as known at each cut-off
    floor: Floats  # that no quantile goes under
    sizes: Floats  # of the errors to expect
    ratios: Floats  # the errors that came, over those sizes
    scenarios: list[Floats | None]  # what unknown weather adds, for each zone's last positions
    weights: Floats  # (zone, time, expert)
    experts: list[str]

    def quantiles(self, levels: Sequence[float]) -> Floats:
        """(level, zone, time)."""
        timing, origin = self.zones[0].timing, self.state.plan.origin
        latest = timing.latest[origin:] - origin
        out = np.empty((len(levels), *self.forecast.shape))
        for z, scenarios in enumerate(self.scenarios):
            offsets = error_multiples(self.ratios[z], latest, timing.axis.per_day, levels)
            offsets *= self.sizes[z]
            if scenarios is not None:
                # The weather's part and the model's own error are independent.
                tail = offsets[:, -scenarios.shape[1] :]
                weather = np.quantile(scenarios, levels, axis=0, method="median_unbiased")
                tail[:] = np.sign(tail) * np.hypot(tail, weather)
            out[:, z] = np.maximum(offsets + self.forecast[z], self.floor[z])
        return out


def roll(state: State, prepared: Prepared) -> Run:
    """Forecast every position that is not final yet, and learn from the loads among them."""
    plan, zones, known_until = state.plan, prepared.zones, state.panel.known_until
    origin, latest = plan.origin, zones[0].timing.latest[plan.origin :].clip(0)
    with serial_blas():
        fresh, engine = state.engine.roll(zones, plan, known_until)
        record = np.concatenate([state.record, fresh], axis=1) if state.record.size else fresh
        floor, ceiling = np.stack([_plausible(zone, origin) for zone in zones], axis=1)
        experts = record.astype(float).clip(floor[..., None], ceiling[..., None])
        forecasts, weights = engine.mix(experts, zones, plan)
        spread = np.nansum(weights * np.abs(experts - forecasts[..., None]), axis=2)
        scenarios = [scenario_effects(zone, engine.model(z)) for z, zone in enumerate(zones)]
    for own, effects in zip(forecasts, scenarios, strict=True):
        if effects is not None:
            middle = np.median(effects, axis=0)
            own[-len(middle) :] += middle[-len(own) :]
            effects -= middle

    # The models work on loads without their jumps; from here on, forecasts are on today's level.
    is_open = np.array([zone.is_open[latest] for zone in zones])
    scale = np.where(is_open, [zone.scale[latest] for zone in zones], 0)
    forecasts = forecasts.clip(floor, ceiling) * scale
    rounds = daily_rounds(zones[0].timing, origin)
    if zones[0].experts:
        blended = [with_guests(forecasts[z], zone, origin, rounds) for z, zone in enumerate(zones)]
        forecasts, shares = (np.array(part) for part in zip(*blended, strict=True))
        forecasts = np.where(is_open, forecasts, 0)
        weights = np.concatenate([weights * shares[..., :1], shares[..., 1:]], axis=2)
    forecasts, adding_up = from_the_bottom_up(
        forecasts, zones, plan.hierarchy, origin, None if engine.mixes_zones else rounds
    )

    load = np.array([zone.load[origin:] for zone in zones])
    unscaled = 1 / np.where(scale, scale, np.nan)
    errors, drift = load - forecasts * unscaled, load - experts[..., engine.drift_expert]
    sizes = np.nan_to_num(
        [error_sizes(zone, origin, errors[z], spread[z], drift[z]) for z, zone in enumerate(zones)]
    )
    for z, zone in enumerate(zones):
        shift, narrowing = rest_of_today(zone, origin, errors[z], known_until)
        forecasts[z] += np.maximum(
            shift * scale[z], np.minimum(floor[z] * scale[z] - forecasts[z], 0)
        )
        sizes[z] *= narrowing
    forecasts = plan.hierarchy.reconciled(forecasts, sizes * scale, adding_up)
    return Run(
        State(state.panel, plan, engine, record[:, : engine.at - origin]),
        zones,
        prepared.repairs,
        forecasts,
        is_open,
        np.minimum(floor * scale, forecasts),
        sizes * scale,
        (load - forecasts * unscaled) / (sizes + 1e-100),
        [
            None if effects is None else (effects * own[-1])[:, -len(own) :]
            for effects, own in zip(scenarios, scale, strict=True)
        ],
        weights,
        [*engine.names, *zones[0].experts],
    )


def _plausible(zone: Zone, origin: int) -> tuple[Floats, Floats]:
    """Well beyond the loads seen by each cut-off, but not below zero if none of them was."""
    latest = zone.timing.latest[origin:].clip(0)
    low, high = (np.nan_to_num(pick.accumulate(zone.load)[latest]) for pick in (np.fmin, np.fmax))
    margin = high - low
    return np.where(low >= 0, np.maximum(low - margin, 0), low - margin), high + margin
