"""Over time: the windows to learn from, and how many links the next stretch should bring."""

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.networks.graph.history import Formed
from halfseen.networks.links.training import LINKS_WANTED

_USUAL_SHARE = 0.1  # of the links: by default, the horizon is the time that the latest took
_SHARES_IN_A_WINDOW = (0.04, 0.12)  # fewer teach little, and more leave too little past
_FEWEST_IN_A_WINDOW = 300
_MOST_WINDOWS = 6
_LEAST_PAST = 0.35  # of the links; before that, the network was too unlike today's
_ENOUGH_TO_COUNT = 200  # links, for a rate within 7%
_LONGEST_STRETCH = 0.7  # of the history; before that, too few nodes were known
_GROWTH_WITH_HORIZON = 0.7  # twice the time brings 2^0.7 times the links: known nodes fall silent


def usual_horizon(formed: Formed) -> float:
    """The time that the latest tenth of the links took to form, or a third of the history."""
    times = formed.time
    start = _time_before(formed, len(times) - max(1, round(_USUAL_SHARE * len(times))), times[-1])
    last_step = times[-1] - _time_before(formed, len(times), times[-1])
    return float(max(min(times[-1] - start, (times[-1] - times[0]) / 3), last_step))


def training_windows(formed: Formed, now: float, horizon: float) -> list[tuple[float, float]]:
    """(start, end], latest first. Each holds about as many links as the latest horizon did."""
    total, latest = len(formed.time), len(formed.between(now - horizon, now).time)
    low, high = (share * total for share in _SHARES_IN_A_WINDOW)
    size = max(1, round(min(max(latest, low, _FEWEST_IN_A_WINDOW), high)))
    windows: list[tuple[float, float]] = []
    end, left = float(formed.time[-1]), total
    while len(windows) < _MOST_WINDOWS and total - left < LINKS_WANTED:
        if windows and (left - size < _LEAST_PAST * total or end == formed.time[0]):
            break
        start = _time_before(formed, left - size, end)
        windows.append((start, end))
        end, left = start, int(np.searchsorted(formed.time, start, "right"))
    return windows


def _time_before(formed: Formed, count: int, end: float) -> float:
    """When `count` links had formed; or, if that is no earlier than `end`, the time before it."""
    earlier = int(np.searchsorted(formed.time, end))
    if not earlier:
        raise InputError(
            "Every link formed at the same time, so there is no history to learn from. Leave out "
            f"{option('time')}."
        )
    return float(formed.time[max(1, min(count, earlier)) - 1])


def links_to_learn_from(formed: Formed, n: int, windows: list[tuple[float, float]]) -> int:
    """How many links of the windows join two nodes that were known when the window began."""
    ready = _both_known_since(formed, n)
    return sum(
        int(((ready <= start) & (start < formed.time) & (formed.time <= end)).sum())
        for start, end in windows
    )


def _both_known_since(formed: Formed, n: int) -> Floats:
    arrived = np.full(n, np.inf)
    for end in (formed.i, formed.j):
        np.minimum.at(arrived, end, formed.time)
    return np.asarray(np.maximum(arrived[formed.i], arrived[formed.j]))


def expected_new_links(formed: Formed, n: int, now: float, horizon: float) -> float:
    """How many of the pairs of known nodes will link within the horizon.

    It is the number in the latest such stretch, or the mean of the latest three if that is lower:
    a burst tends to pass, and a decline to last.
    """
    history = now - formed.time[0]
    length = min(horizon, _LONGEST_STRETCH * history)
    ready = _both_known_since(formed, n)
    back = np.floor((now - formed.time) / length)  # in which stretch it formed, from the latest
    back = back[ready <= now - (back + 1) * length][::-1]
    usable = max(1, int(_LONGEST_STRETCH * history / length))
    latest = min(usable, back[_ENOUGH_TO_COUNT] + 1 if len(back) > _ENOUGH_TO_COUNT else usable)
    spans = (latest, min(3 * latest, usable))
    rate = min(((back < stretches).sum() + 0.5) / stretches for stretches in spans)
    return float(rate * (horizon / length) ** _GROWTH_WITH_HORIZON)
