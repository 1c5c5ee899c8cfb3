"""Every user's top lists for a split: fit each group of settings, and ask it block by block."""

import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Method, Setting, model_class
from kpn_cli.data.interactions import Interactions
from kpn_cli.errors import KpnError, quoted
from kpn_cli.experiment.stored import ListsFile, list_type
from kpn_cli.models.interface import Diagnosing, Fitted, Noting
from kpn_cli.ranking.balance import candidates_needed, reordered, solve
from kpn_cli.ranking.top_n import blank_lists
from kpn_cli.workers import Workers, block_size, blocks_of, in_order

log = logging.getLogger(__name__)

STORED_LENGTH = 100
# Balancing holds everyone's candidates at 12 bytes each, so larger groups are fitted in parts.
_MOST_CANDIDATES = 60_000_000


class Group(NamedTuple):
    """Unbalanced settings that are fitted together. The i-th gives the run's `slots[i]`.

    Each of `balanced` is one of these settings by its number, a method that balances it, and slots.
    """

    settings: list[Setting]
    slots: list[list[int]]
    balanced: list[tuple[int, Method, list[int]]]

    def fit(self, train: Interactions, workers: Workers) -> Fitted:
        return model_class(self.settings[0].parameters.algorithm)(workers).fit(train, self.settings)

    @property
    def depth(self) -> int:
        """How many candidates its balanced settings need."""
        return max((candidates_needed(m.balance_top) for _, m, _ in self.balanced), default=0)


class Listing(NamedTuple):
    """Each user's `candidates` under the baseline's weights, the kept `fits`, and `notes`."""

    candidates: NDArray[np.int64]
    fits: list[tuple[Group, Any]]
    notes: list[str]


def groups_of(settings: Sequence[Setting], users: int = 1) -> list[Group]:
    """A method that ignores k is fitted once, however many k it appears at."""
    slots: dict[Any, dict[Any, list[int]]] = {}
    for slot, (_, k, method) in enumerate(settings):
        variants = slots.setdefault((method.unbalanced, k * method.uses_k), {})
        variants.setdefault(method.balance and (method.balance, method.balance_top), []).append(
            slot
        )
    groups: dict[Any, list[Group]] = {}
    for (method, _), variants in slots.items():
        name, k, _ = settings[next(iter(variants.values()))[0]]
        setting = Setting(name, k, method)
        alike = groups.setdefault(
            (method.algorithm, model_class(method.algorithm).group_of(setting)), []
        )
        held = alike and len({base for base, *_ in alike[-1].balanced}) * alike[-1].depth
        if not alike or held * users > _MOST_CANDIDATES:  # type: ignore[operator]
            alike.append(Group([], [], []))
        group = alike[-1]
        group.slots.append(variants.pop(0, []))
        group.balanced.extend(
            (len(group.settings), settings[own[0]].parameters, own) for own in variants.values()
        )
        group.settings.append(setting)
    return [group for alike in groups.values() for group in alike]


def stored_length(config: Config, items: int) -> int:
    return min(
        max(STORED_LENGTH, config.list_lengths[-1], config.choose.l if config.choose else 0), items
    )


def comparison_groups(settings: Sequence[tuple[str, int]]) -> NDArray[np.int64]:
    """A number per setting. Methods are compared at equal k, or all at once if each has one k."""
    names, ks = zip(*settings, strict=True)
    if len(set(names)) == len(names):
        return np.zeros(len(names), np.int64)
    return np.unique(ks, return_inverse=True)[1]


def _list_block(
    shared: tuple[Fitted, Interactions, int, list[int]], users: NDArray[np.int64]
) -> Any:
    fitted, train, length, scored = shared
    items, scores, candidates = fitted.top_n(train.select(users), length)
    return items.astype(list_type(len(train.catalog)), copy=False), scores[scored], candidates


def _write_group(
    group: Group,
    fitted: Fitted,
    train: Interactions,
    file: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Returns, by setting: whether it lists anything, and each user's number of candidates."""
    length, size = file.length, len(train.catalog)
    depth, bases = (
        min(max(length, group.depth), size),
        sorted({base for base, *_ in group.balanced}),
    )
    plain = blank_lists(len(bases), len(train), depth)
    listed = np.zeros(len(group.settings), np.bool_)
    counts = np.zeros((len(group.settings), len(train)), np.int32)
    blocks = blocks_of(len(train), block_size(len(train), len(group.settings) * depth))
    share = (sum(map(len, group.slots)) + sum(len(own) for *_, own in group.balanced)) / len(train)
    for at, (items, scores, candidates) in workers.map(
        _list_block, (fitted, train, depth, bases), blocks
    ):
        users = slice(blocks[at][0], blocks[at][-1] + 1)
        file.write(group.slots, users.start, items[:, :, :length])
        plain.items[:, users], plain.scores[:, users], counts[:, users] = (
            items[bases],
            scores,
            candidates,
        )
        listed |= (items[:, :, 0] >= 0).any(axis=1)
        advance(share * len(blocks[at]))

    def write_balanced(_: None, balanced: tuple[int, Method, list[int]]) -> None:
        base, method, slots = balanced
        items, scores = plain.items[bases.index(base)], plain.scores[bases.index(base)]
        balance = solve(items, scores, method.balance, method.balance_top, size)
        file.write([slots], 0, reordered(items, scores, train.numbers, balance, length)[0][None])

    in_order(workers.local, write_balanced, None, group.balanced)
    return listed, counts  # type: ignore[return-value]


def write_lists(
    train: Interactions,
    settings: Sequence[Setting],
    length: int,
    file: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
    baseline: str = "",
    keep: Collection[type] = (),
    quiet: bool = False,
) -> Listing:
    """Keeps the fits with a protocol in `keep`. `advance` is told each share that is done."""
    file.create((len(settings), len(train), length), len(train.catalog))
    listing = Listing(np.zeros(len(train), np.int64), [], [])
    listed: set[str] = set()
    obstacles: dict[str, str] = {}
    for group in groups_of(settings, len(train)):
        fitted = group.fit(train, workers)
        works, counts = _write_group(
            group, fitted, train, file, workers, lambda part: advance(part / len(settings))
        )
        for at, slots in [
            *enumerate(group.slots),
            *((base, own) for base, _, own in group.balanced),
        ]:
            for name in {settings[slot].method for slot in slots}:
                if name == baseline:
                    listing.candidates[:] = counts[at]
                if works[at]:
                    listed.add(name)
                elif name not in obstacles:
                    obstacles[name] = obstacle(fitted, at, train)
        listing.notes.extend(fitted.notes if isinstance(fitted, Noting) else ())
        if isinstance(fitted, tuple(keep)):
            listing.fits.append((group, fitted))
        del fitted
    for name in dict.fromkeys(name for name, *_ in settings if name not in listed):
        explanation = no_lists(name, obstacles[name])
        if not quiet:
            log.warning(explanation)
    return listing


def obstacle(fitted: Fitted, setting: int, train: Interactions) -> str:
    if (train.ratings.sizes == len(train.catalog)).all():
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
