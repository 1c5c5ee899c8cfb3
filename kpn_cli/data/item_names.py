"""The items' names, which are for display only."""

from kpn_cli.config.datasets import DatasetSpec, FileOptions, Items
from kpn_cli.data.assigning.layout import assign
from kpn_cli.data.draft import ITEMS, Doubt, Draft
from kpn_cli.data.opening.files import open_file
from kpn_cli.data.parsing.complete import complete_table, encoding_note
from kpn_cli.data.parsing.values import NameCounts, read_ids, read_names
from kpn_cli.errors import KpnError, Note


def read_item_file(keys: Items) -> tuple[NameCounts, list[Note]]:
    """With notes on how it was read."""
    assert keys.path
    form = {key: getattr(keys, key) for key in FileOptions.model_fields}
    spec = DatasetSpec(name="items", path=keys.path, items=keys, incomplete="drop", **form)
    draft = Draft(spec, ITEMS)
    try:
        source = open_file(keys.path, draft)
        if not source.head:
            raise KpnError(f"{keys.path} is empty. Give it {ITEMS}.")
        for key, default in FileOptions():
            if form[key] not in (default, True) and key not in source.keys:
                raise KpnError(f"`items.{key}` would change nothing in {keys.path}. Remove it.")
        table, notes = complete_table(source, assign(source, draft), draft)
    except Doubt as doubt:
        # The keys that it offers would apply to the ratings.
        offered = " and ".join(f"`{key}`" for key in dict.fromkeys(doubt.keys))
        raise KpnError(doubt.problem, f" Or give {offered} under `items`.") from None
    if not len(table):
        raise KpnError(f"{keys.path} has no items. Give it {ITEMS}.")
    counts = read_names(table, *read_ids(table, "id"))
    names = [name for _, name in counts]
    notes |= encoding_note(source, names, "names", "give `encoding` under `items`")
    return counts, [Note(f"{keys.path.name}: ", note) for note in notes.values()]


def names_for(item_ids: list[str], counts: NameCounts) -> dict[str, str]:
    """Each item's most frequent name or, of several, the first in sorted order."""
    usual = dict(sorted(counts, key=lambda pair: (-counts[pair], pair[1]), reverse=True))
    return {item: usual[item] for item in item_ids if item in usual}
