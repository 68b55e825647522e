"""The cells of a dense or sparse matrix to a listing; and Matrix Market files."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.networks.graph.nodes import positions
from halfseen.networks.io.listing import Listing, check_declared_nodes
from halfseen.networks.io.matrix_tables import Labelled, as_singles
from halfseen.networks.io.options import Options
from halfseen.tables import Source


def dense_listing(matrix: Labelled, name: str, options: Options) -> Listing:
    values, rows, columns = matrix
    both = len({*rows} & {*columns}) if rows is not None and columns is not None else None
    if both == 0 and options.bipartite is None and values.shape[0] != values.shape[1]:
        note(f"{name}: rows and columns name different nodes, so the network is bipartite.")
        options = replace(options, bipartite=True, directed=None)
    nodes, second_side = _matrix_nodes(values.shape, name, rows, columns, options)
    if both == 0 and options.bipartite is None and options.directed is None:
        _check_one_side(values, name)
    if not options.bipartite:
        if rows is not None and columns is not None and both:
            if both < len(rows) < 2 * both:
                odd = listing(sorted(map(str, {*rows} ^ {*columns})), 4)
                raise InputError(f"{name}: rows and columns must name the same nodes: see {odd}.")
            values = values[:, positions(columns, rows)] if both == len(rows) else values
        if not options.directed:
            values = _symmetric(values, name, nodes, merge=options.directed is False)
    gaps = np.isnan(values)
    mostly_blank = bool(2 * gaps.sum() > gaps.size)
    listed = ~gaps if mostly_blank else values != 0
    if not options.bipartite:
        np.fill_diagonal(listed, np.diag(values) > 0)
        listed = listed if options.directed else np.triu(listed)
    i, j = np.nonzero(listed)
    found = _cell_listing(i, j, values[i, j], name, nodes, second_side, options)
    if mostly_blank or np.isnan(values[i, j]).any():  # with no blank, it is as a plain edge list
        found.unlisted = "unobserved" if mostly_blank else "absent"
    return found


def _check_one_side(values: Floats, name: str) -> None:
    """Rows and columns with different names are the same nodes only if the cells show it."""
    if not np.array_equal(values > 0, values.T > 0):
        raise InputError(
            f"{name} is not symmetric, and its rows and columns have different names. Give "
            f"{option('bipartite', True)} if they are different nodes. If they are the same, "
            f"give {option('directed', True)} or {option('directed', False)}."
        )


def sparse_listing(matrix: Any, name: str, options: Options, declared: bool = False) -> Listing:
    """If `declared`, an asymmetric matrix is directed, and nodes count from 1."""
    check_declared_nodes(name, max(matrix.shape), matrix.nnz)
    nodes, side = _matrix_nodes(matrix.shape, name, None, None, options)
    matrix = matrix.tocsr().astype(float)
    matrix.data = as_singles(matrix.data)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    is_directed = bool(options.directed)
    if not (options.directed or options.bipartite):
        filled = matrix.astype(bool)
        one_way = coo_array(filled > filled.T)
        i, j = one_way.row, one_way.col
        is_triangle = one_way.nnz + filled.diagonal().sum() == filled.nnz
        is_triangle = is_triangle and ((i < j).all() or (i > j).all())
        if one_way.nnz and options.directed is None and not is_triangle:
            if not declared:
                raise _asymmetry_error(name, str(i[0]), str(j[0]))
            is_directed = True
        elif one_way.nnz:
            matrix = matrix + matrix.multiply(one_way).T
    cells = coo_array(matrix)
    keep = (cells.data != 0) & (is_directed or options.bipartite or cells.row <= cells.col)
    nodes = nodes + 1 if declared else nodes
    found = _cell_listing(
        cells.row[keep], cells.col[keep], cells.data[keep], name, nodes, side, options
    )
    return replace(found, one_way=np.ones(len(found.i), bool) if is_directed else None)


def read_matrix_market(source: Source, options: Options) -> Listing:
    from scipy.io import mminfo, mmread

    banner, _, body = source.text.lstrip().replace("\r", "\n").partition("\n")
    # Network Repository writes one % in the banner, and comments the size out.
    first_entry = re.search(r"(?m)^[ \t]*\d.*$", body)
    if "pattern" in banner and first_entry and len(first_entry.group().split()) == 2:
        body = re.sub(r"(?m)^%\s*(\d+\s+\d+\s+\d+)\s*$", r"\1", body, count=1)
    if "e+" in body:  # R writes the index 100000 as 1e+05
        body = re.sub(r"(?<!\S)\d(\.\d+)?e\+0\d(?!\S)", _in_full, body)
    banner = re.sub(r"(?i)^%+\s*matrixmarket", "%%MatrixMarket", banner.strip())
    content = f"{banner}\n{body.strip()}\n".encode()
    try:
        height, width, size, layout, kind, _ = mminfo(io.BytesIO(content))
        if size > 2 * len(content) or kind == "complex":
            raise ValueError(f"it declares {size:,} {kind} entries")
        matrix = mmread(io.BytesIO(content))
    except (ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{source.name} is not a valid Matrix Market file: {error}") from error
    if height != width:
        options = replace(options, bipartite=True, directed=None)
    if layout != "array":
        return sparse_listing(matrix, source.name, options, declared=True)
    found = dense_listing(Labelled(matrix.astype(float), None, None), source.name, options)
    return replace(found, nodes=found.nodes + 1)


def _in_full(number: re.Match[str]) -> str:
    return f"{float(number[0]):.15g}"


def _matrix_nodes(
    shape: tuple[int, ...],
    name: str,
    rows: pl.Series | None,
    columns: pl.Series | None,
    options: Options,
) -> tuple[pl.Series, Mask | None]:
    """Names for a matrix's nodes and, if it is bipartite, which of them are its columns."""
    if len(shape) != 2 or (shape[0] != shape[1] and not options.bipartite):
        raise InputError(
            f"{name}: the matrix is not square: {' × '.join(map(str, shape))}. Give "
            f"{option('bipartite', True)} if rows and columns are different nodes, or "
            f"{option('format', 'edges')} if each row is a pair."
        )
    for labels in (rows, columns):
        if labels is not None and (labels.has_nulls() or labels.is_duplicated().any()):
            twice = listing(labels.filter(labels.is_duplicated() | labels.is_null()).unique(), 3)
            raise InputError(f"{name}: each row and column needs a name of its own: see {twice}.")
    if not options.bipartite:
        named = columns if rows is None else rows
        return (pl.Series(np.arange(shape[0])) if named is None else named), None
    sides = [
        pl.Series(np.arange(size) + offset) if labels is None else labels
        for labels, size, offset in ((rows, shape[0], 0), (columns, shape[1], shape[0]))
    ]
    if sides[0].dtype != sides[1].dtype:
        sides = [side.cast(pl.String) for side in sides]
    return pl.concat(sides), np.arange(sum(shape)) >= shape[0]


def _cell_listing(
    i: Ints,
    j: Ints,
    values: Floats,
    name: str,
    nodes: pl.Series,
    second_side: Mask | None,
    options: Options,
) -> Listing:
    """The listing of a matrix's cells: above 0 is a link, and NaN is unobserved."""
    j = j if second_side is None else j + int((~second_side).sum())

    def where(at: int) -> str:
        return f"{name}, row {listing([nodes[int(i[at])]])}, column {listing([nodes[int(j[at])]])}"

    if options.status or options.time:
        raise InputError(f"{name} is a matrix, which has no column of marks or times.")
    bad = np.isinf(values) if options.weights else np.isinf(values) | (values < 0)
    if bad.any() or (options.counts and (bad := values % 1 > 0).any()):
        raise InputError(
            f"{where(int(bad.argmax()))}: {values[bad.argmax()]:g} can't be read. A cell is 0 for "
            f"a non-link, {'a count' if options.counts else 'positive'} for a link, or blank. For "
            f"any real numbers, give {option('weights', 'cells')}."
        )
    return Listing(
        name=name,
        nodes=nodes,
        i=i,
        j=j,
        where=where,
        marks=np.abs(np.sign(values)),
        counts=values if options.counts else None,
        weights=values if options.weights else None,
        second_side=second_side,
        remarks={"format": "matrix"},
    )


def _symmetric(values: Floats, name: str, nodes: pl.Series, merge: bool) -> Floats:
    """One value for each pair, also where only one triangle was filled in."""
    for half in (values, values.T):
        if not (np.abs(np.tril(half, -1)) > 0).any() and (np.triu(half, 1) > 0).any():
            return np.asarray(np.triu(half) + np.triu(half, 1).T)
    clash = (values > 0) & (values.T == 0)
    if clash.any() and not merge:
        a, b = (listing([nodes[int(at)]]) for at in np.argwhere(clash)[0])
        raise _asymmetry_error(name, a, b)
    return np.asarray(np.fmax(values, values.T))


def _asymmetry_error(name: str, a: str, b: str) -> InputError:
    return InputError(
        f"{name} is not symmetric: row {a} has a link to {b}, but row {b} has none to {a}. Give "
        f"{option('directed', True)}; {option('directed', False)} to count a link in either "
        f"direction; or {option('bipartite', True)} if rows and columns are different nodes."
    )
