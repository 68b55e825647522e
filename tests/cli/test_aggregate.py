from pathlib import Path

import pytest

HEADER = "date,note,y,low,<b>high</b>"
ROWS = ["2024-01-01,a,1,0,4", "2024-01-02,b,2,1,5", "2024-01-03,c,3,,6", "2024-01-04,d,,3,7"]


def write(rows):
    Path("experts.csv").write_text("\n".join([HEADER, *rows]))


def test_weights_learn_from_earlier_rows(cli):
    write(ROWS)
    rows = cli("aggregate", "experts.csv", "--target", "Y", "--report", "r.html").table
    assert rows.columns == ["row", "forecast", "low", "<b>high</b>"]
    # Row 1 favours `low`. On row 2, `high` gains a regret of 8 against its earlier -4.
    low, high = 4 / (16 + 64), 4 / (80 + 64)
    assert rows["low"].to_list() == pytest.approx([0.5, 1, 0, low / (low + high)])
    assert rows["forecast"][:3].to_list() == [2, 1, 6]
    page = Path("r.html").read_text("utf-8")
    assert "<b>high" not in page and "weight over time" in page


def test_newest_first_with_units_and_a_total_gives_the_same(cli):
    write(ROWS)
    expected = cli("aggregate", "experts.csv", "--target", "y").table.drop("row")
    write([",,MW,MW,MW", *ROWS[::-1], "Total,,6,4,22"])
    assert (
        cli("aggregate", "experts.csv", "--target", "y")
        .table.drop("row")
        .reverse()
        .equals(expected)
    )


def test_a_delay_holds_the_weights_back(cli):
    write(ROWS)
    rows = cli("aggregate", "experts.csv", "--target", "y", "--delay", 2).table
    assert rows["low"].to_list() == [0.5, 0.5, 0, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "row 6: '4x' in column 'low'"),
        (["--experts", "y"], "is the target"),
        (["--ignore", "low", "--quantile", "1"], "between 0 and 1"),
        (["--ignore", "low", "--learning-rate", "1"], "only goes with --rule ewa"),
        (["--ignore", "low,<b>high</b>"], "0 experts"),
    ],
)
def test_bad_input(cli, flags, message):
    write([*ROWS, "2024-01-05,e,5,4x,8"])
    outcome = cli("aggregate", "experts.csv", "--target", "y", *flags)
    assert outcome.code == 2 and message in outcome.err
