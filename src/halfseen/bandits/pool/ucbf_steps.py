"""The steps of a policy that groups items into bins and runs a K-armed policy on the bins."""

from typing import Any, NamedTuple

from halfseen.bandits.dispatch import EXHAUSTED, Choice, choose, register, update
from halfseen.bandits.streams import Stream, below
from halfseen.core.arrays import Ints, Mask
from halfseen.core.compiled import routine


class PoolState(NamedTuple):
    stream: Stream
    bins: Any  # the state of the K-armed policy
    bin_of: Ints
    starts: Ints  # bin k owns order[starts[k] : starts[k + 1]]
    order: Ints  # within each bin, the items not yet taken come first
    place: Ints  # each item's position in `order`
    left: Ints
    offered: Ints  # scratch: how many items of each bin may be chosen now
    alive: Mask  # scratch
    told: Mask
    smallest: int  # bins with fewer items wait until the others are empty


@routine
def _take(state: PoolState, item: int) -> None:
    home = state.bin_of[item]
    here, last = state.place[item], state.starts[home] + state.left[home] - 1
    if here <= last:
        other = state.order[last]
        state.order[here], state.order[last] = other, item
        state.place[other], state.place[item] = here, last
        state.left[home] -= 1


@routine
def _mark_alive(state: PoolState, offered: Ints, smallest: int) -> bool:
    any_alive = False
    for home in range(len(offered)):
        alive = (offered[home] > 0) & (state.starts[home + 1] - state.starts[home] >= smallest)
        state.alive[home] = alive
        any_alive |= alive
    return any_alive


def _choose(state: PoolState, available: Mask) -> Choice:
    offered = state.offered if len(available) else state.left
    if len(available):
        for home in range(len(offered)):
            offered[home] = 0
            for place in range(state.starts[home], state.starts[home] + state.left[home]):
                offered[home] += available[state.order[place]]
    if not (_mark_alive(state, offered, state.smallest) or _mark_alive(state, offered, 1)):
        return EXHAUSTED, 0.0
    home, chance = choose(state.bins, state.alive)
    chance /= offered[home]
    skip, place = below(state.stream, offered[home]), state.starts[home]
    if len(available):
        while skip or not available[state.order[place]]:
            skip -= available[state.order[place]]
            place += 1
    item = state.order[place + skip]
    _take(state, item)
    return item, chance


def _update(state: PoolState, arm: int, reward: float) -> None:
    _take(state, arm)
    state.told[arm] = True
    update(state.bins, state.bin_of[arm], reward)


register(PoolState, _choose, _update)
