"""A table's text as ids and numbers."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kpn_cli.data.reading.table import Table, UnsettledError, per_row
from kpn_cli.errors import KpnError

MAX_ID_CHARACTERS = 1000
MAX_MAGNITUDE = 1e12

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
    texts = [text.strip() for text in column.chunk(0).dictionary.to_pylist()]
    ids = sorted(set(texts))
    code_of = {text: code for code, text in enumerate(ids)}
    recoded = np.array([code_of[text] for text in texts], np.int32)
    codes = per_row(column, [recoded] * column.num_chunks)
    bad = [
        code
        for code, text in enumerate(ids)
        if len(text) > MAX_ID_CHARACTERS or "\n" in text or "\r" in text or "\0" in text
    ]
    if bad:
        raise KpnError(
            f"{table.describe(role, int(np.isin(codes, bad).argmax()))} is not one line of text "
            f"of at most {MAX_ID_CHARACTERS} characters. Look for a stray quote or NUL."
        )
    return ids, codes


def read_numbers(
    table: Table, role: str, decimal: str | None, european: bool
) -> NDArray[np.float64]:
    """Numbers under one convention for the whole column. See `Source` for `european`."""
    column = table.columns[role]
    if decimal is not None:
        values = _parse(column, decimal)
    else:
        values = _parse(column, "point")
        if european or np.isnan(values).any() or _has_comma(column):
            values = _likelier(table, role, values, _parse(column, "comma"))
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


def marked(column: pa.ChunkedArray, test: Callable[[str], bool]) -> NDArray[np.bool_]:
    """The rows whose text passes a test."""
    entries = (chunk.dictionary.to_pylist() for chunk in column.chunks)
    return per_row(column, (np.fromiter(map(test, texts), np.bool_) for texts in entries))


def _likelier(
    table: Table, role: str, point: NDArray[np.float64], comma: NDArray[np.float64]
) -> NDArray[np.float64]:
    misses = int(np.isnan(point).sum()), int(np.isnan(comma).sum())
    if misses == (0, 0) and (point != comma).any():
        row = int((point != comma).argmax())
        raise UnsettledError(
            f"{table.describe(role, row)} could be {point[row]:g} or {comma[row]:g}.",
            "For the first, use --read decimal=point. For the second",
            decimal="comma",
        )
    return comma if misses[1] < misses[0] else point


def _has_comma(column: pa.ChunkedArray) -> bool:
    return any(b"," in chunk.dictionary.buffers()[2].to_pybytes() for chunk in column.chunks)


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
