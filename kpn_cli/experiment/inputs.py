"""A config's datasets, checked and read before any work starts."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.experiment import Config
from kpn_cli.config.grid import values_in, variant_name
from kpn_cli.config.methods import Method
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.auto_split import check_split, resolved_split
from kpn_cli.data.known import KNOWN
from kpn_cli.data.load import check_files, load_dataset
from kpn_cli.data.opening.archives import check_file
from kpn_cli.data.orders import are_dates
from kpn_cli.data.outliers import note_stray_times
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.errors import Argument, KpnError, Note, all_of, quoted, suggestion
from kpn_cli.experiment.manifest import lists_files
from kpn_cli.metrics.registry import METRICS

log = logging.getLogger(__name__)

SEARCHABLE = ("ndcg", "precision", "recall", "f1", "hit_rate", "mrr", "map")


class Inputs(NamedTuple):
    """A checked config with its datasets read. `unavailable` says why any could not be had."""

    config: Config
    datasets: list[Dataset]
    unavailable: Sequence[KpnError] = ()


def read_inputs(
    config: Config, data_dir: Path, download: bool = True, find_names: bool = True
) -> Inputs:
    """Only a known dataset may be missing. Without `download`, such a one is left out."""
    check_config(config)
    for spec in config.datasets:
        check_files(spec)
    datasets, unavailable = [], []
    # The user's own files come first, so that a mistake in one costs no download.
    for spec in sorted(config.datasets, key=lambda spec: spec.is_known):
        if not download and _needs_download(spec, data_dir):
            continue
        try:
            datasets.append(with_notes_logged(load_dataset(spec, data_dir, find_names)))
        except KpnError as error:
            if not spec.is_known:
                raise
            unavailable.append(error)
    if unavailable and not datasets:
        raise all_of(unavailable)
    return Inputs(config, datasets, unavailable)


def weighs_age(config: Config, resolved: SplitSpec, dataset: Dataset) -> bool:
    """Under `kind: auto`, a half-life is tried only with dates, and a test wholly in the future.

    A task of orders also passes over it where the times only number the orders.
    """
    times = dataset.ratings.times
    has_dates = times is not None and are_dates(times)
    if config.split.kind != "auto":
        return has_dates or config.task == "new"
    return has_dates and (resolved.kind, resolved.by) == ("temporal", "global")


def for_run(inputs: Inputs) -> Inputs:
    """Says how `kind: auto` splits each dataset, and drops the half-lives that none can use."""
    config, unable = inputs.config, []
    for dataset in inputs.datasets:
        check_split(dataset, config.split, config.task)
        spec, explanation = resolved_split(dataset, config.split, config.task)
        if explanation:
            log.info(f"{dataset.name}: {explanation}")
        if not weighs_age(config, spec, dataset):
            unable.append(dataset.name)
        else:
            note_stray_times(dataset.name, dataset.ratings, config.methods.values())
    ageless = {name: method for name, method in config.methods.items() if not method.needs_dates}
    if not unable or len(ageless) == len(config.methods):
        return inputs
    for family, variants in config.families.items():
        if not ageless.keys() & variants:
            raise KpnError(
                f"{family} needs a split at one moment for its `half_life`, and {unable[0]} gets "
                "none. Add null to its values, or choose the split's `kind`."
            )
    if len(unable) == len(inputs.datasets):
        return inputs._replace(config=_with_only(config, ageless))
    if not config.picks:
        raise KpnError(
            f"`half_life` needs a split at one moment, and {unable[0]} gets none. Without `tune` "
            "or `choose`, all datasets have one grid: run it apart, with ",
            Argument("dataset"),
            " and ",
            Argument("out"),
            ".",
        )
    return inputs


def _with_only(config: Config, ageless: dict[str, Method]) -> Config:
    """The config as if it had been typed without `half_life`."""
    names = {}
    for name in config.methods:
        values = dict(values_in(name, config.family(name)))
        if not config.methods[name].reads_orders:
            values.pop("half_life", None)
        names[name] = variant_name(config.family(name), values)
    methods = {
        names[name]: method.model_copy(update={"variant_of": None})
        if names[name] == method.variant_of
        else method
        for name, method in ageless.items()
    }
    return config.model_copy(update={"methods": methods, "baseline": names[config.baseline]})


def check_config(config: Config) -> None:
    """What the config cannot check by itself: that its metrics and its files of lists exist."""
    tuned = [config.tune.metric] if config.tune else []
    for key, names in (("metrics", config.metrics or ()), ("tune.metric", tuned)):
        for name in names:
            if name not in METRICS:
                raise KpnError(f"{key}: {quoted(name)} is no metric. {suggestion(name, METRICS)}")
    if tuned == ["overlap"]:
        raise KpnError("tune.metric: 'overlap' compares two methods, so it cannot tune one.")
    if config.search and tuned and tuned[0] not in SEARCHABLE:
        known = ", ".join(SEARCHABLE)
        raise KpnError(f"`search` compares users' accuracy, so `tune.metric` is one of {known}.")
    for file in lists_files(config).values():
        check_file(file)


def with_notes_logged(dataset: Dataset) -> Dataset:
    # Warnings, so that a notebook shows what was dropped without setting up logging.
    for note in dataset.messages:
        log.warning(Note(f"{dataset.name}: ", note))
    return dataset


def _needs_download(spec: DatasetSpec, data_dir: Path) -> bool:
    parts = KNOWN[spec.name].parts if spec.is_known and spec.name in KNOWN else []
    return not all(part.path(data_dir).exists() for part in parts)
