"""Sequences as features: by position where they line up, and by k-mers where a motif may move."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halfseen.bandits.pool.models.encoding import Encoding
from halfseen.bandits.pool.models.levels import Codes, Column, code_numbers
from halfseen.core.arrays import Floats
from halfseen.learning.factors import Sets, SimilarCategories

_ALIGNED_SHARE = 0.9  # of the rows, with one length
_FEW_CHANGES = 6  # from the commonest letters, on average: such variants share nearly every k-mer
_MOST_NUCLEOTIDES = 6  # four, with N and a gap
_MOST_KMER_FEATURES = 340  # room for every DNA word of three and four letters

_AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
# fmt: off
_HYDROPATHY = [  # Kyte and Doolittle's scale
    1.8, -4.5, -3.5, -3.5, 2.5, -3.5, -3.5, -0.4, -3.2, 4.5,
    3.8, -3.9, 1.9, 2.8, -1.6, -0.8, -0.7, -0.9, -1.3, 4.2,
]
_VOLUME = [  # in cubic ångströms
    89, 173, 114, 111, 109, 144, 138, 60, 153, 167,
    167, 169, 163, 190, 113, 89, 116, 228, 194, 140,
]
# fmt: on
# Residues that share a trait, and how far it sets them apart, in standard deviations of the above.
_CHARGES = {"KR": 1.2, "DE": -1.2}
_TRAITS = {"FWYH": 1.2, "VIT": 0.8, "P": 2.0, "G": 1.0}  # aromatic, branched, rigid, flexible


def encode_sequences(name: str, letters: NDArray[np.uint8]) -> Encoding:
    """`letters` has a row of ASCII codes for each sequence, padded with zeros."""
    present = np.flatnonzero(np.bincount(letters.ravel(), minlength=256)[1:]) + 1
    numbering = np.zeros(256, np.uint8)
    numbering[present] = np.arange(1, len(present) + 1)
    coded, alphabet = numbering[letters], [chr(code) for code in present]
    lengths, encoding = np.count_nonzero(coded, axis=1), Encoding()
    is_protein = len(alphabet) > _MOST_NUCLEOTIDES and set(alphabet) <= {*_AMINO_ACIDS, *"X*-"}
    distances = _residue_distances(alphabet) if is_protein else None
    usual = np.bincount(lengths)[1:]
    is_aligned, changes = usual.max() >= _ALIGNED_SHARE * usual.sum(), 0.0
    for position in range(usual.argmax() + 1 if is_aligned else 0):
        codes: Codes = coded[:, position].astype(np.uint16)
        counts = np.bincount(codes, minlength=len(alphabet) + 1)
        column = Column(f"{name}, position {position + 1}", counts, None, labels=alphabet)
        likeness = (
            None if distances is None else partial(SimilarCategories.scaled, codes, distances)
        )
        encoding.add(column, codes, likeness)
        changes += 1 - counts.max() / len(codes)
    encoding.add(*code_numbers(f"{name}, length", lengths.astype(float)))
    if not is_aligned or changes > _FEW_CHANGES:
        for code, letter in enumerate(alphabet, start=1):
            counts = np.count_nonzero(coded == code, axis=1)
            encoding.add(*code_numbers(f"{name}, count of {letter}", counts.astype(float)))
        short, long = (2, 3) if len(alphabet) > _MOST_NUCLEOTIDES else (3, 4)
        words, rows = _kmers(coded, len(alphabet), short, long), np.arange(len(coded))
        encoding.add_members(name, words, rows, _MOST_KMER_FEATURES)
        encoding.factor_makers.append(partial(Sets, rows, len(rows), words))
    return encoding


def _kmers(coded: NDArray[np.uint8], n_letters: int, short: int, long: int) -> Any:
    """A sparse matrix of the words, from `short` to `long` letters, that each row holds."""
    from scipy.sparse import csr_array

    base = n_letters + 1
    total = csr_array((len(coded), base**long), dtype=np.float32)
    words = coded.astype(np.int32)
    for size in range(2, long + 1):
        last = coded[:, size - 1 :]
        words = words[:, :-1] * base + last
        if size >= short:
            places = np.nonzero(last)[0], words[last > 0]
            total += csr_array((np.ones(len(places[0]), np.float32), places), shape=total.shape)
    total.data[:] = 1
    return total


def _residue_distances(alphabet: list[str]) -> Floats:
    """Squared distances between a blank and these letters, by the chemistry of amino acids."""

    def marked(groups: dict[str, float]) -> list[float]:
        return [
            sum(size for group, size in groups.items() if acid in group) for acid in _AMINO_ACIDS
        ]

    scales = [np.array(scale) / np.std(scale) for scale in (_HYDROPATHY, _VOLUME)]
    traits = [marked({group: size}) for group, size in _TRAITS.items()]
    known = np.column_stack([*scales, marked(_CHARGES), *traits])
    points = dict(zip(_AMINO_ACIDS, known, strict=True))
    spots = np.array([points.get(letter, known.mean(axis=0)) for letter in ["", *alphabet]])
    return np.asarray(np.sum((spots[:, None] - spots) ** 2, axis=2))
