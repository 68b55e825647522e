"""A file's bytes and its text, within the limits on size."""

import gzip
import io
import zlib
from pathlib import Path

from halfseen.core.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_EXPANSION = 300  # real tables shrink 3 to 30 times; a matrix of zeros, about 200
_ALWAYS_UNPACKED = 2**28
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: str | Path) -> bytes:
    """The file's content, unpacked if it is gzip."""
    try:
        with Path(path).open("rb") as file:
            if Path(path).stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.")
            data = file.read()
        if data.startswith(b"\x1f\x8b"):
            packed_size = len(data)
            with gzip.open(io.BytesIO(data)) as packed:
                data = packed.read(_unpacked_limit(packed_size) + 1)
            check_unpacked(path, len(data), packed_size)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Can't read {path}: {getattr(error, 'strerror', 0) or error}.") from error
    if not data or data.isspace():
        raise InputError(f"{path} is empty.")
    return data


def read_text(path: str | Path) -> str:
    return decode(read_bytes(path), path)


def decode(data: bytes, path: str | Path) -> str:
    from charset_normalizer import from_bytes

    # The first that fits, not the best-scored: valid UTF-8 with a − or a ‘ may score as cp1252.
    fitting = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    match = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return text


def _unpacked_limit(packed_size: int) -> int:
    return min(MAX_BYTES, max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed_size))


def check_unpacked(path: str | Path, size: int, packed_size: int) -> None:
    if size > (limit := _unpacked_limit(packed_size)):
        raise InputError(f"{path} unpacks to more than its limit of {limit >> 20:,} MiB.")
