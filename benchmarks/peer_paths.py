"""The peers' side of `paths.py`. It runs in their own environment, without kpn.

    python peer_paths.py {skrecsys|similaripy} {item|user|rp3beta|ease|one} RATINGS.parquet

It prints the seconds from a table of ratings to everyone's top 20, on two threads, after a warm-up
on a few rows. `one` is the time for one user's list from a fitted item k-NN.
"""

import statistics
import sys
import time
from typing import Any

import numpy as np
import pandas as pd

THREADS, LENGTH = 2, 20


def _fitted(model: str, ratings: pd.DataFrame) -> Any:
    from skrecsys.recommendation import EASE, ItemKNNRecommender, RP3Beta

    unfitted = {
        "item": ItemKNNRecommender(n_neighbors=100, n_jobs=THREADS),
        "rp3beta": RP3Beta(n_neighbors=300, alpha=0.6, beta=0.1, n_jobs=THREADS),
        "ease": EASE(l2_reg=500, n_jobs=THREADS),
    }
    return unfitted[model].fit(ratings[["user", "item"]].to_numpy(), ratings["rating"].to_numpy())


def skrecsys(model: str, ratings: pd.DataFrame) -> Any:
    return _fitted(model, ratings).recommend(ratings["user"].unique(), n_recommendations=LENGTH)


def similaripy(model: str, ratings: pd.DataFrame) -> Any:
    import scipy.sparse
    import similaripy

    users, items = (pd.factorize(ratings[key])[0] for key in ("user", "item"))
    matrix = scipy.sparse.csr_array((ratings["rating"].to_numpy(np.float32), (users, items)))
    options = {"verbose": False, "num_threads": THREADS, "format_output": "csr"}
    # A profile is its own nearest neighbour here, and adds only items that are filtered out.
    if model == "user":
        factors = similaripy.cosine(matrix, k=101, **options), matrix
    elif model == "item":
        factors = matrix, similaripy.cosine(matrix.T, k=101, **options).T
    else:
        factors = matrix, similaripy.rp3beta(matrix.T, alpha=0.6, beta=0.1, k=301, **options)
    return similaripy.dot_product(*factors, k=LENGTH, filter_cols=matrix, **options)


def one(ratings: pd.DataFrame) -> float:
    fitted, seconds = _fitted("item", ratings), []
    for user in np.sort(ratings["user"].unique())[::15]:
        started = time.perf_counter()
        fitted.recommend([user], n_recommendations=LENGTH)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def main(peer: str, model: str, path: str) -> float:
    ratings = pd.read_parquet(path)
    if model == "one":
        return one(ratings)
    lists = {"skrecsys": skrecsys, "similaripy": similaripy}[peer]
    lists(model, ratings[:2000])
    started = time.perf_counter()
    lists(model, ratings)
    return time.perf_counter() - started


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
