"""Bytes to text."""

import codecs
import math

import charset_normalizer

from kpn_cli.data.reading.table import UnsettledError

_USUAL = ["utf_8", "utf_16", "cp1252"]


def as_utf8(data: bytes, label: str, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 without a byte-order mark, and the encoding that it had."""
    encodings = [encoding] if encoding else _USUAL
    # Ids are not prose. A finite threshold or `best()` would garble valid UTF-8 such as ½.
    matches = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=math.inf)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None or str(match).count("\0", 0, 1000) > 1:
        raise UnsettledError(
            f"{label} is not a table in a form that kpn reads, or not text in "
            f"{encoding or 'UTF-8, Windows-1252 or UTF-16 with a byte-order mark'}. "
            "Save it as CSV in UTF-8.",
            "For another encoding",
            encoding="NAME",
        )
    text = data if match.encoding == "utf_8" else str(match).encode()
    return text.removeprefix(codecs.BOM_UTF8), match.encoding.replace("_", "-")
