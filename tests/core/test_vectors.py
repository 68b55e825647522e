import numpy as np
import pytest

from halfseen.core.compiled import kernel
from halfseen.core.vectors import add_scaled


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
