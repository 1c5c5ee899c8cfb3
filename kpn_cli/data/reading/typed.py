"""Tables whose columns have types already: Parquet files and DataFrames."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kpn_cli.data.reading.archives import damaged
from kpn_cli.data.reading.table import (
    HEAD_RECORDS,
    NAMES_LINE,
    Layout,
    Record,
    Table,
    arrow_reader,
    coded,
    head_of,
)
from kpn_cli.errors import KpnError

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 200_000_000

_CHUNK_ROWS = 1 << 16
_MADE_UP_NAME = re.compile(r"(f|_c|column_?)?\d+")


class TypedSource:
    """Columns are turned into text, so that they pass the same checks as a text file's."""

    unit = "row"
    european = False

    def __init__(
        self,
        label: str,
        form: str,
        names: list[str],
        column: Callable[[int, bool], pa.ChunkedArray],
    ) -> None:
        """`column(position, whole)` gives a column, or at least its first rows."""
        self.label, self.form, self._column = label, form, column
        starts = [_shown(column(p, False)[:HEAD_RECORDS]) for p in range(len(names))]
        records = [Record(n, list(cells)) for n, cells in enumerate(zip(*starts, strict=True), 1)]
        if not all(map(_MADE_UP_NAME.fullmatch, names)):
            records.insert(0, Record(NAMES_LINE, names))
        self.head = head_of(records)

    def read(self, layout: Layout) -> Table:
        skipped = max(layout.first_line - 1, 0)
        columns = {}
        for role, position in layout.positions.items():
            column = self._column(position, True)[skipped:]
            starts = range(0, len(column), _CHUNK_ROWS)
            try:
                columns[role] = coded(_as_text(column[at : at + _CHUNK_ROWS]) for at in starts)
            except pa.ArrowException:
                raise KpnError(
                    f"{self.label}: the {role} column {layout.column_name(position)} holds "
                    f"{column.type}. Give it text or numbers, one in each row."
                ) from None
        lines = np.arange(len(column), dtype=np.int32) + np.int32(skipped + 1)
        return Table(self.label, self.unit, columns, lines)


def open_parquet(data: bytes, label: str) -> TypedSource:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(arrow_reader(data))
        if file.metadata.num_rows > MAX_ROWS:
            raise KpnError(f"{label} has more than the limit of {MAX_ROWS:,} rows. Take a sample.")
        names = file.schema_arrow.names
        first = next(file.iter_batches(HEAD_RECORDS), None)
        start = pa.Table.from_batches([first] if first else [], file.schema_arrow)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(label, error) from None

    def column(position: int, whole: bool) -> pa.ChunkedArray:
        try:
            return file.read([names[position]]).column(0) if whole else start.column(position)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise damaged(label, error) from None

    return TypedSource(label, "Parquet", names, column)


def open_frame(frame: "pd.DataFrame", label: str) -> TypedSource:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise KpnError(f"{label} is a {type(frame).__name__}. Give a pandas DataFrame.")
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)

    def column(position: int, whole: bool) -> pa.ChunkedArray:
        series = frame.iloc[: None if whole else HEAD_RECORDS, position]
        try:
            values = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            # Text mixed with numbers, or integers beyond 64 bits.
            texts = [str(value).encode(errors="backslashreplace") for value in series]
            values = pa.array(texts, pa.string(), mask=series.isna().to_numpy())
        return pa.chunked_array(values if isinstance(values, pa.ChunkedArray) else [values])

    return TypedSource(label, "DataFrame", [str(name) for name in frame.columns], column)


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if isinstance(values.type, pa.UuidType):
        values = pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    elif pa.types.is_boolean(values.type):
        values = values.cast(pa.int8())
    elif pa.types.is_timestamp(values.type):
        # Without its zone, a time is in UTC.
        values = values.view(pa.timestamp(values.type.unit))
    elif pa.types.is_floating(values.type):
        values = values.cast(pa.float32()) if pa.types.is_float16(values.type) else values
        values = pc.if_else(pc.is_nan(values), None, values)
        # One gap turns a column of integer ids into floats, which print as 1e+10.
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    text = values.cast(pa.string()).fill_null("")
    text.validate(full=True)
    return text


def _shown(column: pa.ChunkedArray) -> list[str]:
    try:
        return _as_text(column).to_pylist()
    except pa.ArrowException:
        return [str(column.type)] * len(column)
