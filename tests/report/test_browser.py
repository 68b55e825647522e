"""A report, rendered by a real browser."""

import json
import os
import shutil
import subprocess

import pytest

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--enable-logging=stderr",
    "--dump-dom",
]


def render(page, folder):
    """The page's DOM, its console messages, and what it asked of the network."""
    log, as_root = folder / "network.json", hasattr(os, "geteuid") and os.geteuid() == 0
    flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}", f"--log-net-log={log}"]
    line = [BROWSER, *flags, *["--no-sandbox"] * as_root, page.as_uri()]
    result = subprocess.run(line, capture_output=True, text=True, timeout=120, check=True)
    events = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
    # The browser's own requests have no initiator; those of a local page have the origin "null".
    requests = [event["url"] for event in events if event.get("initiator") == "null"]
    return result.stdout, [row for row in result.stderr.splitlines() if "CONSOLE" in row], requests


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome")
def test_a_report_renders_without_errors_or_requests(cli, tmp_path):
    assert cli("demo", "--report", "report.html").code == 0
    dom, console, requests = render(tmp_path / "report.html", tmp_path)
    assert dom.count("<svg") == 3 and "Valjean" in dom
    assert console == requests == []

    # The same check does notice a page that misbehaves.
    bad = tmp_path / "bad.html"
    bad.write_text('<img src="http://report.invalid/a.png"><script>missing()</script>')
    _, console, requests = render(bad, tmp_path)
    assert console and requests
