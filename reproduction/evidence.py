"""What is committed in results/reference/. The page's tables are computed from this alone."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kpn_cli.experiment.manifest import metrics_digest, with_datasets
from kpn_cli.paper import published
from kpn_cli.paper.analysis import Analysis
from kpn_cli.paper.from_splits import error_decomposition
from kpn_cli.paper.sections import add_paper
from kpn_cli.report.build import write_report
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
    others = {
        name: run.record.manifest for name, run in runs.items() if WHOLE.get(name) != DATASETS
    }
    (reference / "manifests.json").write_text(json.dumps(others, indent=1) + "\n")


def _analyses(run: Run) -> list[Analysis]:
    return [Analysis(run, one) for one in run.datasets]


def cell_rows(run: Run) -> Rows:
    """Per seed and list length, the mean over k: of k-NN, E and U, and of the nine k-PN methods."""
    for a in _analyses(run):
        dataset = a.dataset
        groups = {name: [name] for name in dataset.methods if name in ("k-NN", "E", "U")}
        for group, names in (groups | {"k-PN": kpn_methods(run)}).items():
            rows = [dataset.methods[name] for name in names]
            values = {metric: a.by_seed(metric, rows, dataset.lengths) for metric in run.metrics}
            for split, seed in enumerate(dataset.seeds):
                for at, l in enumerate(dataset.lengths):
                    means = {name: one[split, :, at].mean() for name, one in values.items()}
                    yield {"dataset": dataset.name, "group": group, "seed": seed, "l": l} | means


def closeness_rows(run: Run) -> Rows:
    """Per table and row of the paper, the means over its list lengths."""
    pairs = [pair for a in _analyses(run) for pair in published.pairs(a)]
    for metric, row in dict.fromkeys((pair.metric, pair.row) for pair in pairs):
        found = [pair for pair in pairs if (pair.metric, pair.row) == (metric, row)]
        signed, absolute = published.mean_differences(found)
        yield {"metric": metric, "method": row, "difference": signed, "absolute": absolute}


def error_rows(run: Run) -> Rows:
    for a in _analyses(run):
        for method, k, parts in error_decomposition(a):
            setting = {"dataset": a.dataset.name, "method": method.name, "k": k}
            for split, seed in enumerate(a.dataset.seeds):
                yield setting | {"seed": seed} | {name: one[split] for name, one in parts.items()}


def _copy_run(run: Run, datasets: tuple[str, ...], target: Path) -> None:
    """The manifest, metrics.csv, and the CSV tables that `kpn report` makes of those two."""
    splits = [split for split in run.record.manifest["splits"] if split["dataset"] in datasets]
    manifest = with_datasets(run.record.manifest, datasets) | {"splits": splits}
    header, *rows = (
        (run.record.folder.path / "metrics.csv").read_text("utf-8").splitlines(keepends=True)
    )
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
