"""Any file to a listing, in the format that the user, the file or its cells give."""

import codecs
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import permutations
from xml.etree.ElementTree import ParseError

from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.networks.io import graph_formats, line_formats
from halfseen.networks.io.edge_lists import edge_listing
from halfseen.networks.io.edge_tables import edge_table
from halfseen.networks.io.ends import titled_ends
from halfseen.networks.io.listing import Listing
from halfseen.networks.io.matrices import dense_listing, read_matrix_market
from halfseen.networks.io.matrix_tables import holds_matrix, read_matrix
from halfseen.networks.io.options import Options
from halfseen.networks.io.pajek import read_pajek
from halfseen.networks.io.records import Records, records_listing
from halfseen.tables import Grid, Source, find_header, frames, read_grid, workbook

_HEAD_BYTES = 2**16
_RECURRING = 0.2  # of a tree's nodes are parents too; fewer ids meet a class's number by chance
# How each format opens, in lower case. A signature counts before a suffix, which is often wrong.
_SIGNATURES = {
    "mtx": rb"%+\s*matrixmarket",
    "graphml": rb"(?s)(?=<).*?<(\w+:)?graphml\b",
    "gexf": rb"(?s)(?=<).*?<(\w+:)?gexf\b",
    "json": rb'((```|//).*\s*)?(\[\s*)?\{\s*"[^"]*"\s*:',
    "gdf": rb"(node|edge)def>",
    "pajek": rb"(?sm).*?^[ \t]*\*vertices\s+\d",
    "gml": rb"(?sm).*?(^|\x22)[ \t]*graph\s*\[",
    "mitab": rb"#?id\(?s?\)? interactor a\t|[^\t\n:]+:[^\t\n]+\t[^\t\n:]+:([^\t\n]*\t){13}",
    "networkx": rb"(#.*\n)*[^{\n]+[\s,;]\{(\}\s|['\x22]\w[^\n]*\}\s)",
}
_SUFFIXES = {".sif": "sif", ".adjlist": "adjacency", ".mitab": "mitab"}
# As tables, these would give the wrong pairs.
_NOT_READ = {
    "UCINET's DL format": rb"dl\b[\s,]*(n|nr|nm|format)\b",
    "MATLAB's format": rb"matlab \d",
    "igraph's LGL format": rb"(# \S+\r?\n([^#\s]+( [-+.\de]+)?\r?\n)*+){5}# \S+\r?\n[^#]",
    "LEDA's format": rb"leda\.graph",
    "the DIMACS format": rb"(c\b.*\n)*p [a-z]+ \d+ \d+\s",
    "NetDraw's VNA format": rb"\*(node|tie) data",
    "networkx's multiline format": rb"(#.*\n)*(\S+ \d+\s+)+\S+ \{.*\}\s+(\S+ \{.*\s+)*\S+ \d+\s*\n",
}
_SUFFIXES_NOT_READ = {".lgl": "igraph's LGL format", ".tgf": "the Trivial Graph Format"}
_RECORDS: dict[str, tuple[str, Callable[[Source], Records]]] = {
    "graphml": ("GraphML", graph_formats.read_graphml),
    "gexf": ("GEXF", graph_formats.read_gexf),
    "gml": ("GML", graph_formats.read_gml),
    "gdf": ("GDF", graph_formats.read_gdf),
    "json": ("node-link JSON", graph_formats.read_json),
    "networkx": ("as an edge list with attributes", graph_formats.read_attribute_lists),
}
_LISTINGS = {
    "mtx": read_matrix_market,
    "pajek": read_pajek,
    "sif": line_formats.read_sif,
    "mitab": line_formats.read_mitab,
}
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, ParseError)


def read_listing(source: Source, options: Options) -> tuple[Listing, Options]:
    """The listing, and the options with what the file adds to them."""
    options = _with_konect_kind(source, options)
    kind = format_of(source, options)
    if kind in _RECORDS:
        title, read = _RECORDS[kind]
        try:
            records = read(source)
        except InputError:
            raise
        except _MALFORMED as error:
            raise InputError(f"{source.name} is not valid {title}: {str(error)[:200]}.") from error
        found = records_listing(records, source.name, options, by_label=True)
    elif kind in _LISTINGS:
        found = _LISTINGS[kind](source, options)
    elif kind == "adjacency" and _is_text(source):
        found = line_formats.read_adjacency(line_formats.text_rows(source, options), options)
    else:
        grid = read_grid(source, wanted=_may_be_network, **options.reading)
        del source  # its bytes and text take as much room again as the cells
        return grid_listing(grid, options), options
    return replace(found, remarks=found.remarks | {"format": kind}), options


def _with_konect_kind(source: Source, options: Options) -> Options:
    """KONECT's first line gives the kind of network. Its rows mix tabs and spaces."""
    if not (konect := re.match(rb"% (sym|asym|bip)\b", source.data)):
        return options
    reading = options.reading | {"sep": options.reading.get("sep") or "space"}
    options = replace(options, format=options.format or "edges", reading=reading)
    if options.directed is not None or options.bipartite is not None:
        return options
    return replace(options, bipartite=konect[1] == b"bip", directed=konect[1] == b"asym")


def format_of(source: Source, options: Options) -> str | None:
    """The format that is given or declared, or that ragged rows leave; None for other tables."""
    if options.format not in (None, "edges") or not _is_text(source):
        return options.format
    head = source.data[:_HEAD_BYTES].replace(b"\0", b"").lower() + b"\n"
    head = head.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16 + b" \t\r\n")
    if options.format:
        return "networkx" if re.match(_SIGNATURES["networkx"], head) else options.format
    unread = (name for name, opening in _NOT_READ.items() if re.match(opening, head))
    if name := next(unread, _SUFFIXES_NOT_READ.get(source.suffix)):
        raise InputError(
            f"{source.name} is in {name}, which is not read. Save it as GraphML or as an edge "
            f"list. If it is one, give {option('format', 'edges')}."
        )
    for kind, opening in _SIGNATURES.items():
        if re.match(opening, head):
            return kind
    if source.suffix in _SUFFIXES or _names_columns(options):
        return _SUFFIXES.get(source.suffix)
    return line_formats.ragged_format(line_formats.text_rows(source, options, sample=True), options)


def grid_listing(grid: Grid, options: Options) -> Listing:
    kind = options.format
    if kind is None and not (grid.separator or grid.titled or _names_columns(options)):
        sample = line_formats.grid_rows(grid.take(slice(0, 500)))
        kind = "adjacency" if line_formats.ragged_format(sample, options) else None
    if kind == "adjacency":
        return line_formats.read_adjacency(line_formats.grid_rows(grid), options)
    if kind == "matrix" or (
        kind is None and not _names_columns(options) and holds_matrix(grid, options)
    ):
        return dense_listing(read_matrix(grid, options), grid.name, options)
    return edge_listing(edge_table(grid, options), options)


def _names_columns(options: Options) -> bool:
    """Whether an option names a column that only an edge list has."""
    return bool(options.target or options.status or options.time)


def _is_text(source: Source) -> bool:
    return not source.data.startswith((*frames.SIGNATURES, *workbook.SIGNATURES))


def _may_be_network(grid: Grid) -> bool:
    """Among sheets, a table of nodes has a column that names each once, and no other does."""
    row = find_header(grid, lambda _: (True, False)).row
    titles, body = grid.cells.row(row), grid.cells[row + 1 :]
    if titled_ends(titles) or titles[0] is None or body.width < 2 or not body.height:
        return True
    for names, others in permutations(body[:, :2]):
        if names.is_unique().all():
            recurring = names.is_in([*titles[1:], *others]).sum()
            return bool(recurring > _RECURRING * len(names))
    return True
