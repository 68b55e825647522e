"""Options as the user would type them: keywords in Python, flags on the command line."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

# The keywords whose flag is not the keyword with hyphens.
_FLAGS = {"random_state": "--seed", "types": "--type", "for_nodes": "--for"}
_NEGATIVE_FLAGS = {"directed": "--undirected"}

# Not a context variable: messages are also written on worker threads.
_on_command_line = False


def on_command_line() -> bool:
    """Whether a command is running, and not a user's own program."""
    return _on_command_line


@contextmanager
def command_line(active: bool = True) -> Iterator[None]:
    """Within this block, messages name flags."""
    global _on_command_line
    before, _on_command_line = _on_command_line, active
    try:
        yield
    finally:
        _on_command_line = before


def option(keyword: str, value: object = None, *, flag: str | None = None) -> str:
    """Spell an option for a message. Call it when the message is written, not on import.

    `option("sep", ";")` is `sep=';'` in Python and `--sep ';'` on the command line, and
    `option("header", False)` is `header=False` or `--no-header`. Give `flag` where the command
    line has another name for the keyword.
    """
    if not _on_command_line:
        return f"`{keyword}`" if value is None else f"{keyword}={value!r}"
    flag = flag or _FLAGS.get(keyword) or f"--{keyword.replace('_', '-')}"
    if value is None or value is True:
        return flag
    if value is False:
        return _NEGATIVE_FLAGS.get(keyword) or f"--no-{flag.removeprefix('--')}"
    if isinstance(value, dict):
        return " ".join(f"{flag} {shlex.quote(f'{key}={item}')}" for key, item in value.items())
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"{flag} {shlex.quote(text)}"
