"""The documented plug-ins, from files outside the project."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from running import (
    KPN,
    contents,
    finished,
    metric_values,
    records,
    synthetic_rows,
    write_config,
    write_plugin,
)

from kpn_cli import api

RUN = Path("results/small")
SMALL = {"k": [3], "list_lengths": [5]}


def test_the_examples_through_run_recommend_and_report(kpn, shop):
    files = [write_plugin(name) for name in ("together.py", "zipf.py", "top_share.py")]
    assert len(files[0].read_text().splitlines()) <= 20
    options = [word for file in files for word in ("--plugin", file)]
    methods = {
        "own": {"algorithm": "together", "power": [0.5, 1]},
        "k-NN": {"select": "nearest"},
        # So steep that it draws the nearest.
        "steep": {"select": "zipf", "exponent": 200},
    }
    write_config(methods=methods, metrics=["ndcg", "top_share"], **SMALL)
    assert "--plugin" in kpn("run", "small.yaml", fails=True).stderr
    finished([*KPN, "run", "small.yaml", *options])
    values = {(key[2], key[5]): float(value) for key, value in metric_values(RUN).items()}
    assert values["steep", "ndcg"] == values["k-NN", "ndcg"]
    kpn("export", RUN, "lists", "--out", "out", "--method", "k-NN")
    listed = records(Path("out/shop/seed-0/lists/k-NN-k3.csv"))
    counts = Counter(row["item"] for row in listed if int(row["rank"]) <= 5)
    assert values["k-NN", "top_share"] == pytest.approx(max(counts.values()) / counts.total())
    recorded = json.loads((RUN / "manifest.json").read_text())["plugins"]
    assert {name: entry["sha256"] for name, entry in recorded.items()} == {
        file.stem: hashlib.sha256(file.read_bytes()).hexdigest() for file in files
    }

    asked = ["--method", "own:power=2", "--user", "u1", "-l", 1]
    (best,) = records(finished([*KPN, "recommend", "small.yaml", *asked, *options]).stdout)
    raters = {item: {row[0] for row in shop if row[1] == item} for _, item, *_ in shop}
    own = [(item, rating) for user, item, rating, _ in shop if user == "u1"]
    score = sum(rating * len(raters[item] & raters[best["item"]]) ** 2 for item, rating in own)
    assert float(best["score"]) == score

    tables = []
    for given in (options, []):
        assert "top share" in finished([*KPN, "report", RUN, *given]).stdout
        tables.append(contents(RUN / "tables"))
    assert tables[0] == tables[1]


@pytest.mark.parametrize("edit", [("(float)", "(float) * 2"), ("power", "exponent")])
def test_a_run_is_not_continued_with_an_edited_plugin(kpn, shop, edit):
    file = write_plugin("together.py")
    write_config(methods={"own": {"algorithm": "together"}}, **SMALL)
    command = ["run", "small.yaml", "--plugin", file]
    kpn(*command)
    assert "Reusing 1 finished" in kpn(*command).stderr
    file.write_text(file.read_text().replace(*edit).replace(").exponent(", ").power("))
    assert "the source of the plug-in" in kpn(*command, "--seed", 1, fails=True).stderr
    kpn(*command, "--overwrite")


def test_a_metric_with_bound_arguments_is_hashed_and_is_no_default(kpn, shop):
    source = (
        "from functools import partial\nfrom kpn_cli import api\n"
        "def scaled(factor, tally): return factor * tally.listed\n"
        "api.register('scaled', api.Metric('scaled', partial(scaled, 2), by_default=True))\n"
    )
    Path("own.py").write_text(source)
    kpn("run", "small.yaml", "--plugin", "own.py", "--out", "usual")
    assert "scaled" not in {key[-1] for key in metric_values("usual")}
    write_config(metrics=["scaled"], **SMALL)
    kpn("run", "small.yaml", "--plugin", "own.py")
    recorded = json.loads((RUN / "manifest.json").read_text())["plugins"]["scaled"]
    assert recorded["sha256"] == hashlib.sha256(source.encode()).hexdigest()


def test_an_installed_package_is_loaded_by_its_entry_point(shop):
    (site := Path("site").absolute()).mkdir()
    write_plugin("together.py", site)
    (info := site / "together-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: together\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[kpn.plugins]\ntogether = together\n")
    write_config(methods={"own": {"algorithm": "together"}})
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    command = [*KPN, "recommend", "small.yaml", "--method", "own", "-l", 1]
    assert len(records(finished(command, env=os.environ | {"PYTHONPATH": path}).stdout)) == 200


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("1 / 0", "own.py, line 2: ZeroDivisionError"),
        ("def", "SyntaxError"),
        ("api.register('ease', api.ScoringModel)", "one of kpn's own names"),
        ("api.register('my model', api.ScoringModel)", "a word such as"),
        ("api.register('own', len)", "register a subclass"),
        ("api.register('own', api.ScoringModel)", "lacks the method `scorer`"),
        ("api.register('own', api.Distribution(('pool',), max, max))", "already a method's key"),
    ],
)
def test_a_faulty_plugin(kpn, shop, source, message):
    Path("own.py").write_text(f"from kpn_cli import api\n{source}\n")
    assert message in kpn("run", "small.yaml", "--plugin", "own.py", fails=True).stderr


def test_scores_of_the_wrong_shape(shop):
    class Turned(api.ScoringModel):
        def scorer(self, train, parameters, k):
            return lambda histories: histories.matrix.T

    api.register("turned", Turned)
    with pytest.raises(api.KpnError, match="gave scores of shape"):
        api.recommend(write_config(methods={"m": {"algorithm": "turned"}}), method="m", l=1)


def shifted(by):
    class Shifted(api.ScoringModel):
        def scorer(self, train, parameters, k):
            weights = (train.matrix.T @ train.matrix).toarray()
            return lambda histories: histories.matrix @ weights + by

    api.register("shifted", Shifted)
    ratings = pd.DataFrame(synthetic_rows(), columns=["user", "item", "rating", "time"])
    return lambda name: api.fit({"methods": {"m": {"algorithm": "shifted"}}}, ratings, method=name)


def test_dense_scores_are_ranked_whatever_their_sign():
    high, low = (shifted(by)("m") for by in (1, -1e6))
    expected, found = high.recommend(l=30), low.recommend(l=30)
    assert found.score.max() < 0
    pd.testing.assert_frame_equal(found.drop(columns="score"), expected.drop(columns="score"))
    assert [i for i, _ in low.similar("i1")] == [i for i, _ in high.similar("i1")]


@pytest.mark.parametrize("key", ["popularity_discount=0.5", "half_life=30d", "balance=1"])
def test_what_needs_positive_scores_says_so(key):
    assert len(shifted(0)(f"m:{key}").recommend())
    with pytest.raises(api.KpnError, match=f"below 0.*`{key.split('=')[0]}`|`balance`.*below 0"):
        shifted(-1e6)(f"m:{key}").recommend()
