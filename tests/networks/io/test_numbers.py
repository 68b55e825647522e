"""Files of nothing but numbers, in which a name, a weight and a count look alike."""

import numpy as np
import pytest
from networks_support import as_sets

import halfseen as hs

pytestmark = pytest.mark.filterwarnings("ignore::halfseen.InputWarning")


@pytest.fixture
def read(tmp_path):
    def reading(rows, nodes=None, **options):
        lines = rows.split("/") if isinstance(rows, str) else (" ".join(map(str, r)) for r in rows)
        (tmp_path / "net").write_text("\n".join(lines))
        if nodes:
            (path := tmp_path / "nodes.csv").write_text(nodes.replace("/", "\n"))
            options["nodes"] = path
        return hs.read_graph(tmp_path / "net", **options)

    return reading


def pairs(text):
    return set(map(frozenset, text.split()))


@pytest.mark.parametrize(
    ("rows", "links"),
    [
        ("0 0 0/1 0 0/3 0 0", "01 02"),  # matrices
        ("0 6 2/6 0 0/2 0 0", "01 02"),
        ("0 1 2/0 3 7/3 0 5/7 5 0", "01 02 12"),
        ("0,0,3,7/1,3,0,5/2,7,5,0", "01 02 12"),
        ("1,3/2,4/3,1,4/4,2,3", "13 24 34"),  # neighbours
        ("1E+00 2 5/1E+00 3 4/2E+00 4 2/3E+00 5 2/3E+00 4 1/4E+00 5 1", "12 13 24 35 34 45"),
        ("3 2 1/3 4 1/1 3 1", "23 34 13"),  # weighted pairs
        ("1 3 1/1 7 5/1 9 1/2 6 2/2 5 4/3 8 1/3 5 4/4 5 1", "13 17 19 26 25 38 35 45"),
    ],
)
def test_small_files_with_one_reading(read, rows, links):
    assert as_sets(read(rows))[0] == pairs(links)


@pytest.mark.parametrize(
    ("rows", "message", "option", "links"),
    [
        ("3 2/3 4/1 3", "header=False", {"header": False}, "23 34 13"),
        ("3 2/3 4/1 3", "header=True", {"header": True}, "34 13"),
        ("6,3,7/3,4,5/7,5,2", "format='matrix'", {"format": "matrix"}, "01 02 12"),
        ("0 1 2 3/1 0 1 3/2 1 0 0/3 3 0 0", "header=True", {"header": True}, "12 13"),
        ("1 3 2/2 3 4/3 1 3", "source=2 target=3", {"source": 2, "target": 3}, "23 34 13"),
    ],
)
def test_small_files_with_two_readings(read, rows, message, option, links):
    with pytest.raises(hs.InputError, match=message):
        read(rows)
    assert as_sets(read(rows, **option))[0] == pairs(links)


@pytest.mark.parametrize("seed", range(3))
def test_users_and_items_with_gaps_in_their_numbers(read, seed):
    rng = np.random.default_rng(seed)
    users, items = (rng.choice(4 * n, n, replace=False) for n in (100, 160))
    rows = np.column_stack([rng.choice(users, 400), rng.choice(items, 400)])
    with pytest.raises(hs.InputError, match="bipartite=True"):
        read(rows)
    assert read(rows, bipartite=True).n_nodes == len({*rows[:, 0]}) + len({*rows[:, 1]})
    sparse = rng.choice(items, (150, 2))  # one kind of node, many of them in one column alone
    assert read(sparse).n_nodes == len(np.unique(sparse))
    assert read([(node, rng.integers(50)) for node in range(200)]).n_nodes == 200


def test_an_index_beside_a_permutation_of_it(read):
    ring, rows = "0 1/1 2/2 3/0 3", "/0,2,10/1,0,20/2,3,30/3,1,40"

    def ages(titles):
        return read(ring, nodes=titles + rows).covariates.numbers["age"].tolist()

    assert ages("node,rank,age") == ages("user,rank,age") == [10, 20, 30, 40]
    assert ages(",id,age") == ages("n,node,age") == [20, 40, 10, 30]
    for titles in (",rank,age", "index,user,age"):
        with pytest.raises(hs.InputError, match="title `node`"):
            ages(titles)


def test_the_decimal_option_settles_a_node_table_that_shows_no_mark(read):
    def masses(rows, **options):
        graph = read("1 2/2 3", nodes=f"mass\tnode/{rows}", **options)
        return graph.covariates.numbers["mass"].tolist()

    with pytest.raises(hs.InputError, match="decimal=','"):
        masses("3.212\t1/45\t2/970\t3")
    assert masses("3.212\t1/45\t2/970\t3", decimal=",") == [3212, 45, 970]
    assert masses("3.212\t1/4.5\t2/970\t3", decimal=",") == pytest.approx([3.212, 4.5, 970])
