"""The two ends of a run's horizon: the rest of today, and days too far ahead to have weather."""

from dataclasses import replace

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.forecast.models.engine import ZoneModel
from halfseen.forecast.series.filters import trailing_mean
from halfseen.forecast.series.weather import Weather
from halfseen.forecast.series.zone import Zone

_MOST_DAYS = 365  # of past mornings that are learnt from
_PRIOR_DAYS = 5  # how many days' worth the belief has that a morning's error fades in some hours
_FADING_HOURS = 10


def rest_of_today(zone: Zone, origin: int, errors: Floats, known_until: int) -> Floats:
    """(2, time): a shift and a factor on the error's size, for the hours after today's cut-off.

    Those hours were forecast yesterday. A regression for each of them, on past days, says how much
    of this morning's error it will keep.
    """
    timing, per_day = zone.timing, zone.timing.axis.per_day
    out = np.array([np.zeros(len(errors)), np.ones(len(errors))])
    tomorrow = timing.day_ends[known_until - 1] + 1
    if timing.schedule.issue_at is None or per_day == 1 or tomorrow >= len(timing.axis):
        return out
    cut_off = min(timing.latest[tomorrow], known_until - 1) - origin
    ahead = np.arange(known_until, tomorrow) - origin
    if not len(ahead) or cut_off < 0:
        return out
    known = np.nan_to_num(errors)
    means = [trailing_mean(known, max(per_day // parts, 1)) for parts in (24, 6, 1)]
    signals = np.column_stack(means)
    back = np.arange(per_day, cut_off + 1, per_day)[:_MOST_DAYS]
    mornings, later = signals[cut_off - back], known[ahead - back[:, None]]
    prior = np.zeros((len(means), len(ahead)))
    prior[0] = np.exp((cut_off - ahead) * 24 / per_day / _FADING_HOURS)
    pull = _PRIOR_DAYS * np.mean(known[: cut_off + 1] ** 2) * np.eye(len(means))
    if not pull.any():
        return out
    slopes = np.linalg.solve(mornings.T @ mornings + pull, mornings.T @ later + pull @ prior)
    out[0, ahead] = signals[cut_off] @ slopes
    # A few days' worth of no gain keeps a short record from promising too much.
    before, after = (np.abs(e).sum(axis=0) for e in (later, later - mornings @ slopes))
    doubt = _PRIOR_DAYS * np.abs(known[: cut_off + 1]).mean()
    out[1, ahead] = np.minimum((after + doubt) / (before + doubt), 1)
    return out


def scenario_effects(zone: Zone, model: ZoneModel) -> Floats | None:
    """How far each past year's weather would move the load; None if all the weather is known.

    The result is (scenario, time), and ends with the axis. The forecast itself was made with the
    scenarios' mean weather.
    """
    per_day, size = zone.timing.axis.per_day, len(zone.load)
    blind = {name: w for name, w in zone.inputs.items() if w.blind_from is not None}
    if not blind:
        return None
    tails = {name: weather.scenarios(per_day) for name, weather in blind.items()}
    rows = np.arange(size - max(tail.shape[1] for tail in tails.values()), size)

    def load(own: Zone) -> Floats:
        return model.fit.explain(own.columns, rows, own.timing.axis.slot[rows])[0] * model.size

    def scenario(index: int) -> Zone:
        def changed(name: str, weather: Weather) -> Weather:
            return weather.ending_with(tails[name][index]) if name in tails else weather

        temperature = zone.temperature and changed("temperature", zone.temperature)
        covariates = {name: changed(name, given) for name, given in zone.covariates.items()}
        return replace(zone, temperature=temperature, covariates=covariates)

    count = min(len(tail) for tail in tails.values())
    return np.array([load(scenario(index)) for index in range(count)]) - load(zone)
