"""The speed targets, each timed beside what it is compared with."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.bench import (
    KPN,
    NEAREST,
    NEAREST_AND_E,
    PEERS,
    SEVEN_K,
    Bench,
    Cost,
    Row,
    command,
    side_by_side,
    similaripy,
    timed,
)
from kpn_cli import api
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.methods import Setting
from kpn_cli.data.load import load_dataset
from kpn_cli.data.splits import numbered
from kpn_cli.models.neighborhood.model import Neighborhood
from kpn_cli.workers import Threads, blocks_of, in_order


def grid(bench: Bench) -> Iterator[Row]:
    bench.run("paper", bench.hetrec)
    train = bench.training_file()
    ours, theirs = side_by_side(
        3, lambda: bench.run("paper", bench.hetrec), lambda: similaripy(train, SEVEN_K * 13)
    )
    ratio = ours.seconds / theirs.seconds
    met = ratio <= 0.25 and ours.megabytes < 500
    job = "the paper's grid, whole command, against similaripy's 91 sets of lists"
    yield Row(job, ours, theirs, f"{ratio:.2f}x", "0.25x, 500 MB", met)


def one_setting(bench: Bench) -> Iterator[Row]:
    k = 40
    config = bench.config(methods=NEAREST, k=k)
    bench.run(config, bench.hetrec)
    train, saved = bench.training_file(), bench.scratch / "similaripy.npz"
    split = numbered(load_dataset(DatasetSpec.of_file(train), bench.scratch).ratings, None, 0)

    def lists() -> None:
        setting = Setting("k-NN", k, Neighborhood.Parameters(select="nearest"))
        fitted, rows = (
            Neighborhood(Threads(2)).fit(split.train, [setting]),
            blocks_of(len(split.train)),
        )
        in_order(
            Threads(2), lambda own, users: own.top_n(split.train.select(users), 100), fitted, rows
        )

    lists()
    ours, theirs = side_by_side(7, lambda: timed(lists), lambda: similaripy(train, [k]))
    ratio = ours.seconds / theirs.seconds
    job = "one k-NN setting, in process, against similaripy"
    yield Row(job, ours, theirs, f"{ratio:.2f}x", "1x", ratio <= 1)

    similaripy(train, [k], "--save", saved)
    ratings = pd.read_csv(train, dtype={"user": str, "item": str})
    own = api.recommend(config, ratings, method="k-NN", k=k, l=100)
    alike = _users_alike(own, pd.DataFrame(dict(np.load(saved))))
    result = f"{alike.sum():,} of {len(alike):,} users"
    yield Row(
        "the same lists as similaripy, but for ties", "", "", result, "all", bool(alike.all())
    )


def _users_alike(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.Series:
    """Shared items have equal scores, and any other item ties with the last of the list."""
    both = ours.merge(theirs, on=["user", "item"], how="outer", suffixes=("", "_peer"))
    last = both.groupby("user")["score"].transform("min")
    # similaripy computes in single precision.
    both["alike"] = np.isclose(both["score"].fillna(last), both["score_peer"].fillna(last), 1e-5)
    return both.groupby("user")["alike"].all()


def toolkits(bench: Bench) -> Iterator[Row]:
    config = bench.config(methods=NEAREST, k=40)
    (ours,) = side_by_side(5, lambda: bench.run(config, bench.hetrec))
    train = bench.training_file()
    for name in ("LensKit", "Cornac"):
        theirs = command(*PEERS, name.lower(), train, 40)
        speedup = theirs.seconds / ours.seconds
        job = f"one k-NN setting, whole command, against {name}"
        yield Row(job, ours, theirs, f"{speedup:.1f}x faster", "20x", speedup >= 20)


def large(bench: Bench) -> Iterator[Row]:
    ours = bench.run(bench.config(methods=NEAREST_AND_E), bench.synthetic(70_000, 10_000, 10**7))
    theirs = similaripy(bench.training_file(), SEVEN_K * 2)
    ratio = ours.seconds / theirs.seconds
    met = ratio <= 0.5 and ours.megabytes < 2000
    job = "10 million synthetic ratings, whole command, against similaripy's 14 sets of lists"
    yield Row(job, ours, theirs, f"{ratio:.2f}x", "0.5x, 2 GB", met)


def wide(bench: Bench) -> Iterator[Row]:
    for scope in ("fixed", "per_prediction"):
        config = bench.config(methods=NEAREST_AND_E, model={"neighborhood": scope})
        less, more = (bench.run(config, bench.synthetic(n, n, 12 * n)) for n in (60_000, 240_000))
        ratio = more.seconds / less.seconds
        met = ratio < 5 and more.megabytes < 1500
        job = f"wide and sparse, {scope}: 240,000 synthetic users against 60,000"
        yield Row(job, more, less, f"{ratio:.2f}x", "5x, 1.5 GB", met)


def cores(bench: Bench) -> Iterator[Row]:
    split_seconds: dict[int, list[float]] = {1: [], 2: []}

    def run(jobs: int) -> Cost:
        cost = bench.run("paper", bench.hetrec, jobs=jobs)
        manifest = json.loads((bench.out / "manifest.json").read_bytes())
        split_seconds[jobs].append(manifest["splits"][0]["seconds"])
        return cost

    whole = side_by_side(5, lambda: run(2), lambda: run(1))
    split = [Cost(float(np.median(split_seconds[jobs]))) for jobs in (2, 1)]
    for what, (two, one) in (("the split alone", split), ("whole command", whole)):
        speedup = one.seconds / two.seconds
        job = f"the paper's grid, {what}: --jobs 2 against --jobs 1"
        yield Row(job, two, one, f"{speedup:.2f}x faster", "1.8x", speedup >= 1.8)


def latency(bench: Bench) -> Iterator[Row]:
    user = pd.read_csv(bench.small, nrows=1, dtype=str).iloc[0, 0]
    one_user = "--data", bench.small, "--method", "E", "--k", 40, "-l", 10, "--user", user
    jobs = (
        ("kpn --help", 0.2, lambda: command(KPN, "--help")),
        ("kpn recommend, one user", 2, lambda: command(KPN, "recommend", "quick", *one_user)),
        ("kpn run quick on ml-latest-small", 15, lambda: bench.run("quick", bench.small)),
    )
    for name, limit, job in jobs:
        (cost,) = side_by_side(3, job)
        yield Row(name, cost, target=f"{limit} s", met=cost.seconds < limit)


def literal(bench: Bench) -> Iterator[Row]:
    cost = bench.run("literal", bench.hetrec)
    yield Row("the literal grid, whole command", cost, target="300 s", met=cost.seconds < 300)
