"""A run's splits, lists and per-user metrics as CSV files for other programs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kpn_cli._kernels.csr import CSR
from kpn_cli.config.experiment import Config
from kpn_cli.data.arrays import text_array
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.orders import Orders
from kpn_cli.data.writing import Columns, named
from kpn_cli.errors import Argument, KpnError, quoted, suggestion
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.files import file_name
from kpn_cli.metrics.registry import METRICS, chosen_metrics

_OF_VALIDATION = ("validation", "train-without")

Files = Iterator[tuple[str, Columns]]


class Selection(NamedTuple):
    """What to export. An empty field means all, and a method's name takes in its variants."""

    datasets: Sequence[str]
    seeds: Sequence[int]
    methods: Sequence[str]
    ks: Sequence[int]

    def splits(self, folder: RunFolder) -> list[StoredSplit]:
        if not (folder.path / "splits").exists():
            raise KpnError(f"{folder.path} has no splits/. Its `kpn run` command makes them again.")
        for split in (folder.manifest() or {"splits": []})["splits"]:
            key = split["dataset"], split["seed"]
            if _allows(self[:2], key) and (damaged := folder.damage(folder.split(*key))):
                raise KpnError(
                    f"seed {key[1]} of {quoted(key[0])} cannot be exported: {damaged} is missing "
                    "or damaged. Its `kpn run` command makes it again."
                )
        stored = folder.finished_splits()
        config = Config.of((folder.manifest() or {})["config"], stored=True)
        rows = [(*one.key, *setting) for one in stored for setting in one.settings]
        rows = [(*row[:2], config.family(row[2]), row[3]) for row in rows] + rows
        columns = zip(*rows, strict=True)
        for what, wanted, held in zip(
            ("dataset", "seed", "method", "k"), self, columns, strict=True
        ):
            options = [value for value in held if value or what != "k"]
            for value in set(wanted) - set(options):
                hint = suggestion(value, map(str, options)) if options else "Its methods have none."
                raise KpnError(f"{folder.path} has no {what} {quoted(value)}. {hint}")
        return [one for one in stored if _allows(self[:2], one.key)]

    def places(self, config: Config, stored: StoredSplit) -> Iterator[tuple[int, str]]:
        # Some file systems ignore case.
        spellings = Counter(name.lower() for name in {name for name, _ in stored.settings})
        for place, (name, k) in enumerate(stored.settings):
            if any(_allows(self[2:], (spelling, k)) for spelling in (name, config.family(name))):
                stem = file_name(name, hashed=spellings[name.lower()] > 1)
                yield place, f"{stem}-k{k}.csv" if k else f"{stem}.csv"


def _allows(choices: Sequence[Sequence[Any]], values: Sequence[Any]) -> bool:
    return all(not wanted or value in wanted for wanted, value in zip(choices, values, strict=True))


def split_files(config: Config, stored: StoredSplit, selection: Selection) -> Files:
    if selection.methods or selection.ks:
        raise KpnError(
            "a split is the same for every method and k. Leave out ",
            Argument("method"),
            " and ",
            Argument("k"),
            ".",
        )
    splits = {("train", "test"): stored.split()}
    for cut, inner in enumerate(stored.validation(), 1):
        name = "validation" if cut == 1 else f"validation-{cut}"
        splits[f"train-without-{name}", name] = inner
    for names, split in splits.items():
        train, items = split.train, split.item_ids
        parts = {
            names[0]: _order_lines(train, train.orders)
            if train.orders
            else _rows(train.user_ids, items, train.ratings, train.times),
            names[1]: _rows(split.user_ids, items, split.test, split.test_times),
        }
        if split.others:
            parts[f"{names[1]}-shown"] = _rows(split.user_ids, items, split.others.ratings, None)
        yield from ((f"{name}.csv", columns) for name, columns in parts.items())


def _rows(user_ids: list[str], item_ids: list[str], part: CSR, times: Any) -> dict[str, Any]:
    from kpn_cli.data.parsing.times import times_as_text

    users, items = named(part.owners(), user_ids), named(part.columns, item_ids)
    timed = {} if times is None else {"time": times_as_text(times)}
    return {"user": users, "item": items, "rating": part.values} | timed


def _order_lines(train: Interactions, orders: Orders) -> dict[str, Any]:
    """Each rating once for each order that held its item. One without any has the order 0."""
    assert train.times is not None
    ratings, lines, counts = train.ratings, orders.lines, orders.counts(train.ratings)
    rows = np.repeat(np.arange(len(counts)), counts.clip(1))
    times, numbers, is_line = train.times[rows], np.zeros(len(rows), np.int64), counts[rows] > 0
    times[is_line] = orders.times
    numbers[is_line] = lines.per_row(np.maximum, lines.values + 1)[lines.owners()] - lines.values
    starts = np.searchsorted(rows, ratings.starts)
    repeated = CSR(starts, ratings.columns[rows], ratings.values[rows])
    return _rows(train.user_ids, train.catalog.ids, repeated, times) | {"order": numbers}


def list_files(config: Config, stored: StoredSplit, selection: Selection) -> Files:
    split = stored.split()
    user_ids, item_ids = text_array(split.user_ids), text_array(split.item_ids)
    for place, name in selection.places(config, stored):
        lists = stored.lists.read(place)
        users, positions = np.nonzero(lists >= 0)
        items = named(lists[users, positions], item_ids)
        yield (
            f"lists/{name}",
            {"user": named(users, user_ids), "rank": positions + 1, "item": items},
        )


def user_files(config: Config, stored: StoredSplit, selection: Selection) -> Files:
    metrics = [name for name in chosen_metrics(config.metrics) if METRICS[name].per_user]
    if not metrics:
        raise KpnError("this run has no per-user metric, such as ndcg, among its `metrics`.")
    evaluation = Evaluation.of_stored(config, stored)
    user_ids, lengths = text_array(evaluation.split.user_ids), config.list_lengths
    for place, name in selection.places(config, stored):
        users = np.flatnonzero(evaluation.evaluated(evaluation.settings[place][1]))
        columns = {
            "user": named(np.repeat(users, len(lengths)), user_ids),
            "l": np.tile(lengths, len(users)),
        }
        values = evaluation.per_user(place, metrics)
        yield f"users/{name}", columns | {key: values[key][users].ravel() for key in metrics}


EXPORTS = {"splits": split_files, "lists": list_files, "users": user_files}


def exported(what: str, config: Config, stored: StoredSplit, selection: Selection) -> Files:
    """A backtest's windows get a folder each. The validation parts come before them all."""
    for number, window in enumerate(stored.windows(), 1):
        for name, columns in EXPORTS[what](config, window, selection):
            is_of_window = config.split.horizon and not name.startswith(_OF_VALIDATION)
            yield f"window-{number}/{name}" if is_of_window else name, columns
