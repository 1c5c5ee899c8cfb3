"""Writing files whole or not at all, under names that are safe on every system."""

import glob
import hashlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kpn_cli.errors import KpnError

PARTIAL_SUFFIX = ".kpn-partial"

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


def file_name(name: str) -> str:
    """A user's name as one path component: unchanged if plain, else its letters and a hash."""
    if _PLAIN_NAME.fullmatch(name) and not _RESERVED_NAME.fullmatch(name):
        return name
    letters = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:40].strip("-") or "name"
    return f"{letters}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def decoded(data: bytes, path: Path) -> str:
    import charset_normalizer

    encodings = ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise KpnError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(match)
