import io
import logging
import subprocess
import sys
from itertools import count

import pytest

from halfseen.cli.console import Console
from halfseen.core import notes


@pytest.fixture
def slow_clock(monkeypatch):
    """Ten seconds pass at each look at the clock."""
    ticks = count(notes.time.monotonic() + 10, 10)
    monkeypatch.setattr(notes, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    monkeypatch.setattr(notes, "_speaker", notes._Speaker())


def test_only_the_outermost_loop_tells_of_its_progress(slow_clock, caplog):
    with caplog.at_level("INFO", "halfseen"):
        for _ in notes.track(range(3), "Folds"):
            notes.stage("Eigenvectors")
            list(notes.track(range(5), "Steps"))
        notes.stage("Ranking")
    assert [record.progress.stage for record in caplog.records] == [*["Folds"] * 4, "Ranking"]


def test_the_time_left_follows_the_pace_so_far():
    assert str(notes.Progress("Folds", 2, 10, 5.0)) == "Folds: 2 of 10, about 20 s left"
    assert notes.Progress("Folds", 1, 10, 20.0).time_left == "about 3 min left"


def test_a_terminal_gets_a_bar_and_a_summary_gets_only_notes(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    console = Console(screen)
    console.emit(logging.makeLogRecord({"progress": notes.Progress("Folds", 2, 10, 5.0)}))
    console.emit(logging.makeLogRecord({"msg": "Read 3 nodes.", "is_note": True}))
    console.emit(logging.makeLogRecord({"msg": "Wrote x.csv", "is_note": False}))
    assert "about 20 s left" in screen.getvalue() and console.notes == ["Read 3 nodes."]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize(("rest", "code"), [(">&-", 2), ("-o out.csv >&- 2>&-", 0)])
def test_a_closed_stream_gives_no_traceback(tmp_path, rest, code):
    (tmp_path / "t.csv").write_text("y,a,b\n" + "".join(f"{n},{n + 1},{n - 2}\n" for n in range(9)))
    command = f"'{sys.executable}' -m halfseen aggregate t.csv --target y {rest}"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False)
