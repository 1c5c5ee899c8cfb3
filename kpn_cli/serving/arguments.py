"""What Python callers pass, checked and turned into ids and ratings."""

import contextlib
import math
import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from kpn_cli.data.parsing.values import typed_ids
from kpn_cli.errors import KpnError, quoted

_NAMES_IDS = re.compile(r"(id|code|sku|item|product|movie|article|user|customer)s?$", re.IGNORECASE)


def checked_count(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or not 1 <= value <= 10**9:
        raise KpnError(f"{name} must be a whole number from 1 to 10^9, not {quoted(value)}.")
    return int(value)


def check_request(l: Any, fallback: Any) -> None:
    checked_count("l", l)
    if fallback not in (None, "popular"):
        raise KpnError(f"the only fallback is 'popular', not {quoted(fallback)}.")


def user_ids(users: Iterable[Any] | None) -> list[str] | None:
    """None stands for everyone."""
    ids = None if users is None else ids_of("users", users)
    if ids == []:
        raise KpnError("the list of users is empty. Leave it out to serve everyone.")
    return ids


def basket_of(basket: Any) -> tuple[list[str], list[float] | None]:
    """Its items, and their ratings if it has any."""
    if hasattr(basket, "tocoo"):
        basket = _sparse_row(basket)
    if isinstance(basket, Mapping):
        return ids_of("basket", list(basket)), [_rating(one) for one in basket.values()]
    return ids_of("basket", basket), None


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
        return list(map(str.strip, map(str, values)))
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
