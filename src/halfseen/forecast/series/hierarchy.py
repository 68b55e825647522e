"""Which zones are sums of others, and making forecasts add up at every level."""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from halfseen.core.arrays import Floats, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.tables.cells import fold

TOTAL = "total"
_ADDS_UP = 1e-3  # the usual gap between a sum and its parts, as a share of it
_WITH_LOSSES = (0.95, 1.2)  # the ratios to its parts that a total with losses may have
_STEADIER = 0.8  # such a ratio's noise, at most, over that of the parts' sum
_MOST_ROWS = 5000  # that are searched for sums


class Sum(NamedTuple):
    zone: int
    parts: list[int]
    is_exact: bool  # False if the zone also holds losses, or loads that the table lacks


@dataclass(frozen=True)
class Hierarchy:
    """Zones are numbered as in the table, and then come those in `added`."""

    total: int
    sums: list[Sum]  # each after its parts
    added: list[str]  # the sums that the table lacks
    sizes: list[float]  # the mean size of each zone's load
    repeated: bool = False  # the total is one of the table's zones, and is also given as `total`

    @property
    def members(self) -> list[int]:
        """The parts of the total."""
        return next((each.parts for each in self.sums if each.zone == self.total), [])

    @property
    def adds_up(self) -> bool:
        return any(each.is_exact for each in self.sums if each.zone == self.total)

    @classmethod
    def find(
        cls, zones: list[str], load: Floats, total: str | None, parents: Mapping[str, str] | None
    ) -> Self:
        """From each zone's parent if given, or else from the loads before the first forecast."""
        names = [*zones, *_added_parents(zones, parents or {})]
        top = _index(names, total or TOTAL)
        if total and top is None:
            raise InputError(
                f"{option('total')}: there is no zone {total!r}. There are {listing(names)}."
            )
        sizes = list(np.nanmean(np.abs(load), axis=1) + 1e-300)
        if len(names) == 1:
            return cls(0, [], [], sizes)
        rows = load[:, ~np.isnan(load).any(axis=0)][:, -_MOST_ROWS:]
        if parents:
            children = _given_parts(names, parents)
            roots = [z for z in range(len(names)) if not any(z in p for p in children.values())]
            roots = _with_unlisted_sums(names, rows, children, roots, top)
        else:
            candidates = [int(z) for z in np.argsort(sizes, kind="stable") if z != top]
            children, roots = _recognised(zones, rows, candidates)
        if top is not None and any(top in parts for parts in children.values()):
            raise InputError(f"{names[top]!r} is the total, so it can't have a parent.")
        repeated = top is None and len(roots) == 1 and roots[0] < len(zones)
        if top is None and len(roots) == 1:
            top = roots[0]
        elif top is None:
            top, names = len(names), [*names, TOTAL]
        if others := sorted(set(roots) - {top}):
            children[top] = [*children.get(top, []), *others]
        series, sums = dict(enumerate(rows)), []
        sizes += [0.0] * (len(names) - len(zones))
        for zone in TopologicalSorter(children).static_order():
            if parts := children.get(zone):
                summed = np.sum([series[part] for part in parts], axis=0)
                if zone >= len(zones):
                    series[zone], sizes[zone] = summed, sum(sizes[part] for part in parts)
                sums.append(Sum(zone, parts, zone >= len(zones) or _equal(series[zone], summed)))
        if repeated:
            note(f"{names[top]} holds every other zone, so `total` repeats it.")
        return cls(top, sums, names[len(zones) :], sizes, repeated)

    def reconciled(self, forecasts: Floats, error_sizes: Floats, adding_up: Mask) -> Floats:
        """From the total down, parts move in proportion to their errors until they add up.

        `adding_up` says, for each zone and time, whether the zone is then the sum of its parts.
        A zone that has stopped has a forecast and an error of zero.
        """
        out, parts_of = forecasts.copy(), {each.zone: each.parts for each in self.sums}
        waiting = [self.total]
        while waiting:
            if not (parts := parts_of.get(zone := waiting.pop())):
                continue
            waiting += parts
            before = out[parts]
            shares = error_sizes[parts] / (error_sizes[parts].sum(axis=0) + 1e-300)
            moved = before + shares * (out[zone] - before.sum(axis=0))
            # The move alone must not take a zone through zero.
            out[parts] = np.where(adding_up[zone] & (moved * before > 0), moved, before)
        for zone, parts, _ in self.sums:
            out[zone] = np.where(adding_up[zone], out[parts].sum(axis=0), out[zone])
        return out


def _index(names: list[str], name: str) -> int | None:
    if name in names:
        return names.index(name)
    return next((index for index, own in enumerate(names) if fold(own) == fold(name)), None)


def _added_parents(zones: list[str], parents: Mapping[str, str]) -> list[str]:
    added: list[str] = []
    for parent in parents.values():
        if _index([*zones, *added], parent) is None:
            added.append(parent)
    return added


def _given_parts(names: list[str], parents: Mapping[str, str]) -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for name, parent in parents.items():
        zone, above = _index(names, name), _index(names, parent)
        if zone is None or above is None:
            raise InputError(
                f"{option('hierarchy')} names {name!r}, which is neither a parent nor one of the "
                f"table's zones: {listing(names)}."
            )
        children[above] = sorted({*children.get(above, []), zone})
    try:
        TopologicalSorter(children).prepare()
    except CycleError as error:
        circle = listing(names[zone] for zone in error.args[1])
        raise InputError(f"{option('hierarchy')} goes round in a circle: {circle}.") from None
    return children


def _with_unlisted_sums(
    names: list[str],
    rows: Floats,
    children: dict[int, list[int]],
    roots: list[int],
    top: int | None,
) -> list[int]:
    """The roots, once each zone that a given hierarchy leaves out has been tried as their sum."""
    series = np.zeros((len(names), rows.shape[1]))
    series[: len(rows)] = rows
    for zone in TopologicalSorter(children).static_order():
        if zone >= len(rows):
            series[zone] = series[children[zone]].sum(axis=0)
    products, unlisted = series @ series.T, [z for z in roots if z not in children and z != top]
    for zone in sorted(unlisted, key=lambda z: products[z, z]):
        others = [root for root in roots if root not in (zone, top)]
        found = _as_sum(zone, others, names, series, products)
        if len(others) == 1 and _are_twins(series[zone], series[others[0]]):
            found = zone, others
        if zone in roots and found and found[0] == zone:
            children[zone] = sorted(found[1])
            roots = [root for root in roots if root not in found[1]]
    return roots


def _recognised(
    zones: list[str], rows: Floats, candidates: list[int]
) -> tuple[dict[int, list[int]], list[int]]:
    """As `_found_parts`. In a table with levels, a zone that repeats another is its parent."""
    children, roots = _found_parts(zones, rows, candidates)
    if len(roots) == 1:
        return children, roots
    twins = {b: a for a, b in pairwise(candidates) if _are_twins(rows[a], rows[b])}
    for zone, part in twins.items():
        outcome = "it counts once, as its sum" if children else "both count in the total"
        warn(
            f"{zones[zone]} repeats {zones[part]}, and {outcome}. If that is wrong, give "
            f"{option('hierarchy')}."
        )
    if not (twins and children):
        return children, roots
    children, roots = _found_parts(zones, rows, [z for z in candidates if z not in twins])
    for zone, part in twins.items():
        for siblings in (roots, *children.values()):
            siblings[:] = [zone if each == part else each for each in siblings]
        children[zone] = [part]
    return children, roots


def _are_twins(one: Floats, other: Floats) -> bool:
    return bool(one.any() and np.allclose(one, other, rtol=1e-6, atol=0))


def _found_parts(
    zones: list[str], rows: Floats, candidates: list[int]
) -> tuple[dict[int, list[int]], list[int]]:
    """The parts of each zone that is a sum, and the zones that are part of none.

    Each candidate, from the smallest up, is regressed on the zones that are still free, and then
    on all that are no sums, which finds groupings that overlap.
    """
    children: dict[int, list[int]] = {}
    roots: list[int] = []
    leaves: list[int] = []
    products = rows @ rows.T
    for zone in candidates:
        for basis in (roots, leaves) if children else (roots,):
            if found := _as_sum(zone, basis, zones, rows, products):
                parent, parts = found
                children[parent] = sorted(parts)
                if basis is roots:
                    roots = [root for root in (*roots, zone) if root not in parts]
                elif parent != zone:
                    roots = [zone if root == parent else root for root in roots]
                if parent != zone:
                    leaves = [zone if leaf == parent else leaf for leaf in leaves]
                break
        else:
            roots.append(zone)
            leaves.append(zone)
    return children, roots


def _as_sum(
    zone: int, basis: list[int], zones: list[str], rows: Floats, products: Floats
) -> tuple[int, list[int]] | None:
    """A sum and its parts, among this zone and some of the basis."""
    if len(basis) < 2 or not rows.shape[1] or not rows[zone].any():
        return None
    gram = products[np.ix_(basis, basis)]
    ridge = np.diag(1e-10 * np.diag(gram) + 1e-100)
    signs = np.linalg.solve(gram + ridge, products[basis, zone]).round()
    plus, minus = ([z for z, s in zip(basis, signs, strict=True) if s == sign] for sign in (1, -1))
    # With generation, a sum may be smaller than one of its parts.
    guesses = [(zone, basis), (plus[0], [zone, *minus]) if len(plus) == 1 else (zone, plus)]
    guesses = [(parent, parts) for parent, parts in guesses if len(parts) > 1]
    for parent, parts in guesses:
        if _equal(rows[parent], rows[parts].sum(axis=0)):
            note(f"{zones[parent]} is the sum of {listing(zones[p] for p in sorted(parts))}.")
            return parent, list(parts)
    for parent, parts in guesses:
        ratio = float(np.abs(rows[parent]).sum() / (np.abs(rows[parts].sum(axis=0)).sum() or 1))
        if not _WITH_LOSSES[0] < ratio < _WITH_LOSSES[1]:
            continue
        names = listing(zones[part] for part in sorted(parts))
        if _moves_with(rows[parent], rows[parts]):
            note(f"{zones[parent]} is {ratio:.3f} times the sum of {names}, so it holds them.")
            return parent, list(parts)
        if parts is basis and len(parts) == len(zones) - 1 and 1 <= ratio < 1.1:
            warn(
                f"{zones[parent]} is about as large as all other zones together, but moves on its "
                f"own, so it is added to them. If it holds them, give "
                f"{option('total', zones[parent])}."
            )
    return None


def _equal(total: Floats, summed: Floats) -> bool:
    gaps = np.abs(total - summed)
    return bool(len(total) and gaps.mean() < _ADDS_UP * np.abs(total).mean()) or bool(
        len(total) and np.median(gaps) < _ADDS_UP * np.median(np.abs(total))
    )


def _moves_with(total: Floats, parts: Floats) -> bool:
    """Whether a zone shares its parts' own noise, and not only the weather and the hours."""

    def unsteadiness(one: Floats, other: Floats) -> float:
        gap = one / (np.abs(one).mean() or 1) - other / (np.abs(other).mean() or 1)
        return float(np.median(np.abs(np.diff(gap)))) if len(gap) > 1 else np.inf

    halves = parts[0::2].sum(axis=0), parts[1::2].sum(axis=0)
    share = np.abs(halves[0]).sum() / (np.abs(halves).sum() or 1)
    noise_of_the_sum = np.sqrt(share * (1 - share)) * unsteadiness(*halves)
    limit = _STEADIER * min(noise_of_the_sum, unsteadiness(total, 0 * total) / 2)
    return bool(unsteadiness(total, parts.sum(axis=0)) < limit)
