"""A saved forecaster of any format, back to its parts. `writing.py` describes the format."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.storage import load_model
from halfseen.forecast.backtest.rolling import State
from halfseen.forecast.io.layout import Layout
from halfseen.forecast.models.adaptive.baseline import Baseline
from halfseen.forecast.models.adaptive.engine import Adaptive
from halfseen.forecast.models.adaptive.network import NARROW, WIDE, Ensemble
from halfseen.forecast.models.additive.design import DesignMatrix
from halfseen.forecast.models.additive.fitting import AdditiveFit
from halfseen.forecast.models.engine import Engine, ZoneModel
from halfseen.forecast.models.thesis.engine import Thesis
from halfseen.forecast.saving.migration import forget_the_fit, from_format_2
from halfseen.forecast.saving.writing import KIND, VERSION, Record, hierarchy_record
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.cleaning import cleaned_zones, sound_loads
from halfseen.forecast.series.hierarchy import Hierarchy, Sum
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.schedule import Schedule
from halfseen.learning.mlp import Network, Shape


def load(path: str | Path) -> tuple[Record, Layout, State]:
    """The estimator's keywords, the layout of its tables, and its state."""
    saved = load_model(path, KIND, VERSION)
    try:
        if saved.version < 3:
            record = from_format_2(saved.meta, saved.arrays, saved.version)
            _review_old_fit(record)
        else:
            record = _with_arrays(saved.meta, saved.arrays)
        panel, engine = _history(record["history"]), _method(record["method"])
        past = _past_forecasts(record["past_forecasts"], engine.names)
        state = State(panel, _plan(record["plan"]), engine, past)
        return record["settings"], _columns(record["columns"], panel.axis), state
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: it lacks part of a model ({error}).") from error


def _review_old_fit(record: Record) -> None:
    """Drop a fit of format 1 or 2 that rests on a wrong view of the history."""
    panel, plan = _history(record["history"]), record["plan"]
    zones = cleaned_zones(panel, plan["country"])
    # Those models learnt loads with their jumps in, and ours are divided out.
    if any((zone.scale != 1).any() for zone in zones):
        forget_the_fit(record)
    if not plan["added_zones"]:
        return
    # Their total was the sum of every zone, even of one that held some of the others.
    hierarchy = Hierarchy.find(panel.zones, sound_loads(zones, plan["start"]), None, None)
    if hierarchy.members != list(range(len(zones))):
        note("This model's total counted some loads twice, so it is fitted again from its history.")
        plan.update(hierarchy_record(hierarchy))
        forget_the_fit(record)


def _with_arrays(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    match value:
        case {"$array": str(name)}:
            return arrays[name]
        case dict():
            return {key: _with_arrays(item, arrays) for key, item in value.items()}
        case list():
            return [_with_arrays(item, arrays) for item in value]
    return value


def _columns(saved: Record, axis: Axis) -> Layout:
    return Layout(
        time=saved["time"],
        zone=saved["zone"],
        target=saved["target"],
        temperature=saved["temperature"],
        holiday=saved["holiday"],
        covariates=saved["covariates"],
        categories=saved["categories"],
        stations=saved["stations"],
        experts=saved["experts"],
        outside_stations=saved["outside_stations"],
        outside_covariates=saved["outside_covariates"],
        date_order=saved["date_order"],
        timezone=axis.timezone,
        hour_ending=axis.hour_ending,
        step=axis.step,
    )


def _history(saved: Record) -> Panel:
    clock = saved["step"], saved["timezone"], saved["style"], saved["hour_ending"]
    return Panel(
        Axis(saved["seconds"], saved["offsets"], *clock),
        zones=saved["zones"],
        load=saved["load"],
        listed=saved["listed"],
        temperature=saved["temperature"],
        holiday=saved["holiday"],
        covariates=saved["covariates"],
        stations=saved["stations"],
        forecasts=saved["forecasts"],
        experts=saved["experts"],
    )


def _plan(saved: Record) -> Plan:
    hierarchy = Hierarchy(
        total=saved["total"],
        sums=[Sum(each["zone"], each["parts"], each["exact"]) for each in saved["sums"]],
        added=saved["added_zones"],
        sizes=saved["sizes"],
        repeated=saved["total_repeated"],
    )
    return Plan(
        start=saved["start"],
        origin=saved["origin"],
        schedule=Schedule(saved["lead"], saved["issue_at"]),
        hierarchy=hierarchy,
        weekend=saved["weekend"],
        country=saved["country"],
        given_lags=saved["given_lags"],
        delays=saved["delays"],
        station_weights=saved["station_weights"],
    )


def _method(saved: Record) -> Engine:
    common = saved["terms"], saved["seed"], saved["at"]
    if saved["kind"] == "thesis":
        return Thesis(
            *common,
            change=saved["change"],
            scheme=saved["scheme"],
            lasso=saved["lasso"],
            boruta=saved["boruta"],
            transfer=saved["transfer"],
            models=tuple(ZoneModel(_fit(each["fit"]), each["size"]) for each in saved["models"]),
        )
    first, stop = saved["season"]
    baselines = tuple(map(_baseline, saved["baselines"]))
    return Adaptive(*common, (first, stop), baselines, _networks(saved["networks"]))


def _past_forecasts(saved: Record, names: list[str]) -> NDArray[np.float32]:
    """In the order of `names`. An expert that the file lacks has to earn its weight.

    So its past is that of whichever expert was furthest from the others.
    """
    values: NDArray[np.float32] = saved["values"]
    if not values.size or saved["experts"] == names:
        return values
    columns = dict(zip(saved["experts"], np.moveaxis(values, 2, 0), strict=True))
    furthest = np.abs(values - np.median(values, axis=2, keepdims=True)).argmax(2, keepdims=True)
    stand_in = np.take_along_axis(values, furthest, axis=2)[..., 0]
    return np.stack([columns.get(name, stand_in) for name in names], axis=2)


def _networks(saved: Record | None) -> Ensemble | None:
    if saved is None:
        return None
    shape = Shape(len(saved["inputs"]), WIDE, NARROW)
    members = [Network(shape, m["weights"], m["variance"], m["steps"]) for m in saved["members"]]
    if any(values.shape != (shape.size,) for m in members for values in (m.weights, m.variance)):
        raise ValueError("a network's weights don't fit its inputs")
    return Ensemble(saved["inputs"], saved["days"], tuple(members))


def _baseline(saved: Record) -> Baseline:
    return Baseline(
        first=_fit(saved["first"]),
        second=_fit(saved["second"]),
        size=saved["size"],
        bend=saved["bend"],
        since=saved["since"],
        unit=saved["unit"],
        days=saved["days"],
        moments=saved["moments"],
    )


def _fit(saved: Record) -> AdditiveFit:
    return AdditiveFit(
        design=DesignMatrix.restore(saved["design"]),
        coefficients=saved["coefficients"],
        intercepts=saved["intercepts"],
        offsets=saved["offsets"],
        log_smoothing=saved["log_smoothing"],
        freedom=saved["freedom"],
    )
