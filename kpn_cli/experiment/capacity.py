"""Refusing, before it starts, a run that cannot fit in memory or on disk, or would drag on."""

import functools
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting, model_class
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.ratings import Dataset
from kpn_cli.errors import KpnError
from kpn_cli.experiment import heavy_users
from kpn_cli.experiment.agreement import TOP, USERS
from kpn_cli.experiment.listing import groups_of, stored_length
from kpn_cli.experiment.memory import available_memory
from kpn_cli.experiment.stored import list_type
from kpn_cli.metrics.registry import chosen_metrics
from kpn_cli.workers import block_size


def _tested(config: Config) -> int:
    return 2 * len(config.families) + 1 if config.picks else len(config.settings)


def _row_count(config: Config) -> int:
    return _tested(config) * len(config.list_lengths) * len(chosen_metrics(config.metrics))


def disk_needed(config: Config, dataset: Dataset) -> int:
    """Bytes for one split: its lists, its ratings, and its metrics in three files."""
    ratings, users, items = dataset.ratings.counts().values()
    tried = len(config.settings) * goal.l if (goal := config.tune or config.choose) else 0
    lists = (
        max(tried, _tested(config) * stored_length(config, items))
        * users
        * list_type(items).itemsize
    )
    return lists + (8 if dataset.ratings.times is None else 16) * ratings + 120 * _row_count(config)


def _model_memory(settings: Sequence[Setting], counts: Mapping[str, int]) -> int:
    """The ratings in their several forms, and each algorithm's largest group of settings."""
    most: dict[str, int] = {}
    for group in groups_of(settings, counts["users"]):
        name, _, method = group.settings[0]
        needed = model_class(method.algorithm).memory(counts, group.settings)
        if len(group.settings) == 1 or not method.uses_k:
            _check_memory(needed, name, "fewer users or items: see `min_item_ratings`")
        needed += 12 * len({base for base, *_ in group.balanced}) * group.depth * counts["users"]
        most[method.algorithm] = max(needed, most.get(method.algorithm, 0))
    return 100 * counts["ratings"] + sum(most.values())


def within_limit(config: Config, counts: Mapping[str, int]) -> tuple[list[Setting], list[str]]:
    """The settings that fit `memory_limit`, and a sentence on each method that has others."""
    if config.memory_limit is None:
        return config.settings, []
    limit = min(int(config.memory_limit * 1e9), available_memory())
    needed = functools.cache(
        lambda k, method: model_class(method.algorithm).memory(counts, [Setting("", k, method)])
    )
    kept: list[Setting] = []
    too_large: dict[str, list[int]] = {}
    for one in config.settings:
        if (size := needed(one.k, one.parameters.scoring)) <= limit:
            kept.append(one)
        else:
            too_large.setdefault(config.family(one.method), []).append(size)
    left = {config.family(one.method) for one in kept}
    notes = [
        f"{name} is {'partly ' * (name in left)}left out as too large for this data: it needs "
        f"{_size(max(sizes))}, and `memory_limit` allows {_size(limit)}."
        for name, sizes in too_large.items()
    ]
    if (baseline := config.family(config.baseline)) not in left:
        raise KpnError(f"the baseline {notes[list(too_large).index(baseline)]}")
    return kept, notes


def memory_needed(config: Config, dataset: Dataset, jobs: int) -> int:
    """Bytes at the peak, roughly: what all threads share, and the larger of a thread's two jobs."""
    counts = dataset.ratings.counts()
    settings = within_limit(config, counts)[0]
    users, items = counts["users"], counts["items"]
    length, compared = (
        stored_length(config, items),
        len(settings) * len(config.families) // len(config.methods),
    )
    shared = _model_memory(settings, counts) + 4 * compared * USERS * TOP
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
    _check_memory(memory, "this grid", "fewer settings or seeds, shorter lists or fewer --jobs")
    disk = sum(times * disk_needed(config, dataset) for dataset, times in counts.items())
    existing = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    if disk > (free := shutil.disk_usage(existing).free):
        raise KpnError(
            f"this grid needs about {_size(disk)} on disk, and {folder} has {_size(free)} free. "
            "Make room, choose another --out, or use fewer settings or seeds."
        )


def check_fit(train: Interactions, setting: Setting) -> None:
    heavy_users.check_training(train, setting)
    counts = {
        "ratings": len(train.ratings.values),
        "users": len(train),
        "items": len(train.catalog),
    }
    _check_memory(_model_memory([setting], counts), setting.method, "a smaller k, or less data")


def check_lists(train: Interactions, setting: Setting, users: int, length: int) -> None:
    if users * length < 10**6:
        return
    if setting.parameters.scope == "fixed":
        # A neighbour is met through a rating, so larger profiles are met more often.
        squares = max((train.ratings.sizes**2).sum(), (train.catalog.popularity**2).sum())
        length = min(length, setting.k * int(squares / len(train.ratings.values) + 1))
    _check_memory(60 * users * length, "this", "a smaller l, or fewer users")


def _check_memory(needed: int, what: str, advice: str) -> None:
    if needed > (available := available_memory()):
        raise KpnError(
            f"{what} needs about {_size(needed)} of memory, and {_size(available)} is available. "
            f"Use {advice}."
        )


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
