"""Whole processes under a cap on memory, a full disk, a closed pipe and Ctrl-C."""

import gzip
import io
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")

HALFSEEN = [sys.executable, "-m", "halfseen"]
EXPERTS = "y,a,b\n" + "".join(f"{n},{n + 1},{n - 2}\n" for n in range(20_000))
AGGREGATE = ["aggregate", "experts.csv", "--target", "y"]


def limited(arguments, limit, most):
    def apply():
        resource.setrlimit(limit, (most, most))

    return subprocess.run(
        [*HALFSEEN, *arguments], preexec_fn=apply, capture_output=True, text=True, timeout=120
    )


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def swollen_workbook():
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as book,
        book.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(20):
            part.write(bytes(2**24))
    return packed.getvalue()


PAST_A_LIMIT = {
    "gzip": (lambda: gzip.compress(b"1,2\n" * 2**22) * 200, "unpacks to more than"),
    "workbook": (swollen_workbook, "unpacks to more than"),
    "pajek": (lambda: b"*Vertices 9000000000\n*Edges\n1 2\n", "declares 9,000,000,000 nodes"),
    "matrix market": (
        lambda: b"%%MatrixMarket matrix coordinate pattern symmetric\n900000000 900000000 1\n2 1\n",
        "declares 900,000,000 nodes",
    ),
    "nesting": (lambda: b"graph [\n" + b"a [\n" * 10**6, "nested too deeply"),
    "columns": (lambda: b"1,2\n" * 3 + b"," * 10**7, "limit of 50,000"),
    "padding": (lambda: b"1,2\n" * 10**6 + b"1," * 40_000, "far more than its other rows"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the cap is not enforced")
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_within_two_gigabytes(cli, name):
    content, message = PAST_A_LIMIT[name]
    Path("net").write_bytes(content())
    result = limited(["links", "net", "--jobs", "1"], resource.RLIMIT_DATA, 2**31)
    assert result.returncode == 2 and message in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.fixture
def experts(cli):
    Path("experts.csv").write_text(EXPERTS)
    Path("out.csv").write_text("old")
    assert cli(*AGGREGATE).code == 0  # so that the process has nothing left to compile


def test_a_full_disk_leaves_every_file_as_it_was(experts):
    before, outputs = files(), ["-o", "out.csv", "--summary", "facts.json"]
    result = limited([*AGGREGATE, *outputs], resource.RLIMIT_FSIZE, 50_000)
    assert result.returncode == 2 and "Can't write out.csv" in result.stderr
    assert files() == before


def test_a_closed_pipe_ends_quietly(experts):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*HALFSEEN, *AGGREGATE], **pipes) as process:
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 141


def test_ctrl_c_stops_a_long_run_and_writes_nothing(experts):
    Path("net.csv").write_text("".join(f"{n},{n * n % 49_999}\n" for n in range(200_000)))
    before, line = files(), [*HALFSEEN, "links", "net.csv", "-o", "out.csv", "--report", "r.html"]

    def heed_ctrl_c():  # a job in the background inherits that it is ignored
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        line, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as process:
        next(note for note in process.stderr if note.startswith("Read "))
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130 and "Traceback" not in rest
    assert files() == before
