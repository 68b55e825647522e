"""A real scheduler and two worker processes, started here on loopback."""

import json
import logging
import os
import socket
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from networks_support import planted, write_network

import halfseen as hs
from halfseen.core.notes import note, note_once, warn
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


def network():
    write_network(planted(sampling=designs.Dyad(0.8), n=60).graph, "net.csv")


def events():
    """Groups that form one after another, with weights and clubs that tell of them."""
    rng = np.random.default_rng(0)
    graph, groups, _ = hs.simulate_blocks(90, 0.01 + 0.7 * np.eye(6))
    i, j = np.nonzero(np.triu(graph.links.toarray()))
    noise = rng.random((2, len(i)))
    columns = {"weight": (groups[i] == groups[j]) + noise[0], "day": groups[i] + 2 * noise[1]}
    pl.DataFrame({"source": i, "target": j, **columns}).write_csv("events.csv")
    pl.DataFrame({"node": range(90), "club": [f"c{k}" for k in groups]}).write_csv("clubs.csv")


def saved_model():
    hs.LinkPredictor().fit(planted(n=40).graph).save("model.npz")


def experiments():
    heat, time = np.random.default_rng(0).random((2, 60))
    pl.DataFrame({"heat": heat, "time": time, "y": heat * time}).write_csv("runs.csv")


def log():
    arm, reward = np.random.default_rng(0).integers(2, size=(2, 200))
    columns = {"arm": np.array(["a", "b"])[arm], "reward": reward, "probability": 0.5}
    pl.DataFrame(columns).write_csv("log.csv")


def loads():
    table = hs.forecast.example_load(days=60, zones=3, per_day=2)
    table.write_csv("loads.csv")
    table.drop("temperature").write_csv("bare.csv")
    stations = table.pivot("zone", index="time", values="temperature")
    stations.rename({"zone_1": "port", "zone_2": "hill"}).drop("zone_3").write_csv("weather.csv")
    Path("sums.csv").write_text("zone,parent\nzone_1,north\nzone_2,north\n")


# What writes the inputs, the command, and how many separate jobs it must send at the least.
COMMANDS = {
    "simulate": (None, "simulate --means 0.1,0.05 --policy klucb --horizon 2000 --runs 40", 1),
    "links": (network, "links net.csv --per-node 2", 2),
    "times and side data": (
        events,
        "links events.csv --time day --weights weight --nodes clubs.csv --per-node 2",
        2,
    ),
    "doubtful links": (saved_model, "links --load model.npz --doubtful 5", 2),
    "restarts of blocks": (network, "blocks net.csv --restarts 6", 6),
    "restarts with a design": (
        network,
        "blocks net.csv --k 3 --model sbm --sampling double-standard --restarts 3",
        3,
    ),
    "communities": (network, "communities net.csv --restarts 5", 5),
    "outliers": (network, "outliers net.csv", 2),
    "repeats of evaluate": (network, "evaluate net.csv --repeats 2", 6),
    "replays of pick": (
        experiments,
        "pick runs.csv --outcome y --goal best --batch 4 --budget 12 --replay --repeats 3",
        3,
    ),
    "policies on a log": (log, "campaign evaluate log.csv --policy thompson --policy klucb", 2),
    "stations and sums": (
        loads,
        "forecast bare.csv --backtest-from 2023-03-01 --issue-at 08:00 --weather weather.csv "
        "--stations port,hill --hierarchy sums.csv --quantiles 0.1,0.9",
        5,
    ),
    "zones of the thesis": (
        loads,
        "forecast loads.csv --backtest-from 2023-03-01 --method thesis",
        4,
    ),
}


@pytest.mark.parametrize(("write", "command", "fewest_jobs"), COMMANDS.values(), ids=COMMANDS)
def test_results_equal_the_local_ones(cli, cluster, write, command, fewest_jobs):
    def outcome(*more):
        table = cli(*command.split(), "--summary", "summary.json", *more).table
        summary = json.loads(Path("summary.json").read_text(), object_hook=without_seconds)
        return table.drop("seconds", strict=False).rows(), summary

    if write:
        write()
    jobs_before = cluster.scheduler.n_tasks
    local = outcome()  # first, so that the workers find the loops compiled
    assert outcome("--scheduler", cluster.scheduler_address) == local
    assert cluster.scheduler.n_tasks - jobs_before >= fewest_jobs


def test_the_search_for_each_nodes_best_is_shared_out(cluster, monkeypatch):
    monkeypatch.setattr("halfseen.networks.model.SCORE_ALL_BELOW", 0)
    monkeypatch.setattr("halfseen.networks.links.per_node._HEADS_AT_ONCE", 3000)
    fitted = hs.LinkPredictor().fit(planted(n=150).graph)
    local, jobs_before = fitted.top(None, per_node=3), cluster.scheduler.n_tasks
    with hs.workers(scheduler=cluster.scheduler_address):
        assert fitted.top(None, per_node=3).equals(local)
    assert cluster.scheduler.n_tasks - jobs_before >= 2


def without_seconds(facts):
    return {key: value for key, value in facts.items() if not key.startswith("seconds")}


def test_what_a_task_says_reaches_the_user(cluster, caplog):
    def speak(number):
        note(f"Task {number}.")
        note_once("Said by every task.")
        warn(f"Doubt {number}.")

    caplog.set_level(logging.INFO, "halfseen")
    with hs.workers(scheduler=cluster.scheduler_address), pytest.warns(hs.InputWarning) as warned:
        run_tasks(speak, range(2))
    notes = [record.message for record in caplog.records if getattr(record, "is_note", False)]
    assert notes == ["Task 0.", "Said by every task.", "Task 1."]
    assert [str(each.message) for each in warned] == ["Doubt 0.", "Doubt 1."]


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_input_is_sent_without_complaint(cluster):
    with hs.workers(scheduler=cluster.scheduler_address):
        assert run_tasks(partial(np.take, np.arange(2_000_000)), [3, 5]) == [3, 5]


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
