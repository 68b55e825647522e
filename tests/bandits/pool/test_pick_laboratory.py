"""A laboratory's candidates and outcomes: sequences, molecules, factors, failures and bounds."""

import itertools
import pickle

import numpy as np
import polars as pl
import pytest

import halfseen as hs
from halfseen.bandits.pool.sheet import structures

X, Z = np.random.default_rng(0).random((2, 500))
Y = 50 - 100 * (X - 0.6) ** 2 - 40 * (Z - 0.4) ** 2


def cells(known, **marked):
    """The first outcomes as text, with a word in the rows that a mask selects."""
    text = np.array([f"{value:.3f}" if row < known else None for row, value in enumerate(Y)])
    for word, mask in marked.items():
        text[mask] = word
    return {"x": X, "z": Z, "y": text.tolist()}


def chosen(table, *arguments, **options):
    return hs.pick(table, "y", *arguments, **options).select("row", "estimate", "low", "high")


def with_first(table, y, known):
    return table | {"y": np.where(np.arange(len(y)) < known, y, np.nan)}


@pytest.mark.parametrize("policy", ["auto", "ucbf"])
def test_a_skipped_row_is_never_picked_and_spends_nothing(policy):
    skipped = (np.arange(500) >= 20) & (X > 0.3)
    batch = hs.pick(cells(20, Skip=skipped), "y", 30, 45, policy=policy)
    assert len(batch) == 25 and batch["x"].max() <= 0.3
    assert (batch.summary["skipped"], batch.summary["tried"]) == (skipped.sum(), 20)


@pytest.mark.parametrize("goal", ["best", "total"])
def test_a_failed_run_spends_a_try_and_teaches_what_to_avoid(goal):
    failed = (np.arange(500) < 60) & (X > 0.5)
    batch = hs.pick(cells(60, FAILED=failed), "y", 10, 68, goal=goal)
    assert len(batch) == 8 and batch["x"].max() < 0.5
    assert batch.summary["failed"] == failed.sum()
    assert batch.summary["best"] == Y[:60][~failed[:60]].max().round(3)


def test_nothing_but_failures_sends_the_search_elsewhere():
    batch = hs.pick(cells(0, failed=X < 0.3), "y", 5)
    assert batch["x"].min() > 0.35 and batch["estimate"].null_count() == 5


@pytest.mark.parametrize("count", [1, 19, 45])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_penalty_counts_as_the_worst_ordinary_outcome(count, sign):
    batches = []
    for value in (-999, Y[count:60].min()):
        y = sign * np.where(np.arange(500) < count, value, Y)
        batches.append(chosen(with_first({"x": X, "z": Z}, y, 60), 10, 70, minimize=sign < 0))
    assert batches[0].equals(batches[1])


def test_yields_of_zero_are_no_penalty():
    y = np.where(X < 0.5, 0, 90 + Z)
    assert chosen(with_first({"x": X, "z": Z}, y, 60), 440)["estimate"].min() < 10


@pytest.mark.parametrize(("sign", "bound"), [(1, ">44"), (-1, "≤ -44")])
def test_a_bound_says_that_the_outcome_lies_beyond_it(sign, bound):
    def peak(word):
        text = [word if y > 44 else str(sign * y) for y in Y[:60]] + [None] * 440
        batch = hs.pick({"x": X, "z": Z, "y": text}, "y", 5, 65, minimize=sign < 0)
        return sign * batch["estimate"].mean()

    assert peak(str(sign * 44)) + 0.5 < peak(bound) < 53


def test_a_bound_on_many_rows_is_no_penalty():
    text = [">10000" if x < 0.6 else f"{10 + 100 * z:.1f}" for x, z in zip(X, Z, strict=True)]
    batch = chosen({"x": X, "z": Z, "y": text[:60] + [None] * 440}, 440, minimize=True)
    assert batch["estimate"].max() > 5000


def test_marks_come_back_in_results():
    table = cells(20)
    batch = hs.pick(table, "y", 4).with_columns(y=pl.Series(["failed", "skip", ">60", None]))
    summary = hs.pick(table, "y", 4, results=batch).summary
    assert [summary[key] for key in ("tried", "failed", "skipped", "pending")] == [22, 1, 1, 1]
    with pytest.raises(hs.InputError, match=r"is 3, but .* already has failed"):
        hs.pick(table, "y", 4, results=[batch, batch.with_columns(y=3)])


def test_repeats_tell_the_noise():
    rows = np.r_[np.repeat(np.arange(30), 3), np.arange(30, 500)]
    y = Y[rows] + 2 * np.random.default_rng(1).normal(size=len(rows))
    batch = hs.pick(with_first({"x": X[rows], "z": Z[rows]}, y, 90), "y", 5)
    assert batch.summary["noise"] == pytest.approx(
        np.sqrt(y[:90].reshape(30, 3).var(1, ddof=1).mean())
    )
    assert (batch["high"] - batch["low"]).mean() == pytest.approx(2 * 1.645 * 2, rel=0.35)


def test_sequences_are_learned_by_position():
    letters = np.random.default_rng(0).choice([*"ACDEFGHIKLMNPQRSTVWY"], (4000, 4))
    y = 1.0 * np.isin(letters[:, 1], [*"FWY"]) + 2.0 * np.isin(letters[:, 3], [*"DE"])
    table = with_first({"variant": ["".join(row) for row in letters]}, y, 100)
    batch = hs.pick(table, "y", 20, 120)
    assert y[batch["row"] - 1].mean() > 2.7
    assert pickle.loads(pickle.dumps(batch)).summary == batch.summary
    assert batch.summary["good_levels"]["variant, position 4"] in "DE"


@pytest.mark.parametrize("lengths", [(24, 25), (15, 35)])
def test_a_motif_is_found_wherever_it_stands(lengths):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice([*"acgt"], rng.integers(*lengths))) for _ in range(1500)]
    y = np.array(["gatc" in text for text in texts]) + 0.1 * rng.normal(size=1500)
    assert y[chosen(with_first({"dna": texts}, y, 150), 20, 170)["row"] - 1].mean() > 0.8


def molecules():
    ends = ["C", "CC", "CCC", "OC", "N", "F", "Cl", "Br", "C(=O)O", "C#N", "S(=O)(=O)N", "C(F)(F)F"]
    cores = ["c1ccc({})cc1{}", "C1CCC({})CC1{}", "c1cnc({})cc1{}"]
    texts = [core.format(*pair) for core in cores for pair in itertools.product(ends, ends)]
    return np.random.default_rng(0).permutation(texts).tolist()


def test_molecules_are_learned_by_their_substructures():
    pytest.importorskip("rdkit")
    texts = molecules()
    y = np.array([("C#N" in text) + ("cnc" in text) for text in texts], float)
    assert y[chosen(with_first({"compound": texts}, y, 60), 10, 70)["row"] - 1].mean() > 1.8


def test_a_smiles_that_does_not_parse_is_refused_with_its_row():
    pytest.importorskip("rdkit")
    texts = molecules()
    texts[7], y = "c1ccc(C", [None] * len(texts)
    with pytest.raises(hs.InputError, match=r"row 8: 'c1ccc\(C' .* 'skip'"):
        chosen({"compound": texts, "y": y}, 3)
    y[7] = "skip"
    assert len(chosen({"compound": texts, "y": y}, 3)) == 3
    with pytest.warns(hs.InputWarning, match="row 2: 'none'"):
        chosen({"ligand_smiles": ["CCP", "none", "CP(C)C"] * 5, "y": [None] * 15}, 3)


def test_without_rdkit_molecules_are_not_picked_at_random(monkeypatch):
    monkeypatch.setattr(structures, "find_spec", lambda name: None)
    with pytest.raises(hs.InputError, match=r"halfseen\[chem\]"):
        chosen({"compound": molecules(), "y": [None] * 432}, 3)


@pytest.mark.parametrize("names", ["C{}", "CO{}N", "sample {}", "Co(NO3){}"])
def test_other_names_are_neither_molecules_nor_sequences(names):
    pytest.importorskip("rdkit")
    table = cells(20) | {"name": [names.format(row) for row in range(500)]}
    assert hs.pick(table, "y", 1).summary["left_out"] == {"name": "an identifier"}


@pytest.mark.parametrize(
    "text",
    [
        "solvent,heat,dose\nwater,20..80 step 30,0.1\nDMF,NA,0.3\n",
        'Factor,Levels\nsolvent,"water, DMF"\nheat,20 to 80 by 30\ndose,0.1|0.3\n',
        "name;values;min;max;step\nsolvent;water, DMF;;;\nheat;;20;80;30\ndose;;0,1;0,3;0,2\n",
        "factor;level\nsolvent;water, DMF\nheat;20..80 step 30\ndose;0,1\ndose;0,3\n",
        "factor,level\nsolvent,water\nsolvent,DMF\nheat,20\nheat,50\nheat,80\ndose,0.1\ndose,0.3\n",
    ],
)
def test_every_layout_of_factors_gives_the_same_candidates(tmp_path, text):
    (tmp_path / "f.csv").write_text(text)
    expected = list(itertools.product(["water", "DMF"], [20, 50, 80], [0.1, 0.3]))
    assert hs.expand_factors(tmp_path / "f.csv").rows() == expected


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (["1..1000 step 1"] * 3, "row 3: with the 1,000 levels of 'c'.* Take larger steps"),
        (["0..1 step 1e-30", "x", "y"], "row 1: .* limit of 20,000,000"),
        (["1,2", "9..1", "y"], "row 2: the range '9..1' must rise"),
        (["1,2", None, "y"], "row 2: 'b' has no level"),
    ],
)
def test_bad_factors_are_refused_with_their_row(levels, message):
    with pytest.raises(hs.InputError, match=message):
        hs.pick({"factor": [*"abc"], "levels": levels}, "y", 1, factors=True)


def test_runs_are_matched_to_factors_by_their_levels():
    factors = {"solvent": ["water", "DMF"], "heat": "20..80 step 30"}
    runs = {"Heat": [50, 50, 62.5, 20], "solvent": ["dmf", "DMF", "water", "water"]}
    batch = hs.pick(factors, "y", 9, factors=True, results=runs | {"y": ["7", "9", "1", None]})
    assert sorted(batch["solvent", "heat"].rows()) == [
        ("DMF", 20),
        ("DMF", 80),
        ("water", 50),
        ("water", 80),
    ]
    summary = batch.summary
    assert (summary["tried"], summary["pending"], summary["best"]) == (3, 1, 9)
    assert summary["noise"] == pytest.approx(np.sqrt(2))


def short(**columns):
    """Ten rows, of which the first have these cells."""
    padded = {name: [*given, *[None] * (10 - len(given))] for name, given in columns.items()}
    return {"x": np.arange(10) / 2} | padded


def test_a_requirement_in_per_cent_holds_for_results_too():
    table = short(y=[], purity=[])
    batch = hs.pick(table, "y", 2).with_columns(
        y=pl.Series([1.5, 2]), purity=pl.Series(["97%", "9%"])
    )
    assert hs.pick(table, "y", 1, require="purity>=95", results=batch).summary["best"] == 1.5


def test_a_bound_on_the_bad_side_is_neither_best_nor_acceptable():
    table = short(y=[">10", "25", "40"])
    assert hs.pick(table, "y", 1, minimize=True).summary["best"] == 25
    assert hs.pick(table, "y", 1, require="y<=50").summary["acceptable"] == 2


def test_a_gross_breach_of_a_requirement_is_learned_as_one():
    table = short(y=[9.0, 3, 2, 1], impurity=[5, 0.3, 0.2, 0.1])
    table["x"][4] = 0.01
    batch = hs.pick(table, "y", 6, require="impurity<=0.5")
    assert batch.filter(pl.col("row") == 5)["estimate_impurity"][0] > 0.5


def test_failures_add_nothing_and_teach_beside_one_success():
    batch = hs.pick(short(y=["80", "failed", "failed", "failed"]), "y", 6)
    assert batch.summary["found"] == 80 and batch["estimate"].max() < 60


def test_a_run_in_two_files_counts_once_whatever_its_factors_are_called():
    factors = {"row": [*"ABC"], "low": [1, 2, 3]}
    blank = hs.pick(factors, "y", 4, factors=True)
    done = blank.with_columns(y=pl.Series([1.5, 2, 3, 4]))
    summary = hs.pick(factors, "y", 1, factors=True, results=[blank, done, done]).summary
    assert (summary["rows"], summary["tried"], summary["pending"]) == (9, 4, 0)


def test_a_comma_in_a_level_is_not_guessed():
    with pytest.raises(hs.InputError, match="thousands or decimals"):
        hs.expand_factors({"rpm": "500; 1,000; 2,000"})
