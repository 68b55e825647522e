import numpy as np
import pytest

from halfseen.core.compiled import kernel
from halfseen.core.vectors import (
    add_rows,
    add_scaled,
    aligned_zeros,
    copy_row,
    largest_in_row,
    list_outside,
)


@kernel
def add_to_middle_row(table, source, factor):
    add_scaled(table[1], source, factor)


@pytest.mark.parametrize("types", ["ff", "df", "dd"])
def test_a_row_of_any_length_is_added_and_its_neighbours_are_left_alone(types):
    rng = np.random.default_rng(0)
    for length in range(30):
        table, source = (
            rng.random((3, length)).astype(types[0]),
            rng.random(length).astype(types[1]),
        )
        expected = table + np.outer([0, -2.5, 0], source)
        add_to_middle_row(table, source, -2.5)
        assert table == pytest.approx(expected, abs=1e-6)


@kernel
def summed_and_listed(target, table, picked, amounts, listed):
    copy_row(target, 1, table, 0)
    add_rows(target, 1, table, picked, amounts, 1, len(picked))
    return largest_in_row(target, 1), list_outside(target, 1, -1.0, 2.0, listed, 1)


def test_rows_of_any_length_are_summed_and_searched_as_numpy_would():
    rng = np.random.default_rng(0)
    for length in range(1, 150):
        table, amounts = rng.normal(size=(9, length)).astype("f"), rng.normal(size=6).astype("f")
        target, picked = aligned_zeros(3, length), rng.integers(9, size=6)
        listed, expected = np.zeros(length + 1, int), np.zeros(target.shape)
        expected[1, :length] = table[0] + amounts[1:] @ table[picked[1:]]
        top, count = summed_and_listed(target, table, picked, amounts, listed)
        assert target == pytest.approx(expected, abs=1e-5) and top == target[1].max()
        assert np.array_equal(listed[1:count], np.flatnonzero((target[1] <= -1) | (target[1] >= 2)))
