import io
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest

from halfseen.cli.main import run


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data beside the checkout. It may not be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no folder of real data beside the checkout")
    return folder


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pl.read_csv(io.StringIO(self.out))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder: cli("links", "edges.csv").table."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return invoke
