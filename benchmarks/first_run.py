"""The first run of each network command, with nothing compiled.

`times` measures it, beside an earlier release if one is given. `record` writes the list of loops
that a first run compiles on its second core: run it after changing the loops of a network command.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from against_release import input_for, run
from shapes import SHAPES, written

COMMANDS = ("links", "evaluate", "blocks", "communities", "outliers", "probe")
SHAPE = "even-3k"


def command_line(command, folder):
    path = input_for(command, written(SHAPE, folder, 0), SHAPES[SHAPE])
    return [command, str(path), "-o", str(folder / "out.csv")]


def print_loops(arguments):
    """Run a command, and print each loop that it loads or compiles, and where its report starts."""
    from halfseen.cli import ahead, common, main
    from halfseen.core.compiled import Kernel
    from halfseen.report.reportable import report_html

    usual, loops = Kernel.compile, []

    def compile_and_note(kernel, signature):
        name = f"{kernel.py_func.__module__}:{kernel.py_func.__qualname__}"
        loops.append({"kernel": name, "arguments": [*map(ahead.described, signature)]})
        return usual(kernel, signature)

    def note_and_report(result):
        loops.append("report")
        return report_html(result)

    Kernel.compile, common.report_html = compile_and_note, note_and_report
    assert main.run(arguments) == 0
    print("\n".join(map(json.dumps, loops)))


def loops_of(arguments):
    script = f"import first_run; first_run.print_loops({[*map(str, arguments)]})"
    script = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); {script}"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    return list(dict.fromkeys(printed.decode().splitlines()))


def needs_of(arguments, command):
    """Each loop of a run, from the last to the first, and whether only its report needs it."""
    loops = loops_of(arguments)
    plain = loops[: loops.index('"report"')]
    loops.remove('"report"')
    return {loop: [command] if loop in plain else [command, "report"] for loop in reversed(loops)}


def record(folder):
    from halfseen.cli.ahead import PLANS

    lines, report = [], ["--report", folder / "out.html"]
    for command in COMMANDS:
        large = needs_of([*command_line(command, folder), *report], command)
        small = needs_of(["demo", command, "-o", folder / "out.csv", *report], command)
        needs = large | small
        # First the loops that a network of any size needs.
        for loop in sorted(needs, key=lambda loop: loop not in small or loop not in large):
            lines.append(json.dumps({"for": needs[loop]} | json.loads(loop)))
    PLANS.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def times(folder, sources, commands):
    print("Seconds by the clock (and of CPU).")
    demo = ["demo", "-o", folder / "out.csv", "--report", folder / "out.html"]
    for command in commands:
        cells = []
        for source in sources:
            line = demo if command == "demo" else command_line(command, folder)
            with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)):
                clock, cpu, _ = run(source, ["-m", "halfseen", *line])
            cells.append(f"{clock:.1f} ({cpu:.1f})")
        print("|", " | ".join([command, *cells]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["times", "record"])
    parser.add_argument("--earlier", type=Path, help="the src folder of the earlier release")
    parser.add_argument("--commands", nargs="+", default=["demo", *COMMANDS[:3], *COMMANDS[4:]])
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if asked.part == "record":
            record(Path(folder))
        else:
            sources = [*filter(None, [asked.earlier]), Path(__file__).parents[1] / "src"]
            times(Path(folder), sources, asked.commands)


if __name__ == "__main__":
    main()
