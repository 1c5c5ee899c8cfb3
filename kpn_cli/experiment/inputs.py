"""A config's datasets, checked and read before any work starts."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.experiment import Config
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.known import KNOWN
from kpn_cli.data.load import check_files, load_dataset
from kpn_cli.data.ratings import Dataset
from kpn_cli.data.reading.archives import check_file
from kpn_cli.data.splits import resolved_split
from kpn_cli.errors import KpnError, quoted, suggestion
from kpn_cli.experiment.manifest import lists_files
from kpn_cli.metrics.registry import METRICS

log = logging.getLogger(__name__)


class Inputs(NamedTuple):
    """A checked config with its datasets read. `unavailable` says why any could not be had."""

    config: Config
    datasets: list[Dataset]
    unavailable: Sequence[str] = ()


def read_inputs(config: Config, data_dir: Path, download: bool = True) -> Inputs:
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
            datasets.append(with_notes_logged(load_dataset(spec, data_dir)))
        except KpnError as error:
            if not spec.is_known:
                raise
            unavailable.append(str(error))
    if unavailable and not datasets:
        raise KpnError("\n".join(unavailable))
    return Inputs(config, datasets, unavailable)


def weighs_age(asked: SplitSpec, resolved: SplitSpec) -> bool:
    """Under `kind: auto`, a half-life is tried only where the test lies wholly in the future."""
    return asked.kind != "auto" or (resolved.kind, resolved.by) == ("temporal", "global")


def for_run(inputs: Inputs) -> Inputs:
    """Says how `kind: auto` splits each dataset, and leaves out the half-lives that none can
    use.
    """
    config, is_used = inputs.config, False
    for dataset in inputs.datasets:
        spec, explanation = resolved_split(dataset, config.split)
        if explanation:
            log.info(f"{dataset.name}: {explanation}")
        is_used |= weighs_age(config.split, spec)
    aged = {config.family(name) for name, method in config.methods.items() if method.half_life}
    if not aged or is_used or not inputs.datasets:
        return inputs
    kept = {
        name.replace(":half_life=null", ""): m
        for name, m in config.methods.items()
        if not m.half_life
    }
    if lost := sorted(aged - {m.variant_of for m in kept.values()}):
        raise KpnError(
            f"{lost[0]} needs a split at one moment for its `half_life`. Add null to its values, "
            "or choose the split's `kind`."
        )
    baseline = next(
        n for n, m in kept.items() if (m.variant_of or n) == config.family(config.baseline)
    )
    return inputs._replace(config=config.model_copy(update={"methods": kept, "baseline": baseline}))


def check_config(config: Config) -> None:
    """What the config cannot check by itself: that its metrics and its files of lists exist."""
    tuned = [config.tune.metric] if config.tune else []
    for key, names in (("metrics", config.metrics or ()), ("tune.metric", tuned)):
        for name in names:
            if name not in METRICS:
                raise KpnError(f"{key}: {quoted(name)} is no metric. {suggestion(name, METRICS)}")
    if tuned == ["overlap"]:
        raise KpnError("tune.metric: 'overlap' compares two methods, so it cannot tune one.")
    for file in lists_files(config).values():
        check_file(file)


def with_notes_logged(dataset: Dataset) -> Dataset:
    # Warnings, so that a notebook shows what was dropped without setting up logging.
    for note in dataset.notes:
        log.warning(f"{dataset.name}: {note}")
    return dataset


def _needs_download(spec: DatasetSpec, data_dir: Path) -> bool:
    return spec.is_known and spec.name in KNOWN and not KNOWN[spec.name].path(data_dir).exists()
