"""The figures of a released version's tables, looked up in today's."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from running import contents

RAW = {"settings.csv", "choice.csv", "validation.csv", "evaluated.csv"}
KEPT = ["frontier", "rank_correlation", "error_decomposition", "gains", "gains_all_lengths"]


def check_report(kpn, name):
    """Reports the run anew, and gives the old and the new folder of tables."""
    run = Path(name, "run")
    [old] = Path(shutil.move(run / "tables", "old")).iterdir()
    assert "left alone" not in kpn("report", run).stderr
    new, before = run / "tables" / old.name, contents(old)
    after = contents(new)
    assert {"settings.csv", "evaluated.csv"} <= before.keys()
    for file in RAW & before.keys():
        assert after[file] == before[file], file
    for file in {f"{table}.csv" for table in KEPT} & after.keys():
        pd.testing.assert_frame_equal(pd.read_csv(new / file), pd.read_csv(old / file), rtol=1e-9)
    return old, new


def check_metric_tables(old, new):
    """Each was a mean over seeds: of a pick, or in a grid over k."""
    comparison = pd.read_csv(new.parent / "comparison.csv", index_col="method")
    settings = pd.read_csv(new / "settings.csv")
    for metric in settings.columns[6:]:
        for l, cells in pd.read_csv(old / f"{metric}.csv", index_col="method").items():
            if (old / "validation.csv").exists():
                [found] = [comparison[c] for c in comparison if c.endswith(f" {metric}@{l}")]
                cells = cells.rename(lambda row: row.removesuffix(" (accurate)"))
            else:
                found = settings[settings.l == int(l)].groupby("method")[metric].mean()
            assert list(found) == pytest.approx(list(cells[found.index]))


def check_without_splits(kpn, name):
    comparison = Path(name, "run/tables/comparison.csv")
    expected = comparison.read_bytes()
    for folder in ("splits", "tables"):
        shutil.rmtree(Path(name, "run", folder))
    kpn("report", f"{name}/run")
    assert comparison.read_bytes() == expected
