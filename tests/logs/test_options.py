"""No option is accepted and then ignored, and none switches off a check."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from running import METHODS, config_keys, contents, metric_values, records, write_config, write_rows

from kpn_cli import api
from kpn_cli.config.load import load_config
from kpn_cli.errors import KpnError

KNN = ["--method", "k-NN", "--k", 5, "-l", 3]
FLOAT_IDS = ["recommend", "quick", *KNN, "--data", "float-ids.csv"]
GIVEN = [{"name": "d", "train": "thumbs-train.csv", "test": "thumbs-test.csv"}]
TUNED = {"split": {"validation_fraction": 0.2}, "tune": {}}


def pairs(result):
    return {(row["user"], row["item"]) for row in records(result.stdout)}


@pytest.mark.parametrize(
    "more",
    [[], ["--exclude", "sold-out.csv"], ["--fallback", "popular"], ["--user", 12]],
    ids=str,
)
def test_a_method_without_scores_is_an_error_whatever_else_is_given(kpn, more):
    Path("lists.csv").write_text("old")
    arguments = ["recommend", "paper", "--data", "float-ids.csv", *KNN, "--out", "lists.csv"]
    assert "makes no list for anyone" in kpn(*arguments, *more, fails=True).stderr
    assert Path("lists.csv").read_text() == "old"


def test_whole_numbers_match_however_they_are_spelt(kpn):
    assert ("12", "c") in pairs(kpn(*FLOAT_IDS))
    assert ("12", "c") not in pairs(kpn(*FLOAT_IDS, "--exclude", "float-ids-exclude.csv"))
    for user in ("12", "12.0"):
        assert pairs(kpn(*FLOAT_IDS, "--user", user)) == {("12", "c"), ("12", "d")}
    frame = pd.read_csv("float-ids.csv")
    for user in (12, 12.0, "12.0"):
        exclude = pd.DataFrame({"user": [user], "item": ["c"]})
        lists = api.recommend(
            "quick", frame, method="k-NN", k=5, l=3, users=[user], exclude=exclude
        )
        assert lists["item"].tolist() == ["d"]


def test_every_file_of_exclusions_counts(kpn):
    both = ["--exclude", "float-ids-exclude.csv", "--exclude", "sold-out.csv"]
    assert pairs(kpn(*FLOAT_IDS, *both)) == {("13", "b"), ("14", "a")}


def test_exclusions_that_match_nothing_are_counted(kpn):
    Path("no.csv").write_text("user,item\n12,c\n99,c\n98,c\n13,gone\n")
    messages = kpn(*FLOAT_IDS, "--exclude", "no.csv").stderr
    assert "2 of 4 exclusions name a user" in messages
    assert "1 of 4 exclusions name an item" in messages


@pytest.mark.parametrize("rows", ["item\nC\n", "user,item\n012,c\n", "user,item\n1 2,c\n99,d\n"])
def test_exclusions_that_only_nearly_match_are_refused(kpn, rows):
    Path("near.csv").write_text(rows)
    message = kpn(*FLOAT_IDS, "--exclude", "near.csv", fails=True).stderr
    assert "only nearly match" in message and "is spelt" in message


def test_k_is_needed_only_where_there_are_neighbours(kpn):
    start = ["recommend", "quick", "--data", "float-ids.csv", "-l", 1, "--method"]
    assert ("13", "b") in pairs(kpn(*start, "popular"))
    assert "k changes nothing" in kpn(*start, "popular", "--k", 3).stderr
    assert "needs --k" in kpn(*start, "k-NN", fails=True).stderr


def test_every_file_after_data_is_run(kpn, shop):
    write_rows("other.csv", shop[::2])
    kpn("run", "small.yaml", "--data", "shop.csv", "--data", "other.csv")
    assert {key[0] for key in metric_values("results/small")} == {"shop", "other"}


def test_data_keeps_the_keys_of_the_configs_one_dataset(kpn, shop, caplog):
    header = ("item", "user", "rating", "time")
    write_rows("swapped.csv", shop, header)
    keys = {"columns": {"user": "item", "item": "user"}, "min_user_ratings": 12}
    write_config(datasets=[{"name": "shop", "path": "swapped.csv"} | keys])
    recommend = ["recommend", "small.yaml", *KNN]
    expected, replaced = kpn(*recommend), kpn(*recommend, "--data", "swapped.csv")
    assert replaced.stdout == expected.stdout
    assert "`columns`, `min_user_ratings` of the config's dataset" in replaced.stderr
    frame = api.recommend("small.yaml", pd.DataFrame(shop, columns=header), method="k-NN", k=5, l=3)
    assert set(zip(frame["user"], frame["item"], strict=True)) == pairs(expected)

    read = ["--read", "min_user_ratings=1", "--read", "time=null"]
    overridden = kpn(*recommend, "--data", "swapped.csv", *read)
    assert pairs(overridden) == pairs(kpn("recommend", "quick", *KNN, "--data", "shop.csv"))


def test_a_holdout_by_user_takes_each_users_share(kpn):
    write_rows("shop.csv", [(f"u{u}", f"i{(u + i) % 20}") for u in range(30) for i in range(10)])
    write_config(split={"kind": "holdout", "by": "user", "test_fraction": 0.3})
    kpn("run", "small.yaml")
    kpn("export", "results/small", "splits", "--out", "out")
    assert set(pd.read_csv("out/shop/seed-0/test.csv").value_counts("user")) == {3}


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"split": {"kind": "kfold", "test_fraction": 0.2}}, "test_fraction"),
        ({"methods": {"m": {"select": "random", "popularity_discount": 0}}}, "popularity_discount"),
        ({"methods": {"m": {"select": "nearest", "from": "nearest"}}}, "from"),
        ({"methods": {"m": METHODS["Exp"] | {"parameters": [["rate", "1"]]}}}, "parameters"),
        ({"model": {"discretize": "cdf"}, "methods": {"m": METHODS["E"]}}, "model.discretize"),
        ({"datasets": GIVEN, "split": {"kind": "temporal"}}, "split.kind"),
        ({"datasets": GIVEN, "split": {"test_fraction": 0.5}}, "split.test_fraction"),
        (TUNED | {"methods": {"m": {"select": "popular"}}}, "tune"),
        (TUNED | {"methods": METHODS | {"m": {"select": "popular", "k": 4}}}, "k"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_key_without_effect_is_refused(keys, named):
    with pytest.raises(KpnError, match=f"`{named}`"):
        load_config(config_keys(**keys))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "small.yaml", "--wait", 5], "--scheduler"),
        (["run", "small.yaml", "--dry-run", "--scheduler", "nowhere"], "no scheduler's address"),
        (["run", "small.yaml", "--out", "a", "--out", "b"], "--out is given 2 times"),
        (["recommend", "small.yaml", *KNN, "--method", "E"], "--method is given 2 times"),
        (["inspect", "MT", "--data-dir", "a", "--data-dir", "b"], "--data-dir is given 2 times"),
        (["download", "MT", "--from", "a", "--from", "b"], "--from is given 2 times"),
        (["run", "one-order.yaml", "--dry-run", "--data", "float-ids.csv"], "needs a time column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_without_effect_is_refused_and_writes_nothing(kpn, shop, arguments, message):
    before = contents(".")
    assert message in kpn(*arguments, fails=True).stderr
    assert contents(".") == before


def test_a_dry_run_reads_another_tools_lists(kpn):
    Path("als.csv").write_text("user,rank,item\nann,first,x\n")
    write_config(datasets=GIVEN, methods={"ALS": {"lists": "als.csv"}})
    assert "als.csv" in kpn("run", "small.yaml", "--dry-run", fails=True).stderr


def test_splits_are_not_exported_by_method(kpn, shop):
    kpn("run", "small.yaml")
    export = ["export", "results/small", "splits", "--out", "out", "--method", "E"]
    assert "Leave out --method" in kpn(*export, fails=True).stderr


@pytest.mark.parametrize("keys", [{"overwrite": True}, {"dataset": {"path": "other.csv"}}], ids=str)
def test_an_argument_without_effect_is_refused(shop, keys):
    with pytest.raises(KpnError, match=r"`overwrite`|`path`"):
        api.run("small.yaml", pd.read_csv("shop.csv"), **keys)


def test_polars_frames_serve_as_ratings_and_as_exclusions():
    frame, exclude = pl.read_csv("float-ids.csv").cast({"user": int}), {"user": [12], "item": ["c"]}
    keys = {"method": "k-NN", "k": 5, "l": 3, "users": [12], "exclude": pl.DataFrame(exclude)}
    assert api.recommend("quick", frame, **keys)[["user", "item"]].values.tolist() == [[12, "d"]]


def test_ids_that_lost_their_zeros_get_no_figure(tmp_path):
    rows = [(f"u{n % 4}", f"{n % 13:02}") for n in range(30)]
    ratings = pd.DataFrame(rows, columns=["user", "item"])
    train, test = ratings[:24], ratings[24:]
    stripped = test.assign(item=test["item"].astype(int))
    config = {"list_lengths": 2, "methods": {"m": {"select": "popular"}}}
    with pytest.raises(api.KpnError, match=r"items of the test part .* '0' is spelt '00'"):
        api.run(config, train, test=stripped)
    stripped.assign(rank=range(6)).to_csv(tmp_path / "lists.csv", index=False)
    with pytest.raises(api.KpnError, match=r"items in .*lists\.csv only nearly match"):
        api.run(config | {"methods": {"m": {"lists": tmp_path / "lists.csv"}}}, train, test=test)
