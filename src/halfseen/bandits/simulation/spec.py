"""A simulation described by plain values: a TOML file, command-line flags, or both."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from halfseen.bandits import checks
from halfseen.bandits.linear.designs.columns import read_candidates
from halfseen.bandits.simulation import environments as kinds
from halfseen.bandits.simulation import instances
from halfseen.bandits.simulation.results import Simulation
from halfseen.bandits.simulation.run import run_simulation
from halfseen.core.errors import InputError
from halfseen.tables import as_table, read_text

DEFAULT_POLICIES = {
    "arms": "auto,klucb,thompson,imed",
    "continuum": "auto,ucbc",
    "pool": "auto,ucbf,random",
    "linear": "auto,thompson,oful",
    "fair": "auto,fair-phased-elimination,oful",
}
_RUN_KEYS = ("policies", "horizon", "runs", "delay", "jitter", "batch", "points", "seed")
# The key that names each kind of problem, and the keys that may go with it.
_PROBLEM_KEYS = {
    "means": ("family", "sigma"),
    "curve": ("pool",),
    "actions": ("theta", "noise", "groups", "bias"),
    "instance": ("size", "dimension", "variance", "gap", "smallest_gap", "bias"),
}
_INSTANCES = {
    "worst-case": (instances.worst_case_instances, ("dimension", "variance", "gap")),
    "gap": (instances.gap_instances, ("dimension", "variance", "gap", "smallest_gap")),
    "random-linear": (instances.random_linear, ("size", "dimension")),
    "random-biased": (instances.random_biased, ("size", "dimension", "bias")),
}
_MOST_RANDOM_INSTANCES = 20
_MAX_SPEC_CHARACTERS = 10_000_000


def read_spec(path: str | Path) -> dict[str, Any]:
    """The keys of a TOML file. A table of actions is looked for beside the file."""
    text = read_text(path)
    if len(text) > _MAX_SPEC_CHARACTERS:
        raise InputError(f"{path} is over 10 MB. Put the actions in a table, and name that file.")
    try:
        given = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    spec = {key.casefold().replace("-", "_"): value for key, value in given.items()}
    if "policy" in spec:
        spec["policies"] = spec.pop("policy")
    if isinstance(spec.get("actions"), str):
        spec["actions"] = Path(path).parent / spec["actions"]
    return spec


def run_spec(spec: Mapping[str, Any]) -> Simulation:
    """Run what `read_spec` returns; docs/bandits.md lists the keys."""
    options = {key: spec[key] for key in _RUN_KEYS if key in spec}
    seed = options["random_state"] = checks.whole("seed", options.pop("seed", 0), 0, 2**32 - 1)
    environments = _environments({key: spec[key] for key in spec if key not in _RUN_KEYS}, seed)
    setting = environments[0].setting
    options.setdefault("policies", DEFAULT_POLICIES[setting])
    if setting == "pool":
        options.setdefault("horizon", max(1, environments[0].size // 5))
    return run_simulation(environments, **options)


def _environments(spec: dict[str, Any], seed: int) -> list[kinds.Environment]:
    known = [*_RUN_KEYS, *_PROBLEM_KEYS, *(key for keys in _PROBLEM_KEYS.values() for key in keys)]
    for key in spec.keys() - set(known):
        near = "".join(f" Did you mean {match!r}?" for match in get_close_matches(key, known, 1))
        raise InputError(f"There is no setting {key!r}.{near}")
    named = [key for key in _PROBLEM_KEYS if key in spec]
    if len(named) != 1:
        raise InputError(
            "Describe the problem by exactly one of means, curve, actions and instance. "
            "For example: halfseen simulate --means 0.1,0.05"
        )
    kind, value = named[0], spec.pop(named[0])
    _only(spec, _PROBLEM_KEYS[kind], kind)
    if kind == "means":
        spec.setdefault("family", "gaussian" if "sigma" in spec else "bernoulli")
        return [kinds.Arms(value, **spec)]
    if kind == "curve":
        return [kinds.Pool(value, spec["pool"]) if spec else kinds.Continuum(value)]
    if kind == "actions":
        return [_linear(value, spec)]
    build: Any
    build, keys = _INSTANCES[name := checks.one_of("instance", value, _INSTANCES)]
    _only(spec, keys, f"the instance {name}")
    if not name.startswith("random"):
        return list(build(**spec))
    first = seed * _MOST_RANDOM_INSTANCES
    return [build(**spec, random_state=first + k) for k in range(_MOST_RANDOM_INSTANCES)]


def _only(spec: Mapping[str, Any], allowed: tuple[str, ...], what: str) -> None:
    if stray := [key for key in spec if key not in allowed]:
        raise InputError(f"{stray[0]} doesn't go with {what}, which takes {', '.join(allowed)}.")


def _linear(actions: Any, spec: dict[str, Any]) -> kinds.Environment:
    if "theta" not in spec:
        raise InputError("Actions need theta: the true weight of each feature.")
    if isinstance(actions, str | Path):
        group = spec.pop("groups") if isinstance(spec.get("groups"), str) else None
        found = read_candidates(as_table(actions), group)
        actions = found.actions
        if found.has_group:
            actions, spec["groups"] = actions[:, :-1], actions[:, -1]
    if ("groups" in spec) != ("bias" in spec):
        raise InputError("Biased feedback needs both the actions' groups and a bias (0 for none).")
    return kinds.Biased(actions, **spec) if "bias" in spec else kinds.Linear(actions, **spec)
