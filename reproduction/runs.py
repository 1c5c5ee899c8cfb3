"""The configs, and running them. A run that is finished is only read again."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kpn_cli import api
from kpn_cli.config.builtin import builtin_text
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.data.download import read_known
from kpn_cli.data.known import KNOWN
from kpn_cli.report.run import Run, load_run
from reproduction.copies import COPIES, DOWNLOADS

log = logging.getLogger(__name__)

Keys = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
DATASETS = ("MT", "ml-latest-small")
GRIDS, SEARCH = (
    yaml.safe_load(Path(__file__).with_name(name).read_text(encoding="utf-8"))
    for name in ("grids.yaml", "search.yaml")
)


def grid_config(name: str) -> Keys:
    changes = GRIDS["shared"] | GRIDS["runs"][name]
    config = yaml.safe_load(builtin_text(changes.pop("from")))
    config["model"] |= changes.pop("model", {})
    for method in changes.pop("without", []):
        del config["methods"][method]
    if draw := changes.pop("drawn", None):
        for method in config["methods"].values():
            if method["select"] in DISTRIBUTIONS:
                method["draw"] = draw
    datasets = [changes.pop("only")] if "only" in changes else list(DATASETS)
    return config | changes | {"name": name, "datasets": datasets}


def search_config(name: str, seeds: list[int], sampled: Iterable[str]) -> Keys:
    """Each model's k-NN, the `sampled` methods, named "MODEL SAMPLER", and popularity."""
    methods = {
        f"{model} k-NN": keys | SEARCH["nearest"] for model, keys in SEARCH["models"].items()
    }
    for method in sampled:
        model, sampler = method.split()
        methods[method] = SEARCH["models"][model] | SEARCH["samplers"][sampler]
    methods["popular"] = {"select": "popular", "k": [10]}
    own = {"name": name, "datasets": list(DATASETS), "seeds": seeds, "methods": methods}
    return SEARCH["shared"] | own


def choosing_config() -> Keys:
    every = [f"{model} {sampler}" for model in SEARCH["models"] for sampler in SEARCH["samplers"]]
    return search_config("choosing", SEARCH["choosing_seeds"], every)


@dataclass(frozen=True)
class Workshop:
    """Where the runs are made, and where their ratings come from."""

    folder: Path
    data_dir: Path
    files: dict[str, Path]

    def run(self, config: Keys) -> Run:
        log.info("Run %s", config["name"])
        datasets = [{"name": name, "path": self.files.get(name)} for name in config["datasets"]]
        out = self.folder / config["name"]
        api.run(config | {"datasets": datasets}, out=out, data_dir=self.data_dir)
        return load_run(out)


def workshop(folder: Path, scratch: Path, data: Path) -> Workshop:
    """With the copies in `data` if they are there, and else kpn's downloads."""
    mt, small = (data / COPIES[name][0] for name in ("MT", "ml-latest-small"))
    if not mt.exists():
        return Workshop(folder, DOWNLOADS, {})
    # Only kpn's own, verified MT is compared with the published cells.
    read_known(KNOWN["MT"], scratch, str(mt))
    return Workshop(folder, scratch, {"ml-latest-small": small})
