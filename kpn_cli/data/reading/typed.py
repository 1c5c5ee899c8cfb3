"""Tables whose columns have types already: Parquet files and DataFrames."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kpn_cli.data.reading.archives import check_size, damaged
from kpn_cli.data.reading.table import (
    HEAD_RECORDS,
    NAMES_LINE,
    Layout,
    Record,
    Source,
    Table,
    arrow_reader,
    coded,
    head_of,
    to_numpy,
)
from kpn_cli.data.reading.values import LOST_DIGITS, cell_text, is_exact
from kpn_cli.errors import KpnError

MAX_ROWS = 200_000_000

_CHUNK_ROWS = 1 << 20
# Other types are read as their text: the float32 0.1 is meant as 0.1, and a time as its digits.
_KEPT_TYPES = {
    "rating": (pa.int64(), pa.float64()),
    "time": (pa.int64(), *map(pa.timestamp, ("s", "ms", "us", "ns"))),
}
_EXACT_NUMBERS = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
_MADE_UP_NAME = re.compile(r"(f|_c|column_?)?\d+")


class TypedSource(Source):
    """Its first rows are shown as text, so that its layout is found as a text file's is."""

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
        if all(map(_MADE_UP_NAME.fullmatch, names)):
            self.keys = ("header",)
        else:
            records.insert(0, Record(NAMES_LINE, names))
        self.head = head_of(records)

    def type_of(self, position: int) -> pa.DataType:
        return _decoded(self._column(position, False)[:0]).type

    def holds_text(self, layout: Layout, role: str) -> bool:
        kind = self.type_of(layout.positions[role])
        # A number such as 20240125 may still need a time format.
        is_number = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
        return not (pa.types.is_temporal(kind) if role == "time" else is_number)

    def read(self, layout: Layout) -> Table:
        skipped = max(layout.first_line - 1, 0)
        columns, integers = {}, set()
        for role, position in layout.positions.items():
            column = self._column(position, True)[skipped:]
            kind = _decoded(column[:0]).type
            if pa.types.is_integer(kind):
                integers.add(role)
            if role in ("user", "item") and pa.types.is_floating(kind):
                floats = to_numpy(_decoded(column).fill_null(0))
                for row in np.flatnonzero(~is_exact(floats) & ~np.isnan(floats)):
                    where = self.where(int(row) + skipped + 1)
                    raise KpnError(f"{where}: the {role} {floats[row]} {LOST_DIGITS}")
            try:
                starts = range(0, len(column), _CHUNK_ROWS)
                parts = [_plain(column[at : at + _CHUNK_ROWS]) for at in starts]
                kinds = {part.type for part in parts}
                is_kept = len(kinds) == 1 and kinds.issubset(_KEPT_TYPES.get(role, ()))
                columns[role] = pa.chunked_array(parts) if is_kept else coded(parts)
            except pa.ArrowException:
                raise KpnError(
                    f"{self.label}: the {role} column {layout.column_name(position)} holds "
                    f"{column.type}. Give it text or numbers, one in each row."
                ) from None
        lines = np.arange(skipped + 1, skipped + 1 + len(column), dtype=np.int32)
        return Table(self.label, self.unit, columns, lines, frozenset(integers))


def open_parquet(data: bytes, label: str) -> TypedSource:
    import pyarrow.parquet

    try:
        content = arrow_reader(data)
        stored = pyarrow.parquet.read_metadata(content)
        if stored.num_rows > MAX_ROWS:
            raise KpnError(f"{label} has more than the limit of {MAX_ROWS:,} rows. Take a sample.")
        groups = map(stored.row_group, range(stored.num_row_groups))
        parts = [group.column(at) for group in groups for at in range(group.num_columns)]
        check_size(sum(part.total_uncompressed_size for part in parts), label, len(data))
        # Text stays coded until its size is known. What Arrow cannot keep so comes in small steps.
        stepwise = {
            part.path_in_schema
            for part in parts
            if "FIXED" in part.physical_type or "BYTE_ARRAY" in "".join(part.encodings)
        }
        texts = {part.path_in_schema for part in parts if part.physical_type == "BYTE_ARRAY"}
        file = pyarrow.parquet.ParquetFile(content, read_dictionary=list(texts - stepwise))
        fields = list(file.schema_arrow)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(label, error) from None
    unpacked = 0

    def column(position: int, whole: bool) -> pa.ChunkedArray:
        nonlocal unpacked
        name, kind, chunks = fields[position].name, fields[position].type, []
        if pa.types.is_nested(kind):
            return pa.chunked_array([pa.nulls(min(stored.num_rows, HEAD_RECORDS), kind)])
        step = _CHUNK_ROWS if whole and name not in stepwise else HEAD_RECORDS
        try:
            for batch in islice(file.iter_batches(step, columns=[name]), None if whole else 1):
                chunks.append(batch.column(0))
                unpacked += _unpacked_bytes(chunks[-1])
                check_size(unpacked, label, len(data))
            return pa.chunked_array(chunks, kind)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise damaged(label, error) from None

    return TypedSource(label, "Parquet", [field.name for field in fields], column)


def _unpacked_bytes(values: pa.Array) -> int:
    size = values.nbytes
    if pa.types.is_dictionary(values.type) and not pa.types.is_primitive(values.type.value_type):
        size = pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    # Each cell is given a code of four bytes.
    return max(size, 4 * len(values))


def open_frame(frame: Any, label: str) -> TypedSource:
    """From pandas, or from any table with Arrow's C stream interface, such as Polars'."""
    if hasattr(frame, "tocoo"):
        return _open_sparse(frame, label.replace("DataFrame", "matrix"))
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        try:
            table = pa.RecordBatchReader.from_stream(frame).read_all()
        except (pa.ArrowException, TypeError):
            kind = type(frame).__name__
            raise KpnError(
                f"{label} is a {kind}. Give a pandas DataFrame, a Polars one or a sparse matrix."
            ) from None
        return TypedSource(label, "DataFrame", table.column_names, lambda at, _: table.column(at))
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)

    def column(position: int, whole: bool) -> pa.ChunkedArray:
        series = frame.iloc[: None if whole else HEAD_RECORDS, position]
        try:
            values = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            # Text mixed with numbers, or integers beyond 64 bits.
            texts = [cell_text(value).encode(errors="backslashreplace") for value in series]
            values = pa.array(texts, pa.string(), mask=series.isna().to_numpy())
        return pa.chunked_array(values if isinstance(values, pa.ChunkedArray) else [values])

    return TypedSource(label, "DataFrame", [str(name) for name in frame.columns], column)


def _open_sparse(matrix: Any, label: str) -> TypedSource:
    """SciPy's, users by items. As in SciPy, repeated entries add up, and a stored 0 is no entry."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise KpnError(f"{label} must have a row for each user, and real numbers for the items.")
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    values = entries.data.astype(np.float64) if entries.dtype.itemsize > 8 else entries.data
    table = pa.table({"user": entries.row, "item": entries.col, "rating": values})
    return TypedSource(label, "sparse matrix", table.column_names, lambda at, _: table.column(at))


def _decoded(column: pa.ChunkedArray) -> pa.Array:
    if not pa.types.is_dictionary(column.type):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = column.type.value_type
    # Arrow cannot index the string views that Polars has.
    kind = pa.large_string() if pa.types.is_string_view(kind) else kind
    chunks = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks]
    return pa.chunked_array(chunks, kind).combine_chunks()


def _plain(column: pa.ChunkedArray) -> pa.Array:
    """As 64-bit integers where that is exact, else floats, timestamps or text. NaN is null."""
    values = _decoded(column)
    kind = values.type
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind):
        # Without its zone, a time is in UTC.
        return values.view(pa.timestamp(kind.unit))
    if is_float := pa.types.is_floating(kind):
        values = values.cast(pa.float32()) if pa.types.is_float16(kind) else values
        values = pc.if_else(pc.is_nan(values), None, values)
    if is_float or any(is_a(kind) for is_a in _EXACT_NUMBERS):
        # One gap turns a column of integer ids into floats, which print as 1e+10.
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.int64())
    return values if is_float or pa.types.is_large_string(kind) else values.cast(pa.string())


def _shown(column: pa.ChunkedArray) -> list[str]:
    try:
        return coded([_plain(column)]).cast(pa.string()).to_pylist()
    except pa.ArrowException:
        return [str(column.type)] * len(column)
