"""One text for a parameter, shared by a Python call and the command that makes it."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_HEADING = "Parameters\n----------\n"
_SECTION = re.compile(rf"{_HEADING}(.*?)(?=\n\n\w[\w ]*\n-{{3,}}\n|\Z)", re.DOTALL)
_ENTRY = re.compile(r"^(\S[^:\n]*).*((?:\n(?: .*)?$)*)", re.MULTILINE)


def described_parameters(documented: object) -> dict[str, str]:
    """The indented text of each parameter in a numpydoc docstring, by name."""
    section = _SECTION.search(inspect.getdoc(documented) or "")
    return {
        name.strip(" *"): text.strip("\n")
        for names, text in _ENTRY.findall(section[1] if section else "")
        for name in names.split(",")
    }


def help_from(*sources: object) -> Callable[[F], F]:
    """Give a command's options the text of the parameters of the same name in `sources`.

    The command's own docstring describes only the options that differ, and ends with them.
    """

    def decorate(command: F) -> F:
        shared: dict[str, str] = {}
        for source in reversed(sources):
            shared |= described_parameters(source)
        texts = shared | described_parameters(command)
        names = [name for name in inspect.signature(command).parameters if name in texts]
        opening = (inspect.getdoc(command) or "").partition(_HEADING)[0].rstrip()
        entries = "\n".join(f"{name}\n{texts[name]}" for name in names)
        command.__doc__ = f"{opening}\n\n{_HEADING}{entries}\n"
        return command

    return decorate
