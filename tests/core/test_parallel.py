import subprocess
import sys

import pytest

import halfseen as hs
from halfseen.core.parallel import over_ranges, run_tasks


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_nested_work_keeps_its_order_and_does_not_deadlock(jobs):
    with hs.workers(jobs):
        sums = run_tasks(lambda n: sum(over_ranges(lambda a, b: sum(range(a, b)), n, 7)), range(40))
    assert sums == [n * (n - 1) // 2 for n in range(40)]


def test_every_blas_is_serial_inside_a_task_and_restored_after():
    code = """
from threadpoolctl import threadpool_info, threadpool_limits
from halfseen.core.parallel import run_tasks
def threads(_=None):
    import scipy.linalg
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
inside = run_tasks(threads, range(3))
with threadpool_limits(2):
    run_tasks(threads, range(3))
    print(inside, threads())
"""
    env = {"OPENBLAS_NUM_THREADS": "2"}
    out = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert out.strip() == "[{1}, {1}, {1}] {2}"
