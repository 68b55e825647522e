"""Reading tables in a forked process, such as a worker of a pre-forking web server.

polars' threads don't survive a fork: once the parent has used them, the child waits for them for
ever. So a forked process has its tables read by a fresh one. Building a frame from whole columns
needs no threads, and that is all that the rest of this package asks of polars.
"""

import logging
import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, TypeVar, cast

import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.notes import LOGGER, note

T = TypeVar("T")

_FIRST_PROCESS = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # among the flags of a process in Linux


def read_safely(reader: Callable[..., T], table: Any, *arguments: Any, **options: Any) -> T:
    """`reader(table, ...)`, which must return plain values, in a process where polars works."""
    if not _is_forked():
        return reader(table, *arguments, **options)
    if isinstance(table, pl.DataFrame):
        table = table.to_dict(as_series=False)
    run = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        input=pickle.dumps((reader, (table, *arguments), options)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=False,
    )
    if run.returncode:
        raise RuntimeError(f"The process that read the table failed:\n{run.stderr.decode()}")
    result, notes = pickle.loads(run.stdout)
    for text in notes:
        note(text)
    if isinstance(result, InputError):
        raise result
    return cast(T, result)


def _is_forked() -> bool:
    """The parent may have used polars before this module was imported. Linux can tell even then."""
    if os.getpid() != _FIRST_PROCESS:
        return True
    if sys.platform != "linux" or not (stat := Path("/proc/self/stat")).exists():
        return multiprocessing.parent_process() is not None
    flags = int(stat.read_bytes().rpartition(b")")[2].split()[6])
    return bool(flags & _FORKED_WITHOUT_EXEC)


def _serve() -> None:
    reader, arguments, options = pickle.load(sys.stdin.buffer)
    notes = BufferingHandler(sys.maxsize)
    LOGGER.addHandler(notes)
    LOGGER.setLevel(logging.INFO)
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").addHandler(notes)
    try:
        result = reader(*arguments, **options)
    except InputError as error:
        result = error
    pickle.dump((result, [record.getMessage() for record in notes.buffer]), sys.stdout.buffer)
