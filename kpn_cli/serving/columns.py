"""Lists as the columns of a table, for CSV and for DataFrames."""

import contextlib
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from kpn_cli._kernels.csr import CSR, positions_in
from kpn_cli._kernels.digits import significant
from kpn_cli.data.arrays import text_array
from kpn_cli.data.interactions import Catalog
from kpn_cli.data.writing import Columns, as_table, named, write_csv
from kpn_cli.files import as_text_cell
from kpn_cli.models.interface import Explainer
from kpn_cli.serving.lists import Listed
from kpn_cli.workers import blocks_of

if TYPE_CHECKING:
    import pandas as pd

_REASONS = 3


def of_lists(listed: Listed, whose: str, sources: list[str] | None) -> dict[str, Any]:
    """`sources` name the model and the fallback, if there is one."""
    served, lists, _ = listed
    table = {whose: named(lists.owners(), served.user_ids), "rank": positions_in(lists.sizes) + 1}
    table |= _of_items(served.catalog, lists)
    return table | (
        {"source": named(listed.is_filler.astype(np.int32), sources)} if sources else {}
    )


def _of_items(catalog: Catalog, lists: CSR) -> dict[str, object]:
    codes: Any = lists.columns
    ids, names = catalog.ids, catalog.names
    if len(codes) < len(catalog):
        used, codes = np.unique(codes, return_inverse=True)
        ids = [ids[at] for at in used.tolist()]
        names = names and [names[at] for at in used.tolist()]
    columns = {"item": named(codes, ids), "score": significant(lists.values)}
    return columns | ({"name": named(codes, names or [])} if catalog.names else {})


def reasons(model: Explainer, sign: float, listed: Listed) -> tuple[list[list[int]], list[Any]]:
    """For each scored item, the history's items that add most, or else how many neighbours do."""
    histories, _, scored = listed
    counts: list[Any] = []
    best: list[list[int]] = []
    for rows in blocks_of(len(histories), 64):
        items, neighbors = model.explain(histories.select(rows), scored.select(rows))
        if items is None:
            counts.append(neighbors)
            continue
        items = items.with_values(items.values * sign)
        items = items.only(items.values > 0)
        order = np.lexsort((-items.values, items.owners()))
        items = CSR(items.starts, items.columns[order], items.values).first(_REASONS)
        best += [part.tolist() for part in np.split(items.columns, items.starts[1:-1])][
            : items.height
        ]
    return best, counts


def explanations(model: Explainer, sign: float, listed: Listed) -> Columns:
    """`because` and `because_names`, or `neighbors`."""
    (best, counts), is_filler, histories = (
        reasons(model, sign, listed),
        listed.is_filler,
        listed.served,
    )
    if counts:
        column = np.full(len(is_filler), np.nan)
        column[~is_filler] = np.concatenate(counts)
        return {"neighbors": column if is_filler.any() else column.astype(np.int64)}
    catalog, codes = histories.catalog, np.where(is_filler, 0, np.cumsum(~is_filler))
    labels = {"because": catalog.ids} | ({"because_names": catalog.names} if catalog.names else {})
    return {
        key: named(
            codes, text_array(["", *("; ".join(texts[item] for item in one) for one in best)])
        )
        for key, texts in labels.items()
    }


def write_lists(columns: Columns, file: IO[bytes]) -> None:
    """As CSV. Ids are unchanged, but names are for people, who may open them in a spreadsheet."""
    names = {
        key: pa.DictionaryArray.from_arrays(
            column.indices, text_array(list(map(as_text_cell, column.dictionary.to_pylist())))
        )
        for key, column in columns.items()
        if key in ("name", "because_names")
    }
    write_csv({**columns, **names}, file)


def as_frame(columns: Columns, integer_ids: frozenset[str]) -> "pd.DataFrame":
    table = as_table(columns)
    for at, name in enumerate(table.column_names):
        if pa.types.is_dictionary(table[name].type):
            ids = _plain_ids(table[name].combine_chunks(), name in integer_ids)
            table = table.set_column(at, name, ids)
    return table.to_pandas(use_threads=False)


def _plain_ids(ids: pa.DictionaryArray, integers: bool) -> pa.Array:
    texts = ids.dictionary
    # An unknown user who is served by the fallback may have any id.
    for kind in (pa.int64(), pa.uint64()) if integers else ():
        with contextlib.suppress(pa.ArrowInvalid):
            if (numbers := texts.cast(kind)).cast(pa.string()) == texts:
                return numbers.take(ids.indices)
    return texts.take(ids.indices)
