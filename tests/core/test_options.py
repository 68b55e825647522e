"""A message names the keyword in Python, and the flag on the command line."""

import ast
import re
from pathlib import Path

import pytest

import halfseen as hs
from halfseen.core.options import command_line, option


@pytest.mark.parametrize(
    ("arguments", "keyword", "flag"),
    [
        (("missing_rate",), "`missing_rate`", "--missing-rate"),
        (("sep", ";"), "sep=';'", "--sep ';'"),
        (("header", False), "header=False", "--no-header"),
        (("directed", False), "directed=False", "--undirected"),
        (("ignore", ["a", "b c"]), "ignore=['a', 'b c']", "--ignore 'a,b c'"),
        (("types", {"dose": "number"}), "types={'dose': 'number'}", "--type dose=number"),
    ],
)
def test_an_option_is_spelled_as_it_would_be_typed(arguments, keyword, flag):
    assert option(*arguments) == keyword
    with command_line():
        assert option(*arguments) == flag


def test_one_fault_gets_both_spellings(cli):
    with pytest.raises(hs.InputError, match="`jobs` must"), hs.workers(0):
        pass
    assert "--jobs must" in cli("links", "net.csv", "--jobs", 0).err


def test_the_library_spells_no_flag_itself():
    package, found = Path(hs.__file__).parent, []
    for path in package.rglob("*.py"):
        if "cli" in path.relative_to(package).parts or path == package / "core" / "options.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        allowed = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}  # docstrings
        allowed |= {id(n.value) for n in nodes if isinstance(n, ast.keyword) and n.arg == "flag"}
        texts = [n for n in nodes if isinstance(n, ast.Constant) and id(n) not in allowed]
        found += [
            f"{path.name}:{text.lineno}"
            for text in texts
            if re.search(r"(^|[\s(`])--[a-z]{2}", str(text.value))
        ]
    assert found == []


@pytest.mark.parametrize("value", ["3.6", "0.5", "25e-1"])
def test_a_whole_number_option_refuses_a_fraction(cli, value):
    outcome = cli("links", "net.csv", "--top", value)
    assert (outcome.code, f"--top takes a whole number, not {value}" in outcome.err) == (2, True)
