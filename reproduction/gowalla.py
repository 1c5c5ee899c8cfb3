"""python -m reproduction.gowalla DATA [JOB...]: kpn beside the published Gowalla figures.

The published figures are from Anelli et al. 2023 (RP3beta) and the BARS leaderboard (Zhu et al.
2022), and the best from their authors' repositories. It exits with 1 if a figure is missed.
"""

import argparse
import logging
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml

from kpn_cli import api
from kpn_cli.config.builtin import builtin_text
from reproduction.copies import entry
from reproduction.runs import Keys

METRICS = ["recall", "ndcg", "aggregate_diversity"]
PUBLISHED = {
    "RP3beta": (
        {"algorithm": "rp3beta", "k": 777, "alpha": 0.5663562, "beta": 0.00108545},
        0.1829,
        0.1520,
    ),
    "EASE": ({"algorithm": "ease", "l2": 80}, 0.1765, 0.1467),
}
# ChebyCF's recall, and NESCL's nDCG.
BEST_PUBLISHED = 0.1941, 0.1617


def run(job: str, base: Keys) -> bool:
    started = time.perf_counter()
    if job in PUBLISHED:
        method, *published = PUBLISHED[job]
        rows, name = api.run(base | {"methods": {job: method}}), job
    else:
        config, published = yaml.safe_load(builtin_text("diversify")), list(BEST_PUBLISHED)
        config["choose"]["l"] = 20
        with tempfile.TemporaryDirectory() as folder:
            rows = api.run(config | base, out=folder)
            pick = (
                pd.read_csv(Path(folder, "tables/gowalla/choice.csv"))
                .set_index("goal")
                .loc["accurate"]
            )
        rows, name = (
            rows[(rows.method == pick.method) & (rows.k == pick.k)],
            f"{pick.method}, k = {pick.k:g}",
        )
    recall, ndcg, coverage = rows.set_index("metric").value[METRICS]
    gaps = recall - published[0], ndcg - published[1]
    met = max(map(abs, gaps)) <= 0.001 if job in PUBLISHED else min(gaps) > 0
    print(
        f"{name}: Recall@20 {recall:.4f}, nDCG@20 {ndcg:.4f}, coverage {coverage:.3f}, in "
        f"{time.perf_counter() - started:.0f} s. Published: {published[0]:.4f} and "
        f"{published[1]:.4f}. {'Met' if met else 'MISSED'}."
    )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduction.gowalla", description=__doc__)
    parser.add_argument("data", type=Path, help="may have a copy of the dataset")
    parser.add_argument("jobs", nargs="*", default=["RP3beta", "diversify", "EASE"])
    given = parser.parse_args()
    logging.getLogger("kpn_cli").setLevel(logging.ERROR)
    base = {
        "datasets": [entry("gowalla", given.data)],
        "seeds": [0],
        "list_lengths": 20,
        "metrics": METRICS,
    }
    missed = [job for job in given.jobs if not run(job, base)]
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
