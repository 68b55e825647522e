"""The models by the names that commands know them by."""

from importlib import import_module
from typing import Any

from halfseen.core.errors import InputError, listing
from halfseen.networks.model import NetworkModel

# Loaded on demand: name -> module, class and fixed parameters.
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "auto": ("links.predictor", "LinkPredictor", {}),
    "sbm": ("blocks.model", "BlockModel", {"degree_corrected": False}),
    "dcsbm": ("blocks.model", "BlockModel", {"degree_corrected": True}),
    "lowrank": ("lowrank.completion", "LowRank", {}),
    "robust": ("outliers.robust", "RobustLowRank", {}),
    "resource_allocation": ("evaluation.baselines", "ResourceAllocation", {}),
    "constant": ("evaluation.baselines", "Constant", {}),
}
BASELINES = ("resource_allocation", "constant")


def make_model(name: str, **parameters: Any) -> NetworkModel:
    """The model of this name. Parameters left as None keep their defaults."""
    if name not in MODELS:
        raise InputError(f"No model {name!r}. Choose from {listing(MODELS)}.")
    module, kind, fixed = MODELS[name]
    model: NetworkModel = getattr(import_module(f"halfseen.networks.{module}"), kind)(**fixed)
    given = {key: value for key, value in parameters.items() if value is not None}
    if unknown := set(given) - set(model.get_params()):
        raise InputError(f"--{min(unknown).replace('_', '-')} does not apply to the model {name}.")
    return model.set_params(**given)
