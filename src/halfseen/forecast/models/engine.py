"""What a forecasting method offers to the `Forecaster`."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from halfseen.core.arrays import Floats, Singles
from halfseen.forecast.models.additive.fitting import AdditiveFit
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.zone import Zone


class Rolled(NamedTuple):
    experts: Singles  # (zone, time, expert), from the engine's `at` to the end
    engine: "Engine"  # moved on as far as the known loads allow


class Mix(NamedTuple):
    forecasts: Floats  # (zone, time), from the plan's origin
    weights: Floats  # (zone, time, expert)


@dataclass(frozen=True)
class ZoneModel:
    fit: AdditiveFit  # of the load divided by `size`, for each time of day
    size: float


class Engine(Protocol):
    """Immutable, so that a forecast can look ahead without moving the saved model."""

    @property
    def at(self) -> int:
        """Forecasts before this position are final."""

    @property
    def drift_expert(self) -> int:
        """The expert that leans least on recent loads."""

    @property
    def names(self) -> list[str]:
        """Of the experts."""

    @property
    def mixes_zones(self) -> bool:
        """Whether `mix` itself brings the zones' forecasts into that of their total."""

    def roll(self, zones: list[Zone], plan: Plan, known_until: int) -> Rolled: ...

    def mix(self, experts: Floats, zones: list[Zone], plan: Plan) -> Mix: ...

    def model(self, zone: int) -> ZoneModel: ...
