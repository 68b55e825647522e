import json
from pathlib import Path

import numpy as np
import pytest

import halfseen as hs
from halfseen.bandits.pool.picking import plan_pick

CURVE = "id,x,x2\n11,-1,1\n12,-0.5,0.25\n13,0,0\n14,0.5,0.25\n15,1,1\n"
GROUPS = "x,Group,gap\n1,a,0.1\n1,B,0.4\n-1,b,2\n"


def design(cli, text, *flags):
    Path("a.csv").write_text(text, encoding="utf-8")
    return cli("design", "a.csv", *flags)


def test_a_g_design_with_whole_samples_labels_and_a_report(cli):
    flags = "--intercept", "--samples", 9, "--summary", "s.json", "--report", "r.html"
    table = design(cli, CURVE.replace("11,", "<b>,"), *flags).table
    summary, page = json.loads(Path("s.json").read_text()), Path("r.html").read_text()
    assert table.columns == ["row", "weight", "samples", "id"]
    assert table["row"].to_list() == [1, 2, 3, 4, 5]
    assert table["weight"].to_list() == pytest.approx([1 / 3, 0, 1 / 3, 0, 1 / 3], abs=1e-5)
    assert table["samples"].to_list() == [3, 0, 3, 0, 3]
    assert [summary["value"], summary["efficiency"]] == pytest.approx([3, 1])
    assert page.count("<svg") == 3 and "&lt;b&gt;" in page


@pytest.mark.parametrize("target", [[], ["--target", "X2"], ["--c", "0,0,-1"], ["--c", "x2=2"]])
def test_ways_to_name_the_target(cli, target):
    table = design(cli, CURVE, "--kind", "c", "--intercept", *target).table
    assert table["weight"].to_list() == pytest.approx([0.25, 0, 0.5, 0, 0.25])


def test_a_delta_design_for_the_bias_leans_on_the_cheaper_action(cli):
    table = design(cli, GROUPS, "--kind", "delta", "--report", "r.html").table
    assert table["weight"].to_list() == pytest.approx([2 / 3, 1 / 3, 0])
    floored = design(cli, GROUPS, "--kind", "delta", "--min-gap", 0.4).table
    assert floored["weight"].to_list() == pytest.approx([0.5, 0.5, 0])


def test_a_spreadsheet_export_reads_like_a_clean_file(cli):
    messy = "Candidates\n\n" + CURVE.replace(",", ";").replace(".", ",").upper()
    assert design(cli, messy).table["weight"].equals(design(cli, CURVE).table["weight"])


def test_every_level_of_a_category_is_sampled(cli):
    table = design(cli, "colour\nred\nRed.\nblue\nécru\ne\u0301cru\n").table
    shares = table["weight"].to_numpy()
    assert [shares[:2].sum(), shares[2], shares[3:].sum()] == pytest.approx([1 / 3] * 3)


def test_features_short_of_rank_are_designed_in_their_span(cli):
    outcome = design(cli, "a,b\n1,2\n3,6\n")
    assert outcome.table["weight"].to_list() == [0, 1] and "span 1 dimensions" in outcome.err


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("x,y\n1,2\n3,\n4,5\n", [], "row 3: column 'y' is blank"),
        ("x,y\n1,2\n3,4o\n4,5\n", [], "row 3: '4o' in column 'y' is not a number"),
        ("0,1\n1,0\n1,1\n", [], "--no-header"),
        ("n,x\na,1\nb,2\nTotal,3\n", [], "row 4 says 'Total'"),
        ("x,y\n", [], "no candidates"),
        ("name\na\nb\n", [], "no column of numbers"),
        (CURVE, ["--kind", "d"], "one of g, c, delta"),
        (CURVE, ["--kind", "delta"], "no column 'gap'"),
        (CURVE, ["--kind", "c", "--target", "z"], "'z' is none of"),
        (CURVE, ["--kind", "c", "--target", "1,2,3"], "one number for each"),
        (CURVE, ["--target", "x"], "has no target"),
        (CURVE, ["--samples", 1], "at least 2 samples"),
        (GROUPS.replace("0.4", "-1"), ["--kind", "delta"], "row 3: the gap is -1"),
        ("x,group\n1,a\n-1,b\n", ["--kind", "c"], "linear function of the features"),
    ],
)
def test_bad_input_is_named_with_the_cause(cli, text, flags, message):
    outcome = design(cli, text, *flags)
    assert outcome.code == 2 and message in outcome.err


def test_design_and_pick_agree_on_what_names_a_row():
    rng = np.random.default_rng(0)
    table = {
        "label": [f"item {row % 590}" for row in range(600)],
        "lot": [f"{row * 7:05}" for row in range(600)],
        "sampleId": rng.choice(10**6, 600, replace=False),
        "weight": rng.normal(size=600),
        "kind": rng.choice(["a", "b"], 600),
    }
    found = hs.bandits.design_table(table).candidates
    left_out = plan_pick(table | {"y": [None] * 600}, "y", 1).columns.left_out
    assert [label.name for label in found.labels] == list(left_out) == ["label", "lot", "sampleId"]
    assert found.names == ["weight", "kind=a", "kind=b"]
    assert hs.bandits.design_table(table, ignore="kind,lot").candidates.names == ["weight"]


def test_a_short_column_of_levels_is_a_feature_whatever_its_name():
    table = {"carbon number": [1, 2, 3, 4], "dose": [0, 1, 2, 3]}
    assert hs.bandits.design_table(table).candidates.names == list(table)


def test_the_report_gives_settings_in_full(cli):
    design(cli, "heat\n101.25\n50\n", "--report", "r.html")
    assert ">101.25<" in Path("r.html").read_text()


def test_a_column_named_intercept_does_not_replace_the_constant(cli):
    table = design(cli, "intercept\n1\n2\n3\n", "--intercept").table
    assert table["weight"].to_list() == pytest.approx([0.5, 0, 0.5])


def test_genotypes_and_codes_are_categories_of_their_own():
    table = {"gene": ["AA", "Aa", "aa"] * 4, "lot": ["007", "012"] * 6}
    names = hs.bandits.design_table(table).summary["features"]
    assert names == ["gene=AA", "gene=Aa", "gene=aa", "lot=012"]
