"""The models by the names that commands know them by."""

from collections.abc import Callable
from functools import partial
from typing import Any

from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.evaluation.baselines import Constant, ResourceAllocation
from halfseen.networks.links.predictor import LinkPredictor
from halfseen.networks.lowrank.completion import LowRank
from halfseen.networks.model import NetworkModel
from halfseen.networks.outliers.robust import RobustLowRank

MODELS: dict[str, Callable[[], NetworkModel]] = {
    "auto": LinkPredictor,
    "sbm": partial(BlockModel, degree_corrected=False),
    "dcsbm": partial(BlockModel, degree_corrected=True),
    "lowrank": LowRank,
    "robust": RobustLowRank,
    "resource_allocation": ResourceAllocation,
    "constant": Constant,
}


def make_model(name: str, **parameters: Any) -> NetworkModel:
    """The model of this name. Parameters left as None keep their defaults."""
    if name not in MODELS:
        raise InputError(f"No model {name!r}. Choose from {listing(MODELS)}.")
    model = MODELS[name]()
    given = {key: value for key, value in parameters.items() if value is not None}
    if unknown := set(given) - set(model.get_params()):
        raise InputError(f"{option(min(unknown))} does not apply to the model {name}.")
    return model.set_params(**given)
