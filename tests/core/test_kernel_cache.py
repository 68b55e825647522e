"""The cache of compiled loops, in a copy of the package that the test upgrades and damages."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import halfseen

CALLER = """
from halfseen.core.compiled import kernel
from halfseen.callee import answer

@kernel
def ask():
    return answer()
"""
CALLEE = """
from halfseen.core.compiled import kernel

@kernel
def answer():
    return {}
"""
PROGRAM = "from halfseen.caller import ask; print(ask(), sum(ask.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "site" / "halfseen"
    source = Path(halfseen.__file__).parent / "core"
    shutil.copytree(source, copy / "core", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "__init__.py").touch()
    (copy / "caller.py").write_text(CALLER)
    (copy / "callee.py").write_text(CALLEE.format(1))
    return copy


def run(package):
    """The kernel's answer, and whether it came from the cache."""
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(package.parent / "me")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    answer, hits = done.stdout.split()
    return int(answer), hits == "1"


def test_an_upgrade_or_damage_compiles_again(package):
    assert [run(package), run(package)] == [(1, False), (1, True)]
    (package / "callee.py").write_text(CALLEE.format(2))  # the caller's own file is unchanged
    assert run(package) == (2, False)
    for path in package.rglob("*.kernel"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    assert [run(package), run(package)] == [(2, False), (2, True)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reads XDG_CACHE_HOME")
def test_a_folder_that_can_not_be_written_is_passed_over(package):
    (package / "__pycache__").touch()  # a file, so that not even root can make the folder
    assert [run(package), run(package)] == [(1, False), (1, True)]
    shutil.rmtree(package.parent / "me")
    (package.parent / "me").touch()
    assert run(package) == (1, False)
