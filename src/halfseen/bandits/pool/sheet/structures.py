"""Columns whose text has a structure to learn from: molecules as SMILES, and sequences."""

import re
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, track, warn
from halfseen.core.options import option
from halfseen.tables import Column, Table

NEEDS_CHEM = "SMILES, which need the extra chem (pip install 'halfseen[chem]')"
MAX_MOLECULES = 2_000_000
MAX_SMILES_LENGTH = 2000
MAX_LETTERS = 200_000_000  # rows times the longest sequence
FEW_MOLECULES = 64  # so few, each in several rows, are reagents: categories with a likeness

_SAMPLE = 200  # distinct cells that decide what a column holds
_MOSTLY = 0.8  # of them; the others are then mistakes
_FEWEST_SEQUENCES = 8  # fewer might be words that happen to lack B, J, O, U and Z
_FEWEST_RECURRING = 20
_NEARLY_ALL = 0.95
_SMILES = r"^(\[[^\[\]]+\]|Br|Cl|[BCNOPSFIbcnops\d()=#$:/\\.%*-])+$"
_SMILES_ONLY = r"[(=\[]|[cC]1.*1"  # what a name such as C12 or CO never has
_SEQUENCE = r"(?i)^([ACDEFGHIKLMNPQRSTVWYX*-]{2,}|[ACGTUN-]{2,})$"
_SEQUENCE_TITLE = re.compile(r"(?i)(^|[\W_])seq(uences?)?($|[\W_])")
_RADIUS = 2  # bonds around each atom, as in ECFP4
_FINGERPRINT_SIZE = 2**16  # so that few substructures collide
_MOST_OCCURRENCES = 8


@dataclass(frozen=True)
class Molecules:
    """`codes` numbers each row's molecule; 0 is a blank, which has no substructure."""

    codes: Ints
    substructures: Any  # sparse, molecules x (substructure, its nth occurrence)
    descriptors: dict[str, Floats]  # of each molecule
    are_reagents: bool


@dataclass(frozen=True)
class Sequences:
    """The letters of each row as ASCII codes, padded with zeros."""

    letters: NDArray[np.uint8]


Structure = Molecules | Sequences


def read_structure(table: Table, column: Column, skipped: Ints) -> Structure | str | None:
    """The column's molecules or sequences, or why they can't be read. None for other text."""
    if column.name in table.types:
        return None
    cells = table.text(column.name).str.strip_chars().set(pl.Series(column.gaps), None)
    cells = cells.scatter(skipped, None) if len(skipped) else cells
    sample = cells.drop_nulls().unique(maintain_order=True)
    sample = sample.gather_every(max(len(sample) // _SAMPLE, 1))
    if len(sample) < 2:
        return None
    if "smiles" in column.name.casefold() or _look_like_smiles(sample):
        if find_spec("rdkit") is None:
            return NEEDS_CHEM if column.kind == "text" else None
        return _molecules(table, cells, column.kind)
    return _sequences(table, cells) if _look_like_sequences(column, sample) else None


def _look_like_sequences(column: Column, sample: pl.Series) -> bool:
    if len(sample) < _FEWEST_SEQUENCES and column.kind == "category":
        return False
    if _SEQUENCE_TITLE.search(column.name):
        return _mostly(sample.str.contains(r"^[A-Za-z* -]{2,}$"))
    # Reading a category wrongly would lose something; text would be left out anyway.
    fewest = _FEWEST_SEQUENCES if column.kind == "text" else _FEWEST_RECURRING
    return len(sample) >= fewest and sample.str.contains(_SEQUENCE).sum() >= _NEARLY_ALL * len(
        sample
    )


def _mostly(holds: pl.Series) -> bool:
    return holds.sum() >= _MOSTLY * len(holds)


def _look_like_smiles(sample: pl.Series) -> bool:
    if not _mostly(sample.str.contains(_SMILES)):
        return False
    if 2 * sample.str.contains(_SMILES_ONLY).sum() < len(sample):
        return False
    # Formulas such as Co(NO3)2 have the same letters.
    return not find_spec("rdkit") or _mostly(pl.Series([bool(_parsed(text)) for text in sample]))


def _sequences(table: Table, cells: pl.Series) -> Sequences:
    text = cells.fill_null("").str.replace_all(r"\s", "").str.to_uppercase()
    if (bad := text.str.contains(r"[^A-Z*-]")).any():
        raise _unreadable(table, cells, bad.arg_max() or 0, "a sequence of letters")
    lengths = text.str.len_bytes().to_numpy()
    if len(text) * int(lengths.max()) > MAX_LETTERS:
        raise InputError(
            f"{table.where(int(lengths.argmax()))}: with a sequence of {lengths.max():,} letters, "
            f"{len(text):,} rows pass the limit of {MAX_LETTERS:,} letters. Keep only the part "
            "that varies, or pick from fewer rows."
        )
    joined = text.str.pad_end(int(lengths.max()), "\0").str.join("").item().encode()
    note(f"{cells.name!r} is read as sequences.")
    return Sequences(np.frombuffer(joined, np.uint8).reshape(len(text), -1))


def _molecules(table: Table, cells: pl.Series, kind: str) -> Molecules:
    distinct = cells.drop_nulls().unique().sort()
    if len(distinct) > MAX_MOLECULES:
        raise InputError(
            f"{cells.name!r} has {len(distinct):,} molecules, and the limit is {MAX_MOLECULES:,}. "
            f"Pick from a part of them, or give {option('ignore', cells.name)}."
        )
    codes = (cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32) + 1).fill_null(0).to_numpy()
    are_reagents = kind == "category" and len(distinct) <= FEW_MOLECULES
    substructures, descriptors = _described(tuple(distinct))
    unread = np.flatnonzero((np.diff(substructures.indptr) == 0)[codes] & (codes > 0))
    if len(unread) and not are_reagents:
        raise _unreadable(table, cells, int(unread[0]), "a SMILES that parses")
    if len(unread):  # such as "none" among ligands
        warn(
            f"{table.where(unread[0])}: {listing(cells.gather(unread).unique().sort(), 5)} in "
            f"column {cells.name!r} is not a SMILES that parses, and counts as a reagent unlike "
            "the others. If it is a mistake, correct it."
        )
    note(f"{cells.name!r} is read as molecules.")
    return Molecules(codes, substructures, descriptors, are_reagents)


def _unreadable(table: Table, cells: pl.Series, row: int, wanted: str) -> InputError:
    return InputError(
        f"{table.where(row)}: {listing([cells[row]])} in column {cells.name!r} is not {wanted}. "
        f"Correct it, write 'skip' as the row's outcome, or give {option('ignore', cells.name)}."
    )


def _parsed(smiles: str) -> Any:
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(smiles) if len(smiles) <= MAX_SMILES_LENGTH else None


@lru_cache(maxsize=8)  # a program picks from one table many times, and rdkit is most of the time
def _described(smiles: tuple[str, ...]) -> tuple[Any, dict[str, Floats]]:
    """Morgan fingerprints with counts, and properties of the whole molecule that those miss."""
    from rdkit.Chem import rdFingerprintGenerator
    from rdkit.Chem import rdMolDescriptors as properties
    from scipy.sparse import csr_array

    measures = {
        "weight": properties.CalcExactMolWt,
        "log P": lambda molecule: properties.CalcCrippenDescriptors(molecule)[0],
        "polar surface": properties.CalcTPSA,
        "heavy atoms": properties.CalcNumHeavyAtoms,
        "other atoms than carbon": properties.CalcNumHeteroatoms,
        "donors": properties.CalcNumHBD,
        "acceptors": properties.CalcNumHBA,
        "rotatable bonds": properties.CalcNumRotatableBonds,
        "rings": properties.CalcNumRings,
        "aromatic rings": properties.CalcNumAromaticRings,
        "aromatic carbon rings": properties.CalcNumAromaticCarbocycles,
        "aliphatic rings": properties.CalcNumAliphaticRings,
        "share of sp3 carbon": properties.CalcFractionCSP3,
    }
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=_RADIUS, fpSize=_FINGERPRINT_SIZE)
    values = np.full((len(smiles) + 1, len(measures)), np.nan)
    members = [np.zeros(0, np.int32)] * len(values)
    for code, text in enumerate(track(smiles, "Molecules"), start=1):
        if (molecule := _parsed(text)) is not None:
            values[code] = [measure(molecule) for measure in measures.values()]
            counts = generator.GetCountFingerprint(molecule).GetNonzeroElements()
            found = [
                _MOST_OCCURRENCES * bit + nth
                for bit, count in counts.items()
                for nth in range(min(count, _MOST_OCCURRENCES))
            ]
            members[code] = np.array(found, np.int32)
    seen, indices = np.unique(np.concatenate(members), return_inverse=True)
    starts = np.cumsum([0, *map(len, members)])
    ones = np.ones(len(indices), np.float32)
    substructures = csr_array((ones, indices, starts), shape=(len(members), max(len(seen), 1)))
    return substructures, dict(zip(measures, values.T, strict=True))
