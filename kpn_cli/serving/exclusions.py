"""Tables of items to keep out of lists, or to allow. Each row is applied, or it is an error.

Their columns are told by their names and by their values, since the model knows its ids.
"""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import pair_keys
from kpn_cli.data.assigning.layout import assign
from kpn_cli.data.draft import EXCLUSIONS, Draft
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.list_files import logged_table, without_keys
from kpn_cli.data.names import is_number
from kpn_cli.data.opening.archives import check_file
from kpn_cli.data.opening.files import open_file
from kpn_cli.data.opening.typed import open_frame
from kpn_cli.data.parsing.values import read_ids
from kpn_cli.data.table import NAMES_LINE, Layout, Source, cells_of
from kpn_cli.errors import Argument, KpnError, quoted
from kpn_cli.files import expanded
from kpn_cli.serving.arguments import ids_of
from kpn_cli.serving.audience import Audience

log = logging.getLogger(__name__)

# Columns that may hold any number, or any id of kpn's own output, without being meant as ids.
_BESIDE_IDS = re.compile(
    r"rank|score|rating|quantity|qty|price|stock$|count$|time|date|because|neighbors", re.IGNORECASE
)
_OF_PEOPLE = re.compile(r"user|customer|client|shopper|member|visitor|buyer|account", re.IGNORECASE)
_HOW = "Give it the header `item`, for everyone, or `user,item`."


class Exclusions(NamedTuple):
    """Row j excludes `item_ids[items[j]]` for `user_ids[users[j]]`, or for all without `users`."""

    user_ids: list[str]
    item_ids: list[str]
    users: NDArray[np.int32] | None
    items: NDArray[np.int32]


def exclusions_of(what: str, given: Any, known: Audience) -> Exclusions:
    """From a file's path, a DataFrame or a list of items. `what` names the argument."""
    if isinstance(given, str | Path):
        return read_exclusions(expanded(given), known.users, known.items)
    if hasattr(given, "columns"):
        return read_exclusions(given, known.users, known.items)
    return _of_items(ids_of(what, given))


def _of_items(ids: list[str]) -> Exclusions:
    return Exclusions([], ids, None, np.arange(len(ids), dtype=np.int32))


def read_exclusions(given: Any, users: Ids, items: Ids) -> Exclusions:
    """From a file's path or a DataFrame."""
    draft = Draft(schema=EXCLUSIONS)
    with without_keys():
        if isinstance(given, Path):
            check_file(given, may_be_empty=True)
            source = open_file(given, draft)
        else:
            source = open_frame(given, "The DataFrame of items")
        table = (
            logged_table(source, _layout(source, draft, users, items), draft)
            if source.head
            else None
        )
    if table is None:
        return _of_items([])
    item_ids, item_codes = read_ids(table, "item")
    user_ids, user_codes = read_ids(table, "user") if "user" in table.columns else ([], None)
    return Exclusions(user_ids, item_ids, user_codes, item_codes)


def _layout(source: Source, draft: Draft, users: Ids, items: Ids) -> Layout:
    """The usual names and order hold, unless the values say otherwise."""
    try:
        layout = assign(source, draft)
    except KpnError:
        if found := _items_among_others(source, users, items):
            return found
        raise
    body = [row for row in source.head if row.line >= layout.first_line]
    if layout.width == 1 and layout.header and layout.header.cells[0].strip() in items:
        return Layout(None, source.head[0].line, 1, {"item": 0})
    lacks_items = not _holds(items, cells_of(body, layout.positions["item"]))
    may_lead = lacks_items and layout.positions["item"] > 0
    if may_lead and (found := _items_among_others(source, users, items)):
        return found
    for position in range(layout.width):
        name = layout.header.cells[position] if layout.header else ""
        cells, column = cells_of(body, position), layout.column_name(position)
        is_user = layout.positions.get("user") == position
        if position == layout.positions["item"] or _BESIDE_IDS.search(name) or (is_user and name):
            continue
        holds_users = _holds(users, cells)
        if "user" not in layout.positions and (holds_users or _OF_PEOPLE.search(name)):
            raise KpnError(
                f"{source.label}: {column} seems to hold users. Name it `user` to exclude each "
                "item for that user alone, or remove it to exclude them for everyone."
            )
        if _holds(items, cells) and (lacks_items or (is_user and not holds_users)):
            raise KpnError(f"{source.label}: cannot tell whether {column} holds the items. {_HOW}")
    return layout


def _items_among_others(source: Source, users: Ids, items: Ids) -> Layout | None:
    """The layout of a table such as `id,name`, whose first column alone holds items."""
    first, width = source.head[0], max(len(row.cells) for row in source.head)
    titles = [cell.strip() for cell in first.cells]
    is_id = titles[0].casefold() == "id" and "item" not in map(str.casefold, titles)
    has_header = is_id or first.line == NAMES_LINE
    leading, *others = (cells_of(source.head[has_header:], position) for position in range(width))
    if not (any(cell in items for cell in leading) or items.near_misses(leading)):
        return None
    # Small numbers are the ids of users and of items alike.
    if (_holds(users, leading) and not is_id) or any(map(_OF_PEOPLE.search, titles)):
        return None
    for title, cells in zip(titles[1:], others, strict=False):
        if not _BESIDE_IDS.search(title) and (_holds(users, cells) or _holds(items, cells)):
            return None
    return Layout(first if has_header else None, first.line + has_header, width, {"item": 0})


def _holds(ids: Ids, cells: list[str]) -> bool:
    """A few numbers match by chance, but no other text does."""
    known = [cell for cell in cells if cell in ids]
    return 2 * len(known) > len(cells) or not all(map(is_number, known))


class Limits:
    """What lists must leave out, or keep to. Each table is read once."""

    def __init__(
        self, exclude: Sequence[Any], only: Any, bought_before: bool, known: Audience
    ) -> None:
        self.bought_before, self._known = bought_before, known
        self.excluded = [exclusions_of("exclude", one, known) for one in exclude]
        self.only = None if only is None else exclusions_of("only", only, known)
        self.names_users = any(one.users is not None for one in self.excluded)
        if self.only and self.only.users is not None:
            raise KpnError(Argument("only"), " takes items alone, and no column of users.")

    def applied(self, served: Interactions) -> Interactions:
        if not (self.excluded or self.only):
            return served
        # The last entry takes the unknown items, whose number is -1.
        items, allowed, pairs = (
            self._known.items,
            np.full(len(served.catalog) + 1, not self.only),
            [],
        )
        if self.only:
            allowed[_item_numbers(self.only, items, "allowed item")] = True
        for source in self.excluded:
            numbers = _item_numbers(source, items, "exclusion")
            if source.users is None:
                allowed[numbers] = False
            else:
                rows = _user_numbers(source, Ids(served.user_ids), self._known.users)
                pairs.append(pair_keys(rows, numbers)[(rows >= 0) & (numbers >= 0)])
        return served.excluding(pairs, allowed[:-1])


def _item_numbers(given: Exclusions, items: Ids, what: str) -> NDArray[np.int64]:
    """Each row's item, or -1 for one that no list could hold. A row is called `what`."""
    rows = items.numbers_of(given.item_ids)[given.items]
    if unknown := np.count_nonzero(rows < 0):
        items.refuse_misspelt(given.item_ids, f"{what}s", allowance=0)
        if unknown == len(rows):
            _refuse_joined(given.item_ids, items, what)
        log.warning(f"{unknown:,} of {len(rows):,} {what}s name an item without ratings.")
    return rows


def _user_numbers(given: Exclusions, served: Ids, users: Ids) -> NDArray[np.int64]:
    """Each row's place among the `served`, or -1. `users` are all that the model has."""
    is_unknown = np.array([one not in served and one not in users for one in given.user_ids], bool)
    if is_unknown.any():
        unknown = [given.user_ids[at] for at in np.flatnonzero(is_unknown).tolist()]
        for known in (served, users):
            known.refuse_misspelt(unknown, "unknown users in the exclusions", allowance=0)
        count = np.count_nonzero(is_unknown[given.users])
        log.warning(f"{count:,} of {len(given.items):,} exclusions name a user without ratings.")
    return served.numbers_of(given.user_ids)[given.users]


def _refuse_joined(entries: list[str], items: Ids, what: str) -> None:
    """Nothing matched, perhaps because each entry is an id with its name, or several ids."""
    for entry in entries:
        first = re.split(r"[\s,;|:]", entry, maxsplit=1)[0]
        if first in items:
            raise KpnError(
                f"the {what} {quoted(entry)} is no item, but starts with the item {quoted(first)}. "
                "Give each id by itself."
            )
