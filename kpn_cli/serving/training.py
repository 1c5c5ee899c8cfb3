"""From a config's method and a dataset to a model, trained on all the ratings."""

import logging

import numpy as np

from kpn_cli._kernels.csr import CSR, blank_csr, csr_of, pair_keys
from kpn_cli.config.experiment import Config
from kpn_cli.config.load import setting_named
from kpn_cli.config.methods import Setting
from kpn_cli.data.auto_split import check_has_times
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.outliers import note_stray_times
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.ratings import numbers_in
from kpn_cli.data.splits import all_ratings, numbered
from kpn_cli.data.tasks import may_repeat
from kpn_cli.errors import Argument, KpnError, quoted
from kpn_cli.memory import check_memory
from kpn_cli.models import heavy_users
from kpn_cli.models.fitting import memory_needed
from kpn_cli.models.learned import Learned
from kpn_cli.serving.arguments import checked_count
from kpn_cli.serving.model import FittedModel
from kpn_cli.serving.model_file import SavedModel, latest_of
from kpn_cli.serving.similar import still_selling
from kpn_cli.workers import Threads

log = logging.getLogger(__name__)


def setting_to_fit(config: Config, name: str | None, k: int | None) -> Setting:
    """Refuses what it can before any ratings are read."""
    if name is None:
        raise KpnError("give ", Argument("method"), f": one of {', '.join(config.families)}.")
    setting = setting_named(config, name, 0 if k is None else checked_count("k", k))
    if setting.parameters.algorithm == "lists":
        raise KpnError(f"{quoted(name)} only scores another tool's lists, and cannot recommend.")
    if setting.parameters.reads_orders and not may_repeat(config.task):
        problem = f"{quoted(name)} lists what a user has had, so it needs "
        raise KpnError(problem, Argument("task", "next"), ".")
    if len(config.datasets) > 1:
        names = ", ".join(spec.name for spec in config.datasets)
        problem = "a model is trained on one dataset. Choose with "
        raise KpnError(problem, Argument("dataset"), f" from: {names}.")
    if not setting.k and setting.parameters.uses_k:
        if len(ks := setting.parameters.k or config.k) != 1:
            raise KpnError(f"{quoted(name)} needs ", Argument("k"), ", its number of neighbours.")
        return setting._replace(k=ks[0])
    if setting.k and not setting.parameters.uses_k:
        log.warning(f"{name} has no neighbours, so k changes nothing.")
    return setting


def trained(config: Config, dataset: Dataset, setting: Setting, threads: Threads) -> FittedModel:
    spec = config.datasets[0]
    ratings = all_ratings(dataset)
    if may_repeat(config.task):
        check_has_times(dataset.name, ratings, "`task: next`")
    train = numbered(ratings, None, config.seeds[0], dataset.item_names, config.task).train
    heavy_users.check_training(train, setting)
    check_memory(
        memory_needed([setting], train.counts), setting.method, "a smaller k, or less data"
    )
    note_stray_times(dataset.name, dataset.ratings, [setting.parameters])
    keys = spec.model_dump(
        mode="json", exclude_defaults=True, exclude={"path", "train", "test", "items"}
    )
    is_unrated = not (spec.events or spec.decimal or spec.columns.given().get("rating"))
    if spec.repeats == "sum" and is_unrated and (dataset.ratings.values == 1).all():
        # Histories without ratings are then to be counted too, and not taken as baskets.
        keys["repeats"] = "count"
    others, dropped = _dropped(dataset, train)
    logs = (
        (numbers_in(train.catalog.ids, rows.item_ids)[rows.items], rows.values, rows.times)
        for rows in filter(None, (dataset.rows, dataset.guests, dataset.test, dataset.test_guests))
    )
    contents = SavedModel(
        setting,
        train,
        others,
        dropped,
        keys,
        dataset.integer_ids,
        Learned(),
        config.task,
        latest_of(ratings.times),
        still_selling(train, setting.parameters.half_life, logs),
    )
    return FittedModel(contents, threads)


def _dropped(dataset: Dataset, train: Interactions) -> tuple[list[str], CSR]:
    """The users whom the training part lacks, and everyone's items that were not trained on."""
    parts = [part for part in (dataset.rows, dataset.test) if part]
    if sum(part.counts()["ratings"] for part in parts) == len(train.ratings.values):
        return [], blank_csr(np.zeros(len(train), np.int64))
    others = sorted({user for part in parts for user in part.user_ids} - set(train.user_ids))
    keys = []
    for part in parts:
        users = numbers_in([*train.user_ids, *others], part.user_ids)[part.users]
        items = numbers_in(train.catalog.ids, part.item_ids)[part.items]
        keys.append(pair_keys(users, items)[items >= 0])
    pairs = np.setdiff1d(
        np.concatenate(keys), pair_keys(train.ratings.owners(), train.ratings.columns)
    )
    return others, csr_of(
        pairs >> 32, pairs & 0xFFFFFFFF, np.zeros(len(pairs)), len(train) + len(others)
    )
