"""Arrow's arrays, mostly of dictionary-encoded text, handled without importing pandas."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
LOST_DIGITS = "is a float that may have lost digits. Export the ids again, as text or integers."


def to_numpy(numbers: pa.Array) -> NDArray[Any]:
    """An Arrow array without nulls. Its own `to_numpy` would import pandas."""
    return np.from_dlpack(numbers)


def arrow_reader(content: bytes | memoryview) -> pa.BufferReader:
    """Reads from a copy that Arrow owns.

    Arrow's threads let go of their input late. Were it Python's memory, they would need the GIL
    for that, and abort a process that is already exiting.
    """
    buffer = pa.allocate_buffer(len(content))
    memoryview(buffer).cast("B")[:] = content
    return pa.BufferReader(buffer)


def coded(chunks: Iterable[pa.Array]) -> pa.ChunkedArray:
    """Values as text, with a null as empty. Only the distinct ones are spelt out."""
    parts = []
    for chunk in filter(len, chunks):
        codes = chunk.dictionary_encode(null_encoding="encode")
        texts = codes.dictionary.cast(pa.string())
        texts = texts.fill_null("") if texts.null_count else texts
        texts.validate(full=True)
        parts.append(pa.DictionaryArray.from_arrays(codes.indices, texts, safe=False))
    return pa.chunked_array(parts, CODED_TEXT)


def constant(text: str, rows: int) -> pa.ChunkedArray:
    zeros = pa.Array.from_buffers(pa.int32(), rows, [None, pa.py_buffer(np.zeros(rows, np.int32))])
    return pa.chunked_array([pa.DictionaryArray.from_arrays(zeros, text_array([text]))])


def filtered(column: pa.ChunkedArray, keep: NDArray[np.bool_]) -> pa.ChunkedArray:
    chunks = []
    ends = np.cumsum([len(chunk) for chunk in column.chunks])
    for chunk, kept in zip(column.chunks, np.split(keep, ends[:-1]), strict=True):
        if kept.all():
            chunks.append(chunk)
        elif kept.any():
            bits = pa.py_buffer(np.packbits(kept, bitorder="little"))
            rest = chunk.filter(pa.Array.from_buffers(pa.bool_(), len(kept), [None, bits]))
            # Encoding afresh leaves no entry that only dropped rows used.
            is_text = column.type == CODED_TEXT
            chunks.append(rest.dictionary_decode().dictionary_encode() if is_text else rest)
    return pa.chunked_array(chunks, column.type)


def per_row(column: pa.ChunkedArray, per_entry: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Spreads one result for each entry of each chunk's dictionary, if any, over the rows."""
    rows, start = np.empty(0), 0
    for results, chunk in zip(per_entry, column.chunks, strict=True):
        if not start:
            rows = np.empty(len(column), results.dtype)
        spread = results.take(to_numpy(chunk.indices)) if column.type == CODED_TEXT else results
        rows[start : start + len(chunk)] = spread
        start += len(chunk)
    return rows


def contains(column: pa.ChunkedArray, text: str) -> bool:
    """False if no entry has this text in it. It is a quick search of the entries end to end."""
    return any(text.encode() in c.dictionary.buffers()[2].to_pybytes() for c in column.chunks)


def text_array(texts: Sequence[str]) -> pa.Array:
    """The same as `pa.array`, which would import pandas."""
    encoded = list(map(str.encode, texts))
    ends = np.fromiter(map(len, [b"", *encoded]), np.int32).cumsum(dtype=np.int32)
    return pa.StringArray.from_buffers(
        len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))
    )


def marked(column: pa.ChunkedArray, test: Callable[[str], bool]) -> NDArray[np.bool_]:
    """The rows whose text passes a test."""
    entries = (chunk.dictionary.to_pylist() for chunk in column.chunks)
    return per_row(column, (np.fromiter(map(test, texts), np.bool_) for texts in entries))


def is_exact(numbers: Any) -> Any:
    """Whether floats tell whole numbers apart: below 2^53, or 2^24 in single precision."""
    return np.abs(numbers) < 2.0 ** (np.finfo(np.asarray(numbers).dtype).nmant + 1)


def value_text(value: object) -> str:
    """A spreadsheet, or a gap in a column of integers, turns the id 7 into 7.0."""
    if isinstance(value, float | np.floating) and value.is_integer() and is_exact(value):
        return str(int(value))
    if isinstance(value, float) and value.is_integer():
        return np.format_float_scientific(value, trim="-")
    return str(int(value) if isinstance(value, bool | np.bool_) else value)
