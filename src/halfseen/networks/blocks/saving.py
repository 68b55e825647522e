"""A fitted block model to a file and back."""

from pathlib import Path
from typing import Any, TypeVar

from halfseen.core.errors import InputError
from halfseen.core.storage import load_model, save_model
from halfseen.networks import designs
from halfseen.networks.blocks.fitted import FittedBlocks
from halfseen.networks.graph.storing import graph_from_arrays, graph_to_arrays
from halfseen.networks.io.partial_graph import PartialGraph

M = TypeVar("M", bound=FittedBlocks)
KIND = "block model"
VERSION = 2


def save(model: FittedBlocks, path: str | Path) -> None:
    """The keys written here are the format. They stay when an attribute is renamed."""
    graph, arrays = graph_to_arrays(model.graph_.marked or model.graph_)
    parameters = model.get_params()
    if isinstance(k := parameters["k"], range):
        parameters["k"] = (k[0], k[-1])
    meta = {
        "parameters": parameters,
        "graph": graph,
        "design": designs.to_record(model.sampling_),
        "k_": model.k_,
        "degree_corrected_": model.degree_corrected_,
        "icl_": model.icl_,
        "bound_": model.bound_,
        "icl_by_k_": model.icl_by_k_,
        "icl_by_sampling_": model.icl_by_sampling_,
        "sampling_note_": model.sampling_note_,
        "effects_": model.effects_,
        "effect_errors_": model.effect_errors_,
        "better_communities_": model.better_communities_,
    }
    arrays |= {
        "memberships_": model.memberships_,
        "labels_": model.labels_,
        "proportions_": model.proportions_,
        "connectivity_": model.connectivity_,
        "observed_rates_": model.observed_rates_,
        "weights_": model.weights_,
        "confidence_": model.confidence_,
        "mean_weights_": model.mean_weights_,
        "cells_": model.cells_,
        "boost_": model.boost_,
        "bounds_": model.bounds_,
    }
    given = {key: array for key, array in arrays.items() if array is not None}
    save_model(path, KIND, VERSION, meta, given)


def load(kind: type[M], path: str | Path) -> M:
    meta, arrays, version = load_model(path, KIND, VERSION)
    try:
        if version == 1:
            _from_format_1(meta, arrays)
        parameters = meta["parameters"].items()
        given: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in parameters}
        model = kind(**given)
        _restore(model, meta, arrays)
        n, k = model.graph_.n_nodes, model.k_
        shapes = (model.memberships_.shape, model.observed_rates_.shape, model.weights_.shape[1:])
        per_node = (model.labels_.shape, model.confidence_.shape)
        if shapes != ((n, k), (k, k), (n,)) or per_node != ((n,), (n,)):
            raise ValueError("its arrays don't fit its network")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error
    return model


def _from_format_1(meta: dict[str, Any], arrays: dict[str, Any]) -> None:
    """It had no standard errors, and gave the variational membership as the confidence."""
    meta |= {"effect_errors_": {}, "better_communities_": 0}
    arrays["confidence_"] = arrays["memberships_"].max(axis=1).astype(float)


def _restore(model: FittedBlocks, meta: dict[str, Any], arrays: dict[str, Any]) -> None:
    model.graph_ = model._as_learned(PartialGraph.of(graph_from_arrays(meta["graph"], arrays)))
    model.sampling_ = designs.from_record(meta["design"])
    model.k_ = meta["k_"]
    model.degree_corrected_ = meta["degree_corrected_"]
    model.icl_ = meta["icl_"]
    model.bound_ = meta["bound_"]
    model.icl_by_k_ = {
        family: {int(k): icl for k, icl in curve.items()}
        for family, curve in meta["icl_by_k_"].items()
    }
    model.icl_by_sampling_ = meta["icl_by_sampling_"]
    model.sampling_note_ = meta["sampling_note_"]
    model.effects_ = meta["effects_"]
    model.memberships_ = arrays["memberships_"]
    model.labels_ = arrays["labels_"]
    model.proportions_ = arrays["proportions_"]
    model.connectivity_ = arrays["connectivity_"]
    model.observed_rates_ = arrays["observed_rates_"]
    model.weights_ = arrays["weights_"]
    model.effect_errors_ = meta["effect_errors_"]
    model.better_communities_ = meta["better_communities_"]
    model.confidence_ = arrays["confidence_"]
    model.mean_weights_ = arrays.get("mean_weights_")
    model.cells_ = arrays.get("cells_")
    model.boost_ = arrays.get("boost_")
    model.bounds_ = tuple(arrays["bounds_"]) if "bounds_" in arrays else None
