"""Individual and common quantile forests on the additive models' errors, regrown every day."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.models.forests.explain import boruta_selection, lasso_selection
from halfseen.forecast.models.forests.forest import Forest

QUANTILES = (0.05, 0.1, 0.5, 0.9, 0.95)
MOST_DAYS = 730  # of errors that a forest learns from
_LASSO_SIZES = {"5 inputs": 5, "10 inputs": 10}
BORUTA = "Boruta's inputs"


def selections(lasso: bool, boruta: bool) -> list[str]:
    """The choices of inputs that each get an individual forest of their own."""
    return [*(_LASSO_SIZES if lasso else ()), *([BORUTA] if boruta else ())]


def forest_names(selected: list[str]) -> list[str]:
    kinds = ["individual forest", "common forest"]
    kinds += [f"individual forest on {selection}" for selection in selected]
    return [f"{kind}, {quantile:.0%}" for kind in kinds for quantile in QUANTILES]


@dataclass(frozen=True)
class Corrections:
    """Some days of one time of day. Arrays are (zone, day, ...), from the change of habits on."""

    inputs: Floats
    errors: Floats
    seen: Ints  # for each day, how many earlier days it may learn from
    days: Ints  # the ones to forecast
    positions: Ints  # of those days on the axis
    selections: list[str]
    seed: int

    def run(self) -> Floats:
        """(zone, day, expert); NaN until there is an error to learn from."""
        zones, kinds = len(self.errors), 2 + len(self.selections)
        out = np.full((zones, len(self.days), kinds, len(QUANTILES)), np.nan)
        selected = cache(self._selected)
        for index, (day, position) in enumerate(zip(self.days, self.positions, strict=True)):
            grown = partial(Forest, seed=self.seed * 2**32 + int(position))
            inputs, errors = self.past(slice(None), day)
            if len(errors):
                out[:, index, 1] = grown(inputs, errors).predict(self.inputs[:, day], QUANTILES)
            for zone in range(zones):
                inputs, errors = self.past(zone, day)
                if not len(errors):
                    continue
                today = self.inputs[zone, [day]]
                alone = grown(inputs, errors).predict(today, QUANTILES) if zones > 1 else None
                out[zone, index, 0] = out[zone, index, 1] if alone is None else alone
                for kind, selection in enumerate(self.selections, start=2):
                    kept = selected(zone, day // 7 * 7, selection)  # chosen anew each week
                    forest = grown(inputs[:, kept], errors)
                    out[zone, index, kind] = forest.predict(today[:, kept], QUANTILES)
        return out.reshape(zones, len(self.days), -1)

    def past(self, zones: int | slice, day: int) -> tuple[Floats, Floats]:
        """The inputs and errors that a day's forest learns from."""
        span = slice(max(self.seen[day] - MOST_DAYS, 0), self.seen[day])
        known = ~np.isnan(self.errors[zones, span])
        return self.inputs[zones, span][known], self.errors[zones, span][known]

    def _selected(self, zone: int, day: int, selection: str) -> Ints:
        inputs, errors = self.past(zone, day)
        if not len(errors):
            return np.arange(inputs.shape[1])
        if selection == BORUTA:
            return boruta_selection(inputs, errors, self.seed)
        return lasso_selection(inputs, errors, _LASSO_SIZES[selection])
