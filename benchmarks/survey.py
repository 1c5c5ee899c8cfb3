"""Every command, and ten times each dimension, on synthetic inputs: to find slow corners."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from benchmarks.bench import KPN, NEAREST_AND_E, Bench, Cost, Row, command, timed
from kpn_cli import api

# The table shows the small input as "kpn", and the large one as "beside".
SMALL, LARGE = (1500, 2500, 100_000), (70_000, 10_000, 10**7)

BALANCED = "balance=1:popularity_discount=0:half_life=null"


def dimensions(bench: Bench) -> Iterator[Row]:
    """Ten times each dimension, beside the small input."""
    users, items, ratings = SMALL
    discounts = {"popularity_discount": [step / 20 for step in range(10)]}
    for name, method in {
        "k-NN": {"select": "nearest"},
        "balanced k-DN": {"select": "nearest", "decorrelate": 0.25, "balance": 1},
        "RP3beta": {"algorithm": "rp3beta"},
        "EASE": {"algorithm": "ease"},
    }.items():

        def run(shape: Any = SMALL, method: Any = method, **keys: Any) -> Cost:
            config = bench.config(**{"methods": {"one": method}, "k": 100} | keys)
            return bench.run(config, bench.synthetic(*shape))

        small = run()
        for what, cost in {
            "users and ratings": run((10 * users, items, 10 * ratings)),
            "items and ratings": run((users, 10 * items, 10 * ratings)),
            "settings": run(model=discounts),
            "list length": run(list_lengths=[10, 1000]),
        }.items():
            ratio = f"{cost.seconds / small.seconds:.1f}x"
            yield Row(f"{name}, ten times the {what}", cost, small, ratio)


def commands(bench: Bench) -> Iterator[Row]:
    costs = []
    for data in (bench.synthetic(*shape) for shape in (SMALL, LARGE)):
        frame, out = pd.read_csv(data), bench.scratch / "exported"
        lists = KPN, "recommend", "quick", "--data", data, "--method", "E", "--k", 40, "-l", 10
        export = KPN, "export", bench.out
        one = "--out", out, "--seed", 0
        config, model = bench.config(methods=NEAREST_AND_E), bench.scratch / "model.kpn"
        fit = KPN, "fit", "diversify", "--data", data, "--out", model, "--method"
        serve, item = (KPN, "recommend", model, "-l", 10), frame["item"].iloc[0]
        costs.append(
            {
                "inspect": command(KPN, "inspect", data),
                "run, k-NN and E at seven k": bench.run(config, data),
                "report of that run": command(KPN, "report", bench.out),
                **{
                    f"export {what}, one seed and k": command(*export, what, *one, *k)
                    for what, k in (("splits", ()), ("lists", ("--k", 40)), ("users", ("--k", 40)))
                },
                "recommend for all": command(*lists, "--fallback", "popular", "--out", out / "all"),
                "fit, balanced EASE": command(*fit, f"EASE:l2=250:{BALANCED}"),
                "its lists for all": command(*serve, "--out", out / "all"),
                "the same, explained": command(*serve, "--explain", "--out", out / "all"),
                "the same, as visitors": command(*serve, "--histories", data, "--out", out / "all"),
                "its list for a basket": command(*serve, "--basket", item),
                "similar": command(KPN, "similar", model, "--item", item, "-l", 10),
                "api.run, the same as run": timed(partial(api.run, config, frame, jobs=2)),
                "api.recommend for all": timed(
                    partial(api.recommend, config, frame, method="E", k=40, l=10, jobs=2)
                ),
            }
        )
    for name in costs[0]:
        yield Row(name, *(own[name] for own in costs))
