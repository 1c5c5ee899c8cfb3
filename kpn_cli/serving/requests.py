"""From a request for lists to their table: who is served, what is left out, and what fills gaps."""

import logging
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, pair_keys, positions_in, starts_of
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.reading.table import text_array
from kpn_cli.data.units import significant
from kpn_cli.errors import KpnError, quoted
from kpn_cli.experiment.capacity import check_lists
from kpn_cli.experiment.exports import Columns, named, write_csv
from kpn_cli.files import as_text_cell
from kpn_cli.models.interface import Explainer
from kpn_cli.serving.exclusions import Exclusions, item_numbers, user_numbers
from kpn_cli.serving.histories import Histories, interactions_of
from kpn_cli.serving.recommender import Recommender, checked_count
from kpn_cli.workers import blocks_of

log = logging.getLogger(__name__)

POPULAR, BASKET = "popular", "basket"
_REASONS = 3


class Request(NamedTuple):
    """For these `users`, a `basket` or `histories`; without any, for everyone in the ratings."""

    length: int
    users: Sequence[str] | None = None
    basket: Mapping[str, float] | None = None
    histories: Histories | None = None
    excluded: Sequence[Exclusions] = ()
    only: Exclusions | None = None
    fallback: str | None = None
    explain: bool = False

    def check(self) -> None:
        checked_count("l", self.length)
        if self.fallback not in (None, POPULAR):
            raise KpnError(f"the only fallback is 'popular', not {quoted(self.fallback)}.")
        if self.users is not None and not self.users:
            raise KpnError("the list of users is empty. Leave it out to serve everyone.")
        if self.only and self.only.users is not None:
            raise KpnError("--only takes items alone, for everyone, and no column of users.")


def recommendations(model: Recommender, request: Request) -> Columns:
    """`user, rank, item, score`; then `name`, `source` and the explanation, where they apply."""
    lists, own, histories = lists_for(model, request)
    owners, positions = lists.owners(), positions_in(lists.sizes)
    columns = {
        "user": named(owners, histories.user_ids),
        "rank": positions + 1,
        **item_columns(model, lists),
    }
    is_filler = positions >= own.sizes[owners]
    if request.fallback:
        columns["source"] = named(is_filler.astype(np.int32), [model.setting.method, POPULAR])
    if request.explain:
        columns |= _explanations(model, histories, own, is_filler)
    return columns


def item_columns(model: Recommender, lists: CSR) -> dict[str, object]:
    catalog = model.train.catalog
    used, codes = (
        np.unique(lists.columns, return_inverse=True)
        if len(lists.columns) < len(catalog)
        else (np.arange(len(catalog)), lists.columns)
    )
    columns = {
        "item": named(codes, [catalog.ids[at] for at in used.tolist()]),
        "score": significant(lists.values),
    }
    if catalog.names:
        columns["name"] = named(codes, [catalog.names[at] for at in used.tolist()])
    return columns


def lists_for(model: Recommender, request: Request) -> tuple[CSR, CSR, Interactions]:
    """The whole lists, the model's own part of them, and their users' histories."""
    request.check()
    if request.explain and not isinstance(model.plain, Explainer):
        raise KpnError(f"{model.setting.method} cannot explain its lists. Leave out --explain.")
    length = min(request.length, len(model.train.catalog))
    histories = _restricted(model, _histories(model, request), request)
    check_lists(model.train, model.setting, len(histories), length)
    known = histories.ratings.sizes > 0
    own = model.lists(histories if known.all() else histories.select(np.flatnonzero(known)), length)
    if not len(own.values) and (explanation := model.why_no_lists()):
        if not (request.users or request.basket or request.histories or request.fallback):
            raise KpnError(explanation)
        log.warning(explanation)
    sizes = np.zeros(len(histories), np.int64)
    sizes[known] = own.sizes
    lists = own = own._replace(starts=starts_of(sizes))
    if request.fallback and sizes.min() < length:
        lists = _filled(own, model.lists(histories, length, model.popular), length)
    _log_shortfall(lists.sizes, sizes, request)
    return lists, own, histories


def _histories(model: Recommender, request: Request) -> Interactions:
    """One for each user to serve, and an empty one for a user of whom the model knows nothing."""
    train, users, given = model.train, model.users, request.histories
    if request.basket is not None:
        if not request.fallback:
            model.items.refuse_misspelt(list(request.basket), "items of the basket")
        histories = model.basket(request.basket, BASKET)
        if not len(histories.ratings.values) and not request.fallback:
            raise KpnError(_why_unusable(model, "the basket has", list(request.basket)))
        return histories
    if given:
        ids = given.rows.user_ids
    elif request.users:
        spelt = (users.ids[users.number(one)] if one in users else one for one in request.users)
        ids = list(dict.fromkeys(spelt))
    else:
        ids = sorted(users.ids)
    rows = np.full(len(ids), -1) if given and given.are_anonymous else users.numbers_of(ids)
    is_known = (rows >= 0) & (rows < len(train))
    if not request.fallback and not (given and given.are_anonymous):
        users.refuse_misspelt(ids, "users")
    if given:
        if not request.fallback:
            model.items.refuse_misspelt(given.rows.item_ids, "items of the histories")
        histories = interactions_of(model, given, np.where(is_known, rows, -1))
    else:
        histories = train.select(rows[is_known]).among(ids, is_known)
    if (empty := histories.ratings.sizes == 0).all() and not request.fallback:
        if given:
            raise KpnError(_why_unusable(model, "the histories have", given.rows.item_ids))
        raise KpnError(
            f"{model.dataset['name']} has no user {quoted(ids[0])}"
            f"{' after condensing' if rows[0] >= 0 else ''}. "
            "Check the id, or serve unknown users with --fallback popular."
        )
    if empty.any():
        log.warning(
            f"{empty.sum():,} user(s), such as {quoted(ids[empty.argmax()])}, have no ratings in "
            f"the data that the model is trained on.{users.hint([ids[empty.argmax()]])}"
        )
    # A user never gets an item that they have a row for, even one that was not trained on.
    dropped = model.dropped.select(rows[rows >= 0])
    places = np.flatnonzero(rows >= 0)[dropped.owners()]
    return histories.excluding([pair_keys(places, dropped.columns)])


def _why_unusable(model: Recommender, subject: str, items: list[str]) -> str:
    if not items:
        problem = "no items."
    elif any(item in model.items for item in items):
        problem = (
            f"no rating that reaches the model's `min_rating: {model.dataset['min_rating']:g}`."
        )
    else:
        problem = "no item that the model knows."
    return f"{subject} {problem} --fallback popular gives a list all the same."


def _restricted(model: Recommender, histories: Interactions, request: Request) -> Interactions:
    if not request.excluded and not request.only:
        return histories
    allowed, pairs = np.full(len(model.train.catalog) + 1, not request.only), []
    if request.only:
        allowed[item_numbers(request.only, model.items, "allowed item")] = True
    for source in request.excluded:
        items = item_numbers(source, model.items, "exclusion")
        if source.users is None:
            allowed[items] = False
        else:
            rows = user_numbers(source, Ids(histories.user_ids), model.users)
            pairs.append(pair_keys(rows, items)[(rows >= 0) & (items >= 0)])
    return histories.excluding(pairs, allowed[:-1])


def _filled(lists: CSR, fillers: CSR, length: int) -> CSR:
    """Each list followed by the fillers that it lacks, without a score, up to `length`."""
    fillers = fillers.only(lists.find(fillers) < 0)
    fillers = fillers.only(positions_in(fillers.sizes) < (length - lists.sizes)[fillers.owners()])
    order = np.argsort(np.append(lists.owners(), fillers.owners()), kind="stable")
    scores = np.append(lists.values, np.full(len(fillers.values), np.nan))
    items = np.append(lists.columns, fillers.columns)
    return CSR(lists.starts + fillers.starts, items[order], scores[order])


def _explanations(
    model: Recommender, histories: Interactions, own: CSR, is_filler: NDArray[np.bool_]
) -> Columns:
    """`because`: the history's items that add most. Or `neighbors`: how many rated the item."""
    assert isinstance(model.plain, Explainer)
    counts: list[Any] = []
    best: list[list[int]] = []
    for rows in blocks_of(len(histories), 64):
        items, neighbors = model.plain.explain(histories.select(rows), own.select(rows))
        if items is None:
            counts.append(neighbors)
            continue
        items = items.with_values(items.values * model.setting.parameters.sign)
        items = items.only(items.values > 0)
        order = np.lexsort((-items.values, items.owners()))
        items = CSR(items.starts, items.columns[order], items.values).first(_REASONS)
        best += [part.tolist() for part in np.split(items.columns, items.starts[1:-1])][
            : items.height
        ]
    if counts:
        column = np.full(len(is_filler), np.nan)
        column[~is_filler] = np.concatenate(counts)
        return {"neighbors": column if is_filler.any() else column.astype(np.int64)}
    catalog, codes = model.train.catalog, np.where(is_filler, 0, np.cumsum(~is_filler))
    labels = {"because": catalog.ids} | ({"because_names": catalog.names} if catalog.names else {})
    return {
        key: named(
            codes, text_array(["", *("; ".join(texts[item] for item in one) for one in best)])
        )
        for key, texts in labels.items()
    }


def _log_shortfall(sizes: NDArray[np.int64], own: NDArray[np.int64], request: Request) -> None:
    if filled := np.count_nonzero(sizes > own):
        log.info(f"Popular items fill the lists of {filled:,} of {len(sizes):,} users.")
    empty = np.count_nonzero(sizes == 0)
    if (short := np.count_nonzero(sizes < request.length) - empty) or empty:
        advice = "" if request.fallback else " --fallback popular fills them."
        log.warning(
            f"Of {len(sizes):,} users, {short:,} got a list shorter than {request.length} "
            f"and {empty:,} got none.{advice}"
        )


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
