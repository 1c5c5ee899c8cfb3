"""Each item's nearest items, under a fitted model."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, starts_of
from kpn_cli.config.methods import Setting, seconds_of
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.orders import are_dates
from kpn_cli.data.outliers import latest_time, seconds_between
from kpn_cli.errors import KpnError, quoted
from kpn_cli.models.interface import Fitted, ItemRelater
from kpn_cli.models.neighborhood.model import Neighborhood
from kpn_cli.workers import Threads

# An item no longer sells if it has no row above 0, a guest's included, within so many half-lives.
HALF_LIVES = 3


def relater(plain: Fitted, train: Interactions, threads: Threads) -> ItemRelater:
    """The cosine of the items' ratings serves a model that has no notion of its own."""
    if isinstance(plain, ItemRelater):
        return plain
    cosine = Setting("cosine", 1, Neighborhood.Parameters(select="nearest"))
    return Neighborhood(threads).fit(train, [cosine])  # type: ignore[return-value]


def still_selling(
    train: Interactions, half_life: str | None, logs: Iterable[tuple[Any, Any, Any]]
) -> NDArray[np.bool_] | None:
    """None where no item is passed over. A log has items' numbers or -1, values and any times."""
    if not half_life or train.times is None or not are_dates(train.times):
        return None
    seconds, selling = seconds_of(half_life), np.zeros(len(train.catalog), np.bool_)
    now = latest_time(train.ratings.owners(), train.times, seconds)
    for items, values, times in logs:
        if times is not None:
            is_recent = seconds_between(times, now) <= HALF_LIVES * seconds
            selling[items[is_recent & (values > 0) & (items >= 0)]] = True
    return selling


def as_histories(
    train: Interactions, items: Ids, given: Sequence[str] | None, fallback: str | None
) -> Interactions:
    """A visitor with each item, or with each of the catalogue. An unknown item leaves one empty."""
    spelt = (items.ids[items.number(one)] if one in items else one for one in given or ())
    ids = sorted(items.ids) if given is None else list(dict.fromkeys(spelt))
    numbers = items.numbers_of(ids)
    for unknown in [] if fallback else [ids[at] for at in np.flatnonzero(numbers < 0)]:
        raise KpnError(f"the model has no item {quoted(unknown)}.{items.hint([unknown])}")
    known = numbers[numbers >= 0].astype(np.uint32)
    return train.visitors(ids, CSR(starts_of(numbers >= 0), known, np.ones(len(known))))
