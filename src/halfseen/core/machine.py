"""The cores that this process may use, and a second process to put on one of them."""

import math
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
# The files that hold a container's quota of CPU time and its period, in cgroups 2 and 1.
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


@cache
def core_count() -> int:
    """Within the affinity and a container's quota. Importing joblib for this would take 40 ms."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join((_CGROUP / n).read_text() for n in names).split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


@contextmanager
def companion(module: str, *arguments: str) -> Iterator[subprocess.Popen[bytes] | None]:
    """Run a module in a second process until the block ends. It is None if it can't be started.

    The module must end when its input closes, which is how it learns that we were killed.
    """
    # `python -m` puts the user's folder on the path, and a new process would run its sitecustomize.
    paths = [path for path in sys.path if Path(path).resolve() != Path.cwd()]
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        )
    except OSError:
        yield None
        return
    try:
        yield process
    finally:
        process.kill()
        with suppress(OSError), process:  # this closes the pipes, and waits
            pass
