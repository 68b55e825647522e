"""How `pick` reads a sheet: outcomes, pending rows, columns and limits."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import halfseen as hs
from halfseen.bandits.pool.picking import plan_pick

N = 400
X = np.random.default_rng(0).random(N)
HIT = X > 0.7


def sheet(yes="1", no="0", blank=None, **columns):
    outcome = [(yes if hit else no) if row < 100 else blank for row, hit in enumerate(HIT)]
    return pl.DataFrame({"x": X, **columns, "y": outcome})


def choice(table, **options):
    return hs.pick(table, "y", 12, **options).select("row", "estimate")


@pytest.mark.parametrize(
    "spelling",
    [
        ("Yes", "NO", ""),
        ("TRUE", "false", "NA"),
        (" y", "n ", None),
        ("hit", "miss", "?"),
        ("Active", "inactive", None),
        ("+", "-", None),
        ("1.0", "0.0", "-"),
        (True, False, None),
        (1.0, 0.0, float("nan")),
    ],
)
def test_every_spelling_of_an_outcome_gives_the_same_batch(spelling):
    assert choice(sheet(*spelling)).equals(choice(sheet()))


def test_pandas_with_mixed_cells():
    frame = pd.DataFrame({"x": X, "y": [*map(int, HIT[:100]), "pending", *[np.nan] * (N - 101)]})
    plan = plan_pick(frame, "Y", 5)
    assert (plan.summary()["tried"], plan.summary()["pending"]) == (100, 1)
    assert plan.table["x"].to_list() == X[plan.table["row"] - 1].tolist()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["yes", "no", "maybe", None], "row 3: 'maybe'"),
        (["1.5", "~100", "2", None], "row 2: '~100'"),
        (["yes", "no", "7", None], "row 3: '7'"),
        (["-", "-", None, None], "may mean a miss or not tried"),
        ([1.0, float("inf"), None, None], "row 2"),
        ([1.0, 1e200, None, None], "row 2"),
        (["1", "0", "pending", "1"], "no untried row"),
    ],
)
def test_bad_outcomes_are_refused(cells, message):
    with pytest.raises(hs.InputError, match=message):
        hs.pick({"x": [0.1, 0.2, 0.3, 0.4], "y": cells}, "y", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": 0}, "batch"),
        ({"batch": 2.5}, "batch"),
        ({"budget": 100}, "budget of 100 is spent"),
        ({"outcome": "z"}, "no column 'z'"),
        ({"ignore": "x,w"}, "no column 'w'"),
        ({"policy": "best"}, "auto, ucbf"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.pick(sheet(), **{"outcome": "y", "batch": 5, **options})


@pytest.mark.parametrize("policy", ["auto", "ucbf"])
def test_pending_rows_are_not_picked_and_count_against_the_budget(policy):
    table = sheet()
    first = choice(table, policy=policy)["row"]
    table = table.with_columns(table["y"].scatter(first - 1, "Pending"))
    second = choice(table, budget=120, policy=policy)["row"]
    assert len(second) == 8
    assert second.min() > 100
    assert not set(first) & set(second)


def test_identifiers_and_afterthoughts_change_nothing():
    rng = np.random.default_rng(1)
    extras = {
        "name": [f"compound {row}" for row in range(N)],
        "sampleId": rng.choice(10**6, N, replace=False),
        "position": np.arange(1, N + 1),
        "shuffled": 5000 + rng.permutation(N),
        "notes": ["good" if hit and row < 100 else None for row, hit in enumerate(HIT)],
        "site": ["Lyon"] * N,
    }
    plan = plan_pick(sheet(**extras), "y", 12)
    assert set(plan.columns.left_out) == set(extras)
    assert plan.table.select("row", "estimate").equals(choice(sheet()))
    assert plan.table.columns == ["row", "estimate", "low", "high", "x", *extras, "y"]
    assert "position" in plan_pick(sheet(**extras), "y", 1, use="position").columns.used


def test_features_that_resemble_identifiers_are_kept():
    rng = np.random.default_rng(2)
    table = sheet(
        income=rng.choice(10**6, N, replace=False),
        acid=rng.choice(10**6, N, replace=False),
        supplier_id=rng.integers(5, size=N),
    )
    used = plan_pick(table, "y", 1).columns.used
    assert list(used) == ["x", "income", "acid", "supplier_id"]
    assert isinstance(used["supplier_id"], pl.Series)
    doses = sheet().with_columns(x=np.arange(1, N + 1))
    assert list(plan_pick(doses, "y", 1).columns.used) == ["x"]


def test_a_column_means_the_same_however_it_is_typed():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(int(900 * x)) for x in X]
    kinds = np.where(HIT, "steel", "wood")
    clean = sheet(day=days, kind=kinds, size=np.where(np.arange(N) == 7, np.nan, X.round(3)))
    typed = sheet(
        day=[day.strftime("%d/%m/%Y") for day in days],
        kind=[kind.upper() if row % 3 else kind for row, kind in enumerate(kinds)],
        size=["n.d." if row == 7 else f"{x:.3f}".replace(".", ",") for row, x in enumerate(X)],
    )
    assert choice(typed)["row"].equals(choice(clean)["row"])


def test_column_order_and_unicode_forms_change_nothing():
    plain = sheet(kind=np.where(HIT, "café", "thé"))
    mixed = [["cafe\u0301", "Café."][row % 2] if hit else "thé" for row, hit in enumerate(HIT)]
    assert choice(sheet(kind=mixed).select("y", "kind", "x")).equals(choice(plain))


@pytest.mark.parametrize("unit", ["mg", "-"])
def test_a_row_of_units_is_refused(unit):
    units = pl.DataFrame({"x": [unit], "z": [unit], "y": [None]}).cast(pl.String)
    with pytest.raises(hs.InputError, match="row 1 has words"):
        choice(pl.concat([units, sheet(z=X[::-1]).cast(pl.String)]))


def test_a_row_of_totals_is_refused():
    with pytest.raises(hs.InputError, match="row 400 says 'Total'"):
        choice(sheet(name=[*map(hex, range(N - 1)), "Total"]))
    assert len(choice(sheet(cover=["part", "total"] * 200))) == 12


def test_genotypes_keep_their_letter_case():
    used = plan_pick(sheet(genotype=["AA", "Aa", "aa", "AA"] * 100), "y", 1).columns.used
    assert used["genotype"].n_unique() == 3


def test_own_columns_named_like_the_results_are_kept():
    result = hs.pick(sheet(row=np.arange(N) + 900, estimate=X), "y", 3)
    assert (result["row_in_table"] - result["row"] == 899).all()
    assert result["estimate_in_table"].to_list() == result["x"].to_list()


@pytest.mark.parametrize("seed", range(40))
def test_any_small_sheet_gives_distinct_untried_rows(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 2, 3, 7, 40]))
    makers = [
        lambda: rng.normal(size=n) * 10.0 ** rng.integers(-200, 200),
        lambda: np.where(rng.random(n) < 0.6, np.nan, rng.integers(2, size=n)),
        lambda: rng.choice(["a", "b", ""], n),
        lambda: np.where(rng.random(n) < 0.3, np.inf, 1.0),
        lambda: [None] * n,
    ]
    table = {f"c{k}": makers[rng.integers(5)]() for k in range(rng.integers(4))}
    y = [rng.integers(2, size=n), rng.normal(size=n), np.exp(9 * rng.normal(size=n)), np.ones(n)]
    table["y"] = np.where(rng.random(n) < rng.random(), np.nan, y[seed % 4])
    table["y"][0] = np.nan
    plan = plan_pick(table, "y", 5, minimize=seed % 3 == 0)
    rows, untried = plan.table["row"] - 1, np.isnan(table["y"])
    assert rows.n_unique() == len(rows) == min(5, untried.sum())
    assert untried[rows].all()
    assert untried.all() or np.isfinite(plan.summary()["expected"])


def test_dates_and_sorted_measurements_are_not_identifiers():
    rng = np.random.default_rng(3)
    table = sheet(
        day=[datetime.date(2020, 1, 1) + datetime.timedelta(row) for row in range(N)],
        price=np.sort(rng.choice(10**7, N, replace=False)),
        dose=5 * np.arange(N),
        filtered=rng.choice(3 * N, N, replace=False),
    )
    assert plan_pick(table, "y", 1).columns.left_out == {"filtered": "an identifier"}


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["007", "7", "1e5", "100000"], 4),
        (["m", "M", "f", "F"], 2),
        (["Li", "Na", "K", None], 4),
        (["Co", "CO", "steel", "Steel"], 3),
    ],
)
def test_what_counts_as_one_category(cells, levels):
    assert plan_pick(sheet(kind=cells * 100), "y", 1).columns.used["kind"].n_unique() == levels


def test_numbers_with_a_unit_and_with_thousands_points(tmp_path):
    grams = np.random.default_rng(4).integers(900, 5000, N)
    typed = sheet(mass=[f"{g:,}".replace(",", ".") for g in grams], dose=[f"{g} mg" for g in grams])
    typed.write_csv(tmp_path / "t.csv", separator=";", decimal_comma=True)
    used = plan_pick(tmp_path / "t.csv", "y", 1).columns.used
    assert used["mass"].tolist() == used["dose"].tolist() == grams.tolist()


def test_pandas_column_labels_serve_as_options():
    frame = pd.DataFrame(np.c_[X, X[::-1], X**2, np.where(np.arange(N) < 100, HIT, np.nan)])
    assert list(plan_pick(frame, 3, 1, ignore=frame.columns[1:3]).columns.used) == ["0"]


def filled_in(table):
    """A batch with half of its outcomes, and the table with the same written into it."""
    batch = hs.pick(table, "y", 12)
    outcomes = ["yes", "no"] * 3 + [None] * 6
    marks = [outcome or "pending" for outcome in outcomes]
    marked = table.with_columns(table["y"].clone().scatter(batch["row"] - 1, marks))
    return batch.with_columns(y=pl.Series(outcomes)), marked


def test_outcomes_in_a_batch_count_as_if_written_in_the_table():
    table = sheet(name=[f"SEPT{row}" for row in range(N)])
    batch, marked = filled_in(table)
    resaved = batch.with_columns(pl.col("x").round(6), name=pl.lit("2-Sep")).reverse()
    assert choice(table, results=resaved).equals(choice(marked))
    assert choice(marked, results=[batch[:4], batch]).equals(choice(marked))


def test_results_that_do_not_fit_the_table_are_refused():
    table = sheet(z=X**2)
    batch, marked = filled_in(table)
    with pytest.raises(hs.InputError, match="differ in 'x', 'z'"):
        choice(table.sort("x"), results=batch)
    with pytest.raises(hs.InputError, match=r"row 2: the outcome is 1, but .* already has 0"):
        choice(marked, results=batch.with_columns(y=pl.lit("yes")))
    with pytest.raises(hs.InputError, match="'row' must be the number"):
        choice(table[:100], results=batch)
    with pytest.raises(hs.InputError, match="give it to `results`"):
        choice(batch.with_columns(y=1))


def test_a_batch_pasted_under_the_table_is_not_picked_again():
    table = sheet()
    pasted = pl.concat([table, filled_in(table)[0][:6]], how="diagonal")
    with pytest.raises(hs.InputError, match="copies of untried rows"):
        choice(pasted)
    assert len(choice(sheet().with_columns(pl.col("x").round(1)).reverse())) == 12
