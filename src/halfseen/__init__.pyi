from . import bandits as bandits
from . import forecast as forecast
from . import networks as networks
from .bandits.pool.picking import pick as pick
from .core.errors import InputError as InputError
from .core.parallel import workers as workers
from .forecast import Forecaster as Forecaster
