"""Pajek networks and projects."""

import re

import numpy as np

from halfseen.core.errors import InputError
from halfseen.core.notes import warn
from halfseen.networks.io.listing import Listing, check_declared_nodes
from halfseen.networks.io.options import Options
from halfseen.networks.io.records import Records, records_listing
from halfseen.tables import Source

_NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NOT_NETWORKS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")


def read_pajek(source: Source, options: Options) -> Listing:
    """The first network of a file. Its partitions and vectors become the node table."""
    records, section, part, title = Records(), "", "*network", ""
    n = first_side = count = 0  # `count` is the number of rows so far in this section
    facts: dict[int, dict[str, str]] = {}
    for row, line in enumerate(source.text.splitlines(), start=1):
        words = re.findall(r'"[^"]*"|\S+', line)
        if not words or words[0].startswith(("%", "#")):
            continue
        try:
            if words[0].startswith("*"):
                section, count = words[0].lower(), 0
                if section in (*_NOT_NETWORKS, "*network"):
                    part, title = section, " ".join(words[1:]).strip('"') or section[1:]
                elif section == "*vertices" and part == "*network":
                    if n:
                        warn(f"{source.name} holds several networks, and only the first is read.")
                        break
                    n, first_side = _whole(words[1]), _whole(words[2]) if words[2:] else 0
                continue
            count += 1
            if part in ("*partition", "*vector"):
                facts.setdefault(count, {})[title] = words[0]
            elif part == "*network" and section == "*vertices":
                facts.setdefault(_whole(words[0]), {})["label"] = words[:2][-1].strip('"')
            elif part == "*network":
                for one, other, weight in _edges(section, words, count, first_side):
                    if not 1 <= min(one, other) <= max(one, other) <= n:
                        raise ValueError(f"The vertices are numbered from 1 to {n}.")
                    one_way = not section.startswith("*edges") and not first_side
                    records.add_edge(one, other, {"weight": weight}, one_way)
        except (ValueError, IndexError, OverflowError) as error:
            cause = f" {error}" if "vertices" in str(error) else ""
            message = f"{source.name}, row {row}: {line[:60]!r} is not valid Pajek.{cause}"
            raise InputError(message) from error
    check_declared_nodes(source.name, n, len(records.ends))
    records.nodes = {number: facts.get(number, {}) for number in range(1, n + 1)}
    found = records_listing(records, source.name, options, by_label=True)
    if 0 < first_side < n and options.bipartite is not False:
        found.second_side = np.arange(n) >= first_side
    return found


def _whole(word: str) -> int:
    if (value := float(word)) % 1:  # R writes 100000 as 1e+05
        raise ValueError(word)
    return int(value)


def _edges(
    section: str, words: list[str], row: int, first_side: int
) -> list[tuple[int, int, str | None]]:
    if section == "*matrix":
        return [(row, at, word) for at, word in enumerate(words, first_side + 1) if float(word)]
    if section in ("*arcslist", "*edgeslist"):
        return [(_whole(words[0]), _whole(word), None) for word in words[1:]]
    if section not in ("*arcs", "*edges"):
        raise ValueError(section)
    weight = words[2] if words[2:] and _NUMBER.fullmatch(words[2]) else None
    return [(_whole(words[0]), _whole(words[1]), weight)]
