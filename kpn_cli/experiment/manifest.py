"""manifest.json: what a run's folder holds, and whether another run may add to it."""

import hashlib
import json
import platform
import sys
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kpn_cli import __version__, plugins
from kpn_cli.config.experiment import Config
from kpn_cli.config.grid import GridError
from kpn_cli.config.methods import BUILT_IN
from kpn_cli.config.splits import UNUSED_SPLIT_KEYS
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.errors import Argument, KpnError, quoted
from kpn_cli.models.given_lists import file_for

Manifest = dict[str, Any]

# The layout of a run's folder. Every later kpn must open every earlier format.
FORMAT_VERSION = 3
# Rises with any change to a number or a list; a golden test enforces it.
RESULTS_VERSION = 3

_PARTS = {
    "results_version": int,
    "lists_sha256": dict,
    "datasets": dict,
    "splits": list,
    "started": str,
}


def new_manifest(config: Config, datasets: Sequence[Dataset]) -> Manifest:
    resolved = config.as_json()
    # A run's folder gets shared, so it names files without saying where they lie.
    resolved["datasets"] = [spec.without_folders() for spec in config.datasets]
    for name, file in config.files_of_lists.items():
        first = next((at for at, part in enumerate(file.parts) if "{seed}" in part), -1)
        resolved["methods"][name]["lists"] = "/".join(file.parts[first:])
    for name, method in config.methods.items():
        # So that a report can tell, without the plug-in, that k matters.
        if method.algorithm not in BUILT_IN and method.uses_k:
            resolved["methods"][name]["k"] = list(method.k or config.k)
    libraries = {name: sys.modules.get(name) for name in ("numpy", "numba", "pyarrow", "joblib")}
    return {
        "format_version": FORMAT_VERSION,
        "results_version": RESULTS_VERSION,
        "config": resolved,
        "lists_sha256": {key: _sha256(file) for key, file in lists_files(config).items()},
        "plugins": plugins.used_by(config),
        "datasets": {dataset.name: _dataset_entry(dataset, config) for dataset in datasets},
        "splits": [],
        "versions": {"kpn": __version__, "python": platform.python_version()}
        | {name: module.__version__ for name, module in libraries.items() if module},
        "started": now(),
    }


def lists_files(config: Config) -> dict[str, Path]:
    """Other tools' lists: by method, and by seed where each has its own file."""
    files = {}
    for name, path in config.files_of_lists.items():
        for seed in config.split_seeds:
            of_seed = file_for(path, seed)
            files[name if of_seed == path else f"{name}, seed {seed}"] = of_seed
    return files


def metrics_digest(content: bytes) -> str:
    """Git may have changed the line ends of a run that was checked in."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _dataset_entry(dataset: Dataset, config: Config) -> dict[str, Any]:
    by_time = config.split.cuts_by_time or config.split.kind == "auto"
    ages = any(getattr(method, "half_life", None) for method in config.methods.values())
    main, test = dataset.digest(by_time and dataset.ratings.times is not None, ages)
    if config.task != "new":
        main = dataset.digest_of_orders()
    return {
        "source": dataset.source,
        "synthetic": dataset.synthetic,
        **dataset.prepared.counts(),
        "sha256": main,
        "test_sha256": test,
        "notes": list(dataset.notes),
        # A pipe cannot be read twice.
        "files": [{"name": f.name, "sha256": _sha256(f)} for f in dataset.files if f.is_file()],
    }


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(path: Path) -> Manifest:
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
        if version == 1:
            _from_format_1(manifest["config"])
        elif version not in range(2, FORMAT_VERSION + 1):
            raise KpnError(f"{path} has format {quoted(version)}, from a newer kpn. Upgrade kpn.")
        Config.of(manifest["config"], stored=True)
        if not all(isinstance(manifest[key], kind) for key, kind in _PARTS.items()):
            raise TypeError
    except (ValueError, LookupError, TypeError, AttributeError, GridError):
        raise KpnError(
            f"{path} is damaged, or is not from this version of kpn. `kpn run` with ",
            Argument("overwrite"),
            " starts afresh.",
        ) from None
    return manifest


def _from_format_1(config: dict[str, Any]) -> None:
    """It has every key, also where it had no effect: a holdout's `by: user`, for one."""
    split = config["split"]
    for key in UNUSED_SPLIT_KEYS[split["kind"]] | ({"by"} if split["kind"] == "holdout" else set()):
        split.pop(key, None)
    for name, keys in config["methods"].items():
        if keys["select"] in (None, "popular", "random"):
            config["methods"][name] = {key: keys[key] for key in ("select", "lists", "k")}


def with_datasets(manifest: Manifest, names: Collection[str]) -> Manifest:
    """The manifest without the datasets that are not named."""
    entries = [entry for entry in manifest["config"]["datasets"] if entry["name"] in names]
    return manifest | {
        "config": manifest["config"] | {"datasets": entries or manifest["config"]["datasets"]},
        "datasets": {name: one for name, one in manifest["datasets"].items() if name in names},
    }


def merged(old: Manifest, new: Manifest) -> Manifest:
    """The manifest of a folder that held `old`, while `new` is added to it."""
    held = [entry for entry in old["config"]["datasets"] if entry["name"] in old["datasets"]]
    entries = {entry["name"]: entry for entry in (*held, *new["config"]["datasets"])}
    seeds = sorted({*old["config"]["seeds"], *new["config"]["seeds"]})
    config = new["config"] | {"datasets": list(entries.values()), "seeds": seeds}
    kept = {key: old.get(key) for key in ("started", "splits", "metrics_sha256")}
    joined = {key: old[key] | new[key] for key in ("datasets", "lists_sha256")}
    return new | kept | joined | {"config": config}


def differences(old: Manifest, new: Manifest) -> Iterator[str]:
    """Why the results of `new` cannot stand beside those of `old`."""
    if old["results_version"] != new["results_version"]:
        yield (
            f"its results version is {old['results_version']}, "
            f"and this kpn's is {new['results_version']}"
        )
    yield from _changes("", _grid(old), _grid(new))
    for key, digest in new["lists_sha256"].items():
        if (other := old["lists_sha256"].get(key, digest)) != digest:
            yield f"methods.{key}.lists: hash {other[:12]} there, and {digest[:12]} here"
    for name, entry in new["datasets"].items():
        for old_name, old_entry in old["datasets"].items():
            same = all(old_entry[key] == entry[key] for key in ("sha256", "test_sha256"))
            if old_name == name and not same:
                yield f"its dataset {quoted(name)} has other ratings"
            elif old_name != name and old_name.lower() == name.lower():
                yield f"its dataset {quoted(old_name)} is spelt {quoted(name)} here"


def experiment_digest(manifest: Manifest, dataset: str) -> str:
    """Equal for runs that compute the same on that dataset."""
    hashes = [manifest["datasets"][dataset][key] for key in ("sha256", "test_sha256")]
    content = json.dumps([manifest["results_version"], _grid(manifest), hashes])
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _grid(manifest: Manifest) -> dict[str, Any]:
    config = Config.of(manifest["config"], stored=True).as_json()
    grid = {key: config[key] for key in config if key not in ("name", "datasets", "seeds", "model")}
    for method in grid["methods"].values():
        if "lists" in method:
            method["lists"] = "a file for each seed" if "{seed}" in method["lists"] else "one file"
            grid["the dataset of the lists"] = config["datasets"][0]["name"]
    if config["split"]["kind"] == "kfold":
        grid["the seed of the folds"] = config["seeds"][0]
    hashes = {name: entry["sha256"][:12] for name, entry in manifest.get("plugins", {}).items()}
    return {"the methods": list(config["methods"]), "the source of the plug-in": hashes} | grid


def _changes(key: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old:
            yield from _changes(f"{key}.{name}".lstrip("."), old[name], new.get(name))
    elif old != new:
        yield f"{key}: {quoted(old, 200)} there, and {quoted(new, 200)} here"
