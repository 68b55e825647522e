"""A campaign across forks: in plain children, and in the workers of a pre-forking web server."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from halfseen.bandits import Campaign

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork")

# The parent holds the campaign open, forks, and closes it while the child is at work.
FAMILY = """
import ctypes, os, signal, sys
from halfseen.bandits import Campaign

def fork():  # as a server written in C does, or as Python does
    return ctypes.PyDLL(None).fork() if sys.argv[1] == "unannounced" else os.fork()

with open("rewards.csv", "w") as file:
    file.write("ticket;reward\\n2;yes\\n")
parent = Campaign.create("c.db", "a,b")
parent.ask_batch(2), parent.tell(1, "1"), parent.status(), parent.export()
parent.tell_from({"ticket": ["1"], "reward": ["yes"]})
(started, start), (closed, close) = os.pipe(), os.pipe()
if not (child := fork()):
    signal.alarm(100)
    own = Campaign("c.db")
    own.tell(own.ask().ticket, 1)
    os.write(start, b".")
    os.read(closed, 1)
    for live in [own, parent] * 10:
        assert live.tell(live.ask().ticket, 1)
    assert own.tell(parent.ask().ticket, "1") and parent.tell_from("rewards.csv").height == 1
    assert parent.status().table["told"].sum() == own.export().height == 24
    own.status().report("r.html"), own.evaluate(), own.ask_batch(user=["x"]), own.retire_arms("a")
    os._exit(0)
os.close(start)
os.read(started, 1)
parent.close()
os.write(close, b".")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""

APP = """
import json, os
from halfseen.bandits import Campaign

inherited = Campaign("c.db")
inherited.tell(inherited.ask().ticket, "1"), inherited.status(), inherited.export()

def app(request, respond):
    with Campaign("c.db") as own:
        live = own if request["PATH_INFO"] == "/own" else inherited
        ticket = live.ask().ticket
        assert live.tell(ticket, "1") and live.status().table["told"].sum() <= live.export().height
    respond("200 OK", [])
    return [json.dumps([ticket, os.getpid()]).encode()]
"""


@pytest.mark.parametrize("fork", ["announced", "unannounced"])
def test_a_child_loses_nothing_when_its_parent_closes(tmp_path, fork):
    run = subprocess.run(
        [sys.executable, "-c", FAMILY, fork], cwd=tmp_path, capture_output=True, timeout=300
    )
    assert run.returncode == 0, run.stderr.decode()
    with Campaign(tmp_path / "c.db") as live:
        assert live.export()["reward"].to_list() == [1.0] * 24 + [None]
        assert live.ask().ticket == 26


def test_workers_of_a_pre_forking_server_lose_nothing(tmp_path):
    pytest.importorskip("gunicorn")
    Campaign.create(tmp_path / "c.db", "a,b").close()
    (tmp_path / "app.py").write_text(APP)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        # Each worker is replaced after five requests, so the server forks all along.
        options = f"--preload --workers 3 --max-requests 5 --bind fd://{listener.fileno()}"
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options.split(), "--no-control-socket", "app:app"],
            cwd=tmp_path,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )

    def visit(number):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        try:
            connection.request("GET", ["/own", "/inherited"][number % 2])
            return json.load(connection.getresponse())
        finally:
            connection.close()

    try:
        with ThreadPoolExecutor(4) as pool:
            tickets, workers = zip(*pool.map(visit, range(30)), strict=True)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    assert sorted(tickets) == list(range(2, 32))
    assert len(set(workers)) > 3
    with Campaign(tmp_path / "c.db") as live:
        assert live.export()["reward"].to_list() == [1.0] * 31


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says that a process was forked")
def test_a_child_may_be_the_first_to_import_the_package(tmp_path):
    script = """
import os, signal, polars
polars.read_csv(b"a\\n1\\n")
if not os.fork():
    signal.alarm(100)
    from halfseen.bandits import Campaign
    open("r.csv", "w").write("ticket,reward\\n1,45%\\n")
    with Campaign.create("c.db", "a") as live:
        live.ask(), print(live.tell_from("r.csv")["reward"][0], flush=True)
    os._exit(0)
os.wait()
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.stdout == b"0.45\n", run.stderr.decode()
