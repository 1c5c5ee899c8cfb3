"""A model's lists as the server's answers. The fallback fills what is unknown or short."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, islice, pairwise
from math import isnan
from typing import Any

from kpn_cli._kernels.digits import significant
from kpn_cli.data.interactions import Catalog
from kpn_cli.data.tasks import may_repeat
from kpn_cli.server.messages import Question
from kpn_cli.serving.arguments import ids_of
from kpn_cli.serving.columns import reasons
from kpn_cli.serving.lists import Listed
from kpn_cli.serving.model import FittedModel

_FALLBACK = "popular"

Json = dict[str, Any]


def kind_of(asked: Question) -> Hashable:
    """Questions of one kind differ only in whom they are for."""
    limits = (None if ids is None else tuple(ids) for ids in (asked.exclude, asked.only))
    whom = asked.user is None, asked.user is None or not asked.basket
    return *whom, *limits, asked.l, asked.bought_before, asked.explain


def recommended(model: FittedModel, questions: Sequence[Question]) -> list[Json]:
    """For questions of one kind."""
    asked, audience = questions[0], model.audience
    limits = model.limits([asked.exclude] if asked.exclude else [], asked.only, asked.bought_before)
    users = [None if one.user is None else str(one.user).strip() for one in questions]
    baskets = [one.basket or [] for one in questions]
    first, *others = (audience.one(*whom, _FALLBACK) for whom in zip(users, baskets, strict=True))
    listed = model.listed(first.followed_by(others), asked.l, limits, _FALLBACK)
    entries = _entries(listed)
    if may_repeat(model.task):
        for entry, was_bought in zip(entries, listed.bought_before.tolist(), strict=True):
            entry["bought_before"] = was_bought
    # It is no error if the model cannot explain, or a new pick could fail a backend's requests.
    if asked.explain and model.explainer:
        items, counts = reasons(model.explainer, model.setting.parameters.sign, listed)
        scored = [entry for entry in entries if entry["source"] == "model"]
        for entry, because in zip(scored, items, strict=False):
            entry["because"] = [_item(model.train.catalog, item) for item in because]
        for entry, count in zip(scored, chain.from_iterable(counts), strict=False):
            entry["neighbors"] = int(count)
    bounds = pairwise(listed.lists.starts.tolist())
    unknown = _unknown(model, [*(asked.exclude or ()), *(asked.only or ())])
    return [
        {"items": entries[start:end], "unknown": [*_unknown(model, list(basket)) | unknown]}
        | ({} if user is None else {"unknown_user": user not in audience.users})
        for user, basket, (start, end) in zip(users, baskets, bounds, strict=True)
    ]


def similar(
    model: FittedModel, item: str, l: int, exclude: list[str], only: list[str] | None
) -> Json:
    listed = model.nearest([item], l, model.limits([exclude] if exclude else [], only), _FALLBACK)
    unknown = _unknown(model, [item, *exclude, *(only or ())])
    return {"items": _entries(listed), "unknown": [*unknown]}


def _entries(listed: Listed) -> list[Json]:
    catalog, (_, items, scores) = listed.served.catalog, listed.lists
    return [
        _item(catalog, item)
        | {
            "score": None if isnan(score) else score,
            "source": _FALLBACK if isnan(score) else "model",
        }
        for item, score in zip(items.tolist(), significant(scores).tolist(), strict=True)
    ]


def _unknown(model: FittedModel, given: list[Any]) -> dict[str, None]:
    """An ordered set."""
    items, ids = model.audience.items, ids_of("items", given)
    return {one: None for one in ids if one not in items.numbers and one not in items}


def _item(catalog: Catalog, number: int) -> Json:
    return {
        "item": catalog.ids[number],
        "name": catalog.names[number] or None if catalog.names else None,
    }


def searchable(catalog: Catalog) -> list[str]:
    names = catalog.names or [""] * len(catalog)
    return [f"{one} {name}".casefold() for one, name in zip(catalog.ids, names, strict=True)]


def found(model: FittedModel, texts: list[str], query: str, l: int) -> Json:
    """The item with that id, and then the most rated of those whose text has all the words."""
    numbers: Iterable[int] = range(len(texts))
    for word in set(query.casefold().split()):
        numbers = [at for at in numbers if word in texts[at]]
    exact = model.audience.items.number(query.strip())
    best = dict.fromkeys([*[exact] * (exact >= 0), *islice(numbers, l)])
    return {"items": [_item(model.train.catalog, number) for number in islice(best, l)]}
