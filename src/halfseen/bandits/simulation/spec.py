"""A simulation described by plain values: a TOML file, command-line flags, or both."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from halfseen.bandits import checks
from halfseen.bandits.designs.columns import read_candidates
from halfseen.bandits.simulation import environments as kinds
from halfseen.bandits.simulation import instances
from halfseen.bandits.simulation.entries import tidy_keys
from halfseen.bandits.simulation.results import Simulation
from halfseen.bandits.simulation.run import run_simulation
from halfseen.core.errors import InputError
from halfseen.tables import as_table, unpack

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
# tomllib's memory grows with the square of the number of parts in a key such as a.b.c.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_POLICY_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*polic", re.IGNORECASE | re.MULTILINE)


def read_spec(path: str | Path) -> dict[str, Any]:
    """The keys of a TOML file. A table of actions is looked for beside the file."""
    text = unpack(path).text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        spec = tidy_keys(_parsed(text))
        if _POLICY_HEADER.search(text) and isinstance(spec.get("policies"), list):
            _check_last_policy(spec)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if isinstance(spec.get("actions"), str):
        spec["actions"] = Path(path).parent / spec["actions"]
    return spec


def _parsed(text: str) -> dict[str, Any]:
    if len(text) > _MAX_SPEC_CHARACTERS:
        raise InputError("It is over 10 MB. Put the actions in a table, and name that file.")
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError as error:
        raise InputError("Its keys or lists are nested too deeply.") from error
    except ValueError as error:
        raise InputError(
            f'It is not valid TOML: {error}. Write text as "ucb", with straight quotes, '
            "and numbers as 0.5 or 10000."
        ) from error


def _check_last_policy(spec: dict[str, Any]) -> None:
    """In TOML, whatever follows the last [[policies]] belongs to that policy."""
    for last in spec["policies"][-1:]:
        for key in tidy_keys(last) if isinstance(last, dict) else ():
            if key in (*_RUN_KEYS, *_PROBLEM_KEYS) and key not in spec:
                raise InputError(
                    f"{key} stands under [[policies]], so it is that one policy's option. "
                    f"Put the simulation's {key} above the first [[policies]]."
                )


def run_spec(spec: Mapping[str, Any] | str | Path) -> Simulation:
    """Run a TOML file, or what `read_spec` returns; docs/bandits.md lists the keys."""
    spec = read_spec(spec) if isinstance(spec, str | Path) else tidy_keys(spec)
    for key in spec.keys() & {"means", "curve", "theta"}:
        spec[key] = _numbers(key, spec[key])
    options = {key: spec[key] for key in _RUN_KEYS if key in spec}
    seed = options["random_state"] = checks.whole("seed", options.pop("seed", 0), 0, 2**32 - 1)
    environments = _environments({key: spec[key] for key in spec if key not in _RUN_KEYS}, seed)
    options.setdefault("policies", DEFAULT_POLICIES[environments[0].setting])
    return run_simulation(environments, **options)


def _numbers(key: str, given: Any) -> Any:
    if not isinstance(given, str):
        return given
    try:
        return [float(part) for part in given.strip("[] ,").split(",")]
    except ValueError as error:
        raise InputError(
            f"{key} takes numbers with commas between, such as 0.1,0.05; not {checks.shown(given)}."
        ) from error


def _environments(spec: dict[str, Any], seed: int) -> list[kinds.Environment]:
    known = [*_RUN_KEYS, *_PROBLEM_KEYS, *(key for keys in _PROBLEM_KEYS.values() for key in keys)]
    for key in [key for key in spec if key not in known]:
        near = "".join(f" Did you mean {x!r}?" for x in get_close_matches(key[:50], known, 1))
        if isinstance(spec[key], dict):
            near += " Keys need no [heading] above them."
        raise InputError(f"There is no setting {checks.shown(key)}.{near}")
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
        arms = kinds.Arms(value, **spec)
        if "sigma" in spec and arms.family != "gaussian":
            raise InputError(f"sigma goes with the gaussian family, not with {arms.family}.")
        return [arms]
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
        found = read_candidates(as_table(actions), group, [])
        actions = found.actions
        if found.has_group:
            actions, spec["groups"] = actions[:, :-1], actions[:, -1]
    if ("groups" in spec) != ("bias" in spec):
        raise InputError("Biased feedback needs both the actions' groups and a bias (0 for none).")
    return kinds.Biased(actions, **spec) if "bias" in spec else kinds.Linear(actions, **spec)
