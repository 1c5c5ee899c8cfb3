"""irspack's side of `picking.py`. It runs in the peers' environment, without kpn.

    python peer_search.py FOLDER

FOLDER has a split as `kpn export` writes it. irspack tunes four models by its own Optuna search on
the validation part, with its default ranges and 20 trials each, and refits the best. This writes
that model's top 10 to FOLDER/irspack.csv, and prints the seconds without reading, and its name.
"""

import logging
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

THREADS, LENGTH, BLOCK = 2, 10, 1024
MODELS = ["CosineKNN", "RP3beta", "DenseSLIM", "IALS"]


def main(folder: Path) -> None:
    os.environ["IRSPACK_NUM_THREADS_DEFAULT"] = str(THREADS)
    import irspack
    import optuna

    optuna.logging.set_verbosity(logging.ERROR)
    parts = [
        pd.read_csv(folder / f"{name}.csv", dtype=str)
        for name in ("train", "train-without-validation", "validation")
    ]
    users, items = (pd.Index(parts[0][key].unique()) for key in ("user", "item"))
    train, earlier, later = (
        csr_matrix(
            (
                part.rating.astype(float),
                (users.get_indexer(part.user), items.get_indexer(part.item)),
            ),
            (len(users), len(items)),
        )
        for part in parts
    )
    started, evaluator, tuned = time.perf_counter(), irspack.Evaluator(later, cutoff=LENGTH), []
    for name in MODELS:
        model = getattr(irspack, f"{name}Recommender")
        parameters, trials = model.tune(earlier, evaluator, tuning_random_seed=0)
        # Optuna minimises the negative nDCG.
        tuned.append((trials.value.min(), name, model, parameters))
    _, name, model, parameters = min(tuned)
    fitted, lists = model(train, **parameters).learn(), []
    for first in range(0, len(users), BLOCK):
        scores = fitted.get_score_remove_seen_block(first, min(first + BLOCK, len(users)))
        lists.append(np.argsort(-scores, axis=1)[:, :LENGTH])
    # irspack's progress bars leave their line open.
    print(f"\n{time.perf_counter() - started} {name}")
    ranks = np.tile(np.arange(1, LENGTH + 1), len(users))
    columns = {"user": users.repeat(LENGTH), "rank": ranks, "item": items[np.vstack(lists).ravel()]}
    pd.DataFrame(columns).to_csv(folder / "irspack.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
