"""Writing files whole or not at all, under names that are safe anywhere; and decoding them."""

import glob
import hashlib
import io
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kpn_cli.errors import KpnError

if sys.platform != "win32":
    import fcntl

PARTIAL_SUFFIX = ".kpn-partial"

_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 cp1252 cp1251 cp1253 cp932 cp949 gb18030 big5"

_PLAIN_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,58}[A-Za-z0-9])?")
# `appendix` is taken inside tables/; Windows reserves the others.
_RESERVED_NAME = re.compile(r"appendix|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is completely on disk.

    Until then it is hidden, and locked. One that nobody has locked was left by a killed process.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    for earlier in _partials(path):
        with suppress(OSError):
            _remove_unless_locked(earlier)
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with _created_and_locked(partial) as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":
                file.close()
            partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _created_and_locked(partial: Path) -> BinaryIO:
    while True:
        file = partial.open("xb")
        if sys.platform != "win32":
            # On a file system without locks, other writers get none either, and remove nothing.
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
        # Another writer may have removed it in the moment before it was locked.
        if partial.exists():
            return file
        file.close()


def _remove_unless_locked(partial: Path) -> None:
    """Raises an OSError if it is locked. On Windows, being open is lock enough."""
    if sys.platform == "win32":
        partial.unlink()
    else:
        with partial.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            partial.unlink()


def _partials(path: Path) -> list[Path]:
    pattern = f".{glob.escape(path.name[:50])}.*{PARTIAL_SUFFIX}"
    return [file for file in path.parent.glob(pattern) if file.is_file()]


def remove_partials(paths: Iterable[Path]) -> None:
    """Removes what a killed process left of `replacing` these files, which nobody is writing."""
    for path in paths:
        for partial in _partials(path):
            partial.unlink()


@contextmanager
def output(path: Path | None) -> Iterator[BinaryIO]:
    """`replacing`, except for standard output, a pipe or a device, which must stay in place."""
    if path is None or path == Path("-") or _is_standard_output(path):
        if isinstance(sys.stdout.buffer, io.RawIOBase):
            # Under PYTHONUNBUFFERED the stream is raw, and may take only a part of a write.
            with open(sys.stdout.fileno(), "wb", closefd=False) as buffered:
                yield buffered
        else:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    else:
        with path.open("wb") if path.exists() and not path.is_file() else replacing(path) as file:
            yield file


def _is_standard_output(path: Path) -> bool:
    return path.exists() and os.path.samestat(path.stat(), os.fstat(1))


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def expanded(path: str | Path) -> Path:
    """With `~` as the home folder. `Path.expanduser` would raise for a file such as `~old.csv`."""
    text = os.path.expanduser(path)  # noqa: PTH111
    if text == "~" or text.startswith("~/"):
        raise KpnError(f"{path}: there is no home folder for ~. Set HOME, or give the whole path.")
    return Path(text)


def file_name(name: str, hashed: bool = False) -> str:
    """A user's name as one path component: unchanged if plain, else its letters and a hash."""
    if _PLAIN_NAME.fullmatch(name) and not _RESERVED_NAME.fullmatch(name) and not hashed:
        return name
    letters = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:40].strip("-") or "name"
    return f"{letters}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def utf8_of(data: bytes, encoding: str | None = None) -> tuple[bytes, str] | None:
    """Text as UTF-8 without a byte-order mark, and the encoding that it had. None if not text."""
    import chardet

    encoding = encoding or chardet.detect(
        data, include_encodings=_ENCODINGS.split(), max_bytes=len(data) or 1, compat_names=False
    ).get("encoding")
    if encoding is None:
        return None
    if encoding == "ascii" and data.isascii():
        return data, "utf-8"
    try:
        text = data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError:
        return None
    return text, "utf-8" if text == data else encoding.removesuffix("-sig")


def as_text_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula, but not after an apostrophe."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
