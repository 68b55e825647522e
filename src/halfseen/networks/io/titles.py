"""What the titles of an edge list's columns say."""

import re
from itertools import permutations

from halfseen.tables.table import fold

_ENDS = [
    ("source", "target"), ("from", "to"), ("src", "dst"), ("src", "dest"), ("src", "tgt"),
    ("source", "destination"), ("origin", "destination"), ("origin", "dest"), ("source", "sink"),
    ("sender", "receiver"), ("sender", "recipient"), ("bait", "prey"), ("citing", "cited"),
    ("ego", "alter"), ("head", "tail"), ("parent", "child"), ("user", "item"), ("row", "col"),
    ("row", "column"), ("subject", "object"), ("quelle", "ziel"), ("von", "nach"),
    ("source", "cible"), ("u", "v"), ("i", "j"),
]  # fmt: skip
_TWINS = [("1", "2"), ("a", "b"), ("x", "y")]
_NOUNS = "node|vertex|id|name|protein|gene|person|user|author|actor|interactor|species|entity"
_OTHER_TITLES = (
    "link|weight|score|count|label|column|col|left|right|first|second|start|end|friend|neighbou?r|"
    "partner|follower|followee|drug|disease|plant|pollinator|predator|host|parasite|compound|"
    "regulator|tf|character|member|group|airport|city|country|paper|word|team|winner|loser|"
    "employee|manager|student|teacher|supplier|customer|buyer|seller|"
    + "|".join(word for pair in _ENDS for word in pair if len(word) > 1)
)
# The last three are the row numbers that pandas and R write.
_NOT_ENDS = "link|weight|score|probability|time|timestamp|date|edge.?id|column_1|unnamed: 0|"


def _words(title: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", title).casefold())


def is_title(cell: str) -> bool:
    """Whether a cell holds a word that heads columns and seldom names a node."""
    return any(re.fullmatch(f"({_NOUNS}|{_OTHER_TITLES})s?(id)?", word) for word in _words(cell))


def end_columns(titles: list[str]) -> tuple[int, int] | None:
    """The two columns whose titles say that they are the ends of a pair."""
    folded = [fold(title).lstrip("#%") for title in titles[:50]]
    stems = [re.sub(f"({_NOUNS})+$", "", title) for title in folded]
    found = [
        (words.index(first), words.index(second))
        for first, second in _ENDS
        for words in (folded, stems)
        if first in words and second in words
    ]
    if found and folded[found[0][0]] == "source":
        return found[0]
    # Titles that differ in one word: airport_from and airport_to, or Gene A and Gene B.
    for (at, one), (to, other) in permutations(enumerate(map(_words, titles[:50])), 2):
        differing = [(a, b) for a, b in zip(one, other, strict=False) if a != b]
        if len(one) == len(other) > 1 and len(differing) == 1:
            of_nodes = re.search(_NOUNS, folded[at]) and differing[0] in [*_TWINS, ("start", "end")]
            if of_nodes or differing[0] in _ENDS:
                found.append((at, to))
    for at, title in enumerate(folded):
        if (twin := re.fullmatch(f"({_NOUNS})a", title)) and f"{twin[1]}b" in folded:
            found.append((at, folded.index(f"{twin[1]}b")))
    # Further to the right, `from` and `to` are as likely to be dates.
    return min(found, key=max, default=None)


def pair_columns(titles: list[str]) -> tuple[int, int]:
    """The ends by their titles, or else the first two columns that could hold names."""
    if ends := end_columns(titles):
        return ends
    could = [at for at, title in enumerate(titles) if not re.fullmatch(_NOT_ENDS, title.lower())]
    return (could[0], could[1]) if len(could) > 1 else (0, 1)
