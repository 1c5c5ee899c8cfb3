"""Every option, command and file form on inputs that nothing was tuned on, to find slow corners."""

import gzip
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.bench import KPN, NEAREST_AND_E, Bench, Cost, Row, command, timed
from kpn_cli import api

# The table shows the small input as "kpn", and the large one as "beside".
SMALL, LARGE = (1500, 2500, 100_000), (15_000, 8000, 1_000_000)

BY_RANK = {"W": {"select": "weibull", "shape": 0.5, "scale": "n/20"}}
PER_PREDICTION = {"neighborhood": "per_prediction"}
BALANCED = "balance=1:popularity_discount=0:half_life=null"
OPTIONS = {
    "the defaults": {},
    **{name: {"model": {"similarity": name}} for name in ("pearson", "centered_cosine", "jaccard")},
    "per prediction": {"model": PER_PREDICTION},
    "by rank": {"methods": BY_RANK},
    "by rank, per prediction": {"methods": BY_RANK, "model": PER_PREDICTION},
    "draw: 200": {"model": {"draw": 200}},
    "item-based": {"model": {"orientation": "item"}},
    "a discount": {"model": {"popularity_discount": 0.6}},
    "popular and random": {"methods": {name: {"select": name} for name in ("popular", "random")}},
    "temporal": {"split": {"kind": "temporal"}},
    "2 folds": {"split": {"kind": "kfold", "folds": 2}},
    "tuned": {"split": {"validation_fraction": 0.2}, "tune": {"metric": "ndcg"}},
    "error decomposition": {"model": {"combiner": "mean_centered"}, "error_decomposition": True},
}


def _both(bench: Bench) -> list[Path]:
    return [bench.synthetic(*shape) for shape in (SMALL, LARGE)]


def options(bench: Bench) -> Iterator[Row]:
    for name, keys in OPTIONS.items():
        config = bench.config(**{"methods": NEAREST_AND_E} | keys)
        yield Row(f"run, {name}", *(bench.run(config, data) for data in _both(bench)))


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


def _reshaped(ratings: pd.DataFrame) -> dict[str, pd.DataFrame]:
    users, items = ratings.drop_duplicates("user"), ratings.drop_duplicates("item")
    return {
        "one user rated everything": pd.concat([ratings, items.assign(user="everything")]),
        "everyone rated one item": pd.concat([ratings, users.assign(item="everyone")]),
        "all ratings equal": ratings.assign(rating=1),
    }


def shapes(bench: Bench) -> Iterator[Row]:
    item_based = {"item": {"select": "nearest", "orientation": "item"}}
    config, path = bench.config(methods=NEAREST_AND_E | item_based), bench.scratch / "shaped.csv"
    yield Row("run, user- and item-based", *(bench.run(config, data) for data in _both(bench)))
    variants = [_reshaped(pd.read_csv(data)) for data in _both(bench)]
    for name in variants[0]:
        costs = []
        for frames in variants:
            frames[name].to_csv(path, index=False)
            costs.append(bench.run(config, path))
        yield Row(f"the same, {name}", *costs)


def _forms(source: Path) -> Iterator[Path]:
    text, ratings, folder = source.read_text(), pd.read_csv(source), source.parent
    dates = pd.to_datetime(ratings["timestamp"], unit="s")
    contents = {
        "plain.csv": text.encode(),
        "gzip.csv.gz": gzip.compress(text.encode(), 1),
        "colons.dat": text.replace(",", "::").encode(),
        "spaces.txt": text.replace(",", " ").encode(),
        "utf-16.tsv": text.replace(",", "\t").encode("utf-16"),
        "cp1252.csv": text.replace("u0", "ü0").encode("cp1252"),
        "dates.csv": ratings.assign(timestamp=dates).to_csv(index=False).encode(),
        "table.parquet": ratings.to_parquet(),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
        yield folder / name
    with zipfile.ZipFile(
        folder / "archive.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as file:
        file.writestr("ratings.csv", text)
    yield folder / "archive.zip"


def forms(bench: Bench) -> Iterator[Row]:
    """Reading alone, at 10 million rows; a sheet holds only a million."""
    read = (
        "import sys, pathlib, kpn_cli.data.load as l; "
        "l.load_dataset(l.DatasetSpec.of_file(pathlib.Path(sys.argv[1])), pathlib.Path())"
    )
    for path in _forms(bench.synthetic(70_000, 10_000, 10**7)):
        cost = command(KPN.with_name("python"), "-c", read, path)
        met = cost.seconds < 15 and cost.megabytes < 1500
        yield Row(f"read 10 million rows, {path.name}", cost, target="15 s, 1.5 GB", met=met)
        path.unlink()
    sheet = bench.scratch / "sheet.xlsx"
    pd.read_csv(bench.synthetic(*LARGE)).to_excel(sheet, index=False)
    yield Row("read 1 million rows, xlsx", command(KPN.with_name("python"), "-c", read, sheet))


def commands(bench: Bench) -> Iterator[Row]:
    costs = []
    for data in _both(bench):
        frame, out = pd.read_csv(data), bench.scratch / "exported"
        lists = KPN, "recommend", "quick", "--data", data, "--method", "E", "--k", 40, "-l", 10
        export = KPN, "export", bench.out
        one = "--out", out, "--seed", 0
        config, model = bench.config(methods=NEAREST_AND_E), bench.scratch / "model.kpn"
        fit = KPN, "fit", "diversify", "--data", data, "--out", model, "--method"
        first = "--seed", 0, "--out", out / "run", "--overwrite"
        serve, item = (KPN, "recommend", model, "-l", 10), frame["item"].iloc[0]
        costs.append(
            {
                "inspect": command(KPN, "inspect", data),
                "run quick": bench.run("quick", data),
                "report of that run": command(KPN, "report", bench.out),
                **{
                    f"export {what}, one seed and k": command(*export, what, *one, *k)
                    for what, k in (("splits", ()), ("lists", ("--k", 40)), ("users", ("--k", 40)))
                },
                "recommend for all": command(*lists, "--fallback", "popular", "--out", out / "all"),
                "run diversify, one seed": command(KPN, "run", "diversify", "--data", data, *first),
                "report of diversify": command(KPN, "report", out / "run"),
                "fit, balanced EASE": command(*fit, f"EASE:l2=250:{BALANCED}"),
                "its lists for all": command(*serve, "--out", out / "all"),
                "the same, explained": command(*serve, "--explain", "--out", out / "all"),
                "the same, as visitors": command(*serve, "--histories", data, "--out", out / "all"),
                "its list for a basket": command(*serve, "--basket", item),
                "similar": command(KPN, "similar", model, "--item", item, "-l", 10),
                "api.run, k-NN and E": timed(partial(api.run, config, frame, jobs=2)),
                "api.recommend for all": timed(
                    partial(api.recommend, config, frame, method="E", k=40, l=10, jobs=2)
                ),
            }
        )
    for name in costs[0]:
        yield Row(name, *(own[name] for own in costs))
