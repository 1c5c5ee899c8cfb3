"""Tables whose columns have types already: Parquet files and DataFrames."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kpn_cli.data.arrays import LOST_DIGITS, arrow_reader, coded, is_exact, to_numpy, value_text
from kpn_cli.data.opening.archives import check_size, damaged
from kpn_cli.data.table import (
    HEAD_RECORDS,
    MAX_DEPTH,
    NAMES_LINE,
    SEVERAL_VALUES,
    SPARE_ROLES,
    TWO_LISTS,
    Layout,
    Source,
    Table,
    TextRow,
    head_of,
)
from kpn_cli.errors import KpnError

MAX_ROWS = 200_000_000

RowNumbers = NDArray[np.integer[Any]]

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
        """`column(position, whole)` gives a column, or at least its first rows.

        The fields of a struct, or of a list of them, become columns such as `items.item_id`.
        """
        self.label, self.form, self.content = label, form, column
        tops = [column(position, False)[:HEAD_RECORDS] for position in range(len(names))]
        self._paths = [(at, path) for at, top in enumerate(tops) for path in _fields(top.type)]
        self.nested = frozenset(at for at, (_, path) in enumerate(self._paths) if path)
        self._tops = [_leaf(tops[at], path) for at, path in self._paths]
        starts = [_first_of_each_row(*top, len(tops[0])) for top in self._tops]
        records = [TextRow(n, list(cells)) for n, cells in enumerate(zip(*starts, strict=True), 1)]
        if all(map(_MADE_UP_NAME.fullmatch, names)) and not self.nested:
            self.keys = ("header",)
        else:
            titles = [".".join([names[at], *path]) for at, path in self._paths]
            records.insert(0, TextRow(NAMES_LINE, titles))
        self.head = head_of(records)

    def type_of(self, position: int) -> pa.DataType:
        return _decoded(self._tops[position][0][:0]).type

    def holds_text(self, layout: Layout, role: str) -> bool:
        kind = self.type_of(layout.positions[role])
        # A number such as 20240125 may still need a time format.
        is_number = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
        return not (pa.types.is_temporal(kind) if role == "time" else is_number)

    def read(self, layout: Layout) -> Table:
        skipped = max(layout.first_line - 1, 0)
        columns, integers = {}, set()
        whole, rows = self._whole_columns(layout.positions)
        lines = (rows[skipped:] + 1).astype(np.int32, copy=False)
        for role, position in layout.positions.items():
            column = whole.pop(role)[skipped:]
            kind = _decoded(column[:0]).type
            if pa.types.is_integer(kind):
                integers.add(role)
            if role in ("user", "item") and pa.types.is_floating(kind):
                floats = to_numpy(_decoded(column).fill_null(0))
                for row in np.flatnonzero(~is_exact(floats) & ~np.isnan(floats)):
                    where = self.where(int(lines[row]))
                    raise KpnError(f"{where}: the {role} {floats[row]} {LOST_DIGITS}")
            try:
                starts = range(0, len(column), _CHUNK_ROWS)
                parts = [_plain(column[at : at + _CHUNK_ROWS]) for at in starts]
                kinds = {part.type for part in parts}
                is_kept = len(kinds) == 1 and kinds.issubset(_KEPT_TYPES.get(role, ()))
                columns[role] = pa.chunked_array(parts) if is_kept else coded(parts)
            except pa.ArrowException:
                if role == SPARE_ROLES["name"]:
                    continue
                raise KpnError(
                    f"{self.label}: the {role} column {layout.column_name(position)} holds "
                    f"{column.type}. Give it text or numbers, one in each row."
                ) from None
        return Table(self.label, self.unit, columns, lines, frozenset(integers))

    def _whole_columns(
        self, positions: dict[str, int]
    ) -> tuple[dict[str, pa.ChunkedArray], RowNumbers]:
        """With a row for each element of a list that is read, and the stored row of each."""
        paths = {role: self._paths[position] for role, position in positions.items()}
        stored = {at: self.content(at, True) for at in {at for at, _ in paths.values()}}
        leaves = {role: _leaf(stored[at], path) for role, (at, path) in paths.items()}
        listed = [rows for _, rows in leaves.values() if rows is not None]
        if not listed:
            count = len(next(iter(stored.values())))
            return {role: one for role, (one, _) in leaves.items()}, np.arange(
                count, dtype=np.int32
            )
        if not all(np.array_equal(rows, listed[0]) for rows in listed):
            raise KpnError(f"{self.label}: {TWO_LISTS}")
        return {
            role: values if rows is not None else pa.chunked_array([_plain(values).take(listed[0])])
            for role, (values, rows) in leaves.items()
        }, listed[0]


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(
        kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType
    ) and not isinstance(kind, pa.MapType)


def _fields(kind: pa.DataType, depth: int = 0) -> list[tuple[str, ...]]:
    """The names that lead to each plain column inside a type: none for a plain type itself."""
    inner = kind.value_type if _is_list(kind) else kind
    if not pa.types.is_struct(inner) or not inner.num_fields or depth == MAX_DEPTH:
        return [()]
    return [(field.name, *rest) for field in inner for rest in _fields(field.type, depth + 1)]


def _leaf(
    column: pa.ChunkedArray, path: tuple[str, ...]
) -> tuple[pa.ChunkedArray, RowNumbers | None]:
    """A nested column's values and, if they lie in a list, the row of each."""
    rows = None
    for name in path:
        if _is_list(column.type):
            sizes = to_numpy(pc.list_value_length(column).fill_null(0).combine_chunks())
            rows = np.repeat(np.arange(len(sizes)) if rows is None else rows, sizes)
            column = pc.list_flatten(column)
        column = pc.struct_field(column, [name])
    return column, rows


def _first_of_each_row(values: pa.ChunkedArray, rows: RowNumbers | None, count: int) -> list[str]:
    if rows is None:
        return _shown(values)
    firsts = dict(reversed(list(zip(rows.tolist(), _shown(values), strict=True))))
    return [firsts.get(row, "") for row in range(count)]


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
        texts &= set(stored.schema.to_arrow_schema().names)
        file = pyarrow.parquet.ParquetFile(content, read_dictionary=list(texts - stepwise))
        fields = list(file.schema_arrow)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(label, error) from None
    unpacked = 0

    def column(position: int, whole: bool) -> pa.ChunkedArray:
        nonlocal unpacked
        name, kind, chunks = fields[position].name, fields[position].type, []
        if pa.types.is_nested(kind) and _fields(kind) == [()]:
            return pa.chunked_array([pa.nulls(min(stored.num_rows, HEAD_RECORDS), kind)])
        step = (
            _CHUNK_ROWS if whole and name not in stepwise and not kind.num_fields else HEAD_RECORDS
        )
        try:
            for batch in islice(file.iter_batches(step, columns=[name]), None if whole else 1):
                chunks.append(batch.column(0))
                unpacked += _unpacked_bytes(chunks[-1])
                check_size(unpacked, label, len(data))
            return _without_periods(pa.chunked_array(chunks, kind), fields[position].metadata)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise damaged(label, error) from None

    return TypedSource(label, "Parquet", [field.name for field in fields], column)


def _without_periods(
    column: pa.ChunkedArray, metadata: dict[bytes, bytes] | None
) -> pa.ChunkedArray:
    """pandas stores a period as its number since 1970. It is read as the time of its start."""
    if getattr(column.type, "extension_name", None) == "pandas.period":
        frequency, column = column.type.freq, column.cast(pa.int64())
    elif metadata and metadata.get(b"ARROW:extension:name") == b"pandas.period":
        frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    else:
        return column
    import pandas as pd

    numbers = column.fill_null(np.iinfo(np.int64).min).to_numpy()
    starts = pd.PeriodIndex.from_ordinals(numbers, freq=frequency).to_timestamp()
    return pa.chunked_array([pa.array(starts, from_pandas=True)])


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
    if hasattr(frame, "to_series") and hasattr(frame, "get_column"):
        return TypedSource(label, "DataFrame", frame.columns, partial(_polars_column, frame))
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        try:
            table = pa.RecordBatchReader.from_stream(frame).read_all()
        except pa.ArrowException as error:
            raise KpnError(f"{label} cannot be read: {error}. Leave out that column.") from None
        except TypeError:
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
            texts = [value_text(value).encode(errors="backslashreplace") for value in series]
            values = pa.array(texts, pa.string(), mask=series.isna().to_numpy())
        values = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
        return _without_periods(values, None)

    return TypedSource(label, "DataFrame", [str(name) for name in frame.columns], column)


def _polars_column(frame: Any, position: int, whole: bool) -> pa.ChunkedArray:
    """One at a time, since Arrow lacks some of Polars' types, such as Int128."""
    series = frame.to_series(position)
    series = series if whole else series.head(HEAD_RECORDS)
    if not series.dtype.is_object():
        with suppress(pa.ArrowException):
            return pa.chunked_array(series)
    if series.dtype.is_integer():
        narrow = series.cast(int, strict=False)
        return pa.chunked_array(
            narrow if narrow.null_count() == series.null_count() else series.cast(str)
        )
    texts = [None if value is None else value_text(value) for value in series.to_list()]
    return pa.chunked_array([pa.array(texts, pa.string())])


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
        return [SEVERAL_VALUES] * len(column)
