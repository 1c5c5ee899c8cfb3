"""python -m reproduction.diversity: how much more even are the lists at the same accuracy?

In each seed, the bar is 98% of the best rival's nDCG@10 on validation. Each contender picks its
most even setting that reaches the bar there, and only those picks are tested. Ratings are ignored.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from scipy.stats import gmean

from kpn_cli import api
from kpn_cli.config.builtin import builtin_text
from kpn_cli.config.experiment import Config
from kpn_cli.config.load import load_config
from kpn_cli.report.statistics import estimate
from reproduction.copies import entry
from reproduction.runs import ROOT, Keys
from reproduction.tables import filled, markdown

RESULTS, PAGE = ROOT / "results/reference", ROOT / "docs/methods.md"
SETUP = yaml.safe_load(Path(__file__).with_name("diversity.yaml").read_text(encoding="utf-8"))
METRICS = ["ndcg", "gini", "ndcg_light", "ndcg_medium", "ndcg_heavy"]


def dataset(name: str, data: Path, with_ratings: bool = False) -> Keys:
    keys = entry(SETUP["datasets"][name], data)
    columns = keys.get("columns", {}) | ({} if with_ratings else {"rating": None})
    return keys | {"name": name, "columns": columns}


def configs(name: str, data: Path, seed: int) -> list[Keys]:
    """`diversify` on a random split; and the whole grid of the rivals and the other proposals."""
    ours = yaml.safe_load(builtin_text("diversify"))
    del ours["model"]["half_life"]
    split = ours["split"] | {"kind": "holdout"}
    ours |= {
        "datasets": [dataset(name, data)],
        "seeds": [seed],
        "split": split,
        "metrics": ["ndcg"],
    }
    discounts = {"popularity_discount": SETUP["discounts"]}
    methods = {f"rival {rival}": keys for rival, keys in SETUP["rivals"].items()} | SETUP["others"]
    return [ours, ours | {"search": False, "model": discounts, "methods": methods}]


def picks_of(validation: pd.DataFrame) -> dict[tuple[str, str], Any]:
    """By contender. Only the settings that were tried on all users have a Gini."""
    family, is_complete = validation.method.str.partition(":")[0], validation.gini.notna()
    is_rival = family.str.startswith("rival ")
    best = validation.loc[validation.ndcg[is_rival].idxmax()]
    picks = {("best rival", "accurate"): best}
    sides = {"rivals": is_rival, "diversify": ~is_rival & ~family.isin(SETUP["others"])}
    for name, members in sides.items():
        picks[name, "accurate"] = validation.loc[validation.ndcg[members & is_complete].idxmax()]
        # A side that never reaches the bar counts with its most accurate setting.
        enough = validation.ndcg >= min(0.98 * best.ndcg, picks[name, "accurate"].ndcg)
        picks[name, "even"] = validation.loc[validation.gini[members & enough].idxmin()]
    for name, own in validation[~is_rival].groupby(family):
        own = own.dropna(subset="gini") if own.gini.notna().any() else own
        picks[name, "accurate"] = own.loc[own.ndcg.idxmax()]
    return picks


def measured(name: str, data: Path, seed: int) -> Iterator[Keys]:
    tried = []
    variants: dict[str, Config] = {}
    for keys in configs(name, data, seed):
        with tempfile.TemporaryDirectory() as folder:
            api.run(keys, out=folder)
            tried.append(pd.read_csv(next(Path(folder).glob("tables/*/validation.csv"))))
        variants |= dict.fromkeys(tried[-1].method, load_config(keys))
    picks, methods = picks_of(pd.concat(tried, ignore_index=True)), {}
    for number, pick in enumerate(picks.values()):
        method = variants[pick.method].method(pick.method)
        own = method.model_dump(mode="json", by_alias=True, exclude_unset=True)
        own |= dict(own.pop("parameters", ())) | {"k": None if np.isnan(pick.k) else int(pick.k)}
        methods[str(number)] = {key: value for key, value in own.items() if key != "variant_of"}
    test = {"datasets": keys["datasets"], "seeds": [seed], "list_lengths": 10, "metrics": METRICS}
    values = api.run(test | {"methods": methods}).pivot_table("value", "method", "metric")
    for number, ((contender, goal), pick) in enumerate(picks.items()):
        row = {"dataset": name, "seed": seed, "contender": contender, "goal": goal}
        yield row | {"method": pick.method, "k": pick.k} | values.loc[str(number)].to_dict()


def combiners(data: Path) -> pd.DataFrame:
    """z-scores need ratings, so they are tried apart."""
    datasets = [dataset(name, data, with_ratings=True) for name in ("MT", "ml-latest-small")]
    return api.run(SETUP["combiners"] | {"datasets": datasets, "seeds": SETUP["seeds"]})


def _ratio(values: pd.Series, form: str = ".2f") -> str:
    """The geometric mean over seeds, with its 95% t interval."""
    mean, low, high = np.exp(estimate(np.log(values.to_numpy())))
    return f"{mean:{form}} ({low:{form}} to {high:{form}})" if len(values) > 1 else f"{mean:{form}}"


def tables(results: Path) -> dict[str, str]:
    rows = pd.read_csv(results / "diversity.csv")
    rows = (
        rows.assign(evenness=1 - rows.gini)
        .set_index(["contender", "goal", "dataset", "seed"])
        .sort_index()
    )
    names, best, rivals = (
        list(SETUP["datasets"]),
        rows.loc["best rival", "accurate"],
        rows.loc["rivals", "even"],
    )

    def line(label: str, ratios: pd.Series, form: str = ".2f") -> list[str]:
        overall = np.exp(np.log(ratios).groupby("seed").mean())
        return [label, *(_ratio(ratios[name], form) for name in names), _ratio(overall, form)]

    ours, accurate = rows.loc["diversify", "even"], rows.loc["diversify", "accurate"]
    main = [
        ["best rival's nDCG", *(f"{best.ndcg[name].mean():.3f}" for name in names), ""],
        ["rivals' evenness", *(f"{rivals.evenness[name].mean():.3f}" for name in names), ""],
        line("**our evenness, over the rivals'**", ours.evenness / rivals.evenness),
        line("our accurate pick's nDCG, over the best rival's", accurate.ndcg / best.ndcg, ".3f"),
        line("our even pick's nDCG, over the same", ours.ndcg / best.ndcg, ".3f"),
        line("the rivals' nDCG, over the same", rivals.ndcg / best.ndcg, ".3f"),
        *(
            line(f"ours for {who} users, over the same", ours[f"ndcg_{who}"] / best[f"ndcg_{who}"])
            for who in ("light", "medium", "heavy")
        ),
    ]
    by_method = []
    families = (name.partition(":")[0] for name in load_config("diversify").methods)
    for contender in [*dict.fromkeys(families), *SETUP["others"]]:
        accuracy = rows.loc[contender, "accurate"].ndcg / best.ndcg
        by_method.append([contender, *(f"{gmean(accuracy[name]):.2f}" for name in names)])
    scores = pd.read_csv(results / "combiners.csv")
    means = scores.assign(method=scores.method.str.partition(":")[0]).pivot_table(
        "value", "method", "dataset", sort=False
    )
    return {
        "promise": markdown(["", *names, "geometric mean"], main),
        "methods": markdown(["method", *names], by_method),
        "combiners": markdown(
            ["nDCG@10", *means.columns],
            [[name, *(f"{v:.4f}" for v in own)] for name, own in means.iterrows()],
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduction.diversity", description=__doc__)
    parser.add_argument("data", type=Path, help="may have copies of the datasets")
    data = parser.parse_args().data
    logging.getLogger("kpn_cli").setLevel(logging.ERROR)
    rows = [
        row
        for name in SETUP["datasets"]
        for seed in SETUP["seeds"]
        for row in measured(name, data, seed)
    ]
    pd.DataFrame(rows).to_csv(RESULTS / "diversity.csv", index=False, float_format="%.8g")
    combiners(data).to_csv(RESULTS / "combiners.csv", index=False, float_format="%.8g")
    made = tables(RESULTS)
    print(*made.values(), sep="\n\n")
    PAGE.write_text(filled(PAGE.read_text("utf-8"), made), "utf-8")


if __name__ == "__main__":
    main()
