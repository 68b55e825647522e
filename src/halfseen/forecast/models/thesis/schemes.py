"""The four ways of A.4.2.3 to turn every zone's experts into a forecast of the total.

A fifth, "median", takes each zone alone: it is the stacked individual forest of Tables 5 and 6.
"""

from collections.abc import Sequence

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.aggregation.rules import expert_weights, mixed
from halfseen.forecast.models.thesis.corrections import QUANTILES
from halfseen.forecast.series.hierarchy import Hierarchy

SCHEMES = ("scaled", "unscaled", "disaggregated", "vectorial", "median")
_MEDIAN = 1 + QUANTILES.index(0.5)  # after the additive model, among the individual forests


def aggregate_zones(
    scheme: str,
    experts: Floats,
    load: Floats,
    means: Floats,
    hierarchy: Hierarchy,
    seen: Ints,
    medians: Sequence[int] = (_MEDIAN,),
) -> tuple[Floats, Floats]:
    """(zone, day) forecasts and (zone, day, expert) weights, at one time of day.

    `experts` is (zone, day, expert). The forecast of a day learns from the first `seen[day]`.
    `medians` are the experts that the scheme "median" mixes.
    """
    zones, days, count = experts.shape
    experts, load = experts / means[:, None, None], load / means[:, None]
    total, members = hierarchy.total, hierarchy.members
    if scheme == "vectorial":
        by_day = experts.swapaxes(0, 1).reshape(-1, count)
        weights = expert_weights(by_day, load.T.ravel(), seen=np.repeat(seen * zones, zones))
        weights = weights.reshape(days, zones, count).swapaxes(0, 1)
    elif scheme == "median":
        weights = np.zeros_like(experts)
        for own, target, out in zip(experts, load, weights, strict=True):
            out[:, medians] = expert_weights(own[:, medians], target, seen=seen)
        weights[..., 0] = np.isnan(experts[..., medians[0]])  # until a forest has an error to learn
    else:
        pairs = zip(experts, load, strict=True)
        weights = np.array([expert_weights(*pair, seen=seen) for pair in pairs])
    forecasts = mixed(experts, weights)
    if members and scheme == "unscaled":
        forecasts[total] = means[members] @ forecasts[members] / means[total]
        weights[total] = np.average(weights[members], axis=0, weights=means[members])
    elif members and scheme == "disaggregated":
        every = experts.swapaxes(0, 1).reshape(days, -1)
        shares = expert_weights(every, load[total], seen=seen)
        forecasts[total] = mixed(every, shares)
        weights[total] = shares.reshape(days, zones, count).sum(axis=1)
    elif members and scheme == "scaled":
        second_layer = np.hstack([forecasts[members].T, experts[total]])
        shares = expert_weights(second_layer, load[total], seen=seen)
        forecasts[total] = mixed(second_layer, shares)
        through_zones = np.einsum("dz,zde->de", shares[:, : len(members)], weights[members])
        weights[total] = through_zones + shares[:, len(members) :]
    return forecasts * means[:, None], weights
