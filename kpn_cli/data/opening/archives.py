"""A file's bytes, taken out of any gzip, bzip2, xz or zip wrapping."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.errors import Keys, KpnError, quoted, suggestion

MAX_BYTES = 2 * 1024**3
# Real ratings pack to about a fifth. Any packing is fine for a size that does no harm.
MAX_PACKING, HARMLESS_BYTES = 200, 128 * 1024**2

GZIP_START = b"\x1f\x8b"
ZIP_START = b"PK\x03\x04"
DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

_STREAMS: dict[str, tuple[bytes | tuple[bytes, ...], Callable[[io.BytesIO], Any]]] = {
    "gzip": (GZIP_START, gzip.open),
    "bzip2": (tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)), bz2.open),
    "xz": (b"\xfd7zXZ\x00", lzma.open),
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
SIDE_FILES = ("readme", "license", "licence", ".")


def check_file(path: Path, may_be_empty: bool = False) -> None:
    """Refuses, without reading it, a file that is missing, empty or too large."""
    try:
        if path.is_dir():
            raise KpnError(f"{path} is a folder. Give the file in it that holds the rows.")
        size = path.stat().st_size
    except FileNotFoundError:
        raise KpnError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise KpnError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    if size == 0 and path.is_file() and not may_be_empty:
        raise KpnError(f"{path} is empty. Save or export it again.")
    check_size(size, str(path))


def check_size(size: int, label: str, packed: int | None = None) -> None:
    if packed and size > max(HARMLESS_BYTES, MAX_PACKING * packed):
        raise KpnError(
            f"{label} unpacks to more than {MAX_PACKING} times its size, which real ratings do "
            "not. If you trust it, save it as plain CSV."
        )
    if size > MAX_BYTES:
        raise KpnError(
            f"{label} holds more than the limit of {MAX_BYTES / 1024**3:g} GiB, unpacked. "
            "Leave out the columns that kpn does not need, or take a sample of the users."
        )


def unpack(path: Path, label: str, draft: Draft) -> tuple[bytes, list[str], str | None]:
    """The content, the names of its compressions, and which member of a zip it is, if any."""
    try:
        with path.open("rb") as file:
            data = file.read() if path.is_file() else _read_within_limit(file, label)
    except OSError as error:
        raise KpnError(f"{label} cannot be read: {error.strerror}.") from None
    wrappings, member, packed = [], None, len(data)
    try:
        for name, (start, opener) in _STREAMS.items():
            if data.startswith(start):
                data = _read_within_limit(opener(io.BytesIO(data)), label, packed)
                wrappings.append(name)
        if data.startswith(ZIP_START):
            archive = zipfile.ZipFile(io.BytesIO(data))
            if _WORKBOOK_PARTS.intersection(archive.namelist()):
                parts = [e for e in archive.infolist() if "worksheets/" not in e.filename]
                check_size(sum(entry.file_size for entry in parts), label, packed)
            else:
                member = _choose_member(archive, label, draft)
                check_size(archive.getinfo(member).file_size, label, packed)
                data = archive.read(member)
    # zipfile raises RuntimeError for a password, and for a compression that it lacks.
    except (*DAMAGE, RuntimeError) as error:
        raise damaged(label, error) from None
    return data, wrappings, member


def damaged(label: str, error: Exception) -> KpnError:
    reason = " ".join(str(error).split())[:150]
    return KpnError(f"{label} is damaged, cut short or locked ({reason}). Get a fresh copy of it.")


def _read_within_limit(stream: io.BufferedIOBase, label: str, packed: int | None = None) -> bytes:
    content = io.BytesIO()
    while block := stream.read(1 << 20):
        content.write(block)
        check_size(content.tell(), label, packed)
    return content.getvalue()


def _choose_member(archive: zipfile.ZipFile, label: str, draft: Draft) -> str:
    files = [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not PurePosixPath(name).name.lower().startswith(SIDE_FILES)
    ]
    if not files:
        raise KpnError(f"{label} is a zip file with no table in it.")
    wanted = draft.keys.member
    matches = [name for name in files if wanted in (name, PurePosixPath(name).name)]
    if wanted is not None and not matches and not draft.is_lenient:
        raise KpnError(f"{label} has no member {quoted(wanted)}. {suggestion(wanted, files[:20])}")
    matches = matches or [n for n in files if PurePosixPath(n).stem.lower() == "ratings"] or files
    largest = max(matches, key=lambda name: archive.getinfo(name).file_size)
    if len(matches) > 1:
        problem = f"{label} holds several files: {', '.join(map(quoted, matches[:10]))}."
        draft.doubt(Doubt(problem, {"To choose": Keys(member="NAME")}, {"member": largest}))
    return largest
