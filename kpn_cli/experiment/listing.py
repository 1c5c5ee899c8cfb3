"""Writing every user's top lists for a split, one group of settings at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.experiment.stored import ListsFile
from kpn_cli.models.fitting import Balancing, Group, groups_of, list_everyone, no_lists, obstacle
from kpn_cli.models.interface import Fitted, Noting
from kpn_cli.models.learned import Learned
from kpn_cli.ranking.balance import Balance, Items, Scores, reordered
from kpn_cli.ranking.top_n import Lists
from kpn_cli.workers import Workers


class Listing(NamedTuple):
    """Each user's number of `candidates` under the baseline, the kept `fits`, and `notes`."""

    candidates: NDArray[np.int64]
    fits: list[tuple[Group, Any]]
    notes: list[str]


def stored_length(config: Config, items: int) -> int:
    goal = config.tune or config.choose
    return min(max(100, config.list_lengths[-1], goal.l if goal else 0), items)


def write_lists(
    train: Interactions,
    settings: Sequence[Setting],
    file: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
    baseline: str,
    keep: tuple[type, ...],
) -> Listing:
    """Keeps the fits that have a protocol in `keep`. `advance` is told each share that is done."""
    listing = Listing(np.zeros(len(train), np.int64), [], [])
    with_lists: set[str] = set()
    obstacles: dict[str, str] = {}
    factorisations = Learned()
    for group in groups_of(settings, len(train)):
        fitted, share = group.fit(train, workers), len(group.sources) / len(settings)
        blended = group.blended(fitted, train, workers, factorisations)
        has_lists, candidates = _write_group(group, blended, train, file, workers, advance, share)
        for place, base in group.sources.items():
            name = settings[place].method
            if name == baseline:
                listing.candidates[:] = candidates[base]
            if has_lists[base]:
                with_lists.add(name)
            elif name not in obstacles:
                obstacles[name] = obstacle(fitted, group.setting_behind(base), train)
        listing.notes.extend(fitted.notes if isinstance(fitted, Noting) else ())
        if isinstance(fitted, keep):
            listing.fits.append((group, fitted))
        del fitted, blended
    listing.notes.extend(no_lists(n, why) for n, why in obstacles.items() if n not in with_lists)
    return listing


def _write_group(
    group: Group,
    fitted: Fitted,
    train: Interactions,
    file: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
    share: float,
) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """Returns, by setting: whether it lists anything, and each user's number of candidates."""
    has_lists = np.zeros(len(group.places), np.bool_)
    candidates = np.zeros((len(group.places), len(train)), np.int32)

    def write_block(users: slice, lists: Lists) -> None:
        file.write(group.places, users.start, lists.items[:, :, : file.length])
        candidates[:, users] = lists.candidates
        has_lists[(lists.items[:, :, 0] >= 0).any(axis=1)] = True
        advance(share * (users.stop - users.start) / len(train))

    def write_balanced(one: Balancing, balance: Balance, items: Items, scores: Scores) -> None:
        lists, _ = reordered(items, scores, train.numbers, balance, file.length)
        file.write([one.places], 0, lists[None])

    list_everyone(group, fitted, train, file.length, workers, write_block, write_balanced)
    return has_lists, candidates
