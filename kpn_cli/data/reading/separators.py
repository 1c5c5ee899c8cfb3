"""Splitting text into records, and finding the separator to split it at."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from kpn_cli.config.datasets import SEPARATORS, ReadOptions
from kpn_cli.data.reading.columns import Schema
from kpn_cli.data.reading.layout import is_header
from kpn_cli.data.reading.names import is_number, is_time
from kpn_cli.data.reading.table import Record, head_of

MAX_CELL_CHARACTERS = 1_000_000
# Both parsers split at one character, so "::" becomes the ASCII unit separator.
DELIMITERS = SEPARATORS | {"::": "\x1f"}

_HEAD_BYTES = 2 * MAX_CELL_CHARACTERS


def find_separator(data: bytes, schema: Schema, options: ReadOptions) -> tuple[str, list[Record]]:
    """The separator that reveals a header, or else the likeliest, and the first records."""
    start = data[:_HEAD_BYTES]
    names = [options.separator] if options.separator else list(SEPARATORS)
    heads = {name: head_of(_head_records(start, name, options.quotes)) for name in names}
    recognise = partial(is_header, schema=schema, options=options)
    merits = {name: _merit(head, recognise) for name, head in heads.items()}
    # Where one column is enough, "Star Wars" is an item, not a user and an item.
    if len(schema.required) == 1 and merits.get("space", 3) < 3 and _has_words(heads["space"]):
        merits["space"] = 0
    best = max(merits, key=merits.__getitem__)
    separator = best if options.separator or merits[best] else ","
    return separator, heads[separator]


def split(lines: Iterable[str], separator: str, quotes: bool, strict: bool = False) -> Any:
    """A `csv.reader` over lines that have been through `with_one_delimiter`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    return csv.reader(
        lines,
        delimiter=DELIMITERS[separator],
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        strict=strict,
    )


def lines_of(data: bytes, start: int = 0) -> Iterator[str]:
    stream = io.BytesIO(data)
    stream.seek(start)
    # Only the cut at the end of the head can fall inside a character.
    return io.TextIOWrapper(stream, encoding="utf-8", errors="ignore", newline="")


def _head_records(data: bytes, separator: str, quotes: bool) -> Iterator[Record]:
    reader = split(lines_of(with_one_delimiter(data, separator)), separator, quotes)
    line = 1
    try:
        for cells in reader:
            yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        # The separator may be the wrong one. If not, reading the body gives the message.
        yield Record(line, ["..."])


def _merit(head: list[Record], is_header: Callable[[Record], bool]) -> float:
    """How well a separator explains the first records, from 0 for not at all to 4."""
    for index, record in enumerate(head):
        is_unsplit = len(record.cells) == 1 and not set(record.cells[0]).isdisjoint(",;|\t")
        if not is_unsplit and is_header(record):
            # A title may read like a header when split at spaces, but the rows below do not fit.
            fits = [(len(row.cells) > 1) == (len(record.cells) > 1) for row in head[index + 1 :]]
            if 2 * sum(fits) >= len(fits):
                return 3 + 1 / record.line
    if 2 * sum(len(record.cells) > 1 for record in head) <= len(head):
        return 0
    thirds = [record.cells[2].strip() for record in head if len(record.cells) > 2]
    return 1 + (2 * sum(is_number(cell) or is_time(cell) for cell in thirds) > len(head))


def _has_words(head: list[Record]) -> bool:
    return not all(cell.isdigit() for record in head for cell in record.cells if cell)


def with_one_delimiter(data: bytes, separator: str) -> bytes:
    if separator == "::":
        return data.replace(b"::", DELIMITERS["::"].encode())
    return data.replace(b"\t", b" ") if separator == "space" else data
