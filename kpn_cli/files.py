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
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".kpn-partial"

_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 cp1252 cp1251 cp1253 cp932 cp949 gb18030 big5"

_PLAIN_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,58}[A-Za-z0-9])?")
# `appendix` is taken inside tables/; Windows reserves the others.
_RESERVED_NAME = re.compile(r"appendix|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is completely on disk."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(paths: Iterable[Path]) -> None:
    """Removes what a killed process left of `replacing` these files."""
    for path in paths:
        for partial in path.parent.glob(f".{glob.escape(path.name[:50])}.*{PARTIAL_SUFFIX}"):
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
    return Path(os.path.expanduser(path))  # noqa: PTH111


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
