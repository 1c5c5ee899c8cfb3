"""Refusing, before it starts, a run that cannot fit in memory or on disk, or would drag on."""

import functools
import math
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting, model_class
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.tasks import BASKET_SIZES, MOST_ORDERS
from kpn_cli.errors import Argument, KpnError
from kpn_cli.experiment.listing import stored_length
from kpn_cli.memory import available_memory, check_memory, size_of
from kpn_cli.metrics.registry import chosen_metrics
from kpn_cli.models import fitting, heavy_users
from kpn_cli.ranking.top_n import list_type
from kpn_cli.workers import block_size


def _tested(config: Config) -> int:
    return (
        2 * len(config.families) + 1
        if config.picks
        else sum(len(config.shown_at(one)) for one in config.settings)
    )


def _row_count(config: Config) -> int:
    return _tested(config) * len(config.list_lengths) * len(chosen_metrics(config.metrics))


def _lists(config: Config, users: int) -> int:
    """How many a setting makes, at most."""
    return users + len(BASKET_SIZES) * MOST_ORDERS * (config.task == "basket")


def disk_needed(config: Config, dataset: Dataset) -> int:
    """Bytes for one split: its lists, its ratings, and its metrics in three files."""
    ratings, users, items = dataset.ratings.counts().values()
    tried = len(config.settings) * goal.l if (goal := config.tune or config.choose) else 0
    lists = (
        max(tried, _tested(config) * stored_length(config, items))
        * _lists(config, users)
        * list_type(items).itemsize
    )
    each = lists + (8 if dataset.ratings.times is None else 16) * ratings + 120 * _row_count(config)
    return each * config.split.windows


class LeftOut(NamedTuple):
    """A method with settings that need more bytes than the `limit`."""

    method: str
    partly: bool
    needed: int
    limit: int

    def __str__(self) -> str:
        return (
            f"{self.method} is {'partly ' * self.partly}left out as too large for this data: it "
            f"needs {size_of(self.needed)}, and `memory_limit` allows {size_of(self.limit)}."
        )


def memory_allowed(config: Config) -> int:
    return int(min((config.memory_limit or math.inf) * 1e9, available_memory()))


def within_limit(config: Config, counts: Mapping[str, int]) -> tuple[list[Setting], list[LeftOut]]:
    """The settings that fit `memory_limit`, and the methods that have others."""
    if config.memory_limit is None:
        return config.settings, []
    limit = memory_allowed(config)
    needed = functools.cache(
        lambda k, method: model_class(method.algorithm).memory(counts, [Setting("", k, method)])
    )
    kept: list[Setting] = []
    too_large: dict[str, list[int]] = {}
    for one in config.settings:
        if (size := needed(one.k, one.parameters.scoring)) <= limit:
            kept.append(one)
        else:
            too_large.setdefault(one.family, []).append(size)
    left = {one.family for one in kept}
    left_out = [LeftOut(name, name in left, max(sizes), limit) for name, sizes in too_large.items()]
    for method in left_out:
        if method.method == config.family(config.baseline) and not method.partly:
            raise KpnError(f"the baseline {method}")
    return kept, left_out


def memory_needed(config: Config, dataset: Dataset, jobs: int) -> int:
    """Bytes at the peak, roughly: what all threads share, and the larger of a thread's two jobs."""
    counts = dataset.ratings.counts()
    settings = within_limit(config, counts)[0]
    if config.search:
        # It balances only its finalists, and bounds their candidates itself.
        settings = [one._replace(parameters=one.parameters.unbalanced) for one in settings]
    users, items = _lists(config, counts["users"]), counts["items"]
    length, shared = stored_length(config, items), fitting.memory_needed(settings, counts)
    listing = 16 * len(settings) * min(block_size(users, len(settings) * length), users) * length
    listing += 130 * users + (100 + 20 * len(config.k)) * items
    measuring = 10 * users * length + (40 * users + 16 * items) * len(config.list_lengths)
    return shared + jobs * max(listing, measuring)


def check_capacity(config: Config, splits: Sequence[Dataset], folder: Path, jobs: int) -> None:
    """`splits` has the dataset of each split that is still to be computed."""
    counts = Counter(splits)
    for dataset in counts:
        heavy_users.check_dataset(dataset, config.settings)
    memory = max((memory_needed(config, dataset, jobs) for dataset in counts), default=0)
    # The tables are made from the rows of all the splits at once.
    memory += 300 * _row_count(config) * len(splits)
    check_memory(
        memory, "this grid", "fewer settings or seeds, shorter lists or fewer ", Argument("jobs")
    )
    disk = sum(times * disk_needed(config, dataset) for dataset, times in counts.items())
    existing = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    if disk > (free := shutil.disk_usage(existing).free):
        raise KpnError(
            f"this grid needs about {size_of(disk)} on disk, and {folder} has {size_of(free)} "
            "free. Make room, use fewer settings or seeds, or choose another ",
            Argument("out"),
            ".",
        )
