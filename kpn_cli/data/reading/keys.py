"""Refusing the reading keys that would change nothing."""

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.reading.columns import RATINGS
from kpn_cli.data.reading.layout import find_layout
from kpn_cli.data.reading.table import Layout, Source
from kpn_cli.errors import KpnError

_LACKS = {
    **dict.fromkeys(("encoding", "separator", "quotes"), "is not a text file"),
    "header": "keeps its column names apart from its rows",
    "sheet": "is not a spreadsheet",
    "member": "is not a zip of files",
}


def unused_keys(source: Source, layout: Layout, options: ReadOptions) -> dict[str, str]:
    """Each key that differs from its default and that this source has no use for, with why."""
    given = {key for key, default in ReadOptions() if getattr(options, key) != default}
    if options.header and layout.header:
        given.remove("header")
    unused = {key: why for key, why in _LACKS.items() if key in given and key not in source.keys}
    for key, role in (("decimal", "rating"), ("time_format", "time")):
        if key in given and role not in layout.positions:
            unused[key] = f"is read without a {role} column"
        elif key in given and not source.holds_text(layout, role):
            unused[key] = f"does not store its {role}s as text"
    return unused


def refuse_keys(
    unused: dict[str, str], source: Source, other: Source | None, options: ReadOptions
) -> None:
    """Refuses a key that `source` does not use, unless the `other` part of its split does."""
    reasons = {key: f"{source.label} {why}" for key, why in unused.items()}
    if other and other.head:
        also = unused_keys(other, find_layout(other, RATINGS, options), options)
        reasons = {k: f"{reasons[k]}, and {other.label} {also[k]}" for k in reasons if k in also}
    for key, reason in reasons.items():
        raise KpnError(f"{reason}, so the key `{key}` would change nothing. Remove it.")
