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
from kpn_cli.models.fitting import Candidates, Group, groups_of, list_everyone, no_lists, obstacle
from kpn_cli.models.interface import Fitted, Noting
from kpn_cli.models.learned import Learned
from kpn_cli.ranking.balance import reordered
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
    candidates: dict[Any, Candidates] = field(default_factory=dict)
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
    """Lists for `users`, who are some or all of those of `train`, or visitors.

    It keeps the fits that have a protocol in `keep`, and tells `advance` each share that is done.
    """
    listing = Listing(np.zeros(len(users), np.int64), [], [])
    kept = reusable.candidates if reusable else {}

    def write_balanced(__: None, job: tuple[list[int], Candidates]) -> None:
        places, candidates = job
        balance = candidates.balance(settings[places[0]].parameters, len(train.catalog))
        items, _ = reordered(
            candidates.items, candidates.scores, users.numbers, balance, file.length
        )
        file.write([places], 0, items[None])

    keys = [
        (one.parameters.unbalanced, one.k) if one.parameters.balance else None for one in settings
    ]
    if all(key in kept for key in keys):
        jobs = [([place], kept[key]) for place, key in enumerate(keys)]
        in_order(workers.local, write_balanced, None, jobs)
        return listing
    with_lists: set[str] = set()
    obstacles: dict[str, str] = {}
    factorisations = reusable.factorisations if reusable else Learned()
    for group in groups_of(settings, len(users)):
        fitted = group.fit(train, workers, reusable.learned_by(group) if reusable else None)
        blended = group.blended(fitted, train, workers, factorisations)
        share = len(group.sources) / len(settings)
        has_lists, counts, plain = _write_group(
            group, blended, train, users, file, workers, advance, share
        )
        jobs = [(one.places, plain[one.base]) for one in group.balancings]
        in_order(workers.local, write_balanced, None, jobs)
        if reusable and reusable.keeps_candidates:
            kept |= {keys[places[0]]: candidates for places, candidates in jobs}
        for place, base in group.sources.items():
            name = settings[place].method
            if name == baseline:
                listing.candidates[:] = counts[base]
            if has_lists[base]:
                with_lists.add(name)
            elif name not in obstacles:
                obstacles[name] = obstacle(fitted, group.setting_behind(base), train)
        listing.notes.extend(fitted.notes if isinstance(fitted, Noting) else ())
        if isinstance(fitted, keep):
            listing.fits.append((group, fitted))
        del fitted, blended, plain, jobs
    # A sample's users may all lack a list where others have one.
    if users is train:
        empty = (no_lists(name, why) for name, why in obstacles.items() if name not in with_lists)
        listing.notes.extend(empty)
    return listing


def _write_group(
    group: Group,
    fitted: Fitted,
    train: Interactions,
    users: Interactions,
    file: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
    share: float,
) -> tuple[NDArray[np.bool_], NDArray[np.int32], dict[int, Candidates]]:
    """For each of its lists: whether any has an item, the candidate counts, and what to balance."""
    has_lists = np.zeros(len(group.places), np.bool_)
    candidates = np.zeros((len(group.places), len(users)), np.int32)

    def write_block(rows: slice, lists: Lists) -> None:
        file.write(group.places, rows.start, lists.items[:, :, : file.length])
        candidates[:, rows] = lists.candidates
        has_lists[(lists.items[:, :, 0] >= 0).any(axis=1)] = True
        advance(share * (rows.stop - rows.start) / len(users))

    plain = list_everyone(group, fitted, train, users, file.length, workers, write_block)
    return has_lists, candidates, plain
