"""Every public name: its docstring names each parameter, and its example runs."""

import doctest
import inspect
import warnings

import pytest

import halfseen as hs
from halfseen.core.docstrings import described_parameters

PACKAGES = [hs, hs.bandits, hs.forecast, hs.networks.designs]


def public_names():
    found = {f"tables.{name}": getattr(hs.tables, name) for name in ("read_table", "write_table")}
    found["networks.examples.les_miserables"] = hs.networks.examples.les_miserables
    for package in PACKAGES:
        for name in package.__all__:
            item = getattr(package, name)
            if callable(item) and item not in found.values():
                found[f"{package.__name__}.{name}".removeprefix("halfseen.")] = item
    return found


def our_methods(cls):
    members = inspect.getmembers(cls, inspect.isroutine) if inspect.isclass(cls) else []
    return {
        name: method
        for name, method in members
        if not name.startswith("_") and (getattr(method, "__module__", "") or "").startswith("half")
    }


def undescribed(item):
    if inspect.isclass(item) and issubclass(item, BaseException):
        return []
    described = described_parameters(item)
    return [
        name
        for name in inspect.signature(item).parameters
        if name not in ("self", "cls") and name[0] != "_" and not described.get(name, "").strip()
    ]


NAMES = public_names()


@pytest.mark.parametrize("name", NAMES)
def test_docstring_describes_every_parameter_and_the_result(name):
    item = NAMES[name]
    text = inspect.getdoc(item) or ""
    # Users don't build results, so their fields may stand under Attributes instead.
    is_result = inspect.isclass(item) and "Attributes\n---" in text and "Parameters\n-" not in text
    if is_result:
        fields = [field for field in inspect.signature(item).parameters if field[0] != "_"]
        assert [field for field in fields if field not in text] == []
    else:
        assert undescribed(item) == []
    assert inspect.isclass(item) or "Returns\n---" in text or "Yields\n---" in text
    faults = {
        name: undescribed(method) if inspect.getdoc(method) else "no docstring"
        for name, method in our_methods(item).items()
    }
    assert {name: fault for name, fault in faults.items() if fault} == {}


@pytest.mark.parametrize("name", NAMES)
def test_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    item = NAMES[name]
    assert ">>> " in (item.__doc__ or "")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for documented in [item, *our_methods(item).values()]:
        text = inspect.getdoc(documented) or ""
        with warnings.catch_warnings():
            example = doctest.DocTestParser().get_doctest(text, {"hs": hs}, name, None, None)
            assert runner.run(example).failed == 0
