"""From settings of any model to everyone's lists: fitting them in groups, and balancing them."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kpn_cli.config.methods import Method, Setting, model_class
from kpn_cli.data.interactions import Interactions
from kpn_cli.errors import KpnError, quoted
from kpn_cli.memory import check_memory
from kpn_cli.models.interface import Diagnosing, Fitted
from kpn_cli.models.learned import Learned
from kpn_cli.models.low_rank import RESCORED, Blend, Blended, LowRank, rank_of
from kpn_cli.ranking.balance import Balance, Items, Scores, candidates_needed, reordered, solve
from kpn_cli.ranking.top_n import Lists, blank_lists, list_type
from kpn_cli.workers import Workers, block_size, blocks_of

# Balancing holds everyone's candidates at 12 bytes each, so larger groups are fitted in parts.
_MOST_CANDIDATES = 60_000_000


class Balancing(NamedTuple):
    """A `method` that balances a group's lists number `base`."""

    base: int
    method: Method
    places: list[int]


class Group(NamedTuple):
    """Plain `settings` that are fitted together. Its lists are theirs, and then those of `blends`.

    `places[i]` are the places, among the settings that were asked for, of those that have the i-th
    lists. Those that balance such lists are in `balancings`, with their places.
    """

    settings: list[Setting]
    blends: list[Blend]
    places: list[list[int]]
    balancings: list[Balancing]

    def fit(self, train: Interactions, workers: Workers, learned: Learned | None = None) -> Fitted:
        model = model_class(self.settings[0].parameters.algorithm)(workers, learned)
        return model.fit(train, self.settings)

    def blended(
        self, plain: Fitted, train: Interactions, workers: Workers, learned: Learned
    ) -> Fitted:
        """What gives all the group's lists. `learned` may hold factorisations from other groups."""
        models = [LowRank.of(train, one.method, workers.local, learned) for one in self.blends]
        return Blended(plain, self.blends, models, train) if models else plain

    def setting_behind(self, lists: int) -> int:
        count = len(self.settings)
        return lists if lists < count else self.blends[lists - count].base

    @property
    def bases(self) -> list[int]:
        return sorted({one.base for one in self.balancings})

    @property
    def depth(self) -> int:
        """How many candidates a user needs for balancing."""
        return max((candidates_needed(b.method.balance_top) for b in self.balancings), default=0)

    @property
    def sources(self) -> dict[int, int]:
        """For each place, the number of the lists from which its own come."""
        served = [*enumerate(self.places), *((b.base, b.places) for b in self.balancings)]
        return {place: base for base, places in served for place in places}


def groups_of(settings: Sequence[Setting], users: int = 1) -> list[Group]:
    """Settings that differ only in `svd`, `balance` or a k that they ignore share one fit."""
    # By plain setting, then by blend, then by balance: the places that ask for it.
    asked: dict[Setting, dict[Method, dict[Any, list[int]]]] = {}
    plain_settings: dict[Any, Setting] = {}
    for place, (name, k, method) in enumerate(settings):
        plain = method.plain
        setting = plain_settings.setdefault((plain, k * method.uses_k), Setting(name, k, plain))
        by_blend = asked.setdefault(setting, {plain: {}})
        by_balance = by_blend.setdefault(method.unbalanced if method.svd else plain, {})
        balance = (method.balance, method.balance_top) if method.balance else None
        by_balance.setdefault(balance, []).append(place)
    parts: dict[Any, list[list[Setting]]] = {}
    held: Counter[Any] = Counter()
    for setting, by_blend in asked.items():
        algorithm = setting.parameters.algorithm
        key = algorithm, model_class(algorithm).group_of(setting)
        if key not in parts or held[key] > _MOST_CANDIDATES:
            parts.setdefault(key, []).append([])
            held[key] = 0
        parts[key][-1].append(setting)
        for by_balance in by_blend.values():
            tops = [candidates_needed(top) for _, top in filter(None, by_balance)]
            held[key] += users * max(tops, default=0)
    return [_group(part, asked, settings) for alike in parts.values() for part in alike]


def _group(plain: list[Setting], asked: dict[Setting, Any], settings: Sequence[Setting]) -> Group:
    blends = [Blend(at, m) for at, one in enumerate(plain) for m in asked[one] if m.svd]
    wanted = [asked[one][one.parameters] for one in plain]
    wanted += [asked[plain[base]][method] for base, method in blends]
    balancings = [
        Balancing(base, settings[places[0]].parameters, places)
        for base, by_balance in enumerate(wanted)
        for balance, places in by_balance.items()
        if balance
    ]
    return Group(plain, blends, [by_balance.get(None, []) for by_balance in wanted], balancings)


def memory_needed(settings: Sequence[Setting], counts: Mapping[str, int]) -> int:
    """Bytes for the ratings in their several forms, and for each algorithm's largest group.

    Refuses a setting that cannot fit by itself.
    """
    most: dict[str, int] = {}
    for group in groups_of(settings, counts["users"]):
        name, _, method = group.settings[0]
        needed = model_class(method.algorithm).memory(counts, group.settings)
        if len(group.settings) == 1 or not method.uses_k:
            check_memory(needed, name, "fewer users or items: see `min_item_ratings`")
        needed += 12 * len(group.bases) * group.depth * counts["users"]
        most[method.algorithm] = max(needed, most.get(method.algorithm, 0))
    # A factorisation keeps the items' vectors, and takes both sides' twice over while it runs.
    users, items = counts["users"], counts["items"]
    ranks = {(rank_of(m, users, items), m.svd_idf) for _, _, m in settings if m.svd}
    factors = sum(4 * rank * items for rank, _ in ranks)
    factors += max((9 * rank * (users + items) for rank, _ in ranks), default=0)
    return 100 * counts["ratings"] + sum(most.values()) + factors


def _list_block(shared: tuple[Fitted, Interactions, int, list[int]], users: Any) -> Lists:
    """Only what is needed travels back: small item numbers, and the scores to be balanced."""
    fitted, train, length, bases = shared
    items, scores, candidates = fitted.top_n(train.select(users), length)
    return Lists(items.astype(list_type(len(train.catalog)), copy=False), scores[bases], candidates)


class Candidates(NamedTuple):
    """Plain lists to be balanced, and the training users', which set the prices.

    They are the same, unless the lists are for visitors.
    """

    items: Items
    scores: Scores
    of_training: tuple[Items, Scores]

    def balance(self, method: Method, catalog_size: int) -> Balance:
        return solve(*self.of_training, method.balance, method.balance_top, catalog_size)


def list_everyone(
    group: Group,
    fitted: Fitted,
    train: Interactions,
    users: Interactions,
    length: int,
    workers: Workers,
    take_block: Callable[[slice, Lists], Any],
) -> dict[int, Candidates]:
    """Hands over the `users`' plain lists block by block, and returns each base's candidates."""
    bases, depth = group.bases, min(max(length, group.depth), len(train.catalog))
    entries = len(group.places) * max(depth, RESCORED * bool(group.blends))

    def listed(whom: Interactions, take: Callable[[slice, Lists], Any]) -> Lists:
        plain = blank_lists(len(bases), len(whom), depth)
        blocks = blocks_of(len(whom), block_size(len(whom), entries))
        for at, lists in workers.map(_list_block, (fitted, whom, depth, bases), blocks):
            rows = slice(blocks[at][0], blocks[at][-1] + 1)
            plain.items[:, rows], plain.scores[:, rows] = lists.items[bases], lists.scores
            take(rows, lists)
        return plain

    own = listed(users, take_block)
    priced = listed(train, _drop) if bases and users.numbers.min() < 0 else own
    return {
        base: Candidates(own.items[at], own.scores[at], (priced.items[at], priced.scores[at]))
        for at, base in enumerate(bases)
    }


def fit_setting(
    setting: Setting, train: Interactions, workers: Workers, learned: Learned
) -> tuple[Fitted, Fitted, Fitted]:
    """The model that makes the setting's lists; the same before `balance`; and before `svd`."""
    (group,), method, size = groups_of([setting]), setting.parameters, len(train.catalog)
    plain = group.fit(train, workers, learned)
    blended = group.blended(plain, train, workers, learned)
    if not (method.balance or method.svd):
        return plain, plain, plain
    if not method.balance:
        return _Finished(blended, None, 0), blended, plain

    @functools.cache
    def solved() -> Balance:
        (candidates,) = list_everyone(group, blended, train, train, 0, workers, _drop).values()
        return candidates.balance(method, size)

    shape = len(train), min(method.balance_top, size)
    chosen = learned.dense("balance.chosen", shape, lambda: solved().chosen, np.int32)
    prices = learned.dense("balance.prices", (size,), lambda: solved().prices)
    balance = Balance.of(chosen, prices, method.balance)
    return _Finished(blended, balance, min(group.depth, size)), blended, plain


def _drop(users: slice, lists: Lists) -> None:
    """For lists that only set prices."""


class _Finished(NamedTuple):
    """A fit's last lists, perhaps balanced.

    Everyone's choice is made in the fit, so a list is the same whoever else is asked for.
    """

    fitted: Fitted
    balance: Balance | None
    depth: int

    def top_n(self, histories: Interactions, n: int) -> Lists:
        lists = self.fitted.top_n(histories, max(n, self.depth))
        items, scores = lists.items[-1], lists.scores[-1]
        if self.balance:
            items, scores = reordered(items, scores, histories.numbers, self.balance, n)
        return Lists(items[None], scores[None], lists.candidates[-1:])


def obstacle(fitted: Fitted, setting: int, train: Interactions) -> str:
    """Why a setting that lists nothing could list nothing at any k; else empty."""
    if (train.excluded.sizes == len(train.catalog)).all():
        return "every user has rated every item"
    return fitted.obstacle(setting) if isinstance(fitted, Diagnosing) else ""


def no_lists(name: str, obstacle: str) -> str:
    """Raises where there is an obstacle. Otherwise empty lists are a result, which it explains."""
    start = f"the method {quoted(name)} makes no list for anyone"
    if obstacle:
        raise KpnError(f"{start}. The likely cause: {obstacle}.")
    return (
        f"{start}: it finds nothing new, or its scores are 0 or less. Try a larger k or, "
        'if 0 means "seen", `rating: null`.'
    )
