"""A fitted link predictor to a file and back. Every key here is part of the file's format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from halfseen.core.errors import InputError
from halfseen.core.storage import load_model, save_model
from halfseen.learning.mlp import Network, Shape
from halfseen.networks import designs
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.storing import graph_from_arrays, graph_to_arrays
from halfseen.networks.io.partial_graph import PartialGraph
from halfseen.networks.links.check import Check
from halfseen.networks.links.features.columns import Memo
from halfseen.networks.links.features.side import SideData
from halfseen.networks.links.features.table import Features
from halfseen.networks.links.fitting import Fitted, learned_graph
from halfseen.networks.links.ranker import Ranker
from halfseen.networks.links.repeats import Repeats
from halfseen.networks.links.stack import Scaling, Stack

KIND, VERSION = "link predictor", 1
_REPEATS = "repeats"  # the name of that stack
_FITTED = "fitted/"  # before the names of the arrays behind the features


def save(path: str | Path, parameters: dict[str, Any], graph: Graph, fitted: Fitted) -> None:
    graph_header, arrays = graph_to_arrays(graph)
    ranker, repeats = fitted.ranker, fitted.repeats
    stacks = ranker.stacks | ({_REPEATS: repeats.stack} if repeats else {})
    for likeness in ranker.features.side.likenesses:
        likeness.partners  # noqa: B018  (found now, so that no later search has to)
    header = {
        "parameters": parameters,
        "graph": graph_header,
        "side_data": ranker.features.side.verdicts,
        "numbers": list(ranker.features.side.covariates.numbers),
        "categories": list(ranker.features.side.covariates.categories),
        "stacks": {name: _stack_header(stack) for name, stack in stacks.items()},
        "shift": fitted.shift,
        "design": designs.to_record(fitted.design),
        "design_note": fitted.design_note,
        "seed": fitted.seed,
        "horizon": fitted.horizon,
        "repeats_stretch": repeats.stretch if repeats else None,
    }
    arrays["new_nodes"] = ranker.new
    arrays |= {_FITTED + name: values for name, values in ranker.features.memo.items()}
    if check := fitted.check:
        rows = [check.log_odds, check.allocation, check.is_link, check.weight]
        arrays["check"] = np.array(rows)
    for name, stack in stacks.items():
        scaling = stack.scaling
        rows = [scaling.mean, scaling.spread, scaling.low, scaling.high, stack.typical]
        arrays[f"{name}/inputs"] = np.array(rows)
        arrays[f"{name}/weights"] = np.array([member.weights for member in stack.members])
    save_model(path, KIND, VERSION, header, arrays)


def _stack_header(stack: Stack) -> dict[str, Any]:
    shape = stack.members[0].shape
    return {
        "features": stack.scaling.names,
        "hidden": [shape.wide, shape.narrow],
        "simple": stack.simple,
        "intercept": stack.intercept,
        "blend": stack.blend,
        "calibration": stack.calibration,
    }


class Saved(NamedTuple):
    parameters: dict[str, Any]
    graph: Graph
    header: dict[str, Any]
    arrays: dict[str, Any]

    def fitted(self, graph: Graph) -> Fitted:
        """`graph` is the saved one, as the predictor learned it."""
        header, graph = self.header, learned_graph(graph)[0]
        memo = Memo(
            (name.removeprefix(_FITTED), values)
            for name, values in self.arrays.items()
            if name.startswith(_FITTED)
        )
        _check_fitted_arrays(memo, graph)
        given = graph.covariates
        covariates = Covariates(
            {name: given.numbers[name] for name in header["numbers"]},
            {name: given.categories[name] for name in header["categories"]},
            given.levels,
        )
        side = SideData.of(graph, memo, header["side_data"], covariates)
        features, new = Features(graph, side, header["seed"], memo=memo), self.arrays["new_nodes"]
        stacks = {name: self._stack(name) for name in header["stacks"]}
        stack = stacks.pop(_REPEATS, None)
        return Fitted(
            Ranker(features, stacks, new.astype(bool).reshape(graph.n_nodes)),
            header["shift"],
            designs.from_record(header["design"]),
            header["design_note"],
            header["seed"],
            header["horizon"],
            None if stack is None else Repeats(stack, header["repeats_stretch"]),
            self._check(),
        )

    def _check(self) -> Check | None:
        if "check" not in self.arrays:
            return None
        log_odds, allocation, is_link, weight = self.arrays["check"].reshape(4, -1)
        return Check(log_odds, allocation, is_link > 0, weight)

    def _stack(self, name: str) -> Stack:
        header = self.header["stacks"][name]
        names, shape = header["features"], Shape(len(header["features"]) + 1, *header["hidden"])
        mean, spread, low, high, typical = self.arrays[f"{name}/inputs"].reshape(5, len(names))
        weights = self.arrays[f"{name}/weights"].astype(np.float32).reshape(-1, shape.size)
        return Stack(
            Scaling(names, mean, spread, low, high),
            [Network(shape, member, np.zeros_like(member)) for member in weights],
            header["simple"],
            header["intercept"],
            np.array(header["blend"]),
            np.array(header["calibration"]),
            typical,
        )


def _check_fitted_arrays(memo: Memo, graph: Graph) -> None:
    """The kernels trust every index and shape."""
    n = graph.n_nodes
    for name, values in memo.items():
        if name.endswith(("eigenvalues", "rates")):
            continue
        rows = 2 * n if graph.directed and name.startswith("links ") else n
        fits = values.ndim == 2 and len(values) == rows
        if name.endswith(("voters", "partners")):
            fits &= values.dtype.kind == "i" and -1 <= values.min() <= values.max() < n
            fits &= memo[f"{name}' likeness"].shape == values.shape
        if not fits:
            raise ValueError(f"its {name} don't fit its network")


@contextmanager
def opened(path: str | Path) -> Iterator[Saved]:
    """A saved predictor. Whatever in it doesn't fit together is reported as damage."""
    header, arrays, _ = load_model(path, KIND, VERSION)
    try:
        graph = PartialGraph.of(graph_from_arrays(header["graph"], arrays))
        yield Saved(header["parameters"], graph, header, arrays)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error
