"""Which ratings go where, and that no test rating reaches a list."""

import logging
from collections import Counter

import pandas as pd
import pytest
from reference import examples, splitting
from reference.bridge import as_ratings, as_table, rows_of, run, stored_lists
from reference.examples import METHODS, PAPER_MODEL, PER_PREDICTION
from scipy import stats

from kpn_cli import api
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.auto_split import check_split
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.splits import numbered, train_and_test, train_and_validation
from kpn_cli.errors import KpnError

TABLE = examples.ratings(0, 40, 30, 25)
TIMES = examples.times(TABLE, 0, distinct=8)
SPECS = [
    {},
    {"test_fraction": 0.63},
    {"by": "user", "test_fraction": 0.3},
    {"kind": "temporal"},
    {"kind": "temporal", "by": "global", "test_fraction": 0.3},
    {"kind": "kfold", "folds": 3},
]


def parts(spec, seed=0, fold=0, table=TABLE, times=TIMES):
    dataset = Dataset("d", as_ratings(table, times))
    return tuple(map(as_table, train_and_test(dataset, SplitSpec(**spec), seed + fold, fold)))


def one_user(size):
    return {"u": {f"i{at}": at for at in range(size)}}


@pytest.mark.parametrize("seed", [0, 1, 2**53 - 1])
@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_parts_are_the_references(spec, seed):
    spec = spec | {"validation_fraction": 0.25}
    for fold in range(spec.get("folds", 1)):
        train, test = splitting.train_and_test(TABLE, TIMES, spec, seed, fold)
        assert parts(spec, seed, fold) == (train, test)
        times = {user: {item: TIMES[user][item] for item in own} for user, own in train.items()}
        inner = train_and_validation(as_ratings(train, times), SplitSpec(**spec), seed)
        assert tuple(map(as_table, inner)) == splitting.train_and_validation(
            train, times, spec, seed
        )


@pytest.mark.parametrize(("size", "held_out"), [(10, 2), (12, 2), (13, 3), (101, 20)])
def test_a_holdout_takes_the_rounded_fifth(size, held_out):
    train, test = parts({}, table=one_user(size), times=None)
    assert (len(train["u"]), len(test["u"])) == (size - held_out, held_out)


def test_every_holdout_is_equally_likely():
    table = {"u": {"a": 1, "b": 1, "c": 1}, "v": {"a": 1, "b": 1}, "w": {"a": 1}}
    spec = {"test_fraction": 0.34}
    counts = Counter(tuple(rows_of(parts(spec, s, 0, table, None)[1])) for s in range(1500))
    assert len(counts) == 15
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


def test_folds_are_even_and_test_each_rating_once():
    folds = [rows_of(parts({"kind": "kfold", "folds": 7}, 3, fold)[1]) for fold in range(7)]
    assert sorted(row for fold in folds for row in fold) == rows_of(TABLE)
    assert max(map(len, folds)) - min(map(len, folds)) <= 1


@pytest.mark.parametrize(
    ("size", "fraction", "latest"), [(4, 0.2, 0), (9, 0.2, 1), (100, 0.29, 29)]
)
def test_a_temporal_split_takes_the_latest_rounded_down(size, fraction, latest):
    table = one_user(size)
    _, test = parts({"kind": "temporal", "test_fraction": fraction}, table=table, times=table)
    assert sorted(value for *_, value in rows_of(test)) == list(range(size - latest, size))


@pytest.mark.parametrize("by", ["user", "global"])
def test_a_temporal_split_is_the_same_for_every_seed(by):
    assert parts({"kind": "temporal", "by": by}, 1) == parts({"kind": "temporal", "by": by}, 2)


def test_a_temporal_split_needs_times():
    with pytest.raises(KpnError, match="time column"):
        check_split(Dataset("d", as_ratings(TABLE)), SplitSpec(kind="temporal"))


def test_unusable_test_ratings_are_dropped_and_counted():
    train = {"u": {"a": 1}, "v": {"a": 2, "b": 3}}
    test = {"u": {"a": 5, "b": 0, "new": 5}, "newcomer": {"a": 5}}
    split = numbered(as_ratings(train), as_ratings(test), 0)
    assert split.item_ids == ["a", "b"]
    assert split.dropped == {"repeated": 1, "new_user": 1, "new_item": 1}
    assert (split.test.columns.tolist(), split.test.values.tolist()) == ([1], [0])
    assert split.test.owners().tolist() == [split.user_ids.index("u")]
    with pytest.raises(KpnError, match="3 are also in the training part"):
        numbered(as_ratings(train), as_ratings(train), 0)


@pytest.mark.parametrize(
    ("fraction", "message"), [(0.01, "holds out no rating"), (0.99, "can be evaluated")]
)
def test_a_split_with_an_empty_part_is_refused(fraction, message, tmp_path):
    config = {"k": [1], "list_lengths": [1], "methods": {"k-NN": METHODS["k-NN"]}}
    with pytest.raises(KpnError, match=message):
        run(config | {"split": {"test_fraction": fraction}}, tmp_path, one_user(9))


@pytest.mark.parametrize(("fraction", "part"), [(0.01, "validation"), (0.99, "training")])
def test_an_empty_part_of_the_inner_split_names_its_key(fraction, part):
    with pytest.raises(KpnError, match=f"validation_fraction: {fraction}.* for {part}"):
        train_and_validation(as_ratings(one_user(9)), SplitSpec(validation_fraction=fraction), 0)


def test_of_a_repeated_rating_the_later_time_wins_over_the_later_row(caplog):
    rows = [("u", "a", 1, 10), ("v", "a", 1, 10), ("v", "b", 4, 30), ("v", "b", 2, 20)]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"])
    methods = {"m": {"select": "nearest", "combiner": "weighted_mean"}}
    config = {"k": [1], "list_lengths": [1], "methods": methods}
    with caplog.at_level(logging.INFO, "kpn_cli"):
        lists = api.recommend(config, frame, method="m", k=1, l=1, users=["u"], jobs=1)
    assert lists["score"].tolist() == [4]
    assert "1 dropped" in caplog.text


TUNED = {
    "k": [1, 2, 4, 8, 16],
    "list_lengths": [5],
    "tune": {"metric": "ndcg", "l": 5},
    "methods": {
        "k-NN": PAPER_MODEL | METHODS["k-NN"] | PER_PREDICTION,
        "E": METHODS["E"] | {"popularity_discount": 0.5},
        "items": METHODS["W1"] | {"orientation": "item", "combiner": "mean_centered"},
        "popular": {"select": "popular"},
        "random": {"select": "random"},
    },
}


def assert_only_the_metrics_differ(one, other):
    (values, (stored, *_)), (other_values, (other_stored, *_)) = one, other
    assert stored.results["tuning"] == other_stored.results["tuning"]
    assert stored_lists(stored) == stored_lists(other_stored)
    ndcgs = [[v for key, v in run[0].items() if "ndcg" in key] for run in (values, other_values)]
    assert ndcgs[0] != ndcgs[1]


@pytest.mark.parametrize("spec", SPECS[1:], ids=str)
def test_changing_test_ratings_changes_no_list_and_no_tuned_k(spec, tmp_path):
    config = TUNED | {"split": spec | {"validation_fraction": 0.25}}
    _, test = parts(spec)
    changed = {
        user: own | {item: 60 / rating for item, rating in test.get(user, {}).items()}
        for user, own in TABLE.items()
    }
    assert_only_the_metrics_differ(
        run(config, tmp_path / "a", TABLE, TIMES), run(config, tmp_path / "b", changed, TIMES)
    )


def test_a_wholly_different_test_part_changes_no_list_and_no_tuned_k(tmp_path):
    config = TUNED | {"split": {"validation_fraction": 0.25}}
    train, test = parts({})
    assert_only_the_metrics_differ(
        run(config, tmp_path / "a", train, test=test),
        run(config, tmp_path / "b", train, test=examples.ratings(9, 60, 50, 10)),
    )
