"""A real scheduler and two worker processes, started here on loopback."""

import os
import socket
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from networks_support import planted, write_network

import halfseen as hs
from halfseen.core.parallel import run_tasks
from halfseen.networks import designs

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as started:
        yield started


def write_loads(path):
    days = pl.datetime_range(pl.datetime(2020, 1, 1), pl.datetime(2020, 9, 1), "1d", eager=True)
    rng = np.random.default_rng(0)
    zones = [
        pl.DataFrame(
            {
                "time": days,
                "zone": zone,
                "load": size
                * (1 + 0.1 * (days.dt.weekday() < 6) + 0.01 * rng.normal(size=len(days))),
            }
        )
        for zone, size in (("north", 100), ("south", 300))
    ]
    pl.concat(zones).write_csv(path)


@pytest.mark.parametrize(
    "command",
    [
        "simulate --means 0.1,0.05 --policy klucb --horizon 2000 --runs 40",
        "blocks net.csv",
        "links net.csv",
        "communities net.csv",
        "evaluate net.csv --repeats 2",
        "forecast loads.csv --backtest-from 2020-08-25",
    ],
)
def test_results_equal_the_local_ones(cli, cluster, command):
    write_network(planted(sampling=designs.Dyad(0.8), n=60).graph, "net.csv")
    write_loads("loads.csv")
    tasks_before = cluster.scheduler.n_tasks
    local, remote = (
        cli(*command.split(), *more).table.drop("seconds", strict=False)
        for more in ((), ("--scheduler", cluster.scheduler_address))
    )
    assert remote.equals(local)
    assert cluster.scheduler.n_tasks > tasks_before


def test_a_worker_killed_midway_changes_nothing(cluster, tmp_path):
    def fit(marker, seed):
        if seed == 3 and marker and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        graph = hs.simulate_blocks(60, 0.1 + 0.4 * np.eye(2), random_state=seed).graph
        return hs.BlockModel(k=2).fit(graph).icl_

    with hs.workers(scheduler=cluster.scheduler_address):
        remote = run_tasks(partial(fit, str(tmp_path / "died")), range(8))
    assert (tmp_path / "died").exists()
    assert remote == run_tasks(partial(fit, None), range(8))


def test_an_unreachable_scheduler_is_an_error(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        outcome = cli("demo", "--scheduler", f"127.0.0.1:{unused.getsockname()[1]}")
    assert outcome.code == 2 and "No Dask scheduler answers" in outcome.err
