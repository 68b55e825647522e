"""Bandit policies, optimal designs, lower bounds and a compiled simulator.

The folders go by task: `arms`, `linear`, `contextual` and `pool` hold policies, `simulation` and
`campaign` play them, `designs` plans experiments, and `theory` has the lower bounds.

The modules beside them are what every policy is made of. To read one, start at `dispatch`: a
policy is a state and two compiled steps, `choose` and `update`. `policy` wraps those in `ask` and
`tell`, `streams` draws their random numbers, `divergence` has the KL bounds, `checks` tests what
users pass in, and `catalog` finds a policy by its name.
"""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so start-up stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
