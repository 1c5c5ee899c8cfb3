"""What is committed in results/reference/. The page's tables are computed from this alone."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kpn_cli.experiment.manifest import metrics_digest, with_datasets
from kpn_cli.paper.sections import add_paper
from kpn_cli.report import published
from kpn_cli.report.build import write_report
from kpn_cli.report.from_splits import error_decomposition
from kpn_cli.report.gains import kpn_methods
from kpn_cli.report.run import Run
from reproduction.runs import DATASETS

# On both datasets, the first two alone would take 10 MB.
WHOLE = {"paper": ("MT",), "like-for-like": ("MT",), "choosing": DATASETS, "frontier": DATASETS}

Rows = Iterator[dict[str, Any]]


def write_evidence(runs: Mapping[str, Run], reference: Path) -> None:
    reference.mkdir(parents=True, exist_ok=True)
    for name, datasets in WHOLE.items():
        _copy_run(runs[name], datasets, reference / name)
    grids = {name: run for name, run in runs.items() if "overlap" in run.metrics}
    errors = {name: run for name, run in runs.items() if run.config.error_decomposition}
    for file, rows_of, chosen in (
        ("cells.csv", cell_rows, grids),
        ("closeness.csv", closeness_rows, grids),
        ("errors.csv", error_rows, errors),
    ):
        rows = [{"run": name} | row for name, run in chosen.items() for row in rows_of(run)]
        pd.DataFrame(rows).to_csv(reference / file, index=False, float_format="%.8g")
    others = {name: run.manifest for name, run in runs.items() if WHOLE.get(name) != DATASETS}
    (reference / "manifests.json").write_text(json.dumps(others, indent=1) + "\n")


def cell_rows(run: Run) -> Rows:
    """Per seed and list length, the mean over k: of k-NN, E and U, and of the nine k-PN methods."""
    for dataset in run.datasets:
        groups = {
            name: [at] for at, name in enumerate(dataset.methods) if name in ("k-NN", "E", "U")
        }
        values = {metric: dataset.by_seed(metric) for metric in run.metrics}
        for group, methods in (groups | {"k-PN": kpn_methods(run)}).items():
            for split, seed in enumerate(dataset.seeds):
                for at, l in enumerate(dataset.lengths):
                    means = {name: one[split, methods, at].mean() for name, one in values.items()}
                    yield {"dataset": dataset.name, "group": group, "seed": seed, "l": l} | means


def closeness_rows(run: Run) -> Rows:
    """Per table and row of the paper, the means over its list lengths."""
    pairs = [pair for dataset in run.datasets for pair in published.pairs(run, dataset)]
    for metric, row in dict.fromkeys((pair.metric, pair.row) for pair in pairs):
        own = [pair for pair in pairs if (pair.metric, pair.row) == (metric, row)]
        signed, absolute = published.mean_differences(own)
        yield {"metric": metric, "method": row, "difference": signed, "absolute": absolute}


def error_rows(run: Run) -> Rows:
    for dataset in run.datasets:
        for method, k, parts in error_decomposition(run, run.stored_splits(dataset)):
            setting = {"dataset": dataset.name, "method": dataset.methods[method], "k": k}
            for split, seed in enumerate(dataset.seeds):
                yield setting | {"seed": seed} | {name: one[split] for name, one in parts.items()}


def _copy_run(run: Run, datasets: tuple[str, ...], target: Path) -> None:
    """The manifest, metrics.csv, and the CSV tables that `kpn report` makes of those two."""
    splits = [split for split in run.manifest["splits"] if split["dataset"] in datasets]
    manifest = with_datasets(run.manifest, datasets) | {"splits": splits}
    header, *rows = (run.folder.path / "metrics.csv").read_text("utf-8").splitlines(keepends=True)
    kept = [row for row in rows if row.split(",")[0] in datasets]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / target.name
        copy.mkdir()
        (copy / "metrics.csv").write_text("".join([header, *kept]))
        manifest["metrics_sha256"] = metrics_digest((copy / "metrics.csv").read_bytes())
        (copy / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
        write_report(copy, add_paper)
        if target.exists():
            shutil.rmtree(target)
        # settings.csv repeats metrics.csv.
        left_out = shutil.ignore_patterns(".*", "*.tex", "*.html", "figures", "settings.csv")
        shutil.copytree(copy, target, ignore=left_out)
