"""Users' ratings on a numbered catalogue: what every model is fitted on, and asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, csr_of, pair_keys, stacked
from kpn_cli.data.orders import Orders, are_dates
from kpn_cli.data.outliers import seconds_between, stray_times
from kpn_cli.data.randomness import hashes
from kpn_cli.data.units import in_natural_unit
from kpn_cli.errors import KpnError


@dataclass(frozen=True, eq=False)
class Catalog:
    """The training items, numbered by falling `popularity`: their number of ratings.

    `ties` is each item's place in the tie order, where the lower wins. `unit` is what the
    ratings are divided by, and `seed` starts every draw. `names` are for display, if there are any.
    """

    ids: list[str]
    ties: NDArray[np.uint32]
    popularity: NDArray[np.int64]
    unit: float
    seed: int
    names: list[str] | None = None

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Interactions:
    """A row of ratings for each user: the training part, some of its users, or visitors.

    `scaled` has the same ratings in the catalogue's unit. `numbers` are the users' rows in the
    training part, which is in tie order, or -1. No list holds a user's `excluded` items, by default
    the rated ones, or an item that `allowed` rules out. A known user with further ratings is scored
    as a visitor; `former_numbers` has their training row, which is no neighbour. `orders` are there
    under `task: next`.
    """

    catalog: Catalog
    user_ids: list[str]
    numbers: NDArray[np.int64]
    ratings: CSR
    scaled: CSR
    excluded: CSR
    allowed: NDArray[np.bool_] | None = None
    times: NDArray[Any] | None = None
    former_numbers: NDArray[np.int64] | None = None
    orders: Orders | None = None

    @classmethod
    def for_training(
        cls,
        user_ids: list[str],
        item_ids: list[str],
        item_ties: NDArray[np.uint32],
        ratings: CSR,
        times: NDArray[Any] | None,
        seed: int,
        names: list[str] | None = None,
    ) -> Self:
        values, unit = in_natural_unit(ratings.values)
        popularity = np.bincount(ratings.columns, minlength=len(item_ids))
        catalog = Catalog(item_ids, item_ties, popularity, unit, seed, names)
        scaled = ratings.with_values(values)
        return cls(
            catalog, user_ids, np.arange(len(user_ids)), ratings, scaled, ratings, None, times
        )

    @classmethod
    def stored(
        cls,
        user_ids: list[str],
        item_ids: list[str],
        ties: Any,
        ratings: CSR,
        times: Any,
        seed: int,
        names: Any,
    ) -> Self:
        """From a file. Kernels check no bounds, so this does, and raises ValueError."""
        ratings.checked(len(user_ids), len(item_ids))
        if (
            ties.dtype != np.uint32
            or not np.array_equal(np.sort(ties), np.arange(len(item_ids)))
            or (
                times is not None and (times.shape, times.dtype.kind) != (ratings.values.shape, "M")
            )
            or (names is not None and len(names) != len(item_ids))
        ):
            raise ValueError("the items' ties, times or names are malformed")
        return cls.for_training(user_ids, item_ids, ties, ratings, times, seed, names)

    def __len__(self) -> int:
        return len(self.user_ids)

    @property
    def counts(self) -> dict[str, int]:
        return {"ratings": len(self.ratings.values), "users": len(self), "items": len(self.catalog)}

    @property
    def matrix(self) -> Any:
        """The ratings as a SciPy sparse array, users by items."""
        from scipy.sparse import csr_array

        starts, columns, values = self.ratings
        return csr_array((values, columns, starts), (len(self), len(self.catalog)), copy=True)

    @cached_property
    def user_hashes(self) -> NDArray[np.uint64]:
        return hashes(self.user_ids)

    @cached_property
    def liked_rating(self) -> float:
        """The upper quartile of the ratings above 0."""
        liked = self.ratings.values[self.ratings.values > 0]
        return float(np.quantile(liked, 0.75, method="higher")) if len(liked) else 1.0

    def decay(self, half_life: float) -> NDArray[np.float64]:
        """2^(-age / half_life) for each rating, with ages in seconds from the latest sound one.

        A rating with a stray time is of unknown age, and gets the mean of the others.
        """
        if self.times is None or not are_dates(self.times):
            raise KpnError(
                "`half_life` needs a column of dates, or of seconds since 1970. "
                "Name it with `columns: {time: NAME}`."
            )
        stray = stray_times(self.ratings.owners(), self.times, half_life)
        ages = seconds_between(self.times, self.times[~stray].max())
        # Single precision must still tell the oldest ratings from none.
        decay = np.exp2(-np.clip(ages / half_life, 0, 80))
        decay[stray] = decay[~stray].mean()
        return decay

    def trends(self, half_life: float) -> NDArray[np.float64]:
        """For each item, the mean decay of its ratings above 0.

        A few ratings make no trend, so each item also counts ratings of the overall mean decay, as
        many as have decays that add up to 1.
        """
        if half_life not in self._trends:
            items, liked, size = self.ratings.columns, self.ratings.values > 0, len(self.catalog)
            decay, counts = self.decay(half_life), np.bincount(items, liked, size)
            recent = np.bincount(items, liked * decay, size)
            self._trends[half_life] = (recent + 1) / (counts + 1 / decay.mean())
        return self._trends[half_life]

    @cached_property
    def _trends(self) -> dict[float, NDArray[np.float64]]:
        return {}

    def select(self, rows: NDArray[np.int64]) -> Self:
        starts, entries = self.ratings.entries_of(rows)
        ratings = CSR(starts, self.ratings.columns[entries], self.ratings.values[entries])
        return replace(
            self,
            user_ids=[self.user_ids[row] for row in rows.tolist()],
            numbers=self.numbers[rows],
            ratings=ratings,
            scaled=ratings.with_values(self.scaled.values[entries]),
            excluded=ratings if self.excluded is self.ratings else self.excluded.select(rows),
            times=None if self.times is None else self.times[entries],
            former_numbers=None if self.former_numbers is None else self.former_numbers[rows],
            orders=self.orders and self.orders.select(rows),
        )

    def visitors(self, user_ids: list[str], ratings: CSR) -> Self:
        """Other users on the same catalogue. Each row's items must ascend."""
        scaled = ratings.with_values(ratings.values / self.catalog.unit)
        numbers = np.full(len(user_ids), -1)
        return type(self)(self.catalog, user_ids, numbers, ratings, scaled, ratings)

    def among(self, user_ids: list[str], present: NDArray[np.bool_]) -> Self:
        """Spreads these rows over the places where `present` is true. The others stay empty."""
        numbers = np.full(len(present), -1)
        numbers[present] = self.numbers
        rows = (one.spread(present) for one in (self.ratings, self.scaled, self.excluded))
        orders = self.orders and self.orders._replace(lines=self.orders.lines.spread(present))
        return type(self)(self.catalog, user_ids, numbers, *rows, orders=orders)  # type: ignore[arg-type, misc]

    def followed_by(self, others: Sequence[Self]) -> Self:
        """Users who were made in the same way, without `times` and with the same `allowed`."""
        if not others:
            return self
        parts: Any = self, *others
        joined: dict[str, Any] = {"user_ids": [user for one in parts for user in one.user_ids]}
        for name in ("ratings", "scaled", "excluded"):
            joined[name] = stacked([getattr(one, name) for one in parts])
        for name in ("numbers", "former_numbers"):
            if getattr(self, name) is not None:
                joined[name] = np.concatenate([getattr(one, name) for one in parts])
        if self.orders:
            lines, times = zip(*(one.orders for one in parts), strict=True)
            joined["orders"] = Orders(stacked(lines), np.concatenate(times))
        return replace(self, **joined)

    def excluding(
        self, pairs: Sequence[NDArray[np.int64]], allowed: NDArray[np.bool_] | None = None
    ) -> Self:
        """With further exclusions: `pair_keys` of a row and an item, and items for everyone."""
        excluded = self.excluded
        if any(map(len, pairs)):
            earlier = pair_keys(excluded.owners(), excluded.columns)
            keys = np.unique(np.concatenate([earlier, *pairs]))
            excluded = csr_of(keys >> 32, keys & 0xFFFFFFFF, np.zeros(len(keys)), len(self))
        return replace(self, excluded=excluded, allowed=allowed)
