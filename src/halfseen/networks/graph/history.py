"""A timed network as it stood earlier, and lengths of time as users give them."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.core.notes import note_once
from halfseen.core.options import option
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.nodes import Nodes
from halfseen.networks.graph.side_data import Events

Horizon = float | str | timedelta

_DAY = 86_400
_UNITS = {  # seconds, and the ways to write each
    "year": (365.25 * _DAY, "y|yrs?|years?"),
    "month": (365.25 * _DAY / 12, "mo|months?"),
    "week": (7 * _DAY, "w|weeks?"),
    "day": (_DAY, "d|days?"),
    "hour": (3600, "h|hrs?|hours?"),
    "minute": (60, "mins?|minutes?"),
    "second": (1, "s|secs?|seconds?"),
}
_UNIX_SECONDS = (1e8, 4e9)  # the years 1973 to 2096


class Formed(NamedTuple):
    """Each link once, in the order in which they formed."""

    i: Ints
    j: Ints
    time: Floats

    def between(self, start: float, end: float) -> "Formed":
        """Those that formed after `start`, and no later than `end`."""
        rows = slice(*np.searchsorted(self.time, [start, end], "right"))
        return Formed(self.i[rows], self.j[rows], self.time[rows])


def linking_events(graph: Graph) -> Events:
    """The events that made or renewed a link."""
    events = graph.events
    assert events is not None
    made = graph.has_link(events.i, events.j)
    if events.weight is not None:
        made &= events.weight > 0
    return events if made.all() else events.where(made)


def formed_links(graph: Graph) -> Formed:
    events = linking_events(graph)
    keys = sparse.pair_keys(events.i, events.j, graph.n_nodes, graph.directed)
    keys, first = np.unique(keys, return_index=True)
    order = np.argsort(events.time[first], kind="stable")
    i, j = np.divmod(keys[order], graph.n_nodes)
    return Formed(i.astype(np.int32), j.astype(np.int32), events.time[first[order]])


def until(graph: Graph, formed: Formed, time: float) -> Graph:
    """The plain edge list of the events up to this time. A pair's weight is the mean of its own.

    Counts are dropped, since they were summed over later events too.
    """
    events, n = graph.events, graph.n_nodes
    assert events is not None
    past = slice(np.searchsorted(events.time, time, "right"))
    weight = None if events.weight is None else events.weight[past]
    events, weights = Events(events.i[past], events.j[past], events.time[past], events.dated), None
    if weight is not None:
        keys = sparse.pair_keys(events.i, events.j, n, graph.directed)
        keys, pair = np.unique(keys, return_inverse=True)
        means = np.bincount(pair, weight) / np.bincount(pair)
        weights = sparse.from_keys(keys, n, graph.directed, means)
        links = sparse.tidy(weights > 0)
    elif time >= formed.time[-1]:
        links = graph.adjacency
    else:
        links = graph.pair_matrix(*formed.between(-np.inf, time)[:2])
    return replace(
        graph,
        links=links,
        observed=graph.possible,
        open_world=True,
        counts=False,
        marked=None,
        weights=weights,
        events=events._replace(weight=weight),
    )


def keeping_nodes(graph: Graph, kept: Mask) -> Graph:
    """The graph among some of its nodes, with all that is known of them."""

    def among(matrix: sparse.Matrix) -> sparse.Matrix:
        return sparse.tidy(matrix[kept][:, kept])

    side, seen, given = graph.names.second_side, graph.observed, graph.covariates
    place, events, features = np.cumsum(kept, dtype=np.int32) - 1, graph.events, graph.features
    if events is not None:
        events = events.where(kept[events.i] & kept[events.j])
        events = events._replace(i=place[events.i], j=place[events.j])
    if features is not None:
        features = features._replace(values=sparse.tidy(features.values[kept]))
    return replace(
        graph,
        names=Nodes(graph.nodes.filter(kept), None if side is None else side[kept]),
        links=among(graph.links),
        observed=replace(seen, classes=seen.classes[kept], exceptions=among(seen.exceptions)),
        covariates=Covariates(
            {name: x[kept] for name, x in given.numbers.items() if not np.isnan(x[kept]).all()},
            {name: codes[kept] for name, codes in given.categories.items()},
            given.levels,
        ),
        marked=None,
        weights=None if graph.weights is None else among(graph.weights),
        events=events,
        features=features,
        similarities=tuple(among(values) for values in graph.similarities),
        text=None if graph.text is None else graph.text.filter(kept),
        labels=None if graph.labels is None else graph.labels.filter(kept),
    )


def horizon_length(horizon: Horizon, graph: Graph) -> float:
    """A horizon in the unit of the graph's times. It may not be longer than their history."""
    events = graph.events
    if events is None:
        raise InputError(
            f"{option('horizon')} needs the time of each link. Name its column with "
            f"{option('time')}."
        )
    amount, seconds = _amount_and_unit(horizon)
    length = amount * (_bare_unit(events) if seconds is None else seconds * _ticks(events))
    if not length > 0:
        raise InputError(f"The horizon must be a length of time above 0, not {horizon}.")
    if length > (history := events.time[-1] - events.time[0]):
        raise InputError(
            f"The horizon, {length_text(length, events)}, is longer than the history, "
            f"{length_text(history, events)}. Give a shorter {option('horizon')}."
        )
    return length


def _amount_and_unit(horizon: Horizon) -> tuple[float, float | None]:
    if isinstance(horizon, np.timedelta64):
        return float(horizon / np.timedelta64(1, "s")), 1
    if isinstance(horizon, timedelta):
        return horizon.total_seconds(), 1
    if parts := re.fullmatch(r"(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) *([a-z]*)", _plain(horizon)):
        if not parts[2]:
            return float(parts[1]), None
        for seconds, spellings in _UNITS.values():
            if re.fullmatch(spellings, parts[2]):
                return float(parts[1]), seconds
    raise InputError(
        f"Can't read the horizon {horizon!r}. Give a number in the unit of the times, or one "
        "with a unit: 90s, 15min, 12h, 30d, 2w, 6mo or 1y."
    )


def _plain(horizon: Horizon) -> str:
    return str(horizon).strip().lower()


def _bare_unit(events: Events) -> float:
    if not events.dated:
        return 1
    if (events.time % _DAY == 0).all():
        return _DAY
    raise InputError(
        f"The times have dates and hours, so the horizon needs a unit: {option('horizon', '30d')} "
        f"or {option('horizon', '12h')}, for instance."
    )


def _ticks_if_known(events: Events) -> float | None:
    """How many of the times' units make a second, if they are dates or look like Unix times."""
    if events.dated:
        return 1
    for ticks in (1, 1000):
        if _UNIX_SECONDS[0] <= events.time[0] / ticks <= events.time[-1] / ticks < _UNIX_SECONDS[1]:
            return ticks
    return None


def _ticks(events: Events) -> float:
    if ticks := _ticks_if_known(events):
        if not events.dated:
            unit = "seconds" if ticks == 1 else "milliseconds"
            note_once(f"The times were taken as {unit} since 1970.")
        return ticks
    raise InputError(
        f"The times are plain numbers, from {events.time[0]:,.12g} to {events.time[-1]:,.12g}, so "
        f"their unit is unknown. Give {option('horizon')} as a number in that same unit."
    )


def length_text(length: float, events: Events) -> str:
    """A length of time as people say it."""
    if not (ticks := _ticks_if_known(events)):
        return f"{length:,.0f} time units" if length >= 1000 else f"{length:.4g} time units"
    length /= ticks
    for unit in ("year", "day", "hour", "minute", "second"):
        if length >= 2 * _UNITS[unit][0] or length == _UNITS[unit][0]:
            break
    amount = f"{length / _UNITS[unit][0]:.3g}"
    return f"{amount} {unit}" if amount == "1" else f"{amount} {unit}s"


def time_text(time: float, events: Events) -> str:
    if not (ticks := _ticks_if_known(events)):
        return f"time {time:,.12g}"
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time / ticks)
    return f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
