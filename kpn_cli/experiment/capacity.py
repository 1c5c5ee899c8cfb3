"""Refusing, before it starts, a run that cannot fit in memory or on disk."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import psutil

from kpn_cli.config.experiment import Config
from kpn_cli.data.ratings import Dataset
from kpn_cli.errors import KpnError
from kpn_cli.experiment.agreement import TOP, USERS
from kpn_cli.experiment.listing import stored_length
from kpn_cli.experiment.stored import list_type
from kpn_cli.experiment.workers import block_size
from kpn_cli.metrics.registry import chosen_metrics


def _row_count(config: Config) -> int:
    return len(config.settings) * len(config.list_lengths) * len(chosen_metrics(config.metrics))


def disk_needed(config: Config, dataset: Dataset) -> int:
    """Bytes for one split: its lists, its ratings, and its metrics in three files."""
    ratings, users, items = dataset.ratings.counts().values()
    lists = len(config.settings) * users * stored_length(config, items) * list_type(items).itemsize
    return lists + 8 * ratings + 120 * _row_count(config)


def memory_needed(config: Config, dataset: Dataset, jobs: int) -> int:
    """Bytes at the peak, roughly: what all threads share, and the larger of a thread's two jobs."""
    ratings, users, items = dataset.ratings.counts().values()
    settings, length = config.settings, stored_length(config, items)
    item_based = [k for name, k in settings if config.methods[name].orientation == "item"]
    shared = 100 * ratings + 4 * len(settings) * USERS * TOP
    shared += 40 * items * min(max(item_based, default=0), items)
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
    if memory > (available := psutil.virtual_memory().available):
        raise KpnError(
            f"this grid needs about {_size(memory)} of memory, and {_size(available)} is "
            "available. Use fewer settings or seeds, shorter lists or fewer --jobs."
        )
    disk = sum(times * disk_needed(config, dataset) for dataset, times in counts.items())
    existing = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    if disk > (free := shutil.disk_usage(existing).free):
        raise KpnError(
            f"this grid needs about {_size(disk)} on disk, and {folder} has {_size(free)} free. "
            "Make room, choose another --out, or use fewer settings or seeds."
        )


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
