import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import halfseen as hs
from halfseen.tables import read_table, write_table

PICK = ("pick", "sheet.csv", "--outcome", "hit", "--batch", 10)


def write_sheet(known, separator=","):
    rng = np.random.default_rng(0)
    x = rng.random(300).round(4)
    hits = [
        ("yes" if value > 0.7 else "no") if row < known else None for row, value in enumerate(x)
    ]
    columns = {"code": [f"{row:05}" for row in range(300)], "<b>x</b>": x, "cost": x[::-1]}
    frame = pl.DataFrame({**columns, "kind": rng.choice(["=a", "b"], 300), "hit": hits})
    frame.write_csv("sheet.csv", separator=separator)
    return frame


@pytest.mark.parametrize("separator", [",", ";"])
def test_the_command_gives_pythons_batch_with_cells_as_typed(cli, separator):
    frame = write_sheet(80, separator)
    run = cli(*PICK, "--budget", 150, "--ignore", "Cost,kind", "--seed", 4)
    expected = hs.pick(frame, "hit", 10, 150, ignore=["cost", "kind"], random_state=4)
    assert run.table["row"].equals(expected["row"])
    assert all(f",{code}," in run.out for code in expected["code"])
    assert "identifier: 'code'" in run.err


@pytest.mark.parametrize("known", [0, 80])
def test_report_and_summary(cli, known):
    frame = write_sheet(known)
    assert cli(*PICK, "--report", "r.html", "--summary", "s.json", "-o", "next.csv").code == 0
    summary, page = json.loads(Path("s.json").read_text()), Path("r.html").read_text()
    assert summary["tried"] == known
    assert summary.get("found", 0) == (frame["hit"].cast(pl.String) == "yes").sum()
    assert ("hits so far" in page) == bool(known)
    assert "<b>x</b>" not in page


def test_replay(cli):
    write_sheet(300)
    curve = cli(*PICK, "--replay", "--budget", 60, "--report", "r.html").table
    assert curve["tried"].to_list() == [10, 20, 30, 40, 50, 60]
    assert curve["found"][-1] > 2 * curve["random"][-1]
    assert "<svg" in Path("r.html").read_text()


def test_the_sheet_is_never_overwritten(cli):
    write_sheet(80)
    before = Path("sheet.csv").read_bytes()
    assert cli(*PICK, "-o", "sheet.csv").code == 2
    assert Path("sheet.csv").read_bytes() == before


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_batches_come_back_as_results(cli, suffix):
    write_sheet(0)
    names, rows = [], set()
    for number in range(3):
        earlier = ["--results", *names] if names else []
        names.append(f"batch{number}.{suffix}")
        assert cli(*PICK, *earlier, "-o", names[-1], "--summary", "s.json").code == 0
        batch = read_table(names[-1]).frame
        write_table(batch.with_columns(hit=batch["<b>x</b>"].cast(float) > 0.7), names[-1])
        rows |= set(batch["row"])
    assert len(rows) == 30
    assert json.loads(Path("s.json").read_text())["tried"] == 20
    assert cli(*PICK, "--results", names[0], "-o", names[0]).code == 2


def test_a_laboratory_search_from_factors(cli):
    Path("factors.csv").write_text('factor,levels\n<i>base,"KOH, $a$"\nheat,20..100 step 10\n')
    command = "pick", "factors.csv", "--factors", "--outcome", "yield,waste:min", "--batch", 6
    command += "--goal", "best", "--require", "purity>=95", "--cost", "heat", "--budget", 900.5
    assert cli(*command, "-o", "one.csv", "--report", "r.html").code == 0
    heat = pl.col("heat").cast(float)
    filled = {"yield": heat, "waste": heat**2 / 100, "purity": 104 - heat / 10}
    read_table("one.csv").frame.with_columns(**filled).write_csv("one.csv")
    run = cli(*command, "--results", "one.csv", "--report", "r.html", "--summary", "s.json")
    summary, page = json.loads(Path("s.json").read_text()), Path("r.html").read_text()
    assert run.table.columns[:5] == ["row", "estimate", "low", "high", "estimate_waste"]
    assert summary["tried"] == 6 and summary["spent"] + run.table["heat"].sum() <= 900.5
    assert "The trade-off front" in page and "<i>base" not in page


def test_the_report_leads_with_the_best_row(cli):
    lines = [
        f"{heat};{100 - abs(heat - 60) if heat % 20 == 0 else ''}" for heat in range(5, 125, 5)
    ]
    Path("s.csv").write_text("\n".join(["heat;yield", *lines]))
    options = "--outcome", "yield", "--batch", 2, "--sep", ";", "--report", "r.html"
    assert cli("pick", "s.csv", *options).code == 0
    assert '"headline"><div><b>100</b>best yield so far, in row 12' in Path("r.html").read_text()


def test_a_replay_for_the_best_row(cli):
    write_sheet(300)
    options = "--outcome", "cost", "--batch", 5, "--budget", 10, "--goal", "best", "--repeats", 3
    assert "Add --replay" in cli("pick", "sheet.csv", *options).err
    curve = cli("pick", "sheet.csv", *options, "--replay", "--report", "r.html").table
    assert (curve["best_found_low"] <= curve["best_found_high"]).all()
    assert "means of 3 searches" in Path("r.html").read_text()
