"""The one error that users are meant to see."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Bad input or usage. The message gives the place, the cause and the way out."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(str(item)[:60]) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
