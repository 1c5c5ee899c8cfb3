"""kpn from Python. The commands call these functions, and add only parsing and printing."""

import contextlib
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.experiment import Config, Setting
from kpn_cli.config.load import ConfigSource, load_config
from kpn_cli.data.list_files import Exclusions, read_exclusions
from kpn_cli.data.load import check_files, load_dataset
from kpn_cli.data.ratings import Dataset
from kpn_cli.data.rows import positions_in
from kpn_cli.errors import KpnError, quoted, suggestion
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.recommending import Request, recommendations
from kpn_cli.experiment.runner import Plan, check_metrics, plan_run, run_experiment
from kpn_cli.experiment.workers import Threads, workers_at
from kpn_cli.report.run import Run, load_run
from kpn_cli.report.tables import write_tables

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["KpnError", "recommend", "run"]

log = logging.getLogger(__name__)


class Inputs(NamedTuple):
    """A checked config with its datasets read. `unavailable` says why any could not be had."""

    config: Config
    datasets: list[Dataset]
    unavailable: Sequence[str] = ()


def run(
    config: ConfigSource,
    ratings: "pd.DataFrame | None" = None,
    *,
    test: "pd.DataFrame | None" = None,
    dataset: Mapping[str, Any] | None = None,
    seeds: Sequence[int] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    data_dir: str | Path = "data",
) -> "pd.DataFrame":
    """Runs a config, and returns the rows of metrics.csv.

    `config` is a built-in's name, a YAML file, or a mapping with the same keys. `ratings` replaces
    its datasets, and is the training part if `test` is given. `dataset` holds further keys for
    them, such as `name` and `columns`. With `out`, the run's folder is kept there.
    """
    import pandas as pd

    threads = use_cores(jobs)
    inputs = _inputs(config, ratings, test, dataset, seeds, Path(data_dir))
    with contextlib.ExitStack() as stack:
        folder = Path(out or stack.enter_context(tempfile.TemporaryDirectory()))
        run_in_folder(inputs, folder, threads, overwrite=overwrite)
        if inputs.unavailable:
            raise KpnError("\n".join(inputs.unavailable))
        return pd.read_csv(
            folder / "metrics.csv",
            dtype={"dataset": str, "method": str, "value": float},
            keep_default_na=False,
            na_values={"value": [""]},
            float_precision="round_trip",
        )


def recommend(
    config: ConfigSource,
    ratings: "pd.DataFrame | None" = None,
    *,
    method: str,
    k: int,
    l: int,
    users: Sequence[Any] | None = None,
    exclude: Sequence[Any] | Path | None = None,
    fallback: Literal["popular"] | None = None,
    dataset: Mapping[str, Any] | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    data_dir: str | Path = "data",
) -> "pd.DataFrame":
    """Trains one method on all the ratings, and returns `user, rank, item, score`, with text ids.

    `exclude` holds items that nobody should get, or is the path of a file as `--exclude` takes.
    `fallback` fills short lists, serves unknown users, and adds a `source` column.
    """
    threads = use_cores(jobs)
    seeds = () if seed is None else (seed,)
    inputs = _inputs(config, ratings, None, dataset, seeds, Path(data_dir))
    columns = recommend_columns(inputs, Setting(method, k), l, users, exclude, fallback, threads)
    frame = pyarrow.table(columns).to_pandas()
    return frame.astype(dict.fromkeys(frame.columns.difference(["rank", "score"]), str))


def use_cores(jobs: int | None) -> Threads:
    if jobs is not None and jobs < 1:
        raise KpnError(f"jobs must be at least 1, not {jobs}.")
    threads = Threads(jobs)
    pyarrow.set_cpu_count(threads.jobs)
    return threads


def _inputs(
    source: ConfigSource,
    ratings: "pd.DataFrame | None",
    test: "pd.DataFrame | None",
    keys: Mapping[str, Any] | None,
    seeds: Sequence[int],
    data_dir: Path,
) -> Inputs:
    from kpn_cli.data.frames import dataset_from_frame

    if ratings is None:
        if test is not None or keys:
            raise KpnError("`test` and `dataset` describe `ratings`, so give that too.")
        return read_inputs(load_config(source, (), seeds), data_dir)
    dataset = dataset_from_frame(ratings, keys, test)
    parts = dict.fromkeys(("path",) if test is None else ("train", "test"), "DataFrame")
    config = load_config(source, [DatasetSpec.checked({"name": dataset.name} | parts)], seeds)
    check_metrics(config)
    _log_notes(dataset)
    return Inputs(config, [dataset])


def read_inputs(config: Config, data_dir: Path) -> Inputs:
    """Checks and reads everything before any work starts. Only a known dataset may be missing."""
    check_metrics(config)
    for spec in config.datasets:
        check_files(spec)
    datasets, unavailable = [], []
    for spec in sorted(config.datasets, key=lambda spec: spec.is_known):
        try:
            datasets.append(load_dataset(spec, data_dir))
        except KpnError as error:
            if not spec.is_known:
                raise
            unavailable.append(str(error))
        else:
            _log_notes(datasets[-1])
    if not datasets:
        raise KpnError("\n".join(unavailable))
    return Inputs(config, datasets, unavailable)


def _log_notes(dataset: Dataset) -> None:
    for note in dataset.notes:
        log.info(f"{dataset.name}: {note}")


def dry_run(config: Config, folder: Path, data_dir: Path, overwrite: bool) -> Plan:
    """Downloads nothing and writes nothing. It reads the users' own files, to check them."""
    check_metrics(config)
    own = [load_dataset(spec, data_dir) for spec in config.datasets if not spec.is_known]
    return plan_run(config, own, RunFolder(folder), overwrite)


def run_in_folder(
    inputs: Inputs,
    path: Path,
    threads: Threads,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Run:
    folder = RunFolder(path)
    with folder.locked(), workers_at(scheduler, threads) as workers:
        run_experiment(inputs.config, inputs.datasets, folder, threads, workers, overwrite)
        finished = load_run(path)
        write_tables(finished)
    return finished


def recommend_columns(
    inputs: Inputs,
    setting: Setting,
    l: int,
    users: Sequence[Any] | None,
    exclude: Sequence[Any] | Path | None,
    fallback: str | None,
    threads: Threads,
) -> dict[str, Any]:
    from kpn_cli.experiment.exports import named

    method = inputs.config.methods[check_recommend(inputs.config, setting, l, fallback)]
    if isinstance(users, str) or (users is not None and not len(users)):
        raise KpnError(f"users must be a list of one or more ids, not {quoted(users)}.")
    if isinstance(exclude, str | Path):
        excluded = read_exclusions(Path(exclude))
    else:
        items = [str(item) for item in (() if exclude is None else exclude)]
        excluded = Exclusions([], items, None, np.arange(len(items), dtype=np.int32))
    wanted = None if users is None else [str(user) for user in users]
    request = Request(setting, l, inputs.config.seeds[0], wanted, excluded, fallback is not None)
    user_ids, item_ids, lists, own = recommendations(inputs.datasets[0], method, request, threads)
    positions = positions_in(lists.sizes)
    columns = {
        "user": named(lists.owners(), user_ids),
        "rank": positions + 1,
        "item": named(lists.columns, item_ids),
        "score": lists.values,
    }
    if fallback:
        filled = (positions >= own[lists.owners()]) | (setting.method == fallback)
        columns["source"] = named(filled.astype(np.int32), [setting.method, fallback])
    return columns


def check_recommend(config: Config, setting: Setting, l: int, fallback: str | None) -> str:
    """What can be refused before any ratings are read. Returns the method's name."""
    name = setting.method
    if name not in config.methods:
        raise KpnError(
            f"the config has no method {quoted(name)}. {suggestion(name, config.methods)}"
        )
    if config.methods[name].lists:
        raise KpnError(f"{quoted(name)} only scores another tool's lists, and cannot recommend.")
    if len(config.datasets) > 1:
        names = ", ".join(spec.name for spec in config.datasets)
        raise KpnError(f"recommend trains on one dataset. Choose with --dataset from: {names}.")
    for key, value in (("k", setting.k), ("l", l)):
        if not isinstance(value, int | np.integer) or not 1 <= value <= 10**9:
            raise KpnError(f"{key} must be a whole number from 1 to 10^9, not {quoted(value)}.")
    if fallback not in (None, "popular"):
        raise KpnError(f"the only fallback is 'popular', not {quoted(fallback)}.")
    return name
