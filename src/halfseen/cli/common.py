"""The options that every command takes, and the delivery of its results."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import polars as pl
from cyclopts import Parameter

from halfseen.cli.console import consoles, showing_notes
from halfseen.core.errors import InputError
from halfseen.core.files import replacing
from halfseen.core.notes import status
from halfseen.core.parallel import serial_blas, workers
from halfseen.core.storage import to_json
from halfseen.report.page import check_page_suffix
from halfseen.report.reportable import Reportable, report_html
from halfseen.report.text import format_cell
from halfseen.tables.write import SUFFIXES, csv_text, table_bytes

_TERMINAL_ROWS = 25


@Parameter(name="*", group="Common options")
@dataclass(frozen=True, kw_only=True)
class Common:
    """Declare it in a command as `common: Common = DEFAULTS`."""

    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None
    """Write the table to a .csv, .tsv, .parquet or .xlsx file instead of stdout."""
    summary: Path | None = None
    """Write the run's key facts to a JSON file."""
    report: Path | None = None
    """Write a report: one HTML page that works offline."""
    given_seed: Annotated[int | None, Parameter(name="--seed")] = None
    """The same seed gives the same result. Default: 0."""
    jobs: int | None = None
    """Threads to use. Default: every core."""
    scheduler: str | None = None
    """Address of a Dask scheduler to spread the work over."""

    suffixes: ClassVar[tuple[str, ...]] = SUFFIXES  # that the output's name may end in

    @property
    def seed(self) -> int:
        return self.given_seed or 0

    def write_output(self, scratch: Path, suffix: str, table: pl.DataFrame, result: Any) -> None:
        """Write the output, in the format of that suffix, to the file that will replace it."""
        scratch.write_bytes(table_bytes(table, suffix))


DEFAULTS = Common()


@contextmanager
def running(
    common: Common, inputs: Iterable[Path | None] = (), outputs: Iterable[Path | None] = ()
) -> Iterator[None]:
    """Check the output paths before any work, then run with notes shown and workers set.

    `outputs` are files that the command writes besides the three common ones.
    """
    if not 0 <= common.seed < 2**32:
        raise InputError(f"--seed must be between 0 and {2**32 - 1}, not {common.seed}.")
    if common.output and common.output.suffix.lower() not in common.suffixes:
        raise InputError(
            f"Can't tell what format {common.output} is. End it in {', '.join(common.suffixes)}."
        )
    if sys.stdout is None and not common.output:
        raise InputError("Standard output is closed. Give -o FILE for the result.")
    taken = [path for path in inputs if path]
    for path in filter(None, (common.output, common.summary, common.report, *outputs)):
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"Can't write {path}: it is a folder, or its folder doesn't exist.")
        if any(_same_file(path, other) for other in taken):
            raise InputError(f"{path} is an input or another output. Choose a different name.")
        taken.append(path)
    if common.report:
        check_page_suffix(common.report)
    with showing_notes(), workers(common.jobs, common.scheduler), serial_blas():
        yield


def deliver_result(common: Common, table: pl.DataFrame, result: Reportable) -> None:
    """Write the table, and the summary and report if asked for: all of the files, or none."""
    html = report_html(result) if common.report else ""  # first: it may add to the summary
    with ExitStack() as stack:
        if common.output:
            scratch = stack.enter_context(replacing(common.output))
            common.write_output(scratch, common.output.suffix.lower(), table, result)
        if common.summary:
            stack.enter_context(replacing(common.summary)).write_bytes(
                _summary_bytes(result.summary)
            )
        if common.report:
            stack.enter_context(replacing(common.report)).write_bytes(html.encode())
    for path in filter(None, (common.output, common.summary, common.report)):
        status(f"Wrote {path}")
    if common.output:
        return
    for console in consoles():
        console.clear()
    if sys.stdout.isatty():
        _show(table)
    else:
        sys.stdout.buffer.write(csv_text(table).encode())


def _summary_bytes(summary: Mapping[str, Any]) -> bytes:
    notes = [note for console in consoles() for note in console.notes]
    text = to_json({"notes": notes, **summary})
    strict = json.loads(text, parse_constant=lambda _: None)  # JSON has no NaN or infinity
    return f"{to_json(strict, indent=2)}\n".encode()


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def _show(table: pl.DataFrame) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def plain(value: object) -> Text:
        return Text("".join(c if c.isprintable() else " " for c in format_cell(value)))

    shown = Table(box=box.SIMPLE_HEAD)
    for column in table:
        shown.add_column(
            plain(column.name), justify="right" if column.dtype.is_numeric() else "left"
        )
    for row in table.head(_TERMINAL_ROWS).iter_rows():
        shown.add_row(*map(plain, row))
    Console().print(shown)
    if table.height > _TERMINAL_ROWS:
        status(f"First {_TERMINAL_ROWS} of {table.height:,} rows. Use -o FILE or a pipe for all.")
