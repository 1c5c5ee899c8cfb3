"""Writing every user's top lists for a split, one group of settings at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.experiment.stored import ListsFile
from kpn_cli.memory import available_memory
from kpn_cli.models.fitting import Balancing, Group, groups_of, list_everyone, no_lists, obstacle
from kpn_cli.models.interface import Fitted, Noting
from kpn_cli.models.learned import Learned
from kpn_cli.ranking.balance import Balance, Items, Scores, reordered, solve
from kpn_cli.ranking.top_n import Lists
from kpn_cli.workers import Workers, in_order

# Bytes of earlier fits, beside the one that is under way.
MOST_KEPT = 900_000_000


class Listing(NamedTuple):
    """Each user's number of `candidates` under the baseline, the kept `fits`, and `notes`."""

    candidates: NDArray[np.int64]
    fits: list[tuple[Group, Any]]
    notes: list[str]


@dataclass
class Reusable:
    """Work on one training part that later calls can use: what fits learned, and plain lists."""

    factorisations: Learned = field(default_factory=Learned)
    fits: dict[Any, Learned] = field(default_factory=dict)
    candidates: dict[Any, tuple[Items, Scores]] = field(default_factory=dict)
    keeps_candidates: bool = False
    room: int = field(default_factory=lambda: min(MOST_KEPT, available_memory() // 4))

    def learned_by(self, group: Group) -> Learned:
        """Only a group of one fit is kept, since several would number their arrays otherwise."""
        key, *others = {fit_key(one) for one in group.settings}
        if others:
            return Learned()
        self.fits[key] = self.fits.pop(key, Learned(rough=True))
        self._trim()
        return self.fits[key]

    def keep_fit_of(self, setting: Setting) -> None:
        """Makes it the last to be dropped."""
        if (key := fit_key(setting)) in self.fits:
            self.fits[key] = self.fits.pop(key)
        self._trim()

    def _trim(self) -> None:
        sizes = {key: sum(a.nbytes for a in fit.arrays.values()) for key, fit in self.fits.items()}
        for key in list(self.fits)[:-1]:
            if sum(sizes.values()) > self.room:
                del self.fits[key], sizes[key]


def fit_key(setting: Setting) -> Any:
    return setting.parameters.scoring, setting.k


def stored_length(config: Config, items: int) -> int:
    goal = config.tune or config.choose
    return min(max(100, config.list_lengths[-1], goal.l if goal else 0), items)


def write_lists(
    train: Interactions,
    users: Interactions,
    settings: Sequence[Setting],
    file: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
    baseline: str,
    keep: tuple[type, ...],
    reusable: Reusable | None,
) -> Listing:
    """Lists for `users`, who are some or all of those of `train`.

    It keeps the fits that have a protocol in `keep`, and tells `advance` each share that is done.
    """
    listing = Listing(np.zeros(len(users), np.int64), [], [])
    kept = reusable.candidates if reusable else {}
    if all(
        one.parameters.balance and (one.parameters.unbalanced, one.k) in kept for one in settings
    ):

        def write(_: None, place: int) -> None:
            k, method = settings[place].k, settings[place].parameters
            items, scores = kept[method.unbalanced, k]
            balance = solve(items, scores, method.balance, method.balance_top, len(train.catalog))
            _write_balanced(file, [place], users, balance, items, scores)

        in_order(workers.local, write, None, range(len(settings)))
        return listing
    with_lists: set[str] = set()
    obstacles: dict[str, str] = {}
    factorisations = reusable.factorisations if reusable else Learned()

    def take_balance(one: Balancing, balance: Balance, items: Items, scores: Scores) -> None:
        _write_balanced(file, one.places, users, balance, items, scores)
        if reusable and reusable.keeps_candidates:
            kept[one.method.unbalanced, settings[one.places[0]].k] = items, scores

    for group in groups_of(settings, len(users)):
        fitted = group.fit(train, workers, reusable.learned_by(group) if reusable else None)
        blended = group.blended(fitted, train, workers, factorisations)
        share = len(group.sources) / len(settings)
        has_lists, candidates = _write_group(
            group, blended, users, file, workers, take_balance, advance, share
        )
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
    # A sample's users may all lack a list where others have one.
    if users is train:
        empty = (no_lists(name, why) for name, why in obstacles.items() if name not in with_lists)
        listing.notes.extend(empty)
    return listing


def _write_group(
    group: Group,
    fitted: Fitted,
    users: Interactions,
    file: ListsFile,
    workers: Workers,
    take_balance: Callable[[Balancing, Balance, Items, Scores], None],
    advance: Callable[[float], Any],
    share: float,
) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """Returns, for each of its lists: whether any has an item, and each user's candidates."""
    has_lists = np.zeros(len(group.places), np.bool_)
    candidates = np.zeros((len(group.places), len(users)), np.int32)

    def write_block(rows: slice, lists: Lists) -> None:
        file.write(group.places, rows.start, lists.items[:, :, : file.length])
        candidates[:, rows] = lists.candidates
        has_lists[(lists.items[:, :, 0] >= 0).any(axis=1)] = True
        advance(share * (rows.stop - rows.start) / len(users))

    list_everyone(group, fitted, users, file.length, workers, write_block, take_balance)
    return has_lists, candidates


def _write_balanced(
    file: ListsFile, places: list[int], users: Interactions, balance: Balance, *plain: Any
) -> None:
    items, scores = plain
    file.write([places], 0, reordered(items, scores, users.numbers, balance, file.length)[0][None])
