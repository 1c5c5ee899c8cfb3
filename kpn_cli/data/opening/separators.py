"""Splitting text into records, and finding the separator to split it at."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from kpn_cli.config.datasets import SEPARATORS
from kpn_cli.data.draft import Draft
from kpn_cli.data.names import is_number, is_time
from kpn_cli.data.table import TextRow, head_of

MAX_CELL_CHARACTERS = 1_000_000
# Both parsers split at one character, so "::" becomes the ASCII unit separator.
DELIMITERS = SEPARATORS | {"::": "\x1f"}

_HEAD_BYTES = 2 * MAX_CELL_CHARACTERS


def find_separator(data: bytes, draft: Draft) -> str:
    """The separator that best explains the first records.

    A line that one separator makes a regular row is settled: no later separator may find a header
    among the words of its cells.
    """
    schema = draft.schema
    scores: dict[str, float] = {}
    settled: set[int] = set()
    for name in SEPARATORS:
        head = first_records(data, name, draft.keys.quotes)
        # Where one column is enough, "Book Club" is an item: not a header, nor a user and an item.
        is_doubtful = name == "space" and len(schema.required) == 1
        needed = schema._replace(required=schema.roles) if is_doubtful else schema
        scores[name] = _score(head, settled, partial(draft.is_header, schema=needed))
        if is_doubtful and scores[name] < 3 and _has_words(head):
            scores[name] = 0
        settled |= _regular_lines(head)
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def first_records(data: bytes, separator: str, quotes: bool) -> list[TextRow]:
    return head_of(_records(data[:_HEAD_BYTES], separator, quotes))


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


def _records(data: bytes, separator: str, quotes: bool) -> Iterator[TextRow]:
    reader = split(lines_of(with_one_delimiter(data, separator)), separator, quotes)
    line = 1
    try:
        for cells in reader:
            yield TextRow(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        # The separator may be the wrong one. If not, reading the body gives the message.
        yield TextRow(line, ["..."])


def _regular_lines(head: list[TextRow]) -> set[int]:
    widths = Counter(len(record.cells) for record in head if len(record.cells) > 1)
    return {record.line for record in head if 2 * widths[len(record.cells)] > len(head)}


def _score(head: list[TextRow], settled: set[int], is_header: Callable[[TextRow], bool]) -> float:
    """Over 3 if a separator reveals a header, 2 if a third column of numbers, 1 if any columns."""
    for index, record in enumerate(head):
        is_unsplit = len(record.cells) == 1 and not set(record.cells[0]).isdisjoint(",;|\t")
        if not is_unsplit and record.line not in settled and is_header(record):
            # A title may read like a header when split at spaces, but the rows below do not fit.
            fits = [(len(row.cells) > 1) == (len(record.cells) > 1) for row in head[index + 1 :]]
            if 2 * sum(fits) >= len(fits):
                return 3 + 1 / record.line
    if 2 * sum(len(record.cells) > 1 for record in head) <= len(head):
        return 0
    thirds = [record.cells[2].strip() for record in head if len(record.cells) > 2]
    return 1 + (2 * sum(is_number(cell) or is_time(cell) for cell in thirds) > len(head))


def _has_words(head: list[TextRow]) -> bool:
    return not all(cell.isdigit() for record in head for cell in record.cells if cell)


def with_one_delimiter(data: bytes, separator: str) -> bytes:
    if separator == "::":
        return data.replace(b"::", DELIMITERS["::"].encode())
    return data.replace(b"\t", b" ") if separator == "space" else data
