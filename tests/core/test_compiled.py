"""Kernels that call kernels, whose inner functions get no machine code of their own."""

import numba
import numpy as np
import pytest

from halfseen.core.compiled import NO_HEAP, kernel


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@kernel
def _scaled(values, factor):
    if factor < 0:
        raise ValueError("negative factor")
    result = np.zeros(len(values))
    for at in range(len(values)):
        result[at] = factor * values[at]
    return result


@kernel
def _thrice_and_more(values, factor):
    return _scaled(_scaled(_scaled(values, 1), 3), factor)


def test_a_kernel_serves_kernels_python_and_the_users_own_code(tmp_path):
    values = np.arange(4.0)
    assert _thrice_and_more(values, 2).tolist() == [0, 6, 12, 18]
    with pytest.raises(ValueError, match="negative factor"):
        _thrice_and_more(values, -1)
    (callee,) = _scaled._callees.values()
    assert len(callee.signatures) == 1  # for both constants and the variable
    assert len(list(tmp_path.rglob("*.kernel"))) == 1

    assert _scaled(values, 2).tolist() == [0, 2, 4, 6]
    own = numba.njit(lambda values: _scaled(values, 5)[3] + np.zeros(4)[0])
    assert own(values) == 15
    assert type(own.overloads[own.signatures[0]].library).__name__ == "JITCodeLibrary"


@kernel(**NO_HEAP)
def _sum(a, b):
    return a + b


def test_a_callee_follows_each_callers_arithmetic_whichever_is_compiled_first():
    loose = kernel(fastmath=True)(lambda a, b: _sum(a, b) - a)
    exact = kernel(lambda a, b, unused: _sum(a, b) - a)
    assert loose(1e20, 1.0) == 1  # the compiler may cancel a
    assert exact(1e20, 1.0, 0) == 0
