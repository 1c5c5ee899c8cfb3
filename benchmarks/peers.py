"""The peers' side of each comparison. It runs in their own environment, without kpn.

    python peers.py {similaripy|lenskit} TRAIN.csv K [K ...]

Each makes top-100 lists of unrated items for every user, once per K, with user-based cosine
neighbours on two threads, and prints the seconds that this took without reading or imports.
"""

import argparse
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

THREADS, LENGTH = 2, 100


def similaripy(ratings: pd.DataFrame) -> Callable[[list[int]], Any]:
    """One similarity at the largest k serves all: a smaller k keeps each row's best."""
    import scipy.sparse
    import similaripy

    users, items = (pd.factorize(ratings[key])[0] for key in ("user", "item"))
    matrix = scipy.sparse.csr_array((ratings["rating"].to_numpy(np.float32), (users, items)))
    options = {"verbose": False, "num_threads": THREADS, "format_output": "csr"}

    def run(ks: list[int]) -> None:
        # A user is their own nearest neighbour here, and adds only items that are filtered out.
        widest = similaripy.cosine(matrix, k=max(ks) + 1, **options)
        nearest = {max(ks): widest}
        if len(set(ks)) > 1:
            rows = np.repeat(np.arange(widest.shape[0]), np.diff(widest.indptr))
            order = np.lexsort((-widest.data, rows))
            ranks = np.arange(len(rows)) - widest.indptr[rows]
            for k in set(ks) - {max(ks)}:
                kept = order[ranks <= k]
                entries = widest.data[kept], (rows[kept], widest.indices[kept])
                nearest[k] = scipy.sparse.csr_array(entries, widest.shape)
        for k in ks:
            similaripy.dot_product(nearest[k], matrix, k=LENGTH, filter_cols=matrix, **options)

    return run


def lenskit(ratings: pd.DataFrame) -> Callable[[list[int]], Any]:
    os.environ["LK_NUM_THREADS"] = str(THREADS)
    from lenskit import batch, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.knn import UserKNNScorer

    def run(ks: list[int]) -> None:
        data = from_interactions_df(ratings.rename(columns={"user": "user_id", "item": "item_id"}))
        for k in ks:
            pipeline = topn_pipeline(UserKNNScorer(max_nbrs=k, feedback="implicit"), n=LENGTH)
            pipeline.train(data)
            batch.recommend(pipeline, data.users.ids(), LENGTH, n_jobs=THREADS)

    return run


def main() -> None:
    peers = {peer.__name__: peer for peer in (similaripy, lenskit)}
    parser = argparse.ArgumentParser()
    parser.add_argument("peer", choices=peers)
    parser.add_argument("train")
    parser.add_argument("ks", type=int, nargs="+")
    arguments = parser.parse_args()

    ratings = pd.read_csv(arguments.train, dtype={"user": str, "item": str})
    run = peers[arguments.peer](ratings)
    started = time.perf_counter()
    run(arguments.ks)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main()
