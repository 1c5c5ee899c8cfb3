"""The speed targets, each timed beside what it is compared with."""

from collections.abc import Iterator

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
)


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


def per_prediction(bench: Bench) -> Iterator[Row]:
    """LensKit's user k-NN also takes each item's k nearest raters. It makes one k's lists."""
    data, model = bench.synthetic(15_000, 8000, 10**6), {"neighborhood": "per_prediction"}
    nearest = bench.run(bench.config(methods=NEAREST, model=model), data)
    theirs = Cost(float(command(*PEERS, "lenskit", bench.training_file(), 50).output))
    ratio = nearest.seconds / theirs.seconds
    job = "k-NN per prediction at seven k, a million synthetic ratings, against LensKit at one"
    yield Row(job, nearest, theirs, f"{ratio:.2f}x", "0.5x", ratio <= 0.5)
    by_rank = {"W": {"select": "weibull", "shape": 0.5, "scale": "n/20"}}
    drawn = bench.run(bench.config(methods=by_rank, model=model), data)
    ratio = drawn.seconds / nearest.seconds
    job = "the same with a rank sampler, against k-NN"
    yield Row(job, drawn, nearest, f"{ratio:.1f}x", "3x", ratio <= 3)


def large(bench: Bench) -> Iterator[Row]:
    ours = bench.run(bench.config(methods=NEAREST_AND_E), bench.synthetic(70_000, 10_000, 10**7))
    theirs = similaripy(bench.training_file(), SEVEN_K * 2)
    ratio = ours.seconds / theirs.seconds
    met = ratio <= 0.5 and ours.megabytes < 2000
    job = "10 million synthetic ratings, whole command, against similaripy's 14 sets of lists"
    yield Row(job, ours, theirs, f"{ratio:.2f}x", "0.5x, 2 GB", met)


def wide(bench: Bench) -> Iterator[Row]:
    config = bench.config(methods=NEAREST_AND_E)
    less, more = (bench.run(config, bench.synthetic(n, n, 12 * n)) for n in (60_000, 240_000))
    ratio = more.seconds / less.seconds
    job = "wide and sparse: 240,000 synthetic users against 60,000"
    yield Row(job, more, less, f"{ratio:.2f}x", "5x, 1.5 GB", ratio < 5 and more.megabytes < 1500)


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
