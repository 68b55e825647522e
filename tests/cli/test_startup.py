"""How a command starts in a process of its own."""

import inspect
import json
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from pkgutil import resolve_name

import numba
import numpy as np
import pytest

from halfseen.cli import ahead
from halfseen.core.machine import companion, core_count
from halfseen.networks.graph.sparse import Rows

LISTED = [json.loads(line) for line in ahead.PLANS.read_text().splitlines()]


def test_a_type_comes_back_from_its_description():
    table = np.zeros((3, 3), np.float32)
    rows = Rows(np.zeros(1, np.int32), np.broadcast_to(np.int32(0), 1), table[0])
    kind = numba.typeof((rows, table.T, table[:, 0], (1, 2), True, None, np.uint64(1)))
    assert ahead.numba_type(json.loads(json.dumps(ahead.described(kind)))) == kind


def test_the_loops_to_compile_ahead_exist():
    """If this fails, run `python benchmarks/first_run.py record`."""
    assert len(ahead.plan("links", "report")) > len(ahead.plan("links")) > 3
    for loop in LISTED:
        kinds = [ahead.numba_type(argument) for argument in loop["arguments"]]
        inspect.signature(resolve_name(loop["kernel"]).py_func).bind(*kinds)
        for kind in kinds:
            if isinstance(kind, numba.types.BaseNamedTuple):
                assert len(kind) == len(kind.fields), loop["kernel"]


def test_the_second_process_starts_at_the_first_compiling_and_only_once(monkeypatch):
    started = []
    monkeypatch.setattr(ahead, "companion", lambda *line: nullcontext(started.append(line)))
    with ahead.compiling_ahead("blocks", with_report=True):
        assert started == []
        double = numba.njit(lambda x: 2 * x)
        assert (double(1), double(0.25)) == (2, 0.5)
    assert started == [(ahead.__name__, "blocks", "report")]


def test_compiling_ahead_stops_when_the_command_is_gone(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with companion(ahead.__name__, "links") as process:
        process.stdin.close()  # all that it would see of a killed command
        assert process.wait(timeout=60) == 0
    assert len(list(tmp_path.rglob("*.kernel"))) < 2


@pytest.mark.skipif(core_count() < 2, reason="on one core, a command draws its own charts")
def test_a_compiled_command_imports_nothing_heavy_even_for_its_report(cli):
    Path("ring.csv").write_text("".join(f"{i},{(i + d) % 30}\n" for i in range(30) for d in (1, 2)))
    arguments = ["blocks", "ring.csv", "--k", "3"]
    assert cli(*arguments, "--report", "here.html").code == 0
    line = [sys.executable, "-X", "importtime", "-m", "halfseen", *arguments]
    done = subprocess.run([*line, "--report", "aside.html"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    heavy = {"matplotlib", "sklearn", "joblib", "scipy.spatial", "scipy.stats", "scipy.optimize"}
    assert "numba" in imported
    heavy |= {"numba.np.arraymath", "numpy.f2py.f2py2e"}
    assert sorted(imported & heavy) == []
    assert Path("aside.html").read_bytes() == Path("here.html").read_bytes()
