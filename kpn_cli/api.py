"""kpn from Python. `kpn run` and `kpn recommend` call the same code, and add only printing."""

import contextlib
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pyarrow
import pyarrow.csv

from kpn_cli.config.base import Task
from kpn_cli.config.datasets import DATAFRAME, DatasetSpec
from kpn_cli.config.distributions import Distribution
from kpn_cli.config.load import ConfigSource, load_config
from kpn_cli.config.methods import Method as Parameters
from kpn_cli.errors import Argument, KpnError, all_of, quoted
from kpn_cli.experiment.cluster import Scheduler
from kpn_cli.experiment.commands import Typed, add_commands
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.inputs import Inputs, check_config, for_run, read_inputs, with_notes_logged
from kpn_cli.experiment.refitting import is_run, located, refit
from kpn_cli.experiment.runner import run_experiment
from kpn_cli.experiment.tables import write_tables
from kpn_cli.files import expanded
from kpn_cli.metrics.registry import Metric
from kpn_cli.models.interface import Model
from kpn_cli.models.scoring import ScoringModel
from kpn_cli.paper.appendix import write_appendix
from kpn_cli.paper.measures import STUDY
from kpn_cli.plugins import load_installed, register
from kpn_cli.ranking.top_n import Lists
from kpn_cli.report.run import Run, load_run
from kpn_cli.serving import model_file
from kpn_cli.serving.arguments import check_request, listed, user_ids
from kpn_cli.serving.model import FittedModel
from kpn_cli.serving.training import setting_to_fit, trained
from kpn_cli.workers import Threads

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "Distribution",
    "FittedModel",
    "KpnError",
    "Lists",
    "Metric",
    "Model",
    "Parameters",
    "ScoringModel",
    "fit",
    "load",
    "recommend",
    "register",
    "run",
]


def run(
    config: ConfigSource,
    ratings: "pd.DataFrame | None" = None,
    *,
    test: "pd.DataFrame | None" = None,
    dataset: Mapping[str, Any] | None = None,
    seeds: Iterable[int] = (),
    task: Task | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    data_dir: str | Path = "data",
) -> "pd.DataFrame":
    """Runs a config, and returns the rows of metrics.csv.

    `config` is a built-in's name, a YAML file, or a mapping with the same keys. `ratings` replaces
    its datasets, and is the training part if `test` is given. `dataset` holds further keys for
    them, such as `name` and `columns`. With `out`, the run's folder is kept there.
    """
    if overwrite and not out:
        raise KpnError("`overwrite` replaces the run in `out`, so give that too.")
    threads = use_cores(jobs)
    cluster = None if scheduler is None else Scheduler(scheduler)
    inputs = for_run(
        _inputs(config, ratings, test, dataset, listed("seeds", seeds), task, expanded(data_dir))
    )
    with contextlib.ExitStack() as stack:
        folder = expanded(out or stack.enter_context(tempfile.TemporaryDirectory()))
        # Without `out`, the other datasets' results would be lost with the error.
        if out or not inputs.unavailable:
            run_in_folder(inputs, folder, threads, cluster, overwrite)
        if inputs.unavailable:
            raise all_of(inputs.unavailable)
        types = {"dataset": "string", "method": "string", "value": "float64"}
        options = pyarrow.csv.ConvertOptions(column_types=types)
        return pyarrow.csv.read_csv(folder / "metrics.csv", convert_options=options).to_pandas()


def recommend(
    config: ConfigSource,
    ratings: "pd.DataFrame | None" = None,
    *,
    method: str | None = None,
    k: int | None = None,
    pick: Literal["accurate", "diverse"] | None = None,
    task: Task | None = None,
    l: int,
    users: Iterable[Any] | None = None,
    exclude: "Iterable[Any] | pd.DataFrame | str | Path | None" = None,
    only: "Iterable[Any] | str | Path | None" = None,
    bought_before: bool = False,
    fallback: Literal["popular"] | None = None,
    explain: bool = False,
    dataset: Mapping[str, Any] | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    data_dir: str | Path = "data",
) -> "pd.DataFrame":
    """Trains one method on all the ratings, and returns `user, rank, item, score`.

    It is `fit`, and then the model's `recommend`.
    """
    # Checked before the fit, which may take long.
    check_request(l, fallback)
    users = user_ids(users)
    model = fit(
        config,
        ratings,
        method=method,
        k=k,
        pick=pick,
        task=task,
        dataset=dataset,
        seed=seed,
        jobs=jobs,
        data_dir=data_dir,
    )
    return model.recommend(
        users,
        l,
        exclude=exclude,
        only=only,
        bought_before=bought_before,
        fallback=fallback,
        explain=explain,
    )


def fit(
    config: ConfigSource,
    ratings: "pd.DataFrame | None" = None,
    *,
    method: str | None = None,
    k: int | None = None,
    pick: Literal["accurate", "diverse"] | None = None,
    task: Task | None = None,
    dataset: Mapping[str, Any] | str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    data_dir: str | Path = "data",
) -> FittedModel:
    """Trains one method on all the ratings. `method` may give values, as in EASE:l2=300.

    `config` may be a run's folder, whose `pick` is then trained; `dataset` names one of several.
    """
    load_installed()
    threads, seeds, keys, name = use_cores(jobs), [] if seed is None else [seed], dataset, None
    if isinstance(dataset, str) and is_run(config):
        keys, name = None, dataset
    source, method, place = to_fit(config, method, k, pick, task, name, seed, ratings is not None)
    folder = place if place and data_dir == "data" else expanded(data_dir)
    loaded, (data, *_), _ = _inputs(
        source, ratings, None, keys, seeds, task, folder, to_run=False, find_names=is_run(config)
    )
    if ratings is None:
        # A file's ids are text, whatever type its columns have.
        data = replace(data, integer_ids=frozenset())
    return trained(loaded, data, setting_to_fit(loaded, method, k), threads)


def to_fit(
    source: ConfigSource,
    method: str | None,
    k: int | None,
    pick: str | None,
    task: str | None,
    dataset: str | None,
    seed: int | None,
    has_data: bool,
) -> tuple[ConfigSource, str | None, Path | None]:
    """A config, its method and any folder of known datasets: as given, or those of a run's pick."""
    if not is_run(source):
        if pick is not None:
            raise KpnError(Argument("pick"), " needs a run's folder, and not a config.")
        return source, method, None
    for name, value in (("method", method), ("k", k), ("task", task)):
        if value is not None:
            raise KpnError(
                "a run's pick has its own setting and task. Leave out ", Argument(name), "."
            )
    return refit(expanded(str(source)), pick, dataset, seed, has_data)


def load(path: str | Path, jobs: int | None = None) -> FittedModel:
    """A model that `kpn fit` or `FittedModel.save` wrote."""
    load_installed()
    threads = use_cores(jobs)
    return model_file.load(expanded(path), lambda contents: FittedModel(contents, threads))


def use_cores(jobs: int | None) -> Threads:
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise KpnError(f"jobs must be a whole number from 1, or None for all, not {quoted(jobs)}.")
    threads = Threads(jobs)
    pyarrow.set_cpu_count(threads.jobs)
    return threads


def run_in_folder(
    inputs: Inputs,
    path: Path,
    threads: Threads,
    scheduler: Scheduler | None = None,
    overwrite: bool = False,
    typed: Mapping[str, Typed] | None = None,
) -> Run:
    folder = RunFolder(path)
    folder.refuse_if_foreign()
    with folder.locked():
        run_experiment(inputs, folder, threads, scheduler, overwrite, STUDY)
        specs, commands = {spec.name: spec for spec in inputs.config.datasets}, {}
        for one in inputs.datasets:
            given = typed[one.name] if typed else Typed([], [])
            commands[one.name] = given._replace(dataset=located(specs[one.name], one, path))
        add_commands(folder, commands)
        finished = load_run(folder)
        write_tables(finished.record)
        write_appendix(finished)
    return finished


def _inputs(
    source: ConfigSource,
    ratings: "pd.DataFrame | None",
    test: "pd.DataFrame | None",
    keys: Any,
    seeds: list[int],
    task: str | None,
    data_dir: Path,
    to_run: bool = True,
    find_names: bool = True,
) -> Inputs:
    from kpn_cli.data.load import dataset_from_frame, refuse_files

    load_installed()
    if ratings is None:
        if test is not None or keys:
            raise KpnError("`test` and `dataset` describe `ratings`, so give that too.")
        return read_inputs(
            load_config(source, (), seeds, to_run, task), data_dir, find_names=find_names
        )
    if not isinstance(keys, Mapping | None):
        raise KpnError(f"dataset must hold keys, such as {{'name': 'shop'}}, not {quoted(keys)}.")
    refuse_files(keys or ())
    parts = dict.fromkeys(("path",) if test is None else ("train", "test"), DATAFRAME)
    spec = DatasetSpec.checked({"name": "ratings"} | dict(keys or {}) | parts)
    config = load_config(source, [spec], seeds, to_run, task)
    check_config(config)
    keys = config.datasets[0].model_dump(exclude={*parts}, exclude_unset=True)
    return Inputs(config, [with_notes_logged(dataset_from_frame(ratings, keys, test, find_names))])
