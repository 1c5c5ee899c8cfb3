"""The items' names, which are for display only."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.datasets import DETECTED, Columns, FileOptions, Items, ReadOptions
from kpn_cli.data.reading.columns import ITEMS
from kpn_cli.data.reading.layout import find_layout
from kpn_cli.data.reading.opening import complete_rows, encoding_notes, open_file
from kpn_cli.data.reading.table import Table, UnsettledError, per_row
from kpn_cli.data.reading.values import read_ids
from kpn_cli.errors import KpnError, quoted

# The number of rows that give an item a name, by (item, name).
NameCounts = Counter[tuple[str, str]]
# A name is shown on one line of a terminal, so spaces, controls and colour codes become one space.
_GAP = re.compile(r"(\x1b\[[\d;]*m|[\s\x00-\x1f\x7f-\x9f])+")


class _ItemColumns(Columns):
    id: str = DETECTED
    name: str = DETECTED


def name_counts(table: Table, ids: list[str], items: NDArray[np.int32]) -> NameCounts:
    column = table.columns["name"].unify_dictionaries()
    names = [_GAP.sub(" ", text).strip() for text in column.chunk(0).dictionary.to_pylist()]
    codes = per_row(column, [np.arange(len(names))] * column.num_chunks)
    pairs, sizes = np.unique(items.astype(np.int64) * len(names) + codes, return_counts=True)
    counts: NameCounts = Counter()
    for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
        if name := names[pair % len(names)]:
            counts[ids[pair // len(names)], name] += size
    return counts


def usual_names(counts: NameCounts) -> dict[str, str]:
    """Each item's most frequent name or, of several, the first in sorted order."""
    return dict(sorted(counts, key=lambda pair: (-counts[pair], pair[1]), reverse=True))


def read_names(keys: Items) -> tuple[NameCounts, list[str]]:
    """From a file of items, with notes on how it was read."""
    assert keys.path
    form = {key: getattr(keys, key) for key in FileOptions.model_fields}
    columns = _ItemColumns(id=keys.id or DETECTED, name=keys.name or DETECTED)
    options, label = ReadOptions(columns=columns, **form), str(keys.path)
    try:
        source = open_file(keys.path, label, ITEMS, options)
        if not source.head:
            raise KpnError(f"{label} is empty. Give it rows of id,name.")
        layout = find_layout(source, ITEMS, options)
        for key, default in FileOptions():
            if form[key] != default and key not in source.keys and form[key] is not True:
                raise KpnError(f"`items.{key}` would change nothing in {label}. Remove it.")
        table, dropped = complete_rows(source.read(layout), layout, "drop")
    except UnsettledError as error:
        # The keys that the message offers would apply to the ratings.
        offered = " and ".join(f"`{key}`" for key in error.keys)
        raise KpnError(f"{error.problem} Or give {offered} under `items`.") from None
    if not len(table):
        raise KpnError(f"{label} has no items. Give it rows of id,name.")
    counts = name_counts(table, *read_ids(table, "id"))
    advice = "If that is garbled, give `encoding` under `items`."
    texts = [name for _, name in counts] or [""]
    notes = [*layout.notes, *dropped, *encoding_notes(source.encoding, texts, advice, "names")]
    return counts, [f"{keys.path.name}: {note}" for note in notes]


def names_for(item_ids: list[str], counts: NameCounts) -> tuple[dict[str, str], list[str]]:
    """The names of these items, and a note if some have none."""
    known = usual_names(counts)
    names = {item: known[item] for item in item_ids if item in known}
    unnamed = [item for item in item_ids if item not in known]
    if not names:
        found = f"it has ids such as {quoted(min(known))}" if known else "its names are empty"
        raise KpnError(
            f"`items` names none of the items, such as {quoted(unnamed[0])}: {found}. "
            "Check its `id` and `name`."
        )
    return names, [
        f"{len(unnamed):,} item(s), such as {quoted(u)}, have no name." for u in unnamed[:1]
    ]
