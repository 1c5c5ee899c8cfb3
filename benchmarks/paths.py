"""Each model, and serving, beside the fastest peer that has it; and how a run's time grows."""

import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.bench import PEERS, ROOT, Bench, Cost, Row, command, side_by_side, timed
from kpn_cli import api
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.methods import Setting
from kpn_cli.data.load import load_dataset
from kpn_cli.data.splits import numbered
from kpn_cli.models.rp3beta import RP3beta
from kpn_cli.ranking.balance import candidates_needed, reordered, solve
from kpn_cli.workers import Threads

MODELS: dict[str, dict[str, Any]] = {
    "item": {"select": "nearest", "orientation": "item", "k": 100},
    "user": {"select": "nearest", "k": 100},
    "rp3beta": {"algorithm": "rp3beta", "k": 300, "alpha": 0.6, "beta": 0.1},
    "ease": {"algorithm": "ease", "l2": 500},
}
CONFIG = {"methods": MODELS, "list_lengths": 20}


def _table(bench: Bench, source: Path) -> Path:
    """With integer ids, on which the peers are quickest."""
    path = bench.scratch / f"{source.name}.parquet"
    if not path.exists():
        ratings = load_dataset(DatasetSpec.of_file(source), bench.scratch).ratings
        columns = {"user": ratings.users, "item": ratings.items, "rating": ratings.values}
        pd.DataFrame(columns).to_parquet(path)
    return path


def _lists(model: str, path: str) -> float:
    ratings = pd.read_parquet(path)
    lists = partial(api.recommend, CONFIG, method=model, l=20, jobs=2)
    lists(ratings[:2000])
    return timed(lambda: lists(ratings)).seconds


def _inside(*words: Any) -> Cost:
    """The seconds that a process reports, with its peak memory."""
    cost = command(*words)
    return Cost(float(cost.output), cost.megabytes)


def _peer(name: str, model: str, table: Path) -> Cost:
    return _inside(PEERS[0], ROOT / "benchmarks/peer_paths.py", name, model, table)


def models(bench: Bench) -> Iterator[Row]:
    both = "skrecsys", "similaripy"
    for job, model, source, peers, limit in (
        ("item k-NN, k 100, Gowalla", "item", bench.gowalla, both, 0.5),
        ("user k-NN, k 100, Gowalla", "user", bench.gowalla, both[1:], 0.5),
        ("item k-NN, k 100, hetrec-shaped", "item", bench.hetrec, both, 0.5),
        ("RP3beta, k 300, Gowalla", "rp3beta", bench.gowalla, both, 0.5),
        ("EASE, hetrec-shaped", "ease", bench.hetrec, both[:1], 0.1),
    ):
        table = _table(bench, source)
        ours, *others = side_by_side(
            1 if model == "ease" else 5,
            partial(_inside, sys.executable, "-m", __name__, model, table),
            *(partial(_peer, name, model, table) for name in peers),
        )
        theirs, name = min(zip(others, peers, strict=True))
        ratio = ours.seconds / theirs.seconds
        met = ratio <= limit and ours.megabytes < 1000
        yield Row(job, ours, f"{name} {theirs}", f"{ratio:.2f}x", f"{limit}x, 1 GB", met)


def serving(bench: Bench) -> Iterator[Row]:
    table, saved = _table(bench, bench.gowalla), bench.scratch / "item.kpn"
    ratings = pd.read_parquet(table)
    api.fit(CONFIG, ratings, method="item").save(saved)
    (loading,) = side_by_side(5, lambda: timed(lambda: api.load(saved)))
    yield Row("loading an item k-NN of Gowalla", loading, target="0.3 s", met=loading.seconds < 0.3)

    model, histories = api.load(saved), ratings.groupby("user")["item"].agg(list).tolist()

    def milliseconds(baskets: list[list[int]]) -> float:
        costs = [timed(partial(model.recommend_for, basket, 20)) for basket in baskets]
        return 1000 * statistics.median(cost.seconds for cost in costs)

    own = milliseconds([items[:20] for items in histories if len(items) >= 20][::6])
    yield Row("its list for a basket of 20", f"{own:.3f} ms", target="0.2 ms", met=own < 0.2)
    own, theirs = milliseconds(histories[::15]), 1000 * _peer("skrecsys", "one", table).seconds
    cells = f"{own:.3f} ms", f"skrecsys {theirs:.3f} ms", f"{own / theirs:.2f}x"
    yield Row("its list for one user's history", *cells, "0.5x", own <= theirs / 2)


def balance(bench: Bench) -> Iterator[Row]:
    ratings = load_dataset(DatasetSpec.of_file(bench.gowalla), bench.scratch).ratings
    train, setting = numbered(ratings, None, 0).train, Setting("", 300, RP3beta.Parameters())
    fitted = RP3beta(Threads(2)).fit(train, [setting])
    (items,), (scores,), _ = fitted.top_n(train, candidates_needed(20))

    def balanced() -> None:
        reordered(items, scores, train.numbers, solve(items, scores, 1, 20, len(train.catalog)), 20)

    (cost,) = side_by_side(5, lambda: timed(balanced))
    job = "`balance: 1` of Gowalla's top 20, from the candidates"
    yield Row(job, cost, target="0.5 s", met=cost.seconds < 0.5)


def methods(bench: Bench) -> Iterator[Row]:
    def run(count: int) -> Cost:
        own = {f"E{at}": {"select": "exponential", "rate": f"{at + 1}/n"} for at in range(count)}
        return bench.run(bench.config(methods=own), bench.small)

    more, fewer = run(130), run(13)
    ratio = more.seconds / fewer.seconds
    job = "130 methods against 13, on ml-latest-small"
    yield Row(job, more, fewer, f"{ratio:.1f}x", "12x", ratio <= 12)


if __name__ == "__main__":
    print(_lists(*sys.argv[1:]))
