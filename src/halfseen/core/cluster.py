"""Calls on a Dask cluster. A lost worker's calls go to the others."""

import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from halfseen.core.errors import InputError
from halfseen.core.options import option

R = TypeVar("R")
_CONNECT_SECONDS = 4
_SECONDS_WITHOUT_WORKERS = 30


def connect(scheduler: str) -> Any:
    try:
        from distributed import Client

        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise InputError(
            f"{option('scheduler')} needs Dask: install halfseen's `cluster` extra."
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    _require_workers(client, _CONNECT_SECONDS)
    return client


def results(client: Any, calls: Sequence[Callable[[], R]]) -> Iterator[R]:
    from distributed import KilledWorker

    try:
        with warnings.catch_warnings():  # the size is the user's data, and they can't act on it
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = client.map(operator.call, calls, pure=False)
        for future in futures:
            while not future.done():
                try:
                    future.exception(timeout=5)
                except TimeoutError:
                    _require_workers(client, _SECONDS_WITHOUT_WORKERS)
            yield future.result()
    except (KilledWorker, CancelledError, OSError) as error:
        raise InputError(f"The cluster failed ({type(error).__name__}). See its logs.") from error


def _require_workers(client: Any, seconds: float) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError as error:
        client.close()
        raise InputError("The Dask scheduler has no workers. Start one.") from error
