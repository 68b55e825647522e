"""Simulated loads, for examples and tests."""

import numpy as np
import polars as pl

from halfseen.forecast.series.filters import smoothed


def example_load(
    days: int = 120,
    zones: int = 3,
    per_day: int = 24,
    *,
    change_day: int | None = None,
    random_state: int = 0,
) -> pl.DataFrame:
    """Make up a table of loads from 2 January 2023, with heating, cooling and weekends.

    Parameters
    ----------
    days : int
        How many days the table covers.
    zones : int
        How many zones it has.
    per_day : int
        How many readings each day has.
    change_day : int, optional
        From this day on, counted from 0, loads fall by 12% on working days and 6% on weekends.
    random_state : int
        The same seed gives the same table.

    Returns
    -------
    polars.DataFrame
        The columns `time`, `zone`, `load` and `temperature`.

    Examples
    --------
    >>> hs.forecast.example_load(days=2, zones=3).shape
    (144, 4)
    """
    rng = np.random.default_rng(random_state)
    elapsed = np.arange(days * per_day) / per_day
    hour, working = 2 * np.pi * (elapsed % 1), elapsed % 7 < 5

    def wander(days_remembered: float) -> np.ndarray:
        keep = float(np.exp(-1 / (days_remembered * per_day)))
        shocks = np.append(0, rng.standard_normal(len(elapsed) - 1))
        return smoothed(shocks * np.sqrt((1 + keep) / (1 - keep)), keep, 1)

    weather = 12 - 9 * np.cos(2 * np.pi * (elapsed - 15) / 365) - 3 * np.cos(hour - 0.8)
    weather += 3 * wander(3)
    habits = np.where(working, 1.0, 0.85) - np.where(working, 0.15, 0.1) * np.cos(hour - 0.6)
    habits -= 0.05 * np.cos(2 * hour - 1)
    if change_day is not None:
        habits *= np.where(elapsed >= change_day, np.where(working, 0.88, 0.94), 1)
    times = np.datetime64("2023-01-02", "us") + np.rint(elapsed * 86_400).astype("m8[s]")
    frames = []
    for zone in range(zones):
        temperature = weather + wander(1) + zone % 3
        felt = smoothed(temperature, float(np.exp(-2 / per_day)), 1)
        comfort = 1 + 0.025 * np.maximum(14 - felt, 0) + 0.02 * np.maximum(felt - 20, 0)
        noise = 0.012 * wander(2) + 0.006 * rng.standard_normal(len(elapsed))
        load = 1000 * 1.4 ** (zone % 5) * habits * comfort * np.exp(noise)
        columns = {"load": load.round(1), "temperature": temperature.round(1)}
        frames.append(pl.DataFrame({"time": times, "zone": f"zone_{zone + 1}", **columns}))
    return pl.concat(frames).sort("time", maintain_order=True)
