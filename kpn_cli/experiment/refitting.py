"""A run's pick as a config of its own, to be fitted on the data as it is now."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from kpn_cli import plugins
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.methods import ALGORITHMS, Setting
from kpn_cli.data.load import check_files
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.errors import Argument, KpnError, quoted, suggestion
from kpn_cli.experiment.commands import read_commands
from kpn_cli.experiment.record import DatasetRecord, Record, open_record


class Refit(NamedTuple):
    """`config` has one dataset, and the one `method`. A known dataset lies in `data_dir`."""

    config: dict[str, Any]
    method: str
    data_dir: Path | None


def is_run(source: Any) -> bool:
    """A folder is no config, though it may have the name of a built-in one."""
    return isinstance(source, str | Path) and Path(source, "manifest.json").expanduser().is_file()


def located(spec: DatasetSpec, dataset: Dataset, folder: Path) -> dict[str, Any]:
    """The dataset's keys with paths from the run's folder, so that the two can move together."""
    keys = spec.model_dump(mode="json", exclude_unset=True)
    if spec.is_known and dataset.files:
        keys["data_dir"] = str(dataset.files[0].parents[1])
    return _with_paths(keys, lambda path: os.path.relpath(path, folder.resolve()), spec.is_frame)


def _with_paths(
    keys: dict[str, Any], change: Callable[[str], str], is_frame: bool
) -> dict[str, Any]:
    keys = keys | (
        {"items": _with_paths(keys["items"], change, False)} if keys.get("items") else {}
    )
    for key in () if is_frame else ("path", "train", "test", "data_dir"):
        if paths := keys.get(key):
            keys[key] = change(paths) if isinstance(paths, str) else [*map(change, paths)]
    return keys


def refit(
    path: Path, pick: str | None, name: str | None, seed: int | None, has_data: bool
) -> Refit:
    """If the caller `has_data` of its own, the run's files need not be there."""
    record = open_record(path)
    dataset = _dataset(record, name)
    seed = dataset.seeds[0] if seed is None else seed
    method, k, parameters = _setting(dataset, pick, seed)
    for plugin, source in record.manifest.get("plugins", {}).items():
        is_used = plugin in (parameters.algorithm, getattr(parameters, "select", None))
        if is_used and plugins.sources_of([parameters]).get(plugin) != source["sha256"]:
            problem = (
                f"the run's plug-in {quoted(plugin)} is not loaded, or has changed. Load it with "
            )
            raise KpnError(problem, Argument("plugin"), ".")
    assert parameters.algorithm in ALGORITHMS
    keys = parameters.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, exclude={"variant_of", "k"}
    )
    keys |= {"k": [k]} if parameters.uses_k else {}

    (spec,) = (one for one in record.config.datasets if one.name == dataset.name)
    typed = read_commands(record.folder).get(dataset.name)
    # Without commands.json, only the files' names are known. They are looked for here.
    entry = spec.model_dump(mode="json", exclude_defaults=True) | {"transform": spec.transform}
    if typed and typed.dataset:
        entry = _with_paths(
            typed.dataset, lambda one: os.path.normpath(path.resolve() / one), spec.is_frame
        )
    data_dir = entry.pop("data_dir", None)
    if not has_data:
        _check_in_place(DatasetSpec.checked(entry), path)
    config = {"datasets": [entry], "seeds": [seed], "task": record.config.task}
    return Refit(config | {"methods": {method: keys}}, method, data_dir and Path(data_dir))


def _dataset(record: Record, name: str | None) -> DatasetRecord:
    found = {one.name: one for one in record.datasets}
    if name is None and len(found) > 1:
        problem = f"{record.folder.path} has several datasets. Choose with "
        raise KpnError(problem, Argument("dataset"), f" from: {', '.join(found)}.")
    if name is not None and name not in found:
        raise KpnError(
            f"{record.folder.path} has no dataset {quoted(name)}. {suggestion(name, found)}"
        )
    return found[name or next(iter(found))]


def _setting(dataset: DatasetRecord, pick: str | None, seed: int) -> Setting:
    """`tune` has one pick, which counts as the accurate one."""
    folder = dataset.folder.path
    if seed not in dataset.seeds:
        raise KpnError(
            f"{folder} has no seed {quoted(seed)}. It has: {', '.join(map(str, dataset.seeds))}."
        )
    picks = {
        "accurate" if goal.loss is None else "diverse": trial.setting
        for goal, chosen_on, trial in dataset.picks
        if not goal.among and chosen_on == "validation" and trial.part.seed == seed
    }
    if not picks:
        raise KpnError(
            f"{folder} has no pick that was made on validation. Run it with `choose` or `tune`."
        )
    if pick is not None and pick not in [*picks]:
        raise KpnError(
            Argument("pick"), f" is {' or '.join(picks)} for {folder}, not {quoted(pick)}."
        )
    return picks[pick] if pick else picks.get("diverse", picks["accurate"])


def _check_in_place(spec: DatasetSpec, folder: Path) -> None:
    if spec.is_frame:
        raise KpnError(
            f"{folder} was run on a DataFrame. Give the rows with ", Argument("data"), "."
        )
    try:
        check_files(spec)
    except KpnError as error:
        problem = f"the files that {folder} was run on have moved, or it moved without them: "
        raise KpnError(problem, error, " Give their place with ", Argument("data"), ".") from None
