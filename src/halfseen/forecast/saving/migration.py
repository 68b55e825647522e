"""Formats 1 and 2, which were dumps of the classes of their day, as records of format 3.

The names and numbers here describe those files, so they never follow the rest of the package.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from halfseen.core.notes import note

Record = dict[str, Any]

_MEMBERS, _WIDE, _NARROW = 4, 48, 24
_MOST_NAMED_ZONES = 24
_ADAPTIVE_EXPERTS = (
    "network for changes; network for calm; steady Kalman filter; quick Kalman filter; "
    "Kalman filter, effects added; similar days; additive model; last day; last week"
)
_CALENDAR = (
    "holiday; holiday, day; holiday, two days; holiday, week; bridge; before_holiday; "
    "weekend_holiday; rest_day; rest_day, day; year_end_work; year_end_work, day; "
    "clock change since day; gap, day; clock change since week; gap, week"
)
_TEMPERATURES = (
    "temperature; temp_s95; temp_s99; temperature since day; temperature over temp_s85; "
    "temp_s95 since day; temperature's last change; temperature since week; temperature range; "
    "temperature range, day"
)
_MODELS = (
    "weather effect; weather effect since day; weather effect since week; "
    "calendar effect since day; second model; second model, day"
)
_RESIDUALS = (
    "day; slow; very slow; similar days; two days; three days; week; week and day; two weeks; "
    "same weekday"
)
_RESIDUALS_WITHIN_THE_DAY = (
    "latest; an hour before latest; latest day; day to two days; day to week and day; "
    "latest hours; hours to two days; latest quarter; quarter before latest; "
    "first quarter of latest day"
)
_SHARED = "all zones, day; all zones, similar days; all zones, slow"


def from_format_2(meta: Any, arrays: dict[str, NDArray[Any]], version: int) -> Record:
    """Format 1 is the same, but for how it read the holidays' column."""
    old = _plain(meta, arrays)
    panel, plan, engine = (old["state"][part] for part in ("panel", "plan", "engine"))
    no_columns: Record = {"stations": [], "experts": []}
    no_columns |= {"outside_stations": [], "outside_covariates": []}
    record = {
        "settings": old["params"],
        "columns": old["layout"] | no_columns,
        "history": panel | panel["axis"] | {"stations": {}, "forecasts": {}, "experts": {}},
        "plan": plan | _hierarchy(plan["hierarchy"], panel["load"]),
        "method": engine | {"terms": engine["formula"]},
        "past_forecasts": {"values": old["state"]["record"]},
    }
    record["plan"] |= {"issue_at": None, "delays": {}, "station_weights": None}
    if "baselines" in engine:
        networks = engine["network"] and _networks(engine["network"], _inputs(panel, plan))
        record["method"] |= {"kind": "adaptive", "networks": networks}
        record["past_forecasts"]["experts"] = _ADAPTIVE_EXPERTS.split("; ")
    else:
        record["method"] |= {"kind": "thesis", "boruta": False, "transfer": False}
        record["past_forecasts"]["experts"] = _thesis_experts(engine)
    if version == 1 or not old["layout"]["knows_ordinary_days"]:
        _forget_false_holidays(record)
    return record


def _plain(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    match value:
        case {"array": name}:
            return arrays[name]
        case {"design": description}:
            return description
        case {"fields": items} | {"items": items}:
            return {key: _plain(item, arrays) for key, item in items.items()}
        case list():
            return [_plain(item, arrays) for item in value]
    return value


def _hierarchy(old: Record, load: NDArray[Any]) -> Record:
    total, members = old["total"], old["members"]
    sizes = np.nanmean(np.abs(load), axis=1) + 1e-300
    is_added = total == len(load)
    if members:
        sizes[members] = np.multiply(old["shares"], sizes[members].sum())
    return {
        "total": total,
        "sums": [{"zone": total, "parts": members, "exact": old["adds_up"]}] if members else [],
        "added_zones": ["total"] if is_added else [],
        "sizes": [*sizes, sizes.sum()] if is_added else list(sizes),
        "total_repeated": old.get("repeated", False),
    }


def _inputs(panel: Record, plan: Record) -> list[str]:
    """The networks' inputs, which these formats knew only by their order."""
    zones = max(len(panel["zones"]), plan["hierarchy"]["total"] + 1)
    has_hours = panel["axis"]["step"] < 86_400
    waves = ("sine", "cosine")
    names = ["constant"]
    if 1 < zones <= _MOST_NAMED_ZONES:
        names += [f"zone {index}" for index in range(zones)]
    names += ["usual load", *(f"year, {wave} {k}" for k in (1, 2) for wave in waves)]
    if has_hours:
        names += [f"day, {wave} {k}" for k in (1, 2, 3) for wave in waves]
    names += [*(f"weekday {number}" for number in range(7)), *_CALENDAR.split("; ")]
    for name in panel["covariates"]:
        if name not in plan["given_lags"]:
            names += [f"given {name}", f"change of given {name}"]
    if panel["temperature"] is not None:
        names += _TEMPERATURES.split("; ")
    residuals = f"{_RESIDUALS}; {_RESIDUALS_WITHIN_THE_DAY}" if has_hours else _RESIDUALS
    names += [*_MODELS.split("; "), *(f"residual, {name}" for name in residuals.split("; "))]
    return [*names, "anchor", *(_SHARED.split("; ") if zones > 1 else [])]


def _networks(old: Record, inputs: list[str]) -> Record:
    """One flat array held each layer of all members in turn; now each member has its own."""
    widths = [old["inputs"] * _WIDE, _WIDE * _NARROW, _NARROW, _NARROW, old["inputs"]]

    def by_member(flat: NDArray[Any]) -> NDArray[Any]:
        layers = np.split(flat, _MEMBERS * np.cumsum(widths)[:-1])
        return np.hstack([layer.reshape(_MEMBERS, -1) for layer in layers])

    pairs = zip(by_member(old["parameters"]), by_member(old["variance"]), strict=True)
    members = [{"weights": w, "variance": v, "steps": old["steps"]} for w, v in pairs]
    return {"inputs": inputs, "days": old["days"], "members": members}


def _thesis_experts(engine: Record) -> list[str]:
    kinds = ["individual forest", "common forest"] if engine["scheme"] else []
    if engine["lasso"]:
        kinds += ["individual forest on 5 inputs", "individual forest on 10 inputs"]
    levels = (5, 10, 50, 90, 95)
    return ["additive model", *(f"{kind}, {level}%" for kind in kinds for level in levels)]


def _forget_false_holidays(record: Record) -> None:
    """Format 1 took a word such as "workday" for a holiday's name, and kept only the mark.

    The true holidays can't be told from those, and the effects rest on them. So the marks go, and
    the models are fitted again from the history.
    """
    marks = record["history"]["holiday"]
    if marks is None or 2 * np.nansum(marks) <= np.count_nonzero(~np.isnan(marks)):
        return
    note(
        "This model took most days for holidays, so it is fitted again without its past holidays. "
        "To restore them, give it the old rows again."
    )
    record["history"]["holiday"] = np.where(np.isnan(marks), np.nan, 0.0)
    forget_the_fit(record)


def forget_the_fit(record: Record) -> None:
    """The next run then fits the models again from the history."""
    unfitted: Record = {"season": (0, 0), "baselines": [], "networks": None, "models": []}
    record["method"] |= unfitted | {"at": record["plan"]["origin"]}
    record["past_forecasts"]["values"] = np.zeros(0, np.float32)
