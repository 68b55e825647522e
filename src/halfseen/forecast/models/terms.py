"""The terms of each zone's additive model: the user's, or ones that suit its history."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.forecast.models.additive.design import MAX_COEFFICIENTS, DesignMatrix
from halfseen.forecast.models.additive.formula import Margin, Term, parse_formula
from halfseen.forecast.series.zone import Zone
from halfseen.tables.cells import fold

SEASON_DAYS = 56  # enough to bend a curve
YEAR_DAYS = 380  # enough to have seen each time of year, and some twice

_DAYS = "factor(weekday) + rest_day + holiday + after_holiday"
_CALENDAR = (
    "factor(weekday):dls + weekend_holiday + before_holiday + bridge + long_weekend + year_end_work"
)
_YEAR = (
    "trend + trend:rest_day + factor(year_end)"
    " + s(toy, bs='cc', k=24) + s(toy, bs='cc', k=8, by=rest_day)"
)
_THESIS = (
    "factor(weekday) + factor(weekday):dls + lag_day:factor(weekday) + lag_week"
    " + s(toy, bs='cc', k=20)"
)
_THESIS_WEATHER = "s(temp_s95, k=10) + s(temp_s99, k=10) + te(temp_s99_min, temp_s99_max)"
_CURVED_TREND_DAYS = 3 * 365  # with fewer, it takes over the seasons and then runs away


def habit_terms(zone: Zone, days: int) -> list[str]:
    """What the calendar and the weather explain, with no lagged load."""
    terms = [_DAYS]
    if days >= SEASON_DAYS:
        terms.append(_CALENDAR)
    if days >= YEAR_DAYS:
        terms.append(_YEAR)
    if zone.temperature is None:
        return terms
    if days < SEASON_DAYS:
        return [*terms, "s(temperature, k=4) + s(temp_s95, k=3) + temp_s99"]
    terms.append("s(temperature, k=8) + s(temp_s99, k=8) + s(temp_s997, k=5) + rest_day:temp_s95")
    terms.append("s(temp_1d, k=4)")
    if zone.timing.axis.per_day > 1:
        terms.append("s(temp_s85, k=6) + s(temp_max, k=5) + s(temp_min, k=4) + s(temp_rise, k=4)")
        if days >= YEAR_DAYS:
            terms.append("s(toy, bs='cc', k=5, by=temp_range)")
    yearly = "te(toy, temp_s95, bs=c('cc', 'cr'), k=c(6, 5)) + trend:temp_s95"
    return [*terms, yearly if days >= YEAR_DAYS else "s(temp_s95, k=6)"]


def thesis_terms(zone: Zone, days: int) -> list[str]:
    """The model of A.4.2.1. It needs a year; holidays, which the thesis left out, are added."""
    if days < YEAR_DAYS:
        return [*habit_terms(zone, days), "lag_day + lag_week"]
    curved = days >= _CURVED_TREND_DAYS
    terms = [_THESIS, "s(trend, k=5)" if curved else "trend"]
    if zone.temperature is not None:
        terms.append("te(trend, temperature, k=c(3, 5))" if curved else "s(temperature, k=5)")
        terms.append(_THESIS_WEATHER)
    return [*terms, "holiday + after_holiday"] if zone.calendar["holiday"].any() else terms


def zone_design(
    zone: Zone, rows: Ints, formula: str | None, thesis: bool, with_covariates: bool = True
) -> DesignMatrix:
    """The design of a zone's model, for these training rows."""
    days = len(np.unique(zone.timing.axis.day[rows]))
    # A table that leaves out some weeks of each year still spans its years.
    if zone.timing.axis.day[rows[-1]] - zone.timing.axis.day[rows[0]] >= YEAR_DAYS <= 1.4 * days:
        days = max(days, YEAR_DAYS)
    default = " + ".join((thesis_terms if thesis else habit_terms)(zone, days))
    terms = parse_formula(formula or default)[1]
    if formula:
        terms = [part for term in terms for part in _in_columns(term, zone)]
    elif with_covariates:
        used = {name for term in terms for name in term.variables}
        alone = {term.variables[0] for term in terms if len(term.variables) == 1}
        extra = [name for name in zone.covariates if name not in (used if thesis else alone)]
        terms += [_covariate_term(zone, name, rows, days) for name in extra]
    # Knots need no more than a sample; an odd stride meets every time of day.
    sample = rows[:: len(rows) // 20_000 * 6 + 1] if zone.timing.axis.per_day > 1 else rows
    factors = {name for term in terms for name in term.factors}
    columns = {
        name: zone.observed_columns[name][rows if name in factors else sample]
        for term in terms
        for name in term.variables
    }
    return DesignMatrix.learn(
        terms, columns, {"toy": (0, 1)}, shrink=not thesis or days < YEAR_DAYS
    )


def _in_columns(term: Term, zone: Zone) -> list[Term]:
    """A user's term on the zone's columns. A covariate of words has a column for each word."""

    def spelt(name: str) -> list[str]:
        words = [c for c in zone.covariates if fold(c).startswith(f"{fold(name)}=")]
        same = (
            [name] if name in zone.columns else [c for c in zone.columns if fold(c) == fold(name)]
        )
        if not (found := same[:1] or words):
            raise InputError(
                f"{option('terms')} names {name!r}, which is none of {', '.join(zone.columns)}. "
                f"Name it in {option('covariates')}; a past load must be known at the cut-off."
            )
        return found

    def is_words(name: str) -> bool:
        return fold(spelt(name)[0]) != fold(name)

    if smooth := [margin.variable for margin in term.margins if is_words(margin.variable)]:
        raise InputError(f"{option('terms')}: {smooth[0]!r} holds words, so it can't be smoothed.")
    margins = tuple(replace(m, variable=spelt(m.variable)[0]) for m in term.margins)
    factors = tuple(spelt(name)[0] for name in term.factors if not is_words(name))
    linear = [spelt(name) for name in (*term.linear, *filter(is_words, term.factors))]
    if math.prod(map(len, linear)) > MAX_COEFFICIENTS:
        raise InputError(
            f"{option('terms')}: {term.name} needs over {MAX_COEFFICIENTS:,} coefficients."
        )
    return [Term(margins, factors, names) for names in product(*linear)]


def _covariate_term(zone: Zone, name: str, rows: Ints, days: int) -> Term:
    if days < SEASON_DAYS or len(np.unique(zone.observed_columns[name][rows])) < 6:
        return Term(linear=(name,))
    return Term(margins=(Margin(name, "cr", 6),))
