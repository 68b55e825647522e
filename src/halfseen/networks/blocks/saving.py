"""A fitted block model to a file and back."""

from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from halfseen.core.errors import InputError
from halfseen.core.storage import load_model, save_model
from halfseen.networks.designs import DESIGNS
from halfseen.networks.graph.storing import graph_from_arrays, graph_to_arrays
from halfseen.networks.io.partial_graph import PartialGraph

M = TypeVar("M")
KIND, VERSION = "block model", 1
_VALUES = (
    "k_",
    "degree_corrected_",
    "icl_",
    "bound_",
    "icl_by_sampling_",
    "sampling_note_",
    "effects_",
)
_ARRAYS = (
    "memberships_",
    "labels_",
    "proportions_",
    "connectivity_",
    "observed_rates_",
    "weights_",
)
_OPTIONAL_ARRAYS = ("cells_", "boost_", "bounds_")


def save(model: Any, path: str | Path) -> None:
    graph, arrays = graph_to_arrays(model.graph_.marked or model.graph_)
    parameters, design = model.get_params(), model.sampling_
    if isinstance(model.k, range):
        parameters["k"] = (model.k[0], model.k[-1])
    meta = {
        "parameters": parameters,
        "graph": graph,
        "design": {
            "name": design.name,
            **{f.name: getattr(design, f.name) for f in fields(design)},
        },
        "icl_by_k_": model.icl_by_k_,
        **{name: getattr(model, name) for name in _VALUES},
    }
    for name in (*_ARRAYS, *_OPTIONAL_ARRAYS):
        if getattr(model, name, None) is not None:
            arrays[name] = np.asarray(getattr(model, name))
    save_model(path, KIND, VERSION, meta, arrays)


def load(kind: type[M], path: str | Path) -> M:
    meta, arrays, _ = load_model(path, KIND, VERSION)
    try:
        model: Any = kind(**_lists_as(tuple, meta["parameters"]))
        model.graph_ = model._as_learned(PartialGraph.of(graph_from_arrays(meta["graph"], arrays)))
        model.sampling_ = DESIGNS[meta["design"].pop("name")](**_lists_as(np.array, meta["design"]))
        model.icl_by_k_ = {
            family: {int(k): icl for k, icl in curve.items()}
            for family, curve in meta["icl_by_k_"].items()
        }
        vars(model).update({name: meta[name] for name in _VALUES})
        vars(model).update({name: arrays[name] for name in _ARRAYS})
        vars(model).update({name: arrays.get(name) for name in _OPTIONAL_ARRAYS})
        n, k = model.graph_.n_nodes, model.k_
        shapes = (model.memberships_.shape, model.observed_rates_.shape, model.weights_.shape[1:])
        if shapes != ((n, k), (k, k), (n,)):
            raise ValueError("its arrays don't fit its network")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error
    return model  # type: ignore[no-any-return]


def _lists_as(convert: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {name: convert(v) if isinstance(v, list) else v for name, v in values.items()}
