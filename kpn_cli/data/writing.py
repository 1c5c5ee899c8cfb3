"""Tables as CSV: large ones for programs, and small ones that may be opened in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from kpn_cli.data.arrays import text_array
from kpn_cli.files import as_text_cell

Columns = Mapping[str, Any]


def named(codes: NDArray[np.integer], ids: Sequence[str] | pa.Array) -> pa.DictionaryArray:
    texts = ids if isinstance(ids, pa.Array) else text_array(ids)
    return pa.DictionaryArray.from_arrays(_numbers(codes.astype(np.int32)), texts)


def _numbers(values: NDArray[Any]) -> pa.Array:
    """With NaN as null. `pa.array` would do the same, but takes the time to import pandas."""
    valid = np.packbits(values == values, bitorder="little")
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [pa.py_buffer(valid), pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def as_table(columns: Columns) -> pa.Table:
    arrays = [data if isinstance(data, pa.Array) else _numbers(data) for data in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


def write_csv(columns: Columns, file: IO[bytes]) -> None:
    """Ids are unchanged, and quoted only if one of them needs it. NaN is left empty."""
    texts = [data.dictionary for data in columns.values() if isinstance(data, pa.DictionaryArray)]
    special = any(pc.any(pc.match_substring_regex(text, '[",\r\n]')).as_py() for text in texts)
    style = "needed" if special else "none"
    file.write(f"{','.join(columns)}\n".encode())
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=65536, quoting_style=style)
    pyarrow.csv.write_csv(as_table(columns), file, options)


def as_csv(header: Sequence[Any], rows: Iterable[Sequence[Any]], form: str = ".12g") -> str:
    """`form` formats the floats, and NaN is left empty. Text stays text in a spreadsheet."""

    def written(value: Any) -> Any:
        if isinstance(value, float):
            return format(value, form) if value == value else ""
        return as_text_cell(value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(written, row) for row in (header, *rows))
    return text.getvalue()
