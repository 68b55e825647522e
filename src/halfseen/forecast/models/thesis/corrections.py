"""Individual and common quantile forests on the additive models' errors, regrown every day."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.models.forests.explain import lasso_selection
from halfseen.forecast.models.forests.forest import Forest

QUANTILES = (0.05, 0.1, 0.5, 0.9, 0.95)
_LASSO_SIZES = (5, 10)
_MOST_DAYS = 730


def forest_names(lasso: bool) -> list[str]:
    kinds = ["individual forest", "common forest"]
    kinds += [f"individual forest on {size} inputs" for size in _LASSO_SIZES if lasso]
    return [f"{kind}, {quantile:.0%}" for kind in kinds for quantile in QUANTILES]


@dataclass(frozen=True)
class Corrections:
    """Some days of one time of day. Arrays are (zone, day, ...), from the change of habits on."""

    inputs: Floats
    errors: Floats
    seen: Ints  # for each day, how many earlier days it may learn from
    days: Ints  # the ones to forecast
    positions: Ints  # of those days on the axis
    lasso: bool
    seed: int

    def run(self) -> Floats:
        """(zone, day, expert); NaN until there is an error to learn from."""
        zones = len(self.errors)
        out = np.full((zones, len(self.days), 2 + 2 * self.lasso, len(QUANTILES)), np.nan)
        chosen: dict[tuple[int, int, int], Ints] = {}
        for index, (day, position) in enumerate(zip(self.days, self.positions, strict=True)):
            grown = partial(Forest, seed=self.seed * 2**32 + int(position))
            inputs, errors = self._past(slice(None), day)
            if len(errors):
                out[:, index, 1] = grown(inputs, errors).predict(self.inputs[:, day], QUANTILES)
            for zone in range(zones):
                inputs, errors = self._past(zone, day)
                if not len(errors):
                    continue
                today = self.inputs[zone, [day]]
                alone = grown(inputs, errors).predict(today, QUANTILES) if zones > 1 else None
                out[zone, index, 0] = out[zone, index, 1] if alone is None else alone
                for kind, size in enumerate(_LASSO_SIZES if self.lasso else (), start=2):
                    week_start = day // 7 * 7
                    if (key := (zone, week_start, size)) not in chosen:
                        chosen[key] = self._selected(zone, week_start, size)
                    forest = grown(inputs[:, chosen[key]], errors)
                    out[zone, index, kind] = forest.predict(today[:, chosen[key]], QUANTILES)
        return out.reshape(zones, len(self.days), -1)

    def _past(self, zones: int | slice, day: int) -> tuple[Floats, Floats]:
        span = slice(max(self.seen[day] - _MOST_DAYS, 0), self.seen[day])
        known = ~np.isnan(self.errors[zones, span])
        return self.inputs[zones, span][known], self.errors[zones, span][known]

    def _selected(self, zone: int, day: int, size: int) -> Ints:
        inputs, errors = self._past(zone, day)
        return lasso_selection(inputs, errors, size) if len(errors) else np.arange(inputs.shape[1])
