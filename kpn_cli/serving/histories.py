"""Visitors' ratings, read and prepared as the model's training data was.

A rating that `min_rating` drops becomes NaN: it is not scored from, and its item is not listed.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, csr_of, pair_keys
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.advice import MAX_EVENTS, has_returns
from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.names import event_weight
from kpn_cli.data.opening.archives import check_file
from kpn_cli.data.opening.files import open_file
from kpn_cli.data.opening.paths import files_of
from kpn_cli.data.opening.typed import open_frame
from kpn_cli.data.orders import are_dates
from kpn_cli.data.parsing.rows import Reading
from kpn_cli.data.preparing.steps import combined, transformed
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading import read_files, read_source, without_ids
from kpn_cli.data.table import SPARE_ROLES, Source
from kpn_cli.errors import KpnError, Note, quoted
from kpn_cli.files import expanded

log = logging.getLogger(__name__)


class Histories(NamedTuple):
    """One row for each user and item. `integer_ids` are the roles whose ids were integers.

    Unless they `are_rated`, the values mean nothing. A matrix numbers its rows from 0, so they
    `are_anonymous`: never the model's users with those ids. Under `repeats: sum` or `count`, the
    values `are_totals`. `lines` are the rows as they were read.
    """

    rows: Ratings
    are_rated: bool
    are_anonymous: bool
    are_totals: bool
    integer_ids: frozenset[str]
    lines: Ratings


def read_histories(keys: dict[str, Any], source: Any) -> Histories:
    """From a file, a DataFrame or a sparse matrix, by the `keys` of the model's dataset."""
    spec = DatasetSpec.checked(keys | {"path": "histories"})
    reading = without_ids(_read(source, spec), "user", spec.drop_users)
    if note := reading.notes.get("drop_users"):
        log.warning(Note("The histories: ", note))
    _refuse_dislikes(reading)
    # A plain table may have ratings where the model's data was read without them.
    takes_ratings = spec.columns.rating is not None and spec.layout == "rows"
    has_ratings = "event" in reading.columns or (takes_ratings and "rating" in reading.columns)
    rows = reading.ratings
    lines = rows if has_ratings else replace(rows, values=np.ones(len(rows)))
    rows = combined(lines, spec.repeats)
    are_rated = has_ratings or spec.repeats == "count"
    if are_rated:
        rows = replace(rows, values=prepared(keys, rows.values))
    return Histories(
        rows,
        are_rated,
        hasattr(source, "tocoo"),
        spec.repeats != "last",
        reading.integer_ids,
        lines,
    )


def of_basket(train: Interactions, items: Ids, ratings: Mapping[str, float]) -> Interactions:
    """One visitor's history. Unknown items are counted, and passed over."""
    numbers = [items.numbers.get(item) or items.number(item) for item in ratings]
    known = dict(zip(numbers, ratings.values(), strict=True))
    if known.pop(-1, None) is not None:
        unknown = [item for item in ratings if item not in items]
        log.warning(
            f"{len(unknown):,} of the basket's {len(ratings):,} items, such as "
            f"{quoted(unknown[0])}, have no ratings and are passed over.{items.hint(unknown)}"
        )
    numbers = sorted(known)
    values = np.fromiter(map(known.__getitem__, numbers), float, len(numbers))
    row = CSR(np.array([0, len(numbers)]), np.array(numbers, np.uint32), values)
    return _visitors(train, ["basket"], row)


def _visitors(train: Interactions, user_ids: list[str], rows: CSR) -> Interactions:
    if not np.count_nonzero(dropped := np.isnan(rows.values)):
        return train.visitors(user_ids, rows)
    return replace(train.visitors(user_ids, rows.only(~dropped)), excluded=rows)


def with_stored(
    train: Interactions,
    catalog: Ids,
    given: Histories,
    known: NDArray[np.int64],
    unrated: NDArray[np.float64],
) -> Interactions:
    """A known user's rows add to their stored ones. Unknown items are counted, and passed over.

    `known` has each user's training row, or -1, and `unrated` their rating for a row without one.
    """
    rows, height = given.rows, len(known)
    items = catalog.numbers_of(rows.item_ids)[rows.items]
    if (unknown := items < 0).any():
        log.warning(
            f"{unknown.sum():,} of the histories' {len(items):,} items have no ratings and are "
            f"passed over.{catalog.hint(rows.item_ids)}"
        )
    # 12 and 12.0 may both stand for one item.
    _, first = np.unique(pair_keys(rows.users, items.clip(0))[~unknown], return_index=True)
    kept = np.flatnonzero(~unknown)[first]
    new = csr_of(rows.users[kept], items[kept], rows.values[kept], height)
    users = train.select(known[known >= 0]).among(rows.user_ids, known >= 0)
    stored = users.ratings
    places = stored.find(new)
    earlier, values = np.append(stored.values, np.nan)[places], new.values
    if not given.are_rated:
        values = np.where(places >= 0, earlier, unrated[new.owners()])
    elif given.are_totals:
        # The rows may be the latest alone or all of them, and buying more lowers no total.
        stays = values > 0
        if users.orders:
            # A return is of one order, and the item's other orders stand.
            stays |= users.orders.counts(new) > 1
        values = np.where(stays, np.fmax(values, earlier), values)
    differs = (values != earlier) & ~(np.isnan(values) & (places < 0))
    has_changed = np.bincount(new.owners(), differs, height) > 0
    rest = stored.only(~np.isin(np.arange(len(stored.values)), places))
    merged = csr_of(
        np.append(rest.owners(), new.owners()),
        np.append(rest.columns, new.columns),
        np.append(rest.values, values),
        height,
    )
    visitors = _visitors(train, rows.user_ids, merged)
    return replace(visitors, numbers=np.where(has_changed, -1, known), former_numbers=known)


def with_orders(
    train: Interactions, catalog: Ids, given: Histories, served: Interactions
) -> Interactions:
    """Adds each user's stored orders and their given ones. Rows without times are one new order."""
    assert train.orders and served.former_numbers is not None
    known, rows = served.former_numbers, given.lines
    stored = train.select(known[known >= 0]).among(served.user_ids, known >= 0).orders
    assert stored
    items = catalog.numbers_of(rows.item_ids)[rows.items]
    liked = served.ratings.only(served.ratings.values > 0)
    is_kept = (rows.values > 0) & (items >= 0)
    times, ids = rows.order_times(), rows.order_numbers()
    if times is None or are_dates(times) != train.orders.has_dates:
        times = np.full(len(rows), train.orders.times.max(initial=0) + np.timedelta64(1, "s"))
    orders = stored.with_lines(rows.users[is_kept], items[is_kept], times[is_kept], ids[is_kept])
    orders = orders.only(liked.find(orders.lines) >= 0)
    numbers = np.where(orders.lines.sizes == stored.lines.sizes, served.numbers, -1)
    return replace(served, orders=orders, numbers=numbers)


class _HistoryDraft(Draft):
    """The keys of the model's dataset, or none for a table that lacks the columns that they name.

    One day's dates may be ambiguous where the log's were not, so a doubt about them gives them up.
    """

    is_lenient = True
    lacked: str | None = None

    def fitted_to(self, source: Source, folders: str = "") -> Source:
        keys, head = self.keys, source.head
        named = self.columns | {"event": keys.events.column if keys.events else None}
        width = max((len(record.cells) for record in head), default=0)
        lacking = {
            role: f"{source.label} has no column {quoted(name)}."
            for role, name in named.items()
            if name and head and f"{name}=" not in folders
            if not any(record.positions_of(name) for record in head)
            if not (name.isdecimal() and int(name) <= width)
        }
        if lacking.pop("order", None):
            self.keys = self.keys.without("order")
        if lacking.pop("time", None):
            self.keys = self.keys.without("time", "time_format")
        if keys.layout == "adjacency" and "layout" not in source.keys:
            lacking["layout"] = f"{source.label} is no adjacency list."
        if keys.header is False and head and Draft().is_header(head[0]):
            self.keys = self.keys.without("header")
        if lacking:
            self.lacked = next(iter(lacking.values()))
            self.keys = keys.without(
                *named, "events", "layout", "header", "repeats", "decimal", "time_format"
            )
        return source

    def doubt(self, doubt: Doubt) -> None:
        if {"time", "time_format"}.isdisjoint(doubt.keys) or "rating" in doubt.keys:
            raise doubt
        # Where several columns could be the time, the model's data was read without one.
        if not doubt.guess.get("time"):
            self.doubts.append(doubt)
        self.keys = self.keys.without("time_format").with_keys(time=None)


def _read(source: Any, spec: DatasetSpec) -> Reading:
    draft = _HistoryDraft(spec)

    def opened(file: Path, _: Draft) -> Source:
        return draft.fitted_to(open_file(file, draft), str(file.parent))

    try:
        if isinstance(source, str | Path):
            files = files_of(expanded(source))
            for file in files:
                check_file(file, may_be_empty=len(files) > 1)
            reading = read_files(files, draft, False, opened)
        else:
            table = draft.fitted_to(open_frame(source, "The histories"))
            reading = read_source(table, draft, alone=False)
        # A column that a plain table passes over may be the quantities, under another name.
        if draft.lacked and reading.ignored:
            raise KpnError(draft.lacked)
        # Only `last` needs the times, and only to choose between different ratings.
        if draft.doubts and spec.repeats == "last":
            rows = reading.ratings
            if (~rows.last_of_pair()[:-1] & (np.diff(rows.values) != 0)).any():
                raise draft.doubts[0]
    except KpnError as error:
        # The keys that a doubt offers would describe a dataset, and no histories.
        raise KpnError(
            error.problem if isinstance(error, Doubt) else error,
            " Histories are read by the keys of the model's dataset, or else have no columns but "
            "user, item, rating and time.",
        ) from None
    return reading


def _refuse_dislikes(reading: Reading) -> None:
    """Unused counts and events are read only where no key of the model says what a row means."""
    if "rating" in reading.columns:
        return
    events = reading.spare_values("event")
    unliked = sorted(e for e in events if event_weight(e) <= 0) if len(events) <= MAX_EVENTS else []
    if unliked or has_returns([reading]):
        role, found = ("event", quoted(unliked[0])) if unliked else ("count", "counts of 0 or less")
        raise KpnError(
            f"{reading.columns[SPARE_ROLES[role]]} in the histories holds {found}, and the model "
            "would count those rows as likes. Remove them, or fit the model with keys that say "
            "what such rows mean: `kpn inspect` suggests them."
        )


def prepared(keys: dict[str, Any], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """By the `keys` of the model's dataset. Under `repeats: count`, the values are the counts."""
    transform, kept = keys.get("transform", "none"), values >= keys.get("min_rating", -np.inf)
    if transform == "log" and (values[kept] < 0).any():
        raise KpnError("the model takes the logarithms of ratings, so they must be 0 or more.")
    return np.where(kept, transformed(values * kept, transform), np.nan)
