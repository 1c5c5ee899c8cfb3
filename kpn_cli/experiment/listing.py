"""Every user's top lists for a split: fit each group of settings, and ask it block by block."""

import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting, model_class
from kpn_cli.data.interactions import Interactions
from kpn_cli.errors import KpnError, quoted
from kpn_cli.experiment.stored import ListsFile, list_type
from kpn_cli.models.interface import Diagnosing, Fitted, Noting
from kpn_cli.workers import Workers, block_size, blocks_of

log = logging.getLogger(__name__)

STORED_LENGTH = 100


class Group(NamedTuple):
    """Settings that are fitted together. The i-th gives the lists of the run's `slots[i]`."""

    settings: list[Setting]
    slots: list[list[int]]

    def fit(self, train: Interactions, workers: Workers) -> Fitted:
        return model_class(self.settings[0].parameters.algorithm)(workers).fit(train, self.settings)


class Listing(NamedTuple):
    """Each user's `candidates` under the baseline's weights, the kept `fits`, and `notes`."""

    candidates: NDArray[np.int64]
    fits: list[tuple[Group, Any]]
    notes: list[str]


def groups_of(settings: Sequence[Setting]) -> list[Group]:
    """A method that ignores k is fitted once, however many k it appears at."""
    slots: dict[tuple[str, int], list[int]] = {}
    for slot, (name, k, method) in enumerate(settings):
        slots.setdefault((name, k * method.uses_k), []).append(slot)
    groups: dict[Any, Group] = {}
    for own in slots.values():
        setting = settings[own[0]]
        algorithm = setting.parameters.algorithm
        key = algorithm, model_class(algorithm).group_of(setting)
        group = groups.setdefault(key, Group([], []))
        group.settings.append(setting)
        group.slots.append(own)
    return list(groups.values())


def stored_length(config: Config, items: int) -> int:
    return min(max(STORED_LENGTH, config.list_lengths[-1]), items)


def comparison_groups(settings: Sequence[tuple[str, int]]) -> NDArray[np.int64]:
    """A number per setting. Methods are compared at equal k, or all at once if each has one k."""
    names, ks = zip(*settings, strict=True)
    if len(set(names)) == len(names):
        return np.zeros(len(names), np.int64)
    return np.unique(ks, return_inverse=True)[1]


def _list_block(shared: tuple[Fitted, Interactions, int], users: NDArray[np.int64]) -> Any:
    fitted, train, length = shared
    items, _, candidates = fitted.top_n(train.select(users), length)
    return items.astype(list_type(len(train.catalog)), copy=False), candidates


def write_lists(
    train: Interactions,
    settings: Sequence[Setting],
    length: int,
    file: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
    baseline: str = "",
    keep: Collection[type] = (),
) -> Listing:
    """Keeps the fits with a protocol in `keep`. `advance` is told each share that is done."""
    file.create((len(settings), len(train), length), len(train.catalog))
    listing = Listing(np.zeros(len(train), np.int64), [], [])
    listed, obstacles = set(), {}
    for group in groups_of(settings):
        fitted, names = group.fit(train, workers), [setting.method for setting in group.settings]
        blocks = blocks_of(len(train), block_size(len(train), len(names) * length))
        share = sum(map(len, group.slots)) / len(settings) / len(train)
        any_listed = np.zeros(len(names), np.bool_)
        for at, (items, candidates) in workers.map(_list_block, (fitted, train, length), blocks):
            file.write(group.slots, int(blocks[at][0]), items)
            if baseline in names:
                listing.candidates[blocks[at]] = candidates[names.index(baseline)]
            any_listed |= (items[:, :, 0] >= 0).any(axis=1)
            advance(share * len(blocks[at]))
        listed |= {name for name, works in zip(names, any_listed, strict=True) if works}
        for name in set(names) - listed:
            obstacles[name] = obstacle(fitted, names.index(name), train)
        listing.notes.extend(fitted.notes if isinstance(fitted, Noting) else ())
        if isinstance(fitted, tuple(keep)):
            listing.fits.append((group, fitted))
        del fitted
    for name in dict.fromkeys(name for name, *_ in settings if name not in listed):
        log.warning(no_lists(name, obstacles[name]))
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
