"""The time to a pick: `diversify` beside irspack's own search, and on large inputs."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.bench import PEERS, ROOT, Bench, Cost, Row, command
from kpn_cli import api
from kpn_cli.config.builtin import builtin_text


def irspack(bench: Bench) -> Iterator[Row]:
    """On one random split, with ratings ignored. kpn measures both picks' lists.

    Rare items are left out, since irspack's EASE takes minutes on all 9,724.
    """
    keys = yaml.safe_load(builtin_text("diversify"))
    keys["split"]["kind"], keys["model"]["half_life"] = "holdout", None
    reading = {"columns": {"rating": None}, "min_item_ratings": 5}
    keys["datasets"] = [{"name": "data", "path": "replaced"} | reading]
    config = bench.scratch / "unrated.yaml"
    config.write_text(yaml.safe_dump(keys, sort_keys=False), "utf-8")
    ours = bench.run(config, bench.small)
    ndcg = pd.read_csv(next(bench.out.glob("tables/*/choice.csv"))).ndcg[0]
    folder = bench.training_file().parent
    peer = command(PEERS[0], ROOT / "benchmarks/peer_search.py", folder)
    seconds, model = peer.output.split()[-2:]
    ratio = ours.seconds / float(seconds)
    yield Row(
        "diversify against irspack's search, on ml-latest-small's items with 5 ratings",
        f"{ours}, nDCG@10 {ndcg:.4f}",
        f"{Cost(float(seconds), peer.megabytes)}, {model}, nDCG@10 {_ndcg(folder):.4f}",
        f"{ratio:.2f}x",
        "0.5x",
        ratio <= 0.5,
    )


def _ndcg(folder: Path) -> float:
    data = {"name": "data"} | {part: str(folder / f"{part}.csv") for part in ("train", "test")}
    methods = {"irspack": {"lists": str(folder / "irspack.csv")}}
    keys = {"datasets": [data], "methods": methods, "list_lengths": 10, "metrics": ["ndcg"]}
    return float(api.run(keys).value[0])


def ten_million(bench: Bench) -> Iterator[Row]:
    cost = bench.run("diversify", bench.synthetic(70_000, 10_000, 10**7))
    met = cost.seconds < 600 and cost.megabytes < 4000
    yield Row("diversify on 10 million synthetic ratings", cost, target="600 s, 4 GB", met=met)
