"""The file under kills, full disks and mistakes."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from halfseen import InputError
from halfseen.bandits.campaign import Campaign

HERE = Path(__file__).parent
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and file size limits")


def edit(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


@needs_posix
def test_kills_lose_no_reward_and_repeat_no_ticket(tmp_path):
    script = HERE.parents[2] / "benchmarks" / "campaign_kills.py"
    run = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "kills: 200" in run.stdout


def test_threads_share_a_campaign(tmp_path):
    with Campaign.create(tmp_path / "c.db", "a,b") as live, ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: live.tell(live.ask().ticket, 1), range(200)))
        assert live.export()["reward"].sum() == 200


@needs_posix
def test_a_full_disk_changes_nothing(tmp_path):
    import resource

    path, limits = tmp_path / "c.db", resource.getrlimit(resource.RLIMIT_FSIZE)
    with Campaign.create(path, "a,b") as live:
        tickets = live.ask_batch(5000).with_columns(reward=1)
    before = path.read_bytes()
    shutil.copy(path, tmp_path / "twin.db")
    with Campaign(path) as live:
        for room, action in [
            (40_000, lambda: live.tell_from(tickets)),
            (40_000, lambda: live.ask_batch(5000)),
            (0, live.ask),
            (0, lambda: live.add_arms("c")),
            (0, lambda: Campaign.create(tmp_path / "new.db", "a,b")),
        ]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            try:
                with pytest.raises(InputError, match="disk is full"):
                    action()
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        live.close()
        assert path.read_bytes() == before
    assert sorted(file.name for file in tmp_path.iterdir()) == ["c.db", "twin.db"]


def test_a_failed_write_is_forgotten_by_the_policy_too(tmp_path):
    with Campaign.create(tmp_path / "c.db", "a,b") as live:
        tickets = live.ask_batch(300, available="a").with_columns(reward=0)
        refusal = "BEFORE INSERT ON snapshot BEGIN SELECT RAISE(ABORT, 'no'); END"
        edit(tmp_path / "c.db", f"CREATE TRIGGER refusal {refusal}")
        with pytest.raises(InputError):
            live.tell_from(tickets)
        edit(tmp_path / "c.db", "DROP TRIGGER refusal")
        live.ask()
        assert live.export()["probability"][-1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("kind", ["text", "empty", "database", "newer", "cut", "settings", "arms"])
def test_other_files_are_refused_and_left_alone(tmp_path, kind):
    path = tmp_path / "c.db"
    if kind in ("text", "empty"):
        path.write_text("ticket,reward\n" * 50 * (kind == "text"))
    elif kind == "database":
        edit(path, "CREATE TABLE decisions (x)")
    else:
        with Campaign.create(path, "a,b") as live:
            live.ask_batch(2000)
        if kind == "cut":
            path.write_bytes(path.read_bytes()[:10_000])
        else:
            damage = {
                "newer": "PRAGMA user_version = 3",
                "settings": "UPDATE settings SET value = '{'",
                "arms": "DELETE FROM arms",
            }
            edit(path, damage[kind])
    before = path.read_bytes()
    messages = dict.fromkeys(("text", "empty", "database"), "not a campaign") | {"newer": "Upgrade"}
    for action in (Campaign.ask, Campaign.status):
        with pytest.raises(InputError, match=messages.get(kind, "damaged")), Campaign(path) as live:
            action(live)
    with pytest.raises(InputError, match="exists already"):
        Campaign.create(path, "a,b")
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_the_remains_of_a_deleted_campaign_do_not_enter_a_new_one(tmp_path):
    with Campaign.create(tmp_path / "old.db", "x,y") as live:
        live.ask_batch(5)
        shutil.copy(tmp_path / "old.db-wal", tmp_path / "c.db-wal")
    with Campaign.create(tmp_path / "c.db", "a") as live:
        assert live.ask() == (1, "a")


@pytest.mark.parametrize("kind", ["arms", "fair"])
def test_format_1_still_opens(tmp_path, kind):
    with Campaign(shutil.copy(HERE / f"format1_{kind}.db", tmp_path)) as live:
        assert live.export()["reward"].to_list() == [0.0, 0.25, 0.5, 0.75, 1.0, None]
        assert live.status().table["active"].to_list() == [True, True, True, False]
        assert live.tell(6, 1)
        assert live.ask().ticket == 7


def test_a_format_1_file_takes_what_format_2_added(tmp_path):
    path = shutil.copy(HERE / "format1_arms.db", tmp_path)
    with closing(sqlite3.connect(path)) as db:
        before = db.execute("SELECT * FROM decisions").fetchall()
    with Campaign(path) as live:
        live.configure(policy="auto", goal="decide", window="1d")
        assert live.ask(user="ada") == live.ask(user="ada")
        assert live.status(at="2100-01-01").summary["told"] == 7
    with closing(sqlite3.connect(path)) as db:
        assert [row[:6] for row in db.execute("SELECT * FROM decisions LIMIT 6")] == before


def test_format_2_still_opens(tmp_path):
    with Campaign(shutil.copy(HERE / "format2.db", tmp_path)) as live:
        rows = [(0, 20, "Oslo"), (1, 21, None), (0, 22, "Oslo"), (0, 23, None)]
        assert live.export()["reward", "age", "city"].rows() == rows
        summary = live.status().summary
        assert (summary["control"], summary["goal"]) == ("b", "decide")
        assert (summary["split"], summary["window_seconds"]) == ({"a": 0.75, "b": 0.25}, 604_800)
        assert live.ask(user="u2", context="age=,city=").ticket == 3
        assert live.ask(user="u9", context="age=,city=").ticket == 5


def test_a_campaign_summarises_plots_and_reports_itself_as_it_stands(tmp_path):
    with Campaign.create(tmp_path / "c.db", "red,green") as live:
        assert live.summary["told"] == 0
        live.tell_from(live.ask_batch(20).with_columns(reward=1))
        assert live.summary["told"] == 20
        assert live.plot().axes and "green" in live._repr_html_()
        assert "green" in live.report(tmp_path / "c.html").read_text(encoding="utf-8")
    assert live._repr_html_() is None


def test_format_2_keeps_an_import_and_every_change_of_arms(tmp_path):
    """The arms have a price and the users an age. This log was imported, and then ada came."""
    log = {
        "arm": ["A", "B", "C"] * 8,
        "reward": [row % 4 == 0 for row in range(24)],
        "probability": [1 / 3] * 24,
        "age": list(range(20, 44)),
        "time": ["2026-01-01T00:00Z"] * 24,
    }
    with Campaign(path := shutil.copy(HERE / "format2_imported.db", tmp_path)) as live:
        assert live.export()["reward"].to_list() == [*log["reward"], 1]
        assert live.export()["age"].to_list() == [*log["age"], 36]
        status = live.status()
        assert (status.control, status.table["active"].to_list()) == ("B", [False] + [True] * 3)
        assert live.ask(user="ada", context={"age": 36}).ticket == 25
        assert live.ask(user="bob", context={"age": 50}).ticket == 26
    with pytest.raises(InputError, match="imported"):
        Campaign.import_log(path, log)
