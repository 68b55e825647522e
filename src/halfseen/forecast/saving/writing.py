"""Format 3 of a saved forecaster: a JSON header, and arrays that it refers to by name.

Every key is written out here and in `reading.py`, so that no class or field can change a file by
being renamed. A new key needs a default where it is read; any other change needs a new format and
a step in `migration.py`.
"""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from halfseen.core.storage import save_model
from halfseen.forecast.backtest.rolling import State
from halfseen.forecast.io.layout import Layout
from halfseen.forecast.models.adaptive.baseline import Baseline
from halfseen.forecast.models.adaptive.engine import Adaptive
from halfseen.forecast.models.additive.fitting import AdditiveFit
from halfseen.forecast.models.engine import Engine
from halfseen.forecast.models.thesis.engine import Thesis
from halfseen.forecast.series.hierarchy import Hierarchy
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.plan import Plan

KIND = "forecaster"
VERSION = 3

Record = dict[str, Any]


def save(path: str | Path, settings: Record, layout: Layout, state: State) -> None:
    """`settings` are the estimator's public keywords."""
    record = {
        "settings": settings,
        "columns": _columns(layout),
        "history": _history(state.panel),
        "plan": _plan(state.plan),
        "method": _method(state.engine),
        "past_forecasts": {"experts": state.engine.names, "values": state.record},
    }
    arrays: dict[str, NDArray[Any]] = {}
    save_model(path, KIND, VERSION, _without_arrays(record, arrays), arrays)


def _without_arrays(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if hasattr(value, "shape") and value.shape:
        arrays[name := f"array_{len(arrays)}"] = value
        return {"$array": name}
    if isinstance(value, dict):
        return {key: _without_arrays(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, arrays) for item in value]
    return value


def _columns(layout: Layout) -> Record:
    return {
        "time": layout.time,
        "zone": layout.zone,
        "target": layout.target,
        "temperature": layout.temperature,
        "holiday": layout.holiday,
        "covariates": layout.covariates,
        "categories": layout.categories,
        "stations": layout.stations,
        "experts": layout.experts,
        "outside_stations": layout.outside_stations,
        "outside_covariates": layout.outside_covariates,
        "date_order": layout.date_order,
    }


def _history(panel: Panel) -> Record:
    axis = panel.axis
    return {
        "seconds": axis.seconds,
        "offsets": axis.offsets,
        "step": axis.step,
        "timezone": axis.timezone,
        "style": axis.style,
        "hour_ending": axis.hour_ending,
        "zones": panel.zones,
        "load": panel.load,
        "listed": panel.listed,
        "temperature": panel.temperature,
        "holiday": panel.holiday,
        "covariates": panel.covariates,
        "stations": panel.stations,
        "forecasts": panel.forecasts,
        "experts": panel.experts,
    }


def _plan(plan: Plan) -> Record:
    return {
        "start": plan.start,
        "origin": plan.origin,
        "lead": plan.schedule.lead,
        "issue_at": plan.schedule.issue_at,
        **hierarchy_record(plan.hierarchy),
        "weekend": plan.weekend,
        "country": plan.country,
        "given_lags": plan.given_lags,
        "delays": plan.delays,
        "station_weights": plan.station_weights,
    }


def hierarchy_record(hierarchy: Hierarchy) -> Record:
    return {
        "total": hierarchy.total,
        "sums": [{"zone": s.zone, "parts": s.parts, "exact": s.is_exact} for s in hierarchy.sums],
        "added_zones": hierarchy.added,
        "sizes": hierarchy.sizes,
        "total_repeated": hierarchy.repeated,
    }


def _method(engine: Engine) -> Record:
    if isinstance(engine, Thesis):
        return {
            "kind": "thesis",
            "terms": engine.formula,
            "seed": engine.seed,
            "at": engine.at,
            "change": engine.change,
            "scheme": engine.scheme,
            "lasso": engine.lasso,
            "boruta": engine.boruta,
            "transfer": engine.transfer,
            "models": [{"fit": _fit(model.fit), "size": model.size} for model in engine.models],
        }
    assert isinstance(engine, Adaptive)
    network = engine.network
    return {
        "kind": "adaptive",
        "terms": engine.formula,
        "seed": engine.seed,
        "at": engine.at,
        "season": engine.season,
        "baselines": [_baseline(baseline) for baseline in engine.baselines],
        "networks": network
        and {
            "inputs": network.inputs,
            "days": network.days,
            "members": [
                {"weights": member.weights, "variance": member.variance, "steps": member.steps}
                for member in network.members
            ],
        },
    }


def _baseline(baseline: Baseline) -> Record:
    return {
        "first": _fit(baseline.first),
        "second": _fit(baseline.second),
        "size": baseline.size,
        "bend": baseline.bend,
        "since": baseline.since,
        "unit": baseline.unit,
        "days": baseline.days,
        "moments": baseline.moments,
    }


def _fit(fit: AdditiveFit) -> Record:
    return {
        "design": fit.design.describe(),
        "coefficients": fit.coefficients,
        "intercepts": fit.intercepts,
        "offsets": fit.offsets,
        "log_smoothing": fit.log_smoothing,
        "freedom": fit.freedom,
    }
