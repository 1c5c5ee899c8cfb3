import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from running import config_keys, contents, metric_bytes, metric_values

from kpn_cli import api

pytestmark = pytest.mark.filterwarnings("error")

GRID = {key: value for key, value in config_keys().items() if key != "datasets"}
SETTING = {"method": "E", "k": 8, "l": 5}


@pytest.fixture
def frame(shop):
    return pd.read_csv("shop.csv")


@pytest.fixture
def numbered(frame):
    """Integer ids, the users' beyond what a float can hold."""
    users, items = (frame[role].str[1:].astype("int64") for role in ("user", "item"))
    return frame.assign(user=users + 2**53, item=items)


def test_run_gives_the_commands_rows_and_leaves_nothing_behind(kpn, frame, tmp_path):
    before, untouched = contents(tmp_path), frame.copy()
    metrics = api.run(GRID, frame, dataset={"name": "shop"}, seeds=np.arange(2))
    assert contents(tmp_path) == before
    pd.testing.assert_frame_equal(frame, untouched)

    kpn("run", "small.yaml", "--out", "out", "--seed", 0, "--seed", 1)
    assert list(metrics) == ["dataset", "seed", "method", "k", "l", "metric", "value"]
    assert [metrics[name].dtype for name in ("seed", "k", "l")] == ["int64"] * 3
    found = {tuple(map(str, row[:-1])): row[-1] for row in metrics.itertuples(index=False)}
    assert found == {key: float(value) for key, value in metric_values("out").items()}


def test_with_out_the_commands_can_continue_the_run(kpn, frame):
    api.run("small.yaml", frame, dataset={"name": "shop"}, out="out")
    before = metric_bytes("out")
    assert "Reusing 1 finished" in kpn("run", "small.yaml", "--out", "out").stderr
    assert metric_bytes("out") == before
    assert len(api.run(Path("small.yaml"), seeds=[1], out="out")) == 2 * 3 * 2 * 2 * 11


def test_names_stay_text_and_empty_values_are_nan(frame):
    methods = {"NA": {"select": "nearest"}, 1: {"select": "uniform", "k": range(4, 5)}}
    metrics = api.run(GRID | {"methods": methods}, frame, dataset={"name": "007"})
    assert set(metrics.dataset) == {"007"}
    assert set(metrics.method) == {"NA", "1"}
    assert set(map(tuple, metrics[metrics.value.isna()][["method", "metric"]].values)) == {
        ("1", "overlap")
    }


def test_a_mapping_to_fit_needs_no_list_lengths_and_no_k(frame):
    bare = {key: value for key, value in GRID.items() if key not in ("list_lengths", "k")}
    expected = api.recommend(GRID, frame, **SETTING)
    pd.testing.assert_frame_equal(api.recommend(bare, frame, **SETTING), expected)
    with pytest.raises(api.KpnError, match="needs `k`"):
        api.fit(bare, frame, method="E")
    with pytest.raises(api.KpnError, match="list_lengths: this key is required"):
        api.run(bare, frame)


def test_a_given_split_and_named_columns(frame):
    odd = frame.set_axis(["who", "what", "how", "when"], axis=1)
    keys = {"columns": {"user": "who", "item": "what", "rating": "how", "time": None}}
    train, test = odd[odd.index % 5 > 0], odd[::5]
    metrics = api.run(GRID, train, test=test, dataset=keys)
    frame[frame.index % 5 > 0].to_csv("train.csv", index=False)
    frame[::5].to_csv("test.csv", index=False)
    files = [{"name": "ratings", "train": "train.csv", "test": "test.csv"}]
    pd.testing.assert_frame_equal(metrics, api.run(GRID | {"datasets": files}))


def test_dropped_rows_are_warned_of(frame, caplog):
    api.recommend(GRID, pd.concat([frame, frame[:7]]), **SETTING)
    assert any(r.levelname == "WARNING" and "7 dropped" in r.message for r in caplog.records)


@pytest.mark.parametrize("fallback", [None, "popular"])
def test_recommend_gives_the_commands_rows(kpn, frame, fallback):
    options = ["--fallback", fallback] if fallback else []
    printed = kpn("recommend", "small.yaml", "--method", "E", "--k", 1, "-l", 30, *options).stdout
    found = api.recommend(GRID, frame, method="E", k=np.int64(1), l=30, fallback=fallback)
    pd.testing.assert_frame_equal(found, pd.read_csv(io.StringIO(printed)))


def test_popular_can_be_the_method_and_the_fallback(frame):
    options = {"method": "popular", "k": 1, "l": 2, "users": ["u1", "new"], "fallback": "popular"}
    assert list(api.recommend("quick", frame, **options).source) == ["popular"] * 4


def test_integer_ids_come_back_as_integers(numbered):
    found = api.recommend(GRID, numbered, **SETTING)
    as_text = api.recommend(GRID, numbered.astype({"user": str, "item": str}), **SETTING)
    assert (found.user.dtype, found.item.dtype) == ("int64", "int64")
    assert set(found.user) == set(numbered.user)
    assert found.merge(numbered, on=["user", "item"]).empty
    pd.testing.assert_frame_equal(found.astype({"user": str, "item": str}), as_text)
    for form in (numbered.set_index(["user", "item"]), numbered.astype({"item": "category"})):
        pd.testing.assert_frame_equal(api.recommend(GRID, form, **SETTING), found)


def test_users_and_exclusions_take_what_a_notebook_has(numbered):
    user = 2**53 + 5
    top = api.recommend(GRID, numbered, **SETTING | {"l": 7}, users=[user])
    for users in (np.array([user]), pd.Series([user]), {str(user)}):
        for exclude in (top.item[:2], top.item[:2].astype(float), top[:2], top[:2][["item"]]):
            found = api.recommend(GRID, numbered, **SETTING, users=users, exclude=exclude)
            assert list(found.item) == list(top.item[2:])
    others = top.assign(user=user + 1)
    found = api.recommend(GRID, numbered, **SETTING, users=[user], exclude=others)
    assert list(found.item) == list(top.item[:5])


def test_an_unknown_users_id_is_not_forced_into_an_integer(numbered):
    found = api.recommend(GRID, numbered, **SETTING, users=["007"], fallback="popular")
    assert set(found.user) == {"007"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: api.run(f), "not a DataFrame"),
        (lambda f: api.run(GRID), "datasets: this key is required"),
        (lambda f: api.run(GRID, "shop.csv"), "Give a pandas DataFrame"),
        (lambda f: api.run(GRID, f[:0]), "has no ratings"),
        (lambda f: api.run(GRID, f.assign(rating=np.inf)), "inf"),
        (lambda f: api.run(GRID, f, seeds=3), "seeds must be a list"),
        (lambda f: api.run(GRID, f, jobs=-1), "None for all"),
        (lambda f: api.run(GRID, f, dataset="MT"), "dataset must hold keys"),
        (lambda f: api.run(GRID, f, dataset={"colums": {}}), "Did you mean 'columns'?"),
        (lambda f: api.run("small.yaml", test=f), "give that too"),
        (lambda f: api.recommend(GRID, f, **SETTING, users="u1"), "users must be a list"),
        (lambda f: api.recommend(GRID, f, **SETTING, users=7), "users must be a list"),
        (lambda f: api.recommend(GRID, f, **SETTING, users=[]), "list of users is empty"),
        (lambda f: api.recommend(GRID, f, **SETTING | {"k": 2.5}), "k must be a whole number"),
        (lambda f: api.recommend(GRID, f, **SETTING, fallback="random"), "the only fallback"),
        (lambda f: api.recommend(GRID, f, **SETTING, exclude={"u1": ["i1"]}), "must be a list"),
        (
            lambda f: api.recommend(GRID, f, **SETTING, exclude=f.rename(columns={"user": "who"})),
            "'who' seems to hold users",
        ),
    ],
)
def test_a_mistake_raises_kpn_error(frame, call, message):
    with pytest.raises(api.KpnError) as caught:
        call(frame)
    assert message in str(caught.value)
