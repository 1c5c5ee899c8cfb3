"""Refusing, before it starts, a run that cannot fit in memory or on disk."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from kpn_cli.config.experiment import Config, Setting
from kpn_cli.config.methods import Method
from kpn_cli.data.ratings import Dataset
from kpn_cli.data.splits import Split
from kpn_cli.errors import KpnError
from kpn_cli.experiment.agreement import TOP, USERS
from kpn_cli.experiment.listing import stored_length
from kpn_cli.experiment.memory import available_memory
from kpn_cli.experiment.stored import list_type
from kpn_cli.experiment.workers import block_size
from kpn_cli.metrics.registry import chosen_metrics
from kpn_cli.models.neighborhood.passes import plan_passes


def _row_count(config: Config) -> int:
    return len(config.settings) * len(config.list_lengths) * len(chosen_metrics(config.metrics))


def disk_needed(config: Config, dataset: Dataset) -> int:
    """Bytes for one split: its lists, its ratings, and its metrics in three files."""
    ratings, users, items = dataset.ratings.counts().values()
    lists = len(config.settings) * users * stored_length(config, items) * list_type(items).itemsize
    return lists + (8 if dataset.ratings.times is None else 16) * ratings + 120 * _row_count(config)


def _engine_memory(
    methods: Mapping[str, Method], settings: Sequence[Setting], ratings: int, items: int
) -> int:
    """The ratings in their several forms, and every item's neighbours for each item-based pass."""
    passes = [one for one in plan_passes(methods, settings) if one.method.orientation == "item"]
    kept = [min(one.to_choose, one.method.pool or items, items) for one in passes]
    # An item has no more candidates than there are pairs of ratings.
    entries = [min(items * count, ratings**2) for count in kept]
    return 100 * ratings + 28 * sum(entries) + 28 * max(entries, default=0)


def memory_needed(config: Config, dataset: Dataset, jobs: int) -> int:
    """Bytes at the peak, roughly: what all threads share, and the larger of a thread's two jobs."""
    ratings, users, items = dataset.ratings.counts().values()
    settings, length = config.settings, stored_length(config, items)
    shared = _engine_memory(config.methods, settings, ratings, items)
    shared += 4 * len(settings) * USERS * TOP
    listing = 8 * len(settings) * min(block_size(users), users) * length
    listing += 130 * users + (100 + 20 * len(config.k)) * items
    measuring = 10 * users * length + (40 * users + 16 * items) * len(config.list_lengths)
    return shared + jobs * max(listing, measuring)


def check_capacity(config: Config, splits: Sequence[Dataset], folder: Path, jobs: int) -> None:
    """`splits` has the dataset of each split that is still to be computed."""
    counts = Counter(splits)
    memory = max((memory_needed(config, dataset, jobs) for dataset in counts), default=0)
    # The tables are made from the rows of all the splits at once.
    memory += 300 * _row_count(config) * len(splits)
    _check_memory(memory, "this grid", "fewer settings or seeds, shorter lists or fewer --jobs")
    disk = sum(times * disk_needed(config, dataset) for dataset, times in counts.items())
    existing = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    if disk > (free := shutil.disk_usage(existing).free):
        raise KpnError(
            f"this grid needs about {_size(disk)} on disk, and {folder} has {_size(free)} free. "
            "Make room, choose another --out, or use fewer settings or seeds."
        )


def check_serving(split: Split, method: Method, setting: Setting, users: int, length: int) -> None:
    ratings, items = len(split.train.values), len(split.item_ids)
    memory = _engine_memory({setting.method: method}, [setting], ratings, items)
    if method.scope == "fixed":
        # A neighbour is met through a rating, so larger profiles are met more often.
        sizes = split.train.sizes if method.orientation == "user" else split.popularity
        length = min(length, setting.k * int((sizes**2).sum() / ratings + 1))
    _check_memory(memory + 60 * users * length, "this", "a smaller k or l, or fewer users")


def _check_memory(needed: int, what: str, advice: str) -> None:
    if needed > (available := available_memory()):
        raise KpnError(
            f"{what} needs about {_size(needed)} of memory, and {_size(available)} is available. "
            f"Use {advice}."
        )


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
