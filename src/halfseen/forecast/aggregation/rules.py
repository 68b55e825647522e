"""ML-Poly, Bernstein online aggregation and exponential weights."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.forecast.series.stream import checked_rows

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
    """Weigh experts row by row, learning from earlier rows only.

    Parameters
    ----------
    experts : array of shape (rows, experts)
        The forecasts, oldest row first. An expert that is NaN gets no weight in that row.
    target : array of shape (rows,)
        The outcomes. A row whose target is NaN teaches nothing.
    rule : {"mlpoly", "boa", "ewa"}
        ML-Poly, Bernstein online aggregation or exponential weights.
    loss : {"square", "pinball"}
        The loss that the weights aim to keep low.
    quantile : float
        The level of the pinball loss.
    gradient : bool
        Compete with the best mix of experts, not only with the best one.
    learning_rate : float, optional
        For exponential weights. By default it adapts to the data.
    seen : array of int, optional
        For each row, how many of the first rows it may learn from. By default, all before it.

    Returns
    -------
    numpy.ndarray of shape (rows, experts)
        Each row's weights, which add up to one.

    Examples
    --------
    >>> hs.forecast.expert_weights([[0.0, 4.0], [1.0, 5.0]], [1.0, 2.0])
    array([[0.5, 0.5],
           [1. , 0. ]])
    """
    for keyword, value, choices in (("rule", rule, RULES), ("loss", loss, LOSSES)):
        if value not in choices:
            raise InputError(f"{option(keyword)} must be one of {listing(choices)}, not {value!r}.")
    if not 0 < quantile < 1:
        raise InputError(f"{option('quantile')} must lie between 0 and 1, not {quantile}.")
    if learning_rate is not None and (rule != "ewa" or not 0 < learning_rate < np.inf):
        raise InputError(
            f"{option('learning_rate')} must be above zero, and only goes with "
            f"{option('rule', 'ewa')}."
        )
    return _run(
        *checked_rows(experts, target, seen),
        RULES.index(rule),
        float(quantile) if loss == "pinball" else np.nan,
        bool(gradient),
        float(learning_rate or 0),
    )


def pinball(errors: Floats, quantile: float) -> Floats:
    """The pinball loss of each error, actual minus forecast."""
    return np.asarray(errors * np.where(errors < 0, quantile - 1, quantile))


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
    if np.isnan(quantile):
        slope = 2 * error if gradient else error
    else:
        slope = 1 - quantile if error > 0 else -quantile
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
            overshoot = bound if rate * regret > 0.5 else 0.0
            regret = (regret - rate * regret**2 + overshoot) / 2
        state[_REGRET, k] += regret
