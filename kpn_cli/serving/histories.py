"""Visitors' ratings, read and prepared as the model's own were.

A rating that `min_rating` drops becomes NaN: it is not scored from, and its item is not listed.
"""

import contextlib
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, csr_of, pair_keys
from kpn_cli.config.datasets import DatasetSpec, ReadOptions
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.paths import files_of
from kpn_cli.data.preparation import combined, transformed
from kpn_cli.data.rating_files import Reading, ratings_of_source
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading.archives import check_file
from kpn_cli.data.reading.table import UnsettledError
from kpn_cli.data.several_files import read_files
from kpn_cli.errors import KpnError, quoted
from kpn_cli.files import expanded

log = logging.getLogger(__name__)


class Histories(NamedTuple):
    """One row for each user and item. `integer_ids` are the roles whose ids were integers.

    Unless they `are_rated`, the values mean nothing. A matrix numbers its rows from 0, so they
    `are_anonymous`: never the model's users with those ids. Under `repeats: sum` or `count`, the
    values `are_totals`.
    """

    rows: Ratings
    are_rated: bool
    are_anonymous: bool
    are_totals: bool
    integer_ids: frozenset[str]


def read_histories(keys: dict[str, Any], source: Any) -> Histories:
    """From a file, a DataFrame or a sparse matrix, by the `keys` of the model's dataset."""
    spec = DatasetSpec.checked(keys | {"path": "histories"})
    reading = _in_either_form(source, spec)
    are_rated = spec.repeats == "count" or any(
        reading.how.get(f"{role} column", "none") != "none" for role in ("rating", "event")
    )
    rows = combined(reading.ratings, spec.repeats)
    if are_rated:
        rows = replace(rows, values=prepared(keys, rows.values))
    return Histories(
        rows, are_rated, hasattr(source, "tocoo"), spec.repeats != "last", reading.integer_ids
    )


def of_basket(train: Interactions, items: Ids, ratings: Mapping[str, float]) -> Interactions:
    """One visitor's history. Unknown items are counted, and passed over."""
    known = {items.number(item): rating for item, rating in ratings.items()}
    if known.pop(-1, None) is not None:
        unknown = [item for item in ratings if item not in items]
        log.warning(
            f"{len(unknown):,} of the basket's {len(ratings):,} items, such as "
            f"{quoted(unknown[0])}, have no ratings and are passed over.{items.hint(unknown)}"
        )
    numbers = sorted(known)
    values = np.array([known[number] for number in numbers], float)
    row = CSR(np.array([0, len(numbers)]), np.array(numbers, np.uint32), values)
    return _visitors(train, ["basket"], row)


def _visitors(train: Interactions, user_ids: list[str], rows: CSR) -> Interactions:
    if not (dropped := np.isnan(rows.values)).any():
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
    stored = train.select(known[known >= 0]).among(rows.user_ids, known >= 0).ratings
    places = stored.find(new)
    earlier, values = np.append(stored.values, np.nan)[places], new.values
    if not given.are_rated:
        values = np.where(places >= 0, earlier, unrated[new.owners()])
    elif given.are_totals:
        # The rows may be the latest alone or all of them, and buying more lowers no total.
        values = np.where(values > 0, np.fmax(values, earlier), values)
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


def _in_either_form(source: Any, spec: DatasetSpec) -> Reading:
    """In the form of the model's data, or as a plain table: one that needs no reading keys."""

    def read(options: ReadOptions) -> Reading:
        if isinstance(source, str | Path):
            files = files_of(expanded(source))
            for file in files:
                check_file(file, may_be_empty=len(files) > 1)
            return read_files(files, options, alone=False)
        from kpn_cli.data.reading.typed import open_frame

        return ratings_of_source(open_frame(source, "The histories"), options, alone=False)

    def plain() -> Reading | None:
        with contextlib.suppress(KpnError):
            reading = read(ReadOptions())
            # A column that it passes over may be the quantities, with a fault in them.
            if "ignored" not in reading.how:
                return reading
        return None

    # Any table passes for an adjacency list, with its header as a user.
    if spec.layout == "adjacency" and (found := plain()) and found.how.get("header") != "none":
        return _without_unread_ratings(found, spec)
    try:
        return read(spec)
    except KpnError as error:
        # One day's dates may be ambiguous where the log's were not. Only `last` needs them, and
        # only if the model's data had a time: it had none where several columns could be it.
        columns = spec.columns.model_copy(update={"time": None})
        with contextlib.suppress(KpnError):
            timeless = read(spec.model_copy(update={"columns": columns, "time_format": None}))
            rows = timeless.ratings
            changes = (~rows.last_of_pair()[:-1] & (np.diff(rows.values) != 0)).any()
            is_choice = isinstance(error, UnsettledError) and "time" in error.guess
            if spec.repeats != "last" or not changes or is_choice:
                return timeless
        if found := plain():
            return _without_unread_ratings(found, spec)
        # Its advice is --read, which describes no histories.
        problem = error.problem if isinstance(error, UnsettledError) else error
        raise KpnError(
            f"{problem} Histories are read by the keys of the model's dataset, or else have no "
            "columns but user, item, rating and time."
        ) from None


def _without_unread_ratings(reading: Reading, spec: DatasetSpec) -> Reading:
    if spec.columns.rating is not None and spec.layout == "rows":
        return reading
    rows = replace(reading.ratings, values=np.ones(len(reading.ratings)))
    return reading._replace(ratings=rows, how=reading.how | {"rating column": "none"})


def prepared(keys: dict[str, Any], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """By the `keys` of the model's dataset. Under `repeats: count`, the values are the counts."""
    transform, kept = keys.get("transform", "none"), values >= keys.get("min_rating", -np.inf)
    if transform == "log" and (values[kept] < 0).any():
        raise KpnError("the model takes the logarithms of ratings, so they must be 0 or more.")
    return np.where(kept, transformed(values * kept, transform), np.nan)
