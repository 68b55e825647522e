"""The options that say how to read a table, which every command that reads one takes."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal, cast

from cyclopts import Parameter

from halfseen.core.errors import InputError
from halfseen.tables import TableOptions


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """Declare it in a command as `reading: Reading = AS_DECLARED`."""

    sep: str | None = None
    """The separator: one character, or tab, space or none."""
    sheet: str | None = None
    """A workbook's sheet, by name or number; A,B to stack several; or a file in a zip."""
    skip: int | None = None
    """The number of rows above the table."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the first row holds the columns' titles."""
    row_labels: Annotated[bool | None, Parameter(negative="--no-row-labels")] = None
    """Whether the first column only labels the rows."""
    types: Annotated[
        tuple[str, ...], Parameter(name="--type", negative=(), show_default=False)
    ] = ()
    """COL=number, COL=category, COL=text or COL=time. Repeat it for each column."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where 1,234 or 1.234 leaves it open."""
    time_format: str | None = None
    """How times are written, in strptime's codes, such as '%d%b%Y %H:%M'."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, where the dates leave it open."""

    @property
    def options(self) -> TableOptions:
        """The options that were given, as keywords."""
        types = {}
        for text in self.types:
            column, _, types[column] = text.rpartition("=")
            if not column:
                raise InputError(f"--type takes COL=KIND, as in --type dose=number; not {text!r}.")
        given = asdict(self) | {"types": types or None}
        return cast(TableOptions, {key: value for key, value in given.items() if value is not None})


AS_DECLARED = Reading()
