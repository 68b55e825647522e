"""A simulation described by plain values: a TOML file, command-line flags, or both."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from halfseen.bandits import checks
from halfseen.bandits.simulation import tables
from halfseen.bandits.simulation.changing import Drifting, RewardTable
from halfseen.bandits.simulation.custom import names_code
from halfseen.bandits.simulation.entries import tidy_keys
from halfseen.bandits.simulation.environments import Environment
from halfseen.bandits.simulation.problems import PROBLEM_KEYS, TABLE_KINDS, build_environments
from halfseen.bandits.simulation.results import Simulation
from halfseen.bandits.simulation.run import run_simulation
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.tables import unpack

DEFAULT_POLICIES = {
    "arms": "auto,klucb,thompson,imed",
    "contextual": "auto,linucb,blind",
    "continuum": "auto,ucbc",
    "pool": "auto,ucbf,random",
    "linear": "auto,thompson,oful",
    "fair": "auto,fair-phased-elimination,oful",
}
_RUN_KEYS = (
    "policies",
    "horizon",
    "runs",
    "goal",
    "delta",
    "delay",
    "jitter",
    "batch",
    "points",
    "seed",
)
_KEYS = {*_RUN_KEYS, *PROBLEM_KEYS, *tables.KEYS}.union(*PROBLEM_KEYS.values())
_MAX_SPEC_CHARACTERS = 10_000_000
# tomllib's memory grows with the square of the number of parts in a key such as a.b.c.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_POLICY_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*polic", re.IGNORECASE | re.MULTILINE)


def read_spec(path: str | Path, trust: bool = False) -> dict[str, Any]:
    """Read the description of a simulation from a TOML file.

    Parameters
    ----------
    path : str or Path
        The file. The tables and Python files that it names are looked for beside it.
    trust : bool, default False
        Allow the TOML file to name Python files, which are run.

    Returns
    -------
    dict
        Its keys, for `run_spec`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("two.toml").write_text("means = [0.1, 0.05]")
    >>> hs.bandits.read_spec("two.toml")
    {'means': [0.1, 0.05]}
    """
    text = unpack(path).text.replace("\r\n", "\n").replace("\r", "\n")
    folder = Path(path).parent
    try:
        spec = tidy_keys(_parsed(text))
        if _POLICY_HEADER.search(text) and isinstance(spec.get("policies"), list):
            _check_last_policy(spec)
        for key in spec.keys() & {"policies", "environment"}:
            spec[key] = _with_code_in(folder, spec[key], trust)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: Its keys or lists are nested too deeply.") from error
    for key in TABLE_KINDS:
        if isinstance(spec.get(key), str):
            spec[key] = folder / spec[key]
    return spec


def _with_code_in(folder: Path, value: Any, trust: bool) -> Any:
    """Refuse every reference to a Python file, or make it start from the folder."""
    if isinstance(value, list):
        return [_with_code_in(folder, item, trust) for item in value]
    if isinstance(value, dict):
        return {
            _with_code_in(folder, key, trust): _with_code_in(folder, item, trust)
            for key, item in value.items()
        }
    parts = value.split(",") if isinstance(value, str) else []
    if not (names_code(value) or any(map(names_code, parts))):
        return value
    if not trust:
        raise InputError(
            f"It names Python code to run, {checks.shown(value)}. If you trust that code, give "
            f"{option('trust', True)}."
        )
    names = [str(folder / part.strip()) if names_code(part) else part for part in parts]
    return names if len(names) > 1 else names[0]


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
            is_ours = key in (*_RUN_KEYS, *PROBLEM_KEYS) and key != "delta"  # policies have one too
            if is_ours and key not in spec:
                raise InputError(
                    f"{key} stands under [[policies]], so it is that one policy's option. "
                    f"Put the simulation's {key} above the first [[policies]]."
                )


def run_spec(spec: Mapping[str, Any] | str | Path | None = None, **settings: Any) -> Simulation:
    """Run a simulation that is described by plain values, as the command does.

    Parameters
    ----------
    spec : path or dict, optional
        A TOML file, or what `read_spec` returns.
    **settings
        The command's options as keywords, such as `means`, `drift`, `contexts`, `policy`, `sep`
        and `seed`. They override `spec`. With `trust=True`, the file may name Python files.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> hs.bandits.run_spec(means=[0.5, 0.3], policy="klucb,random", runs=5).summary["best"]
    'klucb'
    """
    trust = checks.flag("trust", settings.pop("trust", False))
    keys = read_spec(spec, trust) if isinstance(spec, str | Path) else tidy_keys(spec or {})
    keys |= tidy_keys({key: value for key, value in settings.items() if value is not None})
    for key in keys:
        if key not in _KEYS:
            raise InputError(f"There is no setting {checks.shown(key)}.{_hint(key, keys[key])}")
    options = {key: keys.pop(key) for key in _RUN_KEYS if key in keys}
    seed = options["random_state"] = checks.whole("seed", options.pop("seed", 0), 0, 2**32 - 1)
    environments = build_environments(keys, seed)
    if "policies" not in options:
        options["policies"] = _usual_policies(environments[0], options)
    return run_simulation(environments, **options)


def _hint(key: str, value: Any) -> str:
    if isinstance(value, dict):
        return " Keys need no [heading] above them."
    return "".join(f" Did you mean {x!r}?" for x in get_close_matches(key[:50], sorted(_KEYS), 1))


def _usual_policies(environment: Environment, options: Mapping[str, Any]) -> str:
    """`auto` and its main rivals."""
    if "delta" in options or str(options.get("goal")).strip().casefold() == "best":
        return "auto,track-and-stop,random"
    if isinstance(environment, Drifting | RewardTable):
        is_bounded = environment.problem().facts["family"] == "bernoulli"
        rival = "thompson" if isinstance(environment, Drifting) else "sliding-window"
        return f"auto,{rival},exp3" if is_bounded else f"auto,{rival}"
    return DEFAULT_POLICIES[environment.setting]
