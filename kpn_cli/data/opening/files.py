"""Telling a file's form from its content."""

import re
from pathlib import Path

from kpn_cli.data.draft import RATINGS, Doubt, Draft
from kpn_cli.data.opening.adjacency import AdjacencySource, looks_like_adjacency
from kpn_cli.data.opening.archives import ZIP_START, unpack
from kpn_cli.data.opening.json_lines import JsonSource
from kpn_cli.data.opening.sheets import SheetSource
from kpn_cli.data.opening.text import TextSource, refuse_empty_lines
from kpn_cli.data.opening.typed import open_parquet
from kpn_cli.data.table import Source
from kpn_cli.errors import Keys, KpnError, quoted
from kpn_cli.files import utf8_of

_PARQUET_START = b"PAR1\x15"
_OLD_EXCEL_START = b"\xd0\xcf\x11\xe0"
# Also below a comment, so that the refusal of that line names the cause.
_JSON_LINE = re.compile(rb'((#|//|```).*\n)*+\s*\{[ \t]*"[^\r\n]*\}[ \t]*([\r\n]|$)')
# By its start: what a file that kpn does not read is, and what to do with it.
_OTHER_FORMATS = {
    rb"\s*(\{[\"'\r\n]|\[[{\r\n]|<[!?]|<html)": (
        "JSON, XML or a web page",
        "Save it as CSV, or as JSON Lines with an object on each line",
    ),
    rb"%%MatrixMarket": (
        "a Matrix Market file",
        "If it lists coordinates, delete the lines that start with % and the line of sizes below",
    ),
    rb"(%[^\r\n]*+|\s)*+@relation\s": (
        "an ARFF file",
        "Replace the lines up to @data with a header",
    ),
    rb"(\w+/\w+: .*\n){3}": ("a list of `key: value` records", "Save it as CSV"),
}


def open_file(path: Path, draft: Draft, label: str | None = None) -> Source:
    """Messages call the file by its `label`, or else its path."""
    label, wanted = label or str(path), draft.keys.encoding
    data, wrappings, member = unpack(path, label, draft)
    source: Source
    if data.startswith(_PARQUET_START):
        source = open_parquet(data, label)
    elif data.startswith((ZIP_START, _OLD_EXCEL_START)):
        source = SheetSource(data, label, draft)
    elif decoded := utf8_of(data, wanted) or (draft.is_lenient and utf8_of(data)):
        data, encoding = decoded
        source = _open_text(data, label, draft)
        source.encoding = encoding
        wrappings.insert(0, encoding)
    else:
        raise Doubt(
            f"{label} is not a table in a form that kpn reads, or not text in "
            f"{wanted or 'an encoding that it detects'}. Save it as CSV in UTF-8.",
            {"For another encoding": Keys(encoding="NAME")},
        )
    if member:
        source.keys += ("member",)
        wrappings.append(f"zip, member {quoted(member)}")
    source.form = ", ".join([source.form, *wrappings])
    return source


def _open_text(data: bytes, label: str, draft: Draft) -> Source:
    refuse_empty_lines(data, label)
    if _JSON_LINE.match(data):
        return JsonSource(data, label)
    for start, (name, advice) in _OTHER_FORMATS.items():
        if re.match(start, data[:100_000], re.IGNORECASE):
            raise KpnError(f"{label} is {name}, not a table. {advice}, to leave {draft.schema}.")
    text = TextSource(data, label, draft)
    if draft.keys.layout == "adjacency":
        is_regular = len({len(record.cells) for record in text.head}) == 1
        is_table = draft.is_lenient and is_regular and draft.is_header(text.head[0])
        return text if is_table else AdjacencySource(text, draft)
    is_adjacency = draft.schema is RATINGS and looks_like_adjacency(text.head)
    if not is_adjacency or any(map(draft.is_header, text.head)):
        return text
    problem = f"{label} looks like an adjacency list: a user and then all their items on each line."
    keys = Keys(layout="adjacency")
    draft.doubt(Doubt(problem, {"To read it so": keys}, keys.values, routine=True))
    return AdjacencySource(text, draft)
