"""From the keys of a simulation's description to its environments."""

from collections.abc import Mapping
from typing import Any

from halfseen.bandits import checks
from halfseen.bandits.divergence import FAMILIES
from halfseen.bandits.simulation import instances, tables
from halfseen.bandits.simulation.changing import Contexts, Drifting, RewardTable
from halfseen.bandits.simulation.custom import load_object, names_code
from halfseen.bandits.simulation.environments import (
    Arms,
    Biased,
    Continuum,
    Environment,
    Linear,
    Pool,
)
from halfseen.core.errors import InputError
from halfseen.core.options import on_command_line, option

_DRIFT_KEYS = ("drift", "changes", "gradual", "walk")
# The key that names each kind of problem, and the keys that may go with it.
PROBLEM_KEYS = {
    "means": ("family", "sigma", *_DRIFT_KEYS),
    "curve": ("pool",),
    "actions": ("theta", "noise", "groups", "bias"),
    "contexts": ("label", "arms", "family", "sigma"),
    "rewards": (),
    "instance": ("size", "dimension", "variance", "gap", "smallest_gap", "bias"),
    "environment": (),
}
TABLE_KINDS = ("actions", "contexts", "rewards")
_INSTANCES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "worst-case": (instances.worst_case_instances, ("dimension", "variance", "gap")),
    "gap": (instances.gap_instances, ("dimension", "variance", "gap", "smallest_gap")),
    "random-linear": (instances.random_linear, ("size", "dimension")),
    "random-biased": (instances.random_biased, ("size", "dimension", "bias")),
    "random-contexts": (instances.random_contexts, ("size", "dimension")),
}
_RANDOM_INSTANCES = 20


def build_environments(keys: dict[str, Any], seed: int) -> list[Environment]:
    """`keys` are those of the problem alone, and are used up."""
    named = [key for key in PROBLEM_KEYS if key in keys]
    if len(named) != 1:
        example = option("means", "0.1,0.05" if on_command_line() else [0.1, 0.05])
        raise InputError(
            f"Describe the problem by exactly one of {', '.join(PROBLEM_KEYS)}. "
            f"For example: {example}"
        )
    kind, value = named[0], keys.pop(named[0])
    is_table = kind in TABLE_KINDS and tables.is_table(value)
    _only(keys, PROBLEM_KEYS[kind] + (tables.KEYS if is_table else ()), kind)
    if is_table:
        value = tables.read_problem(kind, value, keys)
    if kind == "instance":
        return _instances(value, keys, seed)
    if kind == "environment":
        return _own(value)
    if kind == "curve":
        curve = _numbers("curve", value)
        return [Pool(curve, keys["pool"]) if keys else Continuum(curve)]
    if kind == "rewards":
        return [RewardTable(value)]
    return [{"means": _arms, "actions": _linear, "contexts": _contexts}[kind](value, keys)]


def _arms(means: Any, keys: dict[str, Any]) -> Environment:
    means, law = _numbers("means", means), _law(keys)
    if not keys:
        return Arms(means, **law)
    rows = [checks.array("means", means, 1)]
    later = keys.pop("drift", [])
    has_rows = isinstance(later, list | tuple) and all(
        isinstance(x, str | list | tuple) for x in later
    )
    for row in later if has_rows or getattr(later, "ndim", 0) == 2 else [later]:
        rows.append(checks.array("drift", _numbers("drift", row), 1, len(rows[0])))
    keys["changes"] = _numbers("changes", keys.get("changes"))
    return Drifting(rows, **keys, **law)


def _law(keys: dict[str, Any]) -> dict[str, Any]:
    """Take out the family and sigma. A sigma alone says that the rewards are Gaussian."""
    law: dict[str, Any] = {key: keys.pop(key) for key in ("family", "sigma") if key in keys}
    if "sigma" in law:
        family = checks.one_of("family", law.setdefault("family", "gaussian"), FAMILIES)
        if family != "gaussian":
            raise InputError(f"sigma goes with the gaussian family, not with {family}.")
    return law


def _linear(actions: Any, keys: dict[str, Any]) -> Environment:
    if "theta" not in keys:
        raise InputError("Actions need theta: the true weight of each feature.")
    keys["theta"] = _numbers("theta", keys["theta"])
    if ("groups" in keys) != ("bias" in keys):
        raise InputError("Biased feedback needs both the actions' groups and a bias (0 for none).")
    return Biased(actions, **keys) if "bias" in keys else Linear(actions, **keys)


def _contexts(contexts: Any, keys: dict[str, Any]) -> Environment:
    return Contexts(contexts, keys.get("arms"), keys.get("label"), **_law(keys))


def _instances(given: Any, keys: dict[str, Any], seed: int) -> list[Environment]:
    name = checks.one_of("instance", given, _INSTANCES)
    build, allowed = _INSTANCES[name]
    _only(keys, allowed, f"the instance {name}")
    if not name.startswith("random"):
        return list(build(**keys))
    first = seed * _RANDOM_INSTANCES
    return [build(**keys, random_state=first + k) for k in range(_RANDOM_INSTANCES)]


def _own(given: Any) -> list[Environment]:
    found = load_object(given) if names_code(given) else given
    environments = list(found) if isinstance(found, list | tuple) else [found]
    if not (environments and all(isinstance(each, Environment) for each in environments)):
        raise InputError(
            "environment takes a Python file and the name of an environment in it, such as a "
            f"CustomEnvironment: mine.py:problem. {checks.shown(given)} is not one."
        )
    return environments


def _numbers(key: str, given: Any) -> Any:
    if not isinstance(given, str):
        return given
    try:
        return [float(part) for part in given.strip("[] ,").split(",")]
    except ValueError as error:
        raise InputError(
            f"{key} takes numbers with commas between, such as 0.1,0.05; not {checks.shown(given)}."
        ) from error


def _only(keys: Mapping[str, Any], allowed: tuple[str, ...], what: str) -> None:
    if stray := [key for key in keys if key not in allowed]:
        takes = ", ".join(allowed) or "no other key"
        raise InputError(f"{stray[0]} doesn't go with {what}, which takes {takes}.")
