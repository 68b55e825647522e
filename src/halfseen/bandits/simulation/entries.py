"""The policies of a simulation as users list them: their labels, names and options."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from halfseen.bandits import checks
from halfseen.bandits.catalog import make_policy
from halfseen.bandits.policy import Policy
from halfseen.bandits.simulation.custom import load_object, names_code
from halfseen.core.errors import InputError

MAX_POLICIES = 1_000
_SET_BY_SIMULATION = ("setting", "immediate", "random_state")


def tidy_keys(given: Mapping[Any, Any]) -> dict[str, Any]:
    """The same keys whatever their letter case, hyphens and spaces."""
    tidy: dict[str, Any] = {}
    for key, value in given.items():
        name = "_".join(str(key).casefold().replace("-", " ").split())
        name = "policies" if name == "policy" else name
        if name in tidy:
            raise InputError(f"{checks.shown(name)} is given twice. Keep one.")
        tidy[name] = value
    return tidy


def labelled(policies: Any) -> dict[str, Any]:
    """Each entry under a label of its own. Names become mappings of a "name" and options."""
    if isinstance(policies, Mapping) and "name" not in map(str.casefold, map(str, policies)):
        pairs = [(str(label), _entry(entry, str(label))) for label, entry in policies.items()]
    else:
        entries = [_entry(entry) for entry in _listed(policies)]
        pairs = [(_label(entry), entry) for entry in entries]
    if not 1 <= len(pairs) <= MAX_POLICIES:
        raise InputError(f"Name at least one policy, and at most {MAX_POLICIES:,}.")
    result: dict[str, Any] = {}
    for label, entry in pairs:
        unique, copy = label, 1
        while unique in result:
            unique = f"{label} ({(copy := copy + 1)})"
        result[unique] = _loaded(entry)
    return result


def named_policy(
    entry: Mapping[str, Any], setting: str, facts: Mapping[str, Any], immediate: bool
) -> Policy:
    """The entry's policy for a problem with these facts. Every option must take effect."""
    name = entry["name"]
    options = {key: value for key, value in entry.items() if key not in ("name", "label")}
    given = {**facts, **{key: options[key] for key in options if key not in _SET_BY_SIMULATION}}
    policy = make_policy(name, setting, immediate=immediate, random_state=0, **given)
    used = policy.get_params()
    for key, value in options.items():
        # By identity, since a value may be an array: the very object given must have been kept.
        if key in _SET_BY_SIMULATION or key not in used or used[key] is not value:
            raise InputError(f"{name} has no option {key!r} in a simulation.")
    return policy


def _listed(policies: Any) -> list[Any]:
    is_list = isinstance(policies, Iterable) and not isinstance(policies, str | Mapping)
    entries = []
    for entry in policies if is_list else [policies]:
        if isinstance(entry, str) and not _is_one_reference(entry):
            entries += [name.strip() for name in entry.split(",") if name.strip()]
        else:
            entries.append(entry)
    return entries


def _is_one_reference(text: str) -> bool:
    """Whether the text is FILE.py:NAME alone. The file's path may hold commas of its own."""
    path, _, name = text.rpartition(":")
    return name.isidentifier() and path.endswith(".py") and Path(path).is_file()


def _entry(given: Any, label: str | None = None) -> Any:
    if not isinstance(given, str | Mapping):
        return given
    entry = tidy_keys({"name": given} if isinstance(given, str) else given)
    if not isinstance(entry.setdefault("name", label), str):
        raise InputError('A policy with options needs its name as text, such as name = "ucb".')
    return entry


def _loaded(entry: Any) -> Any:
    """The object that a name such as "mine.py:policy" refers to; any other entry as it is."""
    if not (isinstance(entry, dict) and names_code(entry["name"])):
        return entry
    if entry.keys() - {"name", "label"}:
        raise InputError(f"{entry['name']} takes no options. Set them in that file.")
    return _entry(load_object(entry["name"]))


def _label(entry: Any) -> str:
    if not isinstance(entry, dict):
        name = str(getattr(entry, "__name__", type(entry).__name__))
        return "custom" if name == "CustomPolicy" else name
    if label := entry.get("label"):
        return label if isinstance(label, str) else checks.shown(label)
    if names_code(entry["name"]):
        return str(entry["name"].rpartition(":")[2].strip())
    options = [
        f"{key}={value if isinstance(value, str | float) else checks.shown(value)}"
        for key, value in entry.items()
        if key not in ("name", "label")
    ]
    return " ".join([entry["name"], *options])
