"""A fitted model as Python callers see it: their values in, and DataFrames or pairs out."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow

from kpn_cli._kernels.csr import CSR
from kpn_cli.data.list_files import Exclusions, read_exclusions
from kpn_cli.data.reading.values import typed_ids
from kpn_cli.errors import KpnError, quoted
from kpn_cli.experiment.exports import as_table
from kpn_cli.files import expanded
from kpn_cli.serving import model_file
from kpn_cli.serving.histories import prepared_basket, read_histories
from kpn_cli.serving.recommender import Recommender, checked_count
from kpn_cli.serving.requests import BASKET, Request, lists_for, recommendations

if TYPE_CHECKING:
    import pandas as pd

Fallback = Literal["popular"] | None


class FittedModel:
    """What `api.fit` and `api.load` give. Several threads may call one at once.

    Ids that were integers in a DataFrame come back as integers, and all others as text. `exclude`
    and `only` hold items, or are a file's path; `exclude` may be a DataFrame of `user` and `item`.
    """

    def __init__(self, model: Recommender) -> None:
        self._model, ids = model, model.train.catalog.ids
        self._item_ids: list[Any] = (
            [int(one) for one in ids] if "item" in model.integer_ids else ids
        )

    def __repr__(self) -> str:
        (name, k, method), train = self._model.setting, self._model.train
        size = f"{len(train):,} users and {len(train.catalog):,} items"
        return f"<kpn model {name}{f', k = {k}' * method.uses_k}, on {size}>"

    @property
    def item_names(self) -> dict[Any, str]:
        """Empty where the data has none."""
        return dict(zip(self._item_ids, self._model.train.catalog.names or (), strict=False))

    def recommend(
        self,
        users: Iterable[Any] | None = None,
        l: int = 10,
        *,
        histories: Any = None,
        exclude: Any = None,
        only: Any = None,
        fallback: Fallback = None,
        explain: bool = False,
    ) -> "pd.DataFrame":
        """`user, rank, item, score` for these users, everyone, or visitors' `histories`."""
        request = request_of(l, users, exclude, only, fallback, explain)
        integers = self._model.integer_ids
        if histories is not None:
            if users is not None:
                raise KpnError("give either `users` or `histories`, not both.")
            given = read_histories(self._model, histories)
            request = request._replace(histories=given[0])
            integers = integers - {"user"} | given[1] & {"user"}
        return self.table(request, integers)

    def table(self, request: Request, integers: frozenset[str] | None = None) -> "pd.DataFrame":
        table = as_table(recommendations(self._model, request))
        for at, name in enumerate(table.column_names):
            if pyarrow.types.is_dictionary(table[name].type):
                whole = name in (self._model.integer_ids if integers is None else integers)
                table = table.set_column(at, name, _plain_ids(table[name].combine_chunks(), whole))
        return table.to_pandas()

    def recommend_for(
        self,
        basket: Iterable[Any] | Mapping[Any, float],
        l: int = 10,
        *,
        exclude: Any = None,
        only: Any = None,
        fallback: Fallback = None,
    ) -> list[tuple[Any, float]]:
        """(item, score) for a new visitor. A mapping gives ratings. A fallback's score is NaN."""
        model = self._model
        if isinstance(basket, Mapping):
            values = [_rating(one) for one in basket.values()]
            ratings = prepared_basket(model, ids_of("basket", basket.keys()), values)
        else:
            ratings = dict.fromkeys(ids_of("basket", basket), model.basket_rating)
        # The usual request needs no messages and no table, which take longer than its list.
        is_plain = exclude is None and only is None and fallback is None
        if is_plain and ratings.keys() <= model.item_numbers.keys():
            history, length = model.basket(ratings, BASKET), checked_count("l", l)
            if len(history.ratings.values):
                listed, scores, _ = model.fitted.top_n(history, min(length, len(self._item_ids)))
                return self._pairs(listed[0, 0], scores[0, 0])
        lists = lists_for(
            model, request_of(l, None, exclude, only, fallback)._replace(basket=ratings)
        )[0]
        return self._pairs(lists.columns, lists.values)

    def similar(self, item: Any, l: int = 10) -> list[tuple[Any, float]]:
        """(item, score) for an item's nearest items."""
        nearest: CSR = self._model.similar(ids_of("item", [item])[0], checked_count("l", l))
        return self._pairs(nearest.columns, nearest.values)

    def save(self, path: str | Path) -> None:
        """Replaces the file atomically. It holds every user's ratings."""
        model_file.save(self._model, expanded(path))

    def _pairs(self, items: Any, scores: Any) -> list[tuple[Any, float]]:
        pairs = zip(items.tolist(), scores.tolist(), strict=True)
        return [(self._item_ids[item], float(f"{score:.9e}")) for item, score in pairs if item >= 0]


def request_of(
    l: int, users: Any, exclude: Any, only: Any, fallback: Fallback, explain: bool = False
) -> Request:
    request = Request(
        l,
        None if users is None else ids_of("users", users),
        excluded=[] if exclude is None else [_items("exclude", exclude)],
        only=None if only is None else _items("only", only),
        fallback=fallback,
        explain=explain,
    )
    request.check()
    return request


def listed(what: str, values: Iterable[Any]) -> list[Any]:
    if type(values) is not list and (
        isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable)
    ):
        raise KpnError(f"{what} must be a list, not {quoted(values)}.")
    return list(values)


def ids_of(what: str, values: Iterable[Any]) -> list[str]:
    values = listed(what, values)
    if {*map(type, values)} <= {str, int}:
        return [str(value).strip() for value in values]
    return typed_ids(values, what)


def _rating(value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if math.isfinite(value) and abs(value) <= 1e12:
            return float(value)
    raise KpnError(f"a basket's rating must be a number of at most 1e12, not {quoted(value)}.")


def _items(what: str, given: Any) -> Exclusions:
    if isinstance(given, str | Path):
        return read_exclusions(expanded(given))
    frame = (
        {name: given[name] for name in given.columns}
        if hasattr(given, "columns")
        else {"item": given}
    )
    others = {"rank", "score", "source", "name", "because", "because_names", "neighbors"}
    if "item" not in frame or not set(frame) <= {"user", "item", *others}:
        raise KpnError(f"{what} must have the columns user and item, not {quoted(list(frame))}.")
    items = ids_of(what, frame["item"])
    rows = np.arange(len(items), dtype=np.int32)
    if "user" not in frame:
        return Exclusions([], items, None, rows)
    return Exclusions(ids_of(what, frame["user"]), items, rows, rows)


def _plain_ids(ids: pyarrow.DictionaryArray, integers: bool) -> pyarrow.Array:
    texts = ids.dictionary
    # An unknown user who is served by the fallback may have any id.
    for kind in (pyarrow.int64(), pyarrow.uint64()) if integers else ():
        with contextlib.suppress(pyarrow.ArrowInvalid):
            if (numbers := texts.cast(kind)).cast(pyarrow.string()) == texts:
                return numbers.take(ids.indices)
    return texts.take(ids.indices)
