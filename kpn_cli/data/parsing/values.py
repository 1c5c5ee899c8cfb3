"""A table's columns as ids, numbers, events and names."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kpn_cli.data.arrays import (
    CODED_TEXT,
    LOST_DIGITS,
    contains,
    is_exact,
    per_row,
    to_numpy,
    value_text,
)
from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.data.table import Table
from kpn_cli.errors import Keys, KpnError, quoted

MAX_ID_CHARACTERS = 1000
MAX_MAGNITUDE = 1e12

# The number of rows that give an item a name, by (item, name).
NameCounts = Counter[tuple[str, str]]

_WHOLE_FLOAT = re.compile(r"-?\d+[.,]0", re.ASCII)
# Only with its plus sign, since 12e3 may be part of a hash.
_SCIENTIFIC = re.compile(r"-?\d(?:[.,](\d+))?([eE])\+(\d{1,3})", re.ASCII)

# A name is shown on one line of a terminal, so spaces, controls and colour codes become one space.
_GAP = re.compile(r"(\x1b\[[\d;]*m|[\s\x00-\x1f\x7f-\x9f])+")
_MOST_LISTED = 20

# Spaces and apostrophes group thousands under either convention.
_SPELLINGS = {
    name: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}\s'\u2019]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?",
        re.IGNORECASE,
    )
    for name, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_TO_PYTHON = {
    "point": str.maketrans("", "", ", '\u2019\xa0\u202f"),
    "comma": str.maketrans(",", ".", ". '\u2019\xa0\u202f"),
}


def read_ids(table: Table, role: str) -> tuple[list[str], NDArray[np.int32]]:
    """The sorted distinct ids, without spaces around them, and each row's index among them."""
    column = table.columns[role].unify_dictionaries()
    texts = list(map(str.strip, column.chunk(0).dictionary.to_pylist()))
    are_floats = all(_WHOLE_FLOAT.fullmatch(t) or _SCIENTIFIC.fullmatch(t) for t in texts)
    if are_floats or "+" in "".join(texts):
        texts = [_whole_number(t) if are_floats or _SCIENTIFIC.fullmatch(t) else t for t in texts]
    order = sorted(range(len(texts)), key=texts.__getitem__)
    ordered = np.array(texts, object)[order]
    is_new = np.append(True, ordered[1:] != ordered[:-1])
    ids: list[str] = ordered[is_new].tolist()
    recoded = np.empty(len(texts), np.int32)
    recoded[order] = np.cumsum(is_new) - 1
    codes = per_row(column, [recoded] * column.num_chunks)
    if not ids[0]:
        raise KpnError(f"{table.describe(role, int(codes.argmin()))} {LOST_DIGITS}")
    if not _are_short_lines(texts):
        bad = np.array([not _are_short_lines([text]) for text in ids])
        raise KpnError(
            f"{table.describe(role, int(bad[codes].argmax()))} is not one line of text "
            f"of at most {MAX_ID_CHARACTERS} characters. Look for a stray quote or NUL."
        )
    return ids, codes


def _are_short_lines(texts: list[str]) -> bool:
    joined = "".join(texts)
    return max(map(len, texts)) <= MAX_ID_CHARACTERS and not any(c in joined for c in "\n\r\0")


def _whole_number(text: str) -> str:
    """The id that a float's text stands for, or nothing if other ids give the same text."""
    number = float(text.replace(",", "."))
    if abs(number) >= 2**53:
        return ""
    if not (parts := _SCIENTIFIC.fullmatch(text)):
        return text[:-2]
    # R writes 1.2e+07 for exactly that number. A spreadsheet rounds, and writes a capital E.
    decimals = len(parts[1] or "")
    is_complete = decimals >= int(parts[3]) or (parts[2] == "e" and decimals < 3)
    return value_text(number) if is_complete else ""


def typed_ids(values: Iterable[Any], what: str) -> list[str]:
    """Python values as the ids that a table's column of them would give. Text is only stripped."""
    ids = []
    for value in values:
        if not isinstance(value, str) and str(value) in ("None", "nan", "NaN", "<NA>", "NaT"):
            raise KpnError(f"{what} holds {value}, which is no id. Leave it out.")
        if isinstance(value, float | np.floating) and not is_exact(value):
            raise KpnError(f"{what}: the id {quoted(float(value))} {LOST_DIGITS}")
        ids.append(value_text(value).strip())
    return ids


def read_events(table: Table, weights: Mapping[str, float]) -> NDArray[np.float64]:
    events, codes = read_ids(table, "event")
    values = np.array([weights.get(event, np.nan) for event in events]) + 0.0
    if missing := [event for event in events if event not in weights]:
        listed = ", ".join(map(quoted, missing[:_MOST_LISTED]))
        more = f" and {len(missing) - _MOST_LISTED:,} more" if missing[_MOST_LISTED:] else ""
        raise KpnError(
            f"{table.describe('event', int(np.isnan(values)[codes].argmax()))} has no weight. "
            f"Add {listed}{more} to `events.weights`."
        )
    return values[codes]


def read_names(table: Table, ids: list[str], items: NDArray[np.int32]) -> NameCounts:
    column = table.columns["name"].unify_dictionaries()
    names = [_GAP.sub(" ", text).strip() for text in column.chunk(0).dictionary.to_pylist()]
    codes = per_row(column, [np.arange(len(names))] * column.num_chunks)
    pairs, sizes = np.unique(items.astype(np.int64) * len(names) + codes, return_counts=True)
    counts: NameCounts = Counter()
    for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
        if name := names[pair % len(names)]:
            counts[ids[pair // len(names)], name] += size
    return counts


def read_numbers(
    table: Table, role: str, draft: Draft, decimal: str | None = None, is_european: bool = False
) -> NDArray[np.float64]:
    """Numbers under one convention for the whole column. See `Source` for `is_european`."""
    column = table.columns[role]
    if column.type != CODED_TEXT:
        values = per_row(column, map(to_numpy, column.chunks)).astype(np.float64, copy=False)
        values[np.isinf(values)] = np.nan
    else:
        values = _parse(column, decimal or "point")
        if decimal is None and (is_european or np.isnan(values).any() or contains(column, ",")):
            values = _likelier(table, role, draft, values, is_european)
        elif draft.is_lenient and np.isnan(values).any():
            values = _likelier(table, role, draft, _parse(column, "point"), is_european)
    if not -MAX_MAGNITUDE <= values.min() <= values.max() <= MAX_MAGNITUDE:
        row = int((np.abs(values) <= MAX_MAGNITUDE).argmin())
        if np.isnan(values[row]):
            raise KpnError(
                f"{table.describe(role, row)} is not a finite number, written like the others "
                "in its column. Correct or remove that row."
            )
        raise KpnError(
            f"{table.describe(role, row)} is beyond the limit of ±{MAX_MAGNITUDE:.0e}. "
            "Correct that row, or rescale the column."
        )
    # Adding zero turns -0 into 0, which would otherwise hash differently.
    values += 0.0
    return values


def _likelier(
    table: Table, role: str, draft: Draft, point: NDArray[np.float64], is_european: bool
) -> NDArray[np.float64]:
    """The numbers with a decimal `point`, or those with a decimal comma."""
    comma = _parse(table.columns[role], "comma")
    misses = int(np.isnan(point).sum()), int(np.isnan(comma).sum())
    if misses != (0, 0) or (point == comma).all():
        return comma if misses[1] < misses[0] else point
    row = int((point != comma).argmax())
    problem = f"{table.describe(role, row)} could be {point[row]:g} or {comma[row]:g}."
    choices = {"For the first": Keys(decimal="point"), "For the second": Keys(decimal="comma")}
    draft.doubt(Doubt(problem, choices, {"decimal": "comma" if is_european else "point"}))
    return comma if is_european else point


def _parse(column: pa.ChunkedArray, decimal: str) -> NDArray[np.float64]:
    """NaN where the text is not a number under this convention."""

    def number(text: str) -> float:
        text = text.strip().replace("\u2212", "-")
        if _SPELLINGS[decimal].fullmatch(text):
            with suppress(ValueError):
                return float(text.translate(_TO_PYTHON[decimal]))
        return np.nan

    def numbers(texts: list[str]) -> NDArray[np.float64]:
        # Plain decimals need no pattern. Python alone would also take 1_0 and inf.
        if decimal == "point" and not re.search("[_nN]", "".join(texts)):
            with suppress(ValueError):
                return np.fromiter(map(float, texts), np.float64)
        return np.fromiter(map(number, texts), np.float64)

    return per_row(column, (numbers(chunk.dictionary.to_pylist()) for chunk in column.chunks))
