"""SplitMix64 (Steele, Lea and Flood), the source of every random draw inside a compiled loop."""

import numpy as np

from halfseen.core.compiled import routine

# The step between successive states: 2^64 over the golden ratio, which visits every state.
INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@routine
def mix(state: np.uint64) -> np.uint64:
    """64 random-looking bits for each state. It serves as a hash too."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
