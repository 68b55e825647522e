"""The entry point: finds the command, and turns errors into one message and an exit code."""

import atexit
import os
import re
import sys
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, get_args

from cyclopts import App, ArgumentCollection, CycloptsError, Parameter

from halfseen.cli.startup import quick_start
from halfseen.core.errors import InputError
from halfseen.core.options import command_line

_STDOUT = 1

COMMANDS = {
    "Networks": {
        "links": "Rank the likeliest missing links.",
        "communities": "Find the communities of a network.",
        "blocks": "Find the roles of a network's nodes, with a block model.",
        "evaluate": "Hide known pairs and compare the models on them.",
        "outliers": "Find hubs and nodes that straddle groups.",
        "probe": "Choose the untested pairs to test next.",
    },
    "Bandits": {
        "pick": "Choose the rows of a table to try next.",
        "campaign": "Run a live experiment in one file.",
        "simulate": "Compare bandit policies by simulation.",
        "design": "Compute an optimal design over candidate actions.",
    },
    "Load forecasts": {
        "forecast": "Forecast electricity load across zones.",
        "aggregate": "Combine experts' forecasts online.",
    },
    "Getting started": {
        "demo": "Run on data that ships with the package.",
        "compile": "Compile every loop ahead of its first use.",
    },
}


def _is_whole(hint: Any) -> bool:
    parts = [part for part in get_args(hint) if part is not type(None)]
    return hint is int or (bool(parts) and all(map(_is_whole, parts)))


def _refuse_fractions(_: App, commands: Sequence[str], arguments: ArgumentCollection) -> None:
    """cyclopts would round 3.6 to 4 for an option that takes a whole number."""
    for argument in arguments:
        for token in argument.tokens if _is_whole(argument.hint) else ():
            if re.search(r"\.\d*[1-9]|[eE]-", token.value):
                name = token.keyword or argument.name
                raise InputError(f"{name} takes a whole number, not {token.value}.")


app = App(
    name="halfseen",
    help="Decide from data that is only half seen.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    config=_refuse_fractions,
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for group, commands in COMMANDS.items():
    for name, summary in commands.items():
        # Loaded only when called, so that --help needs neither NumPy nor numba.
        app.command(f"halfseen.cli.{name}:{name}", name=name, help=summary, group=group)


def run(arguments: Sequence[str], setting: AbstractContextManager[None] | None = None) -> int:
    """Run one command and return its exit code."""
    try:
        with command_line(), setting or nullcontext():
            app(list(arguments), exit_on_error=False, print_error=False)
        if sys.stdout is not None:
            sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"halfseen: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("halfseen: this input needs more memory than is free.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("halfseen: interrupted.", file=sys.stderr)
        return 130
    except OSError as error:
        # Python flushes stdout again on exit, which would fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)
        if isinstance(error, BrokenPipeError):
            return 141
        print(f"halfseen: {error}", file=sys.stderr)
        return 2
    return 0


def _leave_at_once(succeeded: threading.Event) -> None:
    """Every file is written and closed, and taking the modules apart would cost another 40 ms."""
    if succeeded.is_set():
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
        os._exit(0)


def main() -> None:
    if sys.stderr is None:  # closed by the caller, who wants no notes
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    succeeded = threading.Event()
    atexit.register(_leave_at_once, succeeded)  # the first to be registered is the last to run
    code = run(sys.argv[1:], quick_start(sys.argv[1:], COMMANDS["Networks"]))
    if code == 130:
        os._exit(code)  # a compiled loop on another thread can't be asked to stop
    if code == 0:
        succeeded.set()
    sys.exit(code)
