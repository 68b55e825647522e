"""A thorough search for small networks, so that every seed ends at the same answer.

Fresh starts are annealed. If they disagree, they are bred: a child keeps together only the nodes
that both of its parents do, merges those pieces greedily, and is annealed in turn.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import run_tasks
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.annealing import Annealer
from halfseen.networks.blocks.em import Fit, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.search import FIRST_K, Search, Tried, has_enough_blocks

_SMALL = 400  # nodes, up to which every restart is made
_TINY = 150  # up to here each is made twice: they are cheap, and the best fit may be hard to hit
_LARGE = 1000  # from here on, none is: fits agree more, and each costs more
_MOST_NODES = 2000  # for annealing, whose tables then take 200 MB
_STUB = 0.1  # of the mean size of a block
DEFAULT_RESTARTS = 12
_SAME = 0.01  # nats between two fits that are taken to be one
_AGREEING = 6  # fresh starts: if they all end where the first search did, no more are made
_AGREEING_IF_TINY = 12
_CONVERGED = 1 / 3  # of the children at the best fit: such a generation counts as two without gain
_WITHIN_REACH = 4.0  # times √nodes: the nats by which restarts may raise one model over the other
_PATIENCE = 4  # generations with no gain; more blocks have more ways to be arranged
_BLOCKS_PER_GENERATION = 6  # so 48 blocks wait for 8
_STEPS = 2e7  # entries weighed, times restarts²: a larger population needs more generations too
_STEPS_PER_CHILD = 4e5  # what one child's Python costs, in those steps
# A fresh start's first temperature. Heat frees a dense network's blocks and melts a sparse one's.
_FRESH_FROM = (0.3, 2.0)
_FRESH_SWEEPS = 45  # in each of its two runs
_BRED_FROM = (0.4, 1.1)  # a child's first temperature; at 1, it is a draw from the posterior
_COLDEST = 0.2  # below this hardly a node moves
_BRED_SWEEPS = 30  # longer runs did no better than more children
_CUT_SHARE = 0.3  # of the children, made by cutting one parent's blocks instead
_CLIMB = np.zeros(0)  # no temperatures: only the final climb


class Member(NamedTuple):
    fit: Fit  # with hard labels
    steps: float  # what it cost


@dataclass(frozen=True, eq=False)
class Breeder:
    annealer: Annealer
    fewest: int
    most: int
    points: Floats  # the spectral coordinates of the nodes

    def annealed(self, fit: Fit, temperatures: Floats, rng: np.random.Generator) -> Member:
        """The priors follow the labels, so the climb is repeated once they have been refitted."""
        steps = _STEPS_PER_CHILD
        found: list[Fit] = []
        for schedule in (temperatures, _CLIMB, _CLIMB):
            seed = int(rng.integers(2**62))
            tau, more = self.annealer.run(fit, schedule, self.fewest, self.most, seed)
            steps += more
            if found and np.array_equal(tau, fit.tau if tau.ndim == 2 else fit.labels):
                break
            found.append(fit := tally(self.annealer.problem, tau))
        return Member(max(found, key=_icl), steps)

    def fresh(self, best: Fit, seed: int) -> Member:
        """From k-means on some of the coordinates, with a number of blocks near the best's."""
        rng, problem = np.random.default_rng(seed), self.annealer.problem
        k = int(
            np.clip(rng.integers(best.k, best.k * 3 // 2 + FIRST_K // 2), self.fewest, self.most)
        )
        points = self.points * rng.random(self.points.shape[1], np.float32)
        on_first_side = problem.side_k[0] if problem.side_k else None
        labels = moves.clustered(points, problem.side, k, rng.random() < 0.5, rng, on_first_side)
        member = Member(tally(problem, labels), 0)
        # Left free, k would fall to the nearest optimum before a finer one could take shape. The
        # second run has priors fitted to the first's blocks.
        first = rng.uniform(*_FRESH_FROM)
        for hottest in (first, min(first, 1.0)):
            temperatures = np.geomspace(hottest, _COLDEST, _FRESH_SWEEPS)
            held = replace(self, fewest=member.fit.k, most=member.fit.k)
            fit, steps = held.annealed(member.fit, temperatures, rng)
            member = Member(fit, member.steps + steps)
        return self._merged(member.fit, member.fit.labels, rng, member.steps)

    def child(self, parents: tuple[Fit, Fit, int]) -> Member:
        one, other, seed = parents
        rng = np.random.default_rng(seed)
        if one is other:
            kinds = moves.splits_for(one.problem)
            halves = moves.split(one, kinds[rng.integers(len(kinds))], rng)
            # A few blocks stay cut, whether or not that pays at once; annealing may make it pay.
            return self._merged(one, halves, rng, 0, extra=int(rng.integers(3)))
        pieces = np.unique(one.labels * other.k + other.labels, return_inverse=True)[1]
        return self._merged(one, pieces, rng, 0, extra=int(rng.integers(-1, 2)))

    def _merged(
        self, parent: Fit, pieces: Ints, rng: np.random.Generator, steps: float, extra: int = 0
    ) -> Member:
        wide = tally(parent.problem, pieces)
        if not has_enough_blocks(wide, self.fewest):
            return Member(parent, steps + _STEPS_PER_CHILD)
        merges = Merges(wide, self.fewest)
        k = int(np.clip(merges.best_k(self.most) + extra, self.fewest, min(self.most, wide.k)))
        # Heat finds new arrangements, and undoes what the parents knew, so each child gets its own.
        temperatures = np.geomspace(rng.uniform(*_BRED_FROM), _COLDEST, _BRED_SWEEPS)
        member = self.annealed(tally(parent.problem, merges.groups(k)[pieces]), temperatures, rng)
        return Member(member.fit, member.steps + steps)


def by_default(n: int) -> int:
    """The restarts for a network of n nodes."""
    return round(np.interp(n, (_SMALL, _LARGE), (DEFAULT_RESTARTS, 0)))


def improve(search: Search, points: Floats, restarts: int, rival: float) -> None:
    """Carry a finished search on with fresh starts, unless it is far behind a rival's ICL."""
    reach = _WITHIN_REACH * np.sqrt(len(points))
    # The bound, as annealed labels are hard, and win back much of the ICL's price on doubt.
    if search.most == 1 or search.best.bound < rival - reach:
        return
    # The annealer holds every pair, and knows nothing of sampling designs.
    if search.problem.design is not None or len(points) > _MOST_NODES:
        fresh = [
            Search(search.problem, search.fewest, search.most, rng)
            for rng in search.rng.spawn(restarts)
        ]
        for tau in run_tasks(partial(_by_em, points), fresh, "Restarting the search"):
            search.offer(tau)
        return
    if not (fits := thorough(search, points, restarts, rival - reach / 2)):
        return
    softened = refine(fits[0].problem, fits[0].tau.copy())
    is_faint = search.fewest == search.most and _has_a_stub(fits[0])
    if is_faint and search.best.bound > softened.bound and _uses_every_block(search.best):
        return
    if not _uses_every_block(softened):
        softened = fits[0]
    search.is_firm &= softened.k == search.best.k  # other blocks have not been split yet
    search.best, search.annealed_icl = softened, fits[0].icl
    search.icl_by_k = {fit.k: fit.icl for fit in reversed(fits)}
    search.tried = [Tried(fit.icl, fit.labels) for fit in fits[:restarts]]


def _by_em(points: Floats, search: Search) -> Floats:
    return search.start([points]).improve().polish().best.tau


def _uses_every_block(fit: Fit) -> bool:
    return len(np.unique(fit.labels)) == fit.k


def _has_a_stub(fit: Fit) -> bool:
    """Asked for more blocks than hard labels can pay for, the ICL all but empties some."""
    return bool(fit.sizes.min() < _STUB * fit.sizes.mean())


def thorough(search: Search, points: Floats, restarts: int, bar: float) -> list[Fit]:
    """Distinct hard fits, the best first, from a finished search and from fresh starts.

    They are bred only if they disagree, and one of them has an ICL above the `bar`.
    """
    problem, rng = search.best.problem, search.rng
    breeder = Breeder(Annealer.of(problem), search.fewest, search.most, points)

    def seeds(count: int) -> list[int]:
        return list(map(int, rng.integers(2**62, size=count)))

    members = [breeder.annealed(search.best, _CLIMB, rng)]
    fresh = partial(breeder.fresh, search.best)
    is_tiny = len(problem.side) <= _TINY
    starts = 2 * restarts if is_tiny else restarts
    # Where the blocks are faint, most starts agree in missing them.
    may_agree = search.best.is_sharp and not search.best.is_flat
    at_first = min(starts, _AGREEING_IF_TINY if is_tiny else _AGREEING)
    members += run_tasks(fresh, seeds(at_first), "Restarting the search")
    best = max(member.fit.icl for member in members)
    are_agreed = may_agree and _count_at(best, members) == len(members)
    if not are_agreed:
        members += run_tasks(fresh, seeds(starts - at_first), "Restarting the search")
    # A start whose soft blocks were nobody's likeliest has lost them.
    every = [member.fit for member in members if has_enough_blocks(member.fit, search.fewest)]
    population, idle = _distinct(every), 0
    left = restarts**2 * _STEPS - sum(member.steps for member in members)
    is_worthwhile = population and not are_agreed and population[0].icl > bar
    while is_worthwhile and left > 0 and idle < _patience(population):
        parents = [
            (
                fit,
                fit if rng.random() < _CUT_SHARE else population[rng.integers(len(population))],
                seed,
            )
            for fit, seed in zip(population * restarts, seeds(restarts), strict=False)
        ]
        # The best fit is often one cut from a better one, and by lot is seldom cut.
        parents += [(population[0], population[0], seed) for seed in seeds(restarts // 3)]
        children = run_tasks(breeder.child, parents, "Breeding the best fits")
        left -= sum(child.steps for child in children)
        every += [child.fit for child in children if has_enough_blocks(child.fit, search.fewest)]
        before, population = population[0], _distinct(every)[:restarts]
        if population[0].icl > before.icl + _SAME:
            idle = 0
        else:
            idle += 2 if _count_at(before.icl, children) >= _CONVERGED * len(children) else 1
    return _distinct(every + _at_each_k(search, breeder))


def _count_at(icl: float, members: list[Member]) -> int:
    return sum(member.fit.icl > icl - _SAME for member in members)


def _patience(population: list[Fit]) -> int:
    if len(population) == 1:
        return 1
    return max(_PATIENCE, population[0].k // _BLOCKS_PER_GENERATION)


def _at_each_k(search: Search, breeder: Breeder) -> list[Fit]:
    """The best that the first search found with each number of blocks, as hard labels."""
    problem, fits = breeder.annealer.problem, []
    ranked = sorted(search.tried, key=lambda tried: tried.score)
    merges, best = Merges(search.best, search.fewest), search.best
    merged = [merges.groups(k)[best.labels] for k in search.icl_by_k if k < best.k]
    starts = [*merged, *(each.labels for each in ranked)]
    for k, labels in {len(np.unique(each)): each for each in starts}.items():
        start = tally(problem, np.unique(labels, return_inverse=True)[1])
        if has_enough_blocks(start, search.fewest):
            fits.append(replace(breeder, fewest=k, most=k).annealed(start, _CLIMB, search.rng).fit)
    return fits


def _icl(fit: Fit) -> float:
    return fit.icl


def _distinct(fits: list[Fit]) -> list[Fit]:
    kept: list[Fit] = []
    for fit in sorted(fits, key=_icl, reverse=True):
        if not kept or kept[-1].icl - fit.icl > _SAME:
            kept.append(fit)
    return kept
