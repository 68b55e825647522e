"""ML-Poly, Bernstein online aggregation and exponential weights."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.errors import InputError, listing
from halfseen.forecast.aggregation.stream import checked_rows

RULES = ("mlpoly", "boa", "ewa")
LOSSES = ("square", "pinball")
_MLPOLY, _BOA, _EWA = range(3)
_REGRET, _SQUARES, _BOUND = range(3)  # the rows of a learner's state


def expert_weights(
    experts: Floats,
    target: Floats,
    *,
    rule: str = "mlpoly",
    loss: str = "square",
    quantile: float = 0.5,
    gradient: bool = True,
    learning_rate: float | None = None,
    seen: Ints | None = None,
) -> Floats:
    """Each row's weights, learnt from the rows before it, or from the first `seen[row]` of them.

    An expert that is NaN gets no weight in that row. A row whose target is NaN teaches nothing.
    """
    if rule not in RULES:
        raise InputError(f"--rule must be one of {listing(RULES)}, not {rule!r}.")
    if loss not in LOSSES:
        raise InputError(f"--loss must be one of {listing(LOSSES)}, not {loss!r}.")
    if not 0 < quantile < 1:
        raise InputError(f"--quantile must lie between 0 and 1, not {quantile}.")
    if learning_rate is not None and (rule != "ewa" or not 0 < learning_rate < np.inf):
        raise InputError("--learning-rate must be above zero, and only goes with --rule ewa.")
    return _run(
        *checked_rows(experts, target, seen),
        RULES.index(rule),
        float(quantile) if loss == "pinball" else np.nan,
        bool(gradient),
        float(learning_rate or 0),
    )


def pinball(errors: Floats, quantile: float) -> Floats:
    """The pinball loss of each error, actual minus forecast."""
    return np.asarray(errors * (quantile - (errors < 0)))


def mixed(experts: Floats, weights: Floats) -> Floats:
    """The weighted mean along the last axis; NaN where no expert is present."""
    means = (np.nan_to_num(experts) * weights).sum(axis=-1)
    return np.where(np.isnan(experts).all(axis=-1), np.nan, means)


@kernel
def _run(
    experts: Floats,
    target: Floats,
    seen: Ints,
    rule: int,
    quantile: float,
    gradient: bool,
    rate: float,
) -> Floats:
    rows, count = experts.shape
    state, out, current = np.zeros((3, count)), np.zeros((rows, count)), np.zeros(count)
    done = 0
    for row in range(rows):
        while done < seen[row]:
            if not np.isnan(target[done]):
                if seen[done] == done:
                    weights = out[done]
                else:
                    weights = current
                    _weigh(state, experts[done], rule, rate, weights)
                _learn(state, experts[done], weights, target[done], rule, quantile, gradient)
            done += 1
        _weigh(state, experts[row], rule, rate, out[row])
    return out


@kernel
def _bernstein_rate(state: Floats, k: int) -> tuple[float, float]:
    """An expert's learning rate, and the power of two that bounds its regrets."""
    bound = 2.0 ** np.ceil(np.log2(state[_BOUND, k]))
    return min(1 / bound, np.sqrt(np.log(max(state.shape[1], 2)) / state[_SQUARES, k])), bound


@kernel
def _weigh(state: Floats, advice: Floats, rule: int, rate: float, out: Floats) -> None:
    count = len(advice)
    largest, squares, fastest = 0.0, 0.0, 0.0
    for k in range(count):
        largest, squares = max(largest, state[_BOUND, k]), max(squares, state[_SQUARES, k])
        if rule == _BOA and state[_SQUARES, k] > 0:
            out[k] = _bernstein_rate(state, k)[0]
            fastest = max(fastest, out[k])
    if rate == 0 and squares > 0:
        rate = np.sqrt(np.log(count) / squares)
    top = -np.inf
    for k in range(count):
        regret = state[_REGRET, k]
        if np.isnan(advice[k]):
            out[k] = 0.0 if rule == _MLPOLY else -np.inf
        elif squares == 0:
            out[k] = 0.0
        elif rule == _MLPOLY:
            out[k] = max(regret, 0.0) / (state[_SQUARES, k] + largest**2)
        elif rule == _BOA:
            # An expert with no record has no rate of its own yet.
            out[k] = np.log(out[k]) + out[k] * regret if state[_SQUARES, k] else np.log(fastest)
        else:
            out[k] = rate * regret
        top = max(top, out[k])
    total = 0.0
    for k in range(count):
        if np.isnan(advice[k]):
            out[k] = 0.0
        elif rule != _MLPOLY:
            out[k] = np.exp(out[k] - top)
        elif top == 0:
            out[k] = 1.0
        total += out[k]
    if total > 0:
        for k in range(count):
            out[k] /= total


@kernel
def _loss(value: float, forecast: float, actual: float, quantile: float, gradient: bool) -> float:
    """The loss of a value, or its linear part around the forecast. NaN means the square loss."""
    error = (forecast if gradient else value) - actual
    slope = error * (1 + gradient) if np.isnan(quantile) else (error > 0) - quantile
    return slope * (value - forecast if gradient else error)


@kernel
def _learn(
    state: Floats,
    advice: Floats,
    weights: Floats,
    actual: float,
    rule: int,
    quantile: float,
    gradient: bool,
) -> None:
    forecast = 0.0
    for k in range(len(advice)):
        if weights[k] > 0:
            forecast += weights[k] * advice[k]
    own = _loss(forecast, forecast, actual, quantile, gradient)
    for k in range(len(advice)):
        # An expert within rounding of the forecast has no regret: noise would set its rate.
        if np.isnan(advice[k]) or abs(advice[k] - forecast) <= 1e-14 * abs(forecast):
            continue
        regret = own - _loss(advice[k], forecast, actual, quantile, gradient)
        state[_SQUARES, k] += regret**2
        state[_BOUND, k] = max(state[_BOUND, k], abs(regret))
        if rule == _BOA and state[_SQUARES, k] > 0:
            rate, bound = _bernstein_rate(state, k)
            regret = (regret - rate * regret**2 + bound * (rate * regret > 0.5)) / 2
        state[_REGRET, k] += regret
