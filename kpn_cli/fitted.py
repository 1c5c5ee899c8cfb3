"""A fitted model as Python callers see it: their values in, and DataFrames or pairs out."""

import contextlib
import math
import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow

from kpn_cli._kernels.csr import CSR
from kpn_cli.data.reading.values import typed_ids
from kpn_cli.errors import KpnError, quoted
from kpn_cli.experiment.exports import as_table
from kpn_cli.files import expanded
from kpn_cli.serving import model_file
from kpn_cli.serving.exclusions import Exclusions, read_exclusions
from kpn_cli.serving.histories import prepared_basket, read_histories
from kpn_cli.serving.recommender import Recommender, checked_count
from kpn_cli.serving.requests import BASKET, Request, lists_for, recommendations

if TYPE_CHECKING:
    import pandas as pd

Fallback = Literal["popular"] | None

_NAMES_IDS = re.compile(r"(id|code|sku|item|product|movie|article|user|customer)s?$", re.IGNORECASE)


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
        request = self._limited(request_of(l, users, fallback, explain), exclude, only)
        integers = self._model.integer_ids
        if histories is not None:
            if users is not None:
                raise KpnError("give either `users` or `histories`, not both.")
            given = read_histories(self._model, histories)
            request = request._replace(histories=given)
            integers = integers - {"user"} | given.integer_ids & {"user"}
        table = as_table(recommendations(self._model, request))
        for at, name in enumerate(table.column_names):
            if pyarrow.types.is_dictionary(table[name].type):
                ids = _plain_ids(table[name].combine_chunks(), name in integers)
                table = table.set_column(at, name, ids)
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
        model, request = self._model, request_of(l, None, fallback)
        if hasattr(basket, "tocoo"):
            basket = _sparse_row(basket)
        if isinstance(basket, Mapping):
            values = [_rating(one) for one in basket.values()]
            ratings = prepared_basket(model, ids_of("basket", basket.keys()), values)
        else:
            ratings = dict.fromkeys(ids_of("basket", basket), model.basket_rating)
        request = self._limited(request._replace(basket=ratings), exclude, only)
        if found := self._usual_list(request):
            return found
        lists = lists_for(model, request)[0]
        return self._pairs(lists.columns, lists.values)

    def _usual_list(self, request: Request) -> list[tuple[Any, float]]:
        """A basket's full list where every id is known, and else nothing.

        Such a request needs no message and no table, which take longer than its list.
        """
        model, ratings = self._model, request.basket or {}
        if request.only or any(one.users is not None for one in request.excluded):
            return []
        # An item without a rating is only kept out of the list.
        unrated = {item: math.nan for one in request.excluded for item in one.item_ids}
        if not (ratings := {**unrated, **ratings}).keys() <= model.items.numbers.keys():
            return []
        history, length = model.basket(ratings, BASKET), min(request.length, len(self._item_ids))
        if not len(history.ratings.values):
            return []
        listed, scores, _ = model.fitted.top_n(history, length)
        return (
            [] if request.fallback and listed.min() < 0 else self._pairs(listed[0, 0], scores[0, 0])
        )

    def _limited(self, request: Request, exclude: Any, only: Any) -> Request:
        def items(what: str, given: Any) -> Exclusions:
            if isinstance(given, str | Path):
                given = expanded(given)
            elif not hasattr(given, "columns"):
                return Exclusions.of_items(ids_of(what, given))
            return read_exclusions(given, self._model.users, self._model.items)

        return request._replace(
            excluded=[] if exclude is None else [items("exclude", exclude)],
            only=None if only is None else items("only", only),
        )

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


def request_of(l: int, users: Any, fallback: Fallback, explain: bool = False) -> Request:
    ids = None if users is None else ids_of("users", users)
    request = Request(l, ids, fallback=fallback, explain=explain)
    request.check()
    return request


def listed(what: str, values: Iterable[Any]) -> list[Any]:
    if type(values) is not list and (
        isinstance(values, str | bytes | Mapping)
        or not isinstance(values, Iterable)
        or len(getattr(values, "shape", [0])) != 1
        or hasattr(values, "tocoo")
    ):
        raise KpnError(f"{what} must be a list, not {quoted(values)}.")
    return list(values)


def ids_of(what: str, given: Iterable[Any]) -> list[str]:
    """Refuses what holds ratings, flags or pairs, which would pass for unknown or wrong ids."""
    values = listed(what, given)
    if type(given) is not list and _may_be_ratings(given, values):
        raise KpnError(
            f"{what} holds numbers that may be ratings, and not ids. Give ids as a list, with "
            ".tolist() or .index, and a basket's ratings as a mapping, with .to_dict()."
        )
    if {*map(type, values)} <= {str, int}:
        return [str(value).strip() for value in values]
    for value in values:
        if isinstance(value, bool | np.bool_ | Collection) and not isinstance(value, str):
            raise KpnError(f"{what} must hold ids, not {quoted(value)}.")
    return typed_ids(values, what)


def _may_be_ratings(given: Any, values: list[Any]) -> bool:
    """A dense row of a matrix, or a Series of numbers whose index may be the ids."""
    if not (values and hasattr(given, "dtype") and isinstance(values[0], Real)):
        return False
    if values.count(0) > max(len(values) // 2, 2):
        return True
    if not hasattr(given, "iloc") or _NAMES_IDS.search(str(given.name)):
        return False
    return given.name is not None or list(given.index) != list(range(len(values)))


def _sparse_row(row: Any) -> dict[int, float]:
    if math.prod(row.shape[:-1]) != 1:
        raise KpnError("a basket is one row. For several, give the matrix as `histories`.")
    entries = row.reshape(1, -1).tocoo(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    return dict(zip(entries.col.tolist(), entries.data.tolist(), strict=True))


def _rating(value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if math.isfinite(value) and abs(value) <= 1e12:
            return float(value)
    raise KpnError(f"a basket's rating must be a number of at most 1e12, not {quoted(value)}.")


def _plain_ids(ids: pyarrow.DictionaryArray, integers: bool) -> pyarrow.Array:
    texts = ids.dictionary
    # An unknown user who is served by the fallback may have any id.
    for kind in (pyarrow.int64(), pyarrow.uint64()) if integers else ():
        with contextlib.suppress(pyarrow.ArrowInvalid):
            if (numbers := texts.cast(kind)).cast(pyarrow.string()) == texts:
                return numbers.take(ids.indices)
    return texts.take(ids.indices)
