"""How `kpn fit` and `kpn recommend` train a config's method, or a run's pick."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from kpn_cli.cli import options
from kpn_cli.errors import KpnError

if TYPE_CHECKING:
    from kpn_cli.serving.model import FittedModel

_OPTIONS = (
    click.option("--method", help="One of the config's methods, as in k-NN or EASE:l2=300."),
    click.option("--k", type=int, help="The number of neighbours, for a method that has them."),
    click.option(
        "--pick",
        type=click.Choice(["accurate", "diverse"]),
        help="Given a run's folder, which of its picks.  [default: diverse]",
    ),
    options.task,
    click.option(
        "--data",
        type=options.DATA,
        multiple=True,
        help="Train on this file or folder, not the config's dataset. Several count as one.",
    ),
    options.read,
    click.option("--dataset", help="The dataset to train on, if the config has several."),
    click.option("--seed", type=int, help="For ties and draws.  [default: the config's first]"),
    options.data_dir,
)


def options_to_train(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def trained(
    config_name: str,
    jobs: int | None,
    out: Path | None,
    inputs: Sequence[Path | None],
    method: str | None,
    k: int | None,
    pick: str | None,
    task: str | None,
    data: tuple[Path, ...],
    read: tuple[str, ...],
    dataset: str | None,
    seed: int | None,
    data_dir: Path,
) -> "FittedModel":
    """`out` must be none of the config's files, and none of the other `inputs`."""
    from kpn_cli.api import to_fit, use_cores
    from kpn_cli.experiment.folder import RunFolder
    from kpn_cli.experiment.inputs import read_inputs
    from kpn_cli.serving import training

    source, method, place = to_fit(config_name, method, k, pick, task, dataset, seed, bool(data))
    if (
        place
        and click.get_current_context().get_parameter_source("data_dir") is ParameterSource.DEFAULT
    ):
        data_dir = place
    names = [dataset] if dataset is not None and source == config_name else []
    config = options.config_from(
        source, names, data, read, [] if seed is None else [seed], task, to_fit=True
    )
    if method is None:
        raise click.UsageError(f"Missing option '--method': one of {', '.join(config.families)}.")
    setting, threads = training.setting_to_fit(config, method, k), use_cores(jobs)
    (ratings,) = read_inputs(config, data_dir, find_names=source != config_name).datasets
    refuse_to_replace(out, [Path(config_name), *inputs, *ratings.files])
    if out and source != config_name and RunFolder(Path(config_name)).owns(out):
        raise KpnError(f"--out would replace a part of the run {config_name}. Choose another file.")
    return training.trained(config, ratings, setting, threads)


def refuse_to_replace(out: Path | None, inputs: Sequence[Path | None]) -> None:
    for source in inputs:
        if out and source and source.is_file() and out.exists() and out.samefile(source):
            raise KpnError(f"--out would replace the input {source}. Choose another file.")
