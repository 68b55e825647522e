"""Any file and any list of policies gives a sound result or an InputError."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halfseen import InputError, bandits

PROBLEMS = [
    "means = [0.1, 0.5]",
    "means = [1, 2]\nfamily = 'exponential'",
    "instance = 'worst-case'",
    "curve = [0, 1]\npool = 40",
    "actions = [[1, 0], [0, 1], [1, 1]]\ntheta = [1, 0]",
    "actions = [[1], [2], [1]]\ntheta = [1]\ngroups = ['a', 'a', 'b']\nbias = 0.5",
    "means = [0.1, 0.5]\ndrift = [0.5, 0.1]",
    "contexts = [[1], [2]]\nlabel = ['a', 'b']",
    "",
]
NAMES = sorted({name for names in bandits.POLICIES.values() for name in names})
KEYS = "Means family sigma actions theta noise groups bias instance size gap delay seed x policy"
KEYS += " drift changes gradual walk label arms delta environment sep"
OPTIONS = "Name label exploration level horizon delta noise ridge caution n_bins n_arms actions x"
OPTIONS += " epsilon decay pulls gamma window index alpha"
ATOMS = "0 1 2 -1 0.5 1e-100 1e100 1e300 nan inf true 2020-01-01 '' 'gaussian' 'gap' '1,2' 'é'"


def tables(keys, values):
    pairs = st.dictionaries(st.sampled_from(keys.split()), values, max_size=2)
    return pairs.map(lambda table: [f"{key} = {value}" for key, value in table.items()])


values = st.recursive(
    st.sampled_from([*ATOMS.split(), "9" * 400]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | tables(OPTIONS, inner).map(lambda pairs: f"{{{', '.join(pairs)}}}")
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "s.toml"

    def run(content):
        path.write_bytes(content)
        with suppress(InputError):
            result = bandits.run_spec(bandits.read_spec(path) | {"horizon": 30, "runs": 2})
            for regrets in result.regrets.values():
                assert np.isfinite(regrets).all() and regrets.min() >= 0

    return run


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(PROBLEMS), tables(KEYS, values), st.binary(max_size=2) | st.just(b""))
def test_any_keys(check, problem, lines, junk):
    kept = [old for old in problem.split("\n") if old[:4] not in {x[:4].lower() for x in lines}]
    check("\n".join([*kept, *lines, ""]).encode() + junk)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(PROBLEMS), st.sampled_from(NAMES), tables(OPTIONS, values))
def test_any_options_of_a_policy(check, problem, name, options):
    check("\n".join([problem, "[[policies]]", f"name = '{name}'", *options]).encode())


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*bandits.POLICIES["arms"], ",", " , "]) | st.text(max_size=2)))
def test_any_text_for_the_policies(parts):
    names = [name for name in "".join(parts).split(",") if name.strip()]
    with suppress(InputError):
        result = bandits.run_simulation(bandits.Bernoulli([0.5]), "".join(parts), 3, 1)
        assert len(result.regrets) == len(names)
