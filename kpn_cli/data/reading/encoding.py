"""Bytes to text."""

from kpn_cli.data.reading.table import UnsettledError
from kpn_cli.files import utf8_of


def as_utf8(data: bytes, label: str, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 without a byte-order mark, and the encoding that it had."""
    if found := utf8_of(data, encoding):
        return found
    raise UnsettledError(
        f"{label} is not a table in a form that kpn reads, or not text in "
        f"{encoding or 'UTF-8, Windows-1252 or UTF-16 with a byte-order mark'}. "
        "Save it as CSV in UTF-8.",
        "For another encoding",
        encoding="NAME",
    )
