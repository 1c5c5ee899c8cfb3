"""A rating of 0 or less is no hit, and no reason to recommend."""

from pathlib import Path

import pandas as pd
import pytest
from running import metric_values, records, write_config

from kpn_cli import api
from kpn_cli.config.load import load_config

# Under Jaccard, v has the weight 1/4 for u, and w 1/5.
ROWS = [("u", "a", 1), ("v", "a", 1), ("v", "x", -1), ("v", "y", 1), ("v", "z", 0)]
ROWS += [("w", "a", 1), ("w", "x", -1), ("w", "y", -1), ("w", "z", 0), ("w", "q", 2)]


def listed(method, **keys):
    config = {"k": 2, "list_lengths": 1, "methods": {"m": method}}
    frame = pd.DataFrame(ROWS, columns=["user", "item", "rating"])
    lists = api.recommend(config, frame, method="m", k=2, l=9, **{"users": ["u"]} | keys)
    return dict(zip(lists["item"], lists["score"], strict=True))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, {"q": 0.4, "y": 0.05}),
        ({"popularity_discount": 1}, {"q": 0.4, "y": 0.025}),
        ({"combiner": "vote"}, {"y": 0.25, "q": 0.2}),
        ({"combiner": "weighted_mean"}, {"q": 2, "y": 1 / 9, "z": 0, "x": -1}),
        ({"recommend": "least_liked"}, {"x": -0.45, "z": 0, "y": 0.05, "q": 0.4}),
    ],
    ids=str,
)
def test_scores_worked_on_paper(keys, expected):
    found = listed({"select": "nearest", "similarity": "jaccard"} | keys)
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, abs=1e-9)


def test_popular_and_the_fallback_count_likes():
    assert listed({"select": "popular"}) == {"y": 1, "q": 1}
    assert set(listed({"select": "nearest"}, users=["new"], fallback="popular")) == {"a", "y", "q"}


def test_what_every_neighbour_disliked_is_not_listed(kpn):
    arguments = ["recommend", "quick", "--method", "k-NN", "--k", 5, "-l", 3]
    arguments += ["--data", "thumbs-train.csv"]
    assert kpn(*arguments, "--user", "ann").stdout == "user,rank,item,score\n"
    assert "0 or less" in kpn(*arguments, fails=True).stderr


def test_a_thumbs_down_is_counted_and_is_no_hit(kpn):
    messages = kpn("run", "thumbs.yaml").stderr
    assert "1 test ratings of 1 users can be evaluated" in messages
    assert "1 further test ratings are 0 or less" in messages and "`relevant: all`" in messages
    assert metric_values("results/thumbs")["d", "0", "k-NN", "2", "1", "precision"] == "0"


@pytest.mark.parametrize(
    ("relevant", "precision", "ratings"),
    [("positive", "0.25", "2"), ("all", "0.5", "3"), (4, "0", "1")],
)
def test_metrics_and_counts_follow_relevant(kpn, relevant, precision, ratings):
    Path("train.csv").write_text("user,item\nu,a\nv,a\nw,a\nw,b\nz,b\nz,c\n")
    Path("test.csv").write_text("user,item,rating\nu,b,0\nu,c,5\nv,b,1\n")
    dataset = {"name": "d", "train": "train.csv", "test": "test.csv"}
    methods = {"m": {"select": "nearest"}}
    write_config(datasets=[dataset], relevant=relevant, k=[9], list_lengths=[2], methods=methods)
    assert f"{ratings} test ratings of" in kpn("run", "small.yaml", "--out", "run").stderr
    assert metric_values("run")["d", "0", "m", "9", "2", "precision"] == precision
    kpn("report", "run")
    (row,) = records(Path("run/tables/d/evaluated.csv"))
    assert (row["test_ratings"], row["test_users"]) == (ratings, "1" if relevant == 4 else "2")


@pytest.mark.parametrize("name", ["paper", "like-for-like", "literal", "demo"])
def test_the_papers_configs_count_every_test_rating(name):
    assert load_config(name).relevant == "all"
