"""The error and the warning that users are meant to see."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Bad input or usage. The message gives the place, the cause and the way out.

    Examples
    --------
    >>> try:
    ...     hs.read_graph("nowhere.csv")
    ... except hs.InputError as error:
    ...     print(error)
    Can't read nowhere.csv: No such file or directory.
    """


class NotFitted(InputError, AttributeError):
    """A model was asked for something before it was fitted."""


class InputWarning(UserWarning):
    """A choice that was made about your data and may be wrong, with the keyword that settles it.

    Examples
    --------
    To stop at every doubtful choice:

    >>> import warnings
    >>> warnings.simplefilter("error", hs.InputWarning)
    """


def listing(items: Iterable[object], most: int = 12) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(str(item)[:60]) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
