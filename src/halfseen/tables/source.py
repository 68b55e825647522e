"""A file's bytes and its text, unpacked within the limits on size."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any

from halfseen.core.errors import InputError, listing
from halfseen.core.options import option

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 4 * 2**30
MAX_EXPANSION = 300  # real tables shrink 3 to 30 times; a matrix of zeros, about 200
_ALWAYS_UNPACKED = 2**28
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip,
    rb"BZh\d(1AY|\x17rE)": bz2,
    rb"\xfd7zXZ": lzma,
    rb"\x28\xb5\x2f\xfd": zstd,
}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_NOT_DATA = re.compile(r"(?i)/$|(^|/)(\.|__MACOSX/|readme|licen[cs]e)")  # within a zip


@dataclass(frozen=True)
class Source:
    """Unpacked bytes. `name` is for messages, and `inner` is the unpacked file's own name."""

    name: str
    data: bytes
    inner: str = ""

    @property
    def suffix(self) -> str:
        return PurePath(self.inner).suffix.lower()

    @cached_property
    def text(self) -> str:
        from charset_normalizer import from_bytes

        # The first that fits, not the best-scored: valid UTF-8 with a − or a ‘ may score as cp1252.
        fitting = from_bytes(self.data, cp_isolation=_ENCODINGS, threshold=100)
        match = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if match is None or "\0" in (text := str(match)):
            raise InputError(
                f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
            )
        return text


def unpack(path: str | Path, member: str | int | None = None, once: bool = False) -> Source:
    """A file, or stdin for "-", out of its gzip, bz2, xz, zstd or zip. `member` is one in a zip.

    Stdin is kept for later calls, unless it is needed only `once`.
    """
    drain = _drained.__wrapped__ if once else _drained
    is_stdin = str(path) == "-"
    name, inner = "stdin" if is_stdin else str(path), Path(path).name
    try:
        if not is_stdin and Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"{name} is larger than the limit of {MAX_BYTES >> 30} GiB.")
        data = packed = drain(sys.stdin) if is_stdin else Path(path).read_bytes()
        if packed.startswith(b"PK\x03\x04"):
            data, inner = _unzipped(packed, name, member) or (packed, inner)
        for signature, packer in _PACKERS.items():
            if re.match(signature, data):
                data = packer.open(io.BytesIO(data)).read(_unpacked_limit(len(packed)) + 1)
                inner = re.sub(r"(?i)\.(gz|bz2|xz|zstd?)$", "", inner)
    except (*_DAMAGE, zstd.ZstdError) as error:
        raise InputError(f"Can't read {name}: {getattr(error, 'strerror', 0) or error}.") from error
    _check_unpacked(name, len(data), len(packed))
    if not data or data.isspace():
        raise InputError(f"{name} is empty.")
    return Source(name, data, inner)


@cache
def _drained(stdin: Any) -> bytes:
    """All of stdin, kept because it can be read only once."""
    return bytes(stdin.buffer.read(MAX_BYTES + 1))


def _unzipped(data: bytes, name: str, member: str | int | None) -> tuple[bytes, str] | None:
    """One file of a zip, and its name. None if the zip is a workbook."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    _check_unpacked(name, sum(part.file_size for part in archive.infolist()), len(data))
    if {"[Content_Types].xml", "mimetype"} & {*archive.namelist()}:
        return None
    files = [file for file in archive.namelist() if not _NOT_DATA.search(file)]
    chosen = [file for file in files if len(files) == 1 or member in (file, PurePath(file).name)]
    if len(chosen) != 1:
        way_out = f" Choose one, as in {option('sheet', files[0])}." if files else ""
        raise InputError(f"{name} holds {listing(files) or 'no data'}.{way_out}")
    return archive.read(chosen[0]), PurePath(chosen[0]).name


def _unpacked_limit(packed_size: int) -> int:
    return min(MAX_BYTES, max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed_size))


def _check_unpacked(name: str, size: int, packed_size: int) -> None:
    if size > (limit := _unpacked_limit(packed_size)):
        raise InputError(f"{name} unpacks to more than its limit of {limit >> 20:,} MiB.")
