"""Files that are replaced whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from halfseen.core.errors import InputError


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well."""
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # a device or a pipe must be written to, not replaced
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
