"""The table that gives each zone's parent."""

from collections.abc import Mapping
from typing import Any

from halfseen.core.errors import InputError
from halfseen.tables import as_table, level_names


def read_parents(source: Any) -> dict[str, str]:
    """From a table of `zone` and `parent`, or from a mapping. A top zone may have a blank one."""
    if isinstance(source, Mapping) and all(isinstance(value, str) for value in source.values()):
        return {str(zone): parent for zone, parent in source.items()}
    table = as_table(source, "the hierarchy", header=True)
    columns = [table.find("zone"), table.find("parent")]
    if not any(columns):
        table = as_table(source, "the hierarchy", header=False)
    if not all(columns) and len(table.variables) != 2:
        raise table.lacks("no columns 'zone' and 'parent'.")
    spare = iter(name for name in table.variables if name not in columns)
    zone_column, parent_column = (name or next(spare) for name in columns)
    zones = table.text(zone_column)
    above = level_names(table, parent_column).fill_null(table.text(parent_column))
    if not above.count():
        raise InputError(f"{table.name} gives no zone a parent.")
    parents: dict[str, str] = {}
    for row, (zone, parent) in enumerate(zip(zones, above, strict=True)):
        if zone is None:
            raise InputError(f"{table.where(row)} has no zone. Name it.")
        if parent is not None and parents.setdefault(zone, parent) != parent:
            raise InputError(
                f"{table.where(row)} gives {zone!r} a second parent, {parent!r}. Keep one."
            )
    return parents
