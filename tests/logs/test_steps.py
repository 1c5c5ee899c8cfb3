"""`repeats`, `min_rating`, `transform` and `core` under each split, against pandas."""

import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import splitting
from reference.bridge import as_table

from kpn_cli import api
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.auto_split import check_split, resolved_split
from kpn_cli.data.load import dataset_from_frame, load_dataset
from kpn_cli.data.splits import (
    all_ratings,
    numbered,
    train_and_test,
    train_and_validation,
)
from kpn_cli.errors import KpnError

COLUMNS = ["user", "item", "rating", "time"]
START = 1_700_000_000
STEPS = [
    {"repeats": "sum"},
    {"repeats": "count", "transform": "log"},
    {"min_rating": 2, "core": 3},
    {"repeats": "sum", "transform": "binary"},
    {"repeats": "sum", "min_rating": 2, "transform": "log", "core": 3},
]
BY_TIME = [
    {"kind": "temporal", "by": "global", "validation_fraction": 0.25},
    {"kind": "temporal", "by": "user", "validation_fraction": 0.25},
    {"kind": "last"},
]


def log(seed, rows=500, users=25, moments=30):
    rng = random.Random(seed)
    return frame_of(
        (f"u{rng.randrange(users)}", f"i{int(40 * rng.random() ** 2)}", rng.randint(-2, 5), time)
        for time in rng.choices(range(START, START + moments), k=rows)
    )


def frame_of(rows):
    return pd.DataFrame(list(rows), columns=COLUMNS)


def by_pandas(rows, keys, training=True):
    pairs = rows.sort_values("time", kind="stable").groupby(["user", "item"], as_index=False)
    pairs = pairs.agg(rating=("rating", keys.get("repeats", "last")), time=("time", "max"))
    pairs = pairs[pairs.rating >= keys.get("min_rating", -np.inf)]
    change = {"log": np.log1p, "binary": lambda r: (r > 0) * 1, None: lambda r: r}
    pairs = pairs.assign(rating=change[keys.get("transform")](pairs.rating))
    for side in ["user", "item"] * 20 if training and "core" in keys else []:
        pairs = pairs[pairs.groupby(side).rating.transform("size") >= keys["core"]]
    return sorted(map(tuple, pairs[COLUMNS].to_numpy()))


def listed(ratings):
    seconds = ratings.times.astype("M8[s]").astype(int)
    rows = zip(ratings.users, ratings.items, ratings.values, seconds, strict=True)
    return [(ratings.user_ids[u], ratings.item_ids[i], value, time) for u, i, value, time in rows]


def cut(rows, split, fraction):
    if split["kind"] == "last":
        times = rows.groupby("user").time
        late = (rows.time == times.transform("max")) & (rows.time > times.transform("min"))
    else:
        groups = [own for _, own in rows.groupby("user")] if split["by"] == "user" else [rows]
        parts = (splitting.latest(own.index, rows.time.get, fraction) for own in groups)
        late = rows.index.isin([at for part in parts for at in part])
    return rows[~late], rows[late]


@pytest.mark.parametrize("split", BY_TIME, ids=str)
@pytest.mark.parametrize("keys", STEPS, ids=str)
def test_rows_are_cut_first_and_each_part_is_prepared_alone(keys, split):
    rows, spec = log(0), SplitSpec(**split)
    train, test = train_and_test(dataset_from_frame(rows, keys), spec, 0)
    early, late = cut(rows, split, 0.2)
    inner = train_and_validation(train, spec, 0), cut(early, split, 0.25)
    for (first, second), (before, after) in (((train, test), (early, late)), inner):
        assert listed(first) == by_pandas(before, keys)
        assert listed(second) == by_pandas(after, keys, training=False)
        parts = numbered(first, second, 0)
        found = zip(parts.test.owners(), parts.test.columns, strict=True)
        assert {(parts.user_ids[u], parts.item_ids[i]) for u, i in found} == {
            (user, item)
            for user, item, *_ in listed(second)
            if user in first.user_ids and item in first.item_ids
        } - set(zip(before.user, before.item, strict=True))


@pytest.mark.parametrize("split", [{}, {"by": "user"}, {"kind": "kfold"}], ids=str)
@pytest.mark.parametrize("keys", STEPS, ids=str)
def test_a_random_split_divides_what_was_prepared_once(keys, split):
    dataset = dataset_from_frame(log(1), keys)
    spec = SplitSpec(validation_fraction=0.25, **split)
    train, test = train_and_test(dataset, spec, 0)
    parts = (*train_and_validation(train, spec, 0), test)
    expected = by_pandas(log(1), keys)
    assert sorted(row for part in parts for row in listed(part)) == expected
    assert listed(all_ratings(dataset)) == expected
    assert len(dataset.uncondensed) == 500


@pytest.mark.parametrize("split", BY_TIME, ids=str)
@settings(max_examples=10)
@given(seed=st.integers(0, 1000), keys=st.sampled_from(STEPS))
def test_rows_after_the_cut_change_no_training_value(split, seed, keys):
    rows, rng = log(seed, 800), np.random.default_rng(seed)
    early, late = cut(rows, split, 0.2)
    changed = late.assign(
        item=rng.choice(rows.item, len(late)), rating=rng.integers(-9, 99, len(late))
    )
    more = pd.concat([changed, late])
    # More rows would move a cut at a share of the rows, so the share grows with them.
    share = {"test_fraction": len(more) / (len(early) + len(more))}

    def training(later, extra):
        spec = SplitSpec(**split | extra)
        train, _ = train_and_test(
            dataset_from_frame(pd.concat([early, later]), {"transform": "none"} | keys), spec, 0
        )
        return [listed(part) for part in (train, *train_and_validation(train, spec, 0))]

    assert training(changed, {}) == training(late, {})
    if split.get("by") != "user":
        assert training(more, share if "by" in split else {}) == training(late, {})


@pytest.mark.parametrize("keys", STEPS, ids=str)
def test_the_parts_of_a_given_split_are_prepared_apart_but_served_together(keys):
    first, second = log(2), log(3, 100)
    dataset = dataset_from_frame(first, keys, test=second)
    train, test = train_and_test(dataset, SplitSpec(), 0)
    assert (listed(train), listed(test)) == (by_pandas(first, keys), by_pandas(second, keys, False))
    if "repeats" not in keys:
        second = second[~(second.user + second.item).isin(first.user + first.item)]
    assert listed(all_ratings(dataset)) == by_pandas(pd.concat([first, second]), keys)


def test_fractions_add_up_alike_in_any_order_and_a_full_return_is_zero():
    rows = [("a", "x", v, 1) for v in (0.1, 0.2, -0.3)] + [("a", "y", v, 1) for v in (0.7, 0.1)]
    datasets = [dataset_from_frame(frame_of(r), {"repeats": "sum"}) for r in (rows, rows[::-1])]
    assert [as_table(one.prepared) for one in datasets] == [{"a": {"x": 0, "y": 0.8}}] * 2
    assert datasets[0].digest(True, True) == datasets[1].digest(True, True)


@pytest.mark.parametrize("test", [None, log(5, 50)], ids=["whole", "given"])
@pytest.mark.parametrize("by_time", [False, True])
def test_the_digest_follows_every_step(by_time, test):
    datasets = [dataset_from_frame(log(4), keys, test) for keys in ({}, {"core": 7}, *STEPS)]
    assert len({one.digest(by_time, False) for one in datasets}) == len(datasets)
    later = dataset_from_frame(log(4).eval("time = time + 1"), STEPS[0], test)
    for with_times in (False, True):
        differs = later.digest(by_time, with_times) != datasets[2].digest(by_time, with_times)
        assert differs == (by_time or with_times)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"min_rating": 6}, "highest rating is 5"),
        ({"core": 30}, "`core: 30` leaves nothing"),
        ({"transform": "log"}, "the lowest is -2"),
        ({"repeats": "count", "columns": {"rating": "rating"}}, "makes the ratings"),
        ({"repeats": "count", "events": {"column": "e", "weights": {"a": 1}}}, "use `sum`"),
        ({"items": {"id": "item", "name": "item"}}, "is for a file of items"),
        ({"items": {"name": "item"}}, "as the item and as the name"),
        ({"layout": "adjacency"}, "`layout` would change nothing"),
        ({"layout": "adjacency", "columns": {"user": 1}}, "has no columns"),
    ],
)
def test_keys_that_make_no_sense_are_refused(keys, message):
    with pytest.raises(KpnError, match=message):
        dataset_from_frame(log(0), keys)


@pytest.mark.parametrize("split", [{}, {"kind": "last"}], ids=str)
def test_a_folder_refuses_the_same_rows_with_other_steps(tmp_path, split):
    config = {"list_lengths": [5], "methods": {"p": {"select": "popular"}}, "split": split}
    api.run(config, log(0), dataset={"repeats": "sum"}, out=tmp_path, jobs=1)
    with pytest.raises(KpnError, match="has other ratings"):
        api.run(config, log(0), dataset={"repeats": "count"}, out=tmp_path, jobs=1)


def test_a_training_part_that_the_steps_empty_is_refused():
    rows = frame_of(("a", f"i{at}", at, at) for at in range(5))
    with pytest.raises(KpnError, match="4 training rows after `min_rating: 4`"):
        train_and_test(dataset_from_frame(rows, {"min_rating": 4}), SplitSpec(kind="last"), 0)


def test_last_needs_times_and_takes_no_fraction():
    with pytest.raises(KpnError, match="`kind: last` needs a time column"):
        check_split(dataset_from_frame(log(0).drop(columns="time")), SplitSpec(kind="last"))
    with pytest.raises(ValueError, match="`validation_fraction` has no meaning"):
        SplitSpec(kind="last", validation_fraction=0.1)


AUTO = SplitSpec(kind="auto", validation_fraction=0.2)
LOG = log(6, 1200, 80, 1000)
# Each user comes after the one before has left.
IN_TURN = LOG.assign(time=LOG.time + 1000 * LOG.user.str[1:].astype(int))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (LOG, "temporal global"),
        (IN_TURN, "temporal user"),
        (pd.concat([IN_TURN, log(8, 300, 80).eval("time = time + 999999")]), "temporal user"),
        (LOG.drop(columns="time"), "holdout global"),
        (LOG.assign(time=START + 1), "holdout global"),
        (LOG.assign(time=START + LOG.time % 2), "holdout global"),
        (IN_TURN.assign(time=IN_TURN.time // 1000), "holdout global"),
    ],
    ids=["mixed", "in turn", "no validation", "none", "equal", "two days", "one for each user"],
)
def test_auto_cuts_by_time_where_that_leaves_users_to_judge_by(rows, expected):
    for keys in ({}, {"min_rating": 5}):
        spec, _ = resolved_split(dataset_from_frame(rows, keys), AUTO)
        assert (f"{spec.kind} {spec.by}", spec.validation_fraction) == (expected, 0.2)


def test_auto_shapes_only_the_validation_part_of_a_given_split():
    two_days = LOG.assign(time=START + (LOG.time % 5 == 0))
    spec, why = resolved_split(dataset_from_frame(two_days, test=log(7)), AUTO)
    assert (spec.kind, why.split(" is ")[0]) == ("temporal", "The validation part")


@pytest.mark.parametrize(
    ("file", "by", "users"),
    [
        ("online-retail.csv.gz", "global", "1,436"),
        ("ml-latest-small/ratings.csv", "user", "of 610"),
    ],
)
def test_auto_on_real_data(shared, file, by, users):
    keys = {"incomplete": "drop", "columns": {"rating": None}}
    dataset = load_dataset(DatasetSpec.of_file(shared / "data" / file, **keys), shared)
    spec, why = resolved_split(dataset, AUTO)
    assert (spec.kind, spec.by) == ("temporal", by)
    assert users in why
