"""Every number that a run stores equals the reference's, from the ratings on."""

import random

import numpy as np
import pytest
from reference import chance, examples, splitting
from reference.bridge import run, stored_lists
from reference.examples import METHODS, PAPER_MODEL, PER_PREDICTION
from reference.experiment import Experiment, tuned_ks

from kpn_cli.errors import KpnError

TABLE = examples.with_odd_users(examples.ratings(11, 22, 24, 30))
TIMES = examples.times(TABLE, 0, distinct=12)
MIXED = {
    "k-NN": PAPER_MODEL | METHODS["k-NN"] | PER_PREDICTION,
    "Exp1": METHODS["Exp1"],
    "popular": {"select": "popular"},
}
GRID = {"k": [2, 12], "list_lengths": [1, 4, 30], "methods": MIXED}


def assert_same_results(values, stored, expected):
    assert stored_lists(stored) == expected.lists
    # metrics.csv holds 12 significant digits.
    written = {key: float(f"{value:.12g}") for key, value in expected.metrics().items()}
    assert values == pytest.approx(written, abs=1e-11, nan_ok=True)
    evaluated = {str(k): len(expected.evaluated(k)) for _, k in expected.lists}
    assert stored.results["summary"]["evaluated_users"] == evaluated


def assert_same_correlations(stored, expected):
    names = list(expected.config["methods"])
    matrix = [[expected.rank_correlation(own, other) for other in names] for own in names]
    found = np.array(stored.results["rank_correlation"], float)
    np.testing.assert_allclose(found, matrix, atol=1e-12)


def assert_same_decomposition(stored, expected):
    records = expected.decomposition()
    assert any(record["compared"] for record in records)
    for found, record in zip(stored.results["error_decomposition"], records, strict=True):
        found = {key: np.nan if value is None else value for key, value in found.items()}
        assert found.pop("method") == record.pop("method")
        assert found == pytest.approx(record, rel=1e-9, abs=1e-9, nan_ok=True)


def both(config, folder, table=TABLE):
    values, (stored,) = run(config, folder, table)
    return values[0], stored, Experiment(config, *splitting.train_and_test(table, None, {}, 0), 0)


@pytest.mark.parametrize(
    "keys",
    [
        {"seeds": [0, 7]},
        {"evaluate_users": "more_than_k_candidates", "k": [2, 12, 500]},
        {"evaluate_users": "more_than_k_candidates", "baseline": "Exp1", "k": [19, 20, 21, 22, 23]},
        {"baseline": "popular"},
        {"relevant": "above_mean"},
        {"relevant": 4},
        {"split": {"test_fraction": 0.55}},
        {"split": {"kind": "temporal"}, "seeds": [1, 2]},
        {"split": {"kind": "temporal", "by": "global"}},
        {"split": {"kind": "kfold", "folds": 3}, "seeds": [4]},
        {"methods": MIXED | {"own k": METHODS["E"] | {"k": [2, 5]}}},
    ],
    ids=lambda keys: str(keys)[:50],
)
def test_lists_and_metrics(keys, tmp_path):
    config, spec = GRID | keys, keys.get("split", {})
    values, splits = run(config, tmp_path, TABLE, TIMES)
    seeds, folds = config.get("seeds", [0]), range(spec.get("folds", 1))
    cases = [(seed, fold) for seed in seeds for fold in folds]
    for (seed, fold), stored in zip(cases, splits, strict=True):
        parts = splitting.train_and_test(TABLE, TIMES, spec, seed, fold)
        assert_same_results(values[seed + fold], stored, Experiment(config, *parts, seed + fold))


def test_given_lists_lose_rated_and_unknown_items_and_the_rest_move_up(tmp_path):
    train, test = splitting.train_and_test(TABLE, None, {}, 0)
    rng, items = random.Random(0), [f"i{number}" for number in range(30)]
    given = {user: rng.sample(items, rng.randint(1, 30)) for user in [*list(train)[3:], "stranger"]}
    rows = [f"{u},{2 * at + 1},{i}" for u, own in given.items() for at, i in enumerate(own)]
    path = tmp_path / "lists.csv"
    path.write_text("\n".join(["user,rank,item", *rng.sample(rows, len(rows))]))
    config = GRID | {"methods": {"E": METHODS["E"], "theirs": {"lists": str(path)}}}

    values, (stored,) = run(config, tmp_path / "run", train, test=test)
    expected = Experiment(config, train, test, 0, given)
    assert_same_results(values[0], stored, expected)
    assert_same_correlations(stored, expected)


@pytest.mark.parametrize(
    ("split", "metric"),
    [({}, "ndcg"), ({}, "gini"), ({"kind": "temporal"}, "recall"), ({"kind": "kfold"}, "hit_rate")],
    ids=str,
)
def test_tuning_picks_the_best_k_on_validation(split, metric, tmp_path):
    split = split | {"validation_fraction": 0.3}
    config = GRID | {"k": [1, 3, 100, 200], "split": split, "tune": {"metric": metric, "l": 3}}
    values, splits = run(config, tmp_path, TABLE, TIMES)
    fold = len(splits) - 1
    train, test = splitting.train_and_test(TABLE, TIMES, split, 0, fold)
    ks = tuned_ks(config, train, TIMES, fold)
    assert dict(splits[fold].settings) == ks
    assert_same_results(values[fold], splits[fold], Experiment(config, train, test, fold, ks=ks))


def test_rank_correlations_are_scipys(tmp_path):
    methods = MIXED | {
        "k-FN2": PAPER_MODEL | METHODS["k-FN2"],
        "items": {"select": "nearest", "orientation": "item", "k": [2, 3]},
        "random": {"select": "random"},
    }
    config = GRID | {"methods": methods, "evaluate_users": "more_than_k_candidates"}
    _, stored, expected = both(config, tmp_path)
    assert_same_correlations(stored, expected)


def test_rank_correlations_take_fewer_users_among_many_methods(tmp_path):
    methods = {f"m{at}": {"select": "popular" if at else "random"} for at in range(20)}
    config = {"k": [4], "list_lengths": [5], "methods": methods}
    _, stored, expected = both(config, tmp_path, examples.ratings(2, 260, 12, 9))
    found = stored.results["rank_correlation"][0][2]
    assert found == pytest.approx(expected.rank_correlation("m0", "m2", users=3000 // 20))
    assert found != pytest.approx(expected.rank_correlation("m0", "m2"))


@pytest.mark.parametrize(
    ("users", "items", "most", "other"), [(260, 12, 9, "popular"), (8, 400, 300, "random")]
)
def test_rank_correlations_take_200_users_and_100_items(users, items, most, other, tmp_path):
    methods = {"U": METHODS["U"] | {"min_overlap": 3}, other: {"select": other}}
    config = {"k": [4], "list_lengths": [10, 150], "methods": methods}
    values, stored, expected = both(config, tmp_path, examples.ratings(2, users, items, most))
    assert_same_results(values, stored, expected)
    assert_same_correlations(stored, expected)


@pytest.mark.parametrize("scale", ["stars", "signed", "percent", "plays"])
def test_the_error_decomposition(scale, tmp_path):
    plain_mean = {"combiner": "weighted_mean", "weights": "shifted"}
    methods = MIXED | {
        "E": PAPER_MODEL | METHODS["E"],
        "N2": plain_mean | METHODS["N2"] | PER_PREDICTION,
        "U": plain_mean | METHODS["U"] | {"draw": 9, "recommend": "least_liked"},
        "items": PAPER_MODEL | METHODS["W1"] | {"orientation": "item", "k": [7, 12]},
    }
    config = GRID | {"methods": methods, "error_decomposition": True}
    _, stored, expected = both(config, tmp_path, examples.ratings(3, 20, 20, 40, scale))
    assert_same_decomposition(stored, expected)


def test_the_error_decomposition_over_several_blocks(tmp_path):
    methods = {"k-NN": METHODS["k-NN"] | {"combiner": "mean_centered"}}
    config = {"k": [3], "list_lengths": [5], "methods": methods, "error_decomposition": True}
    values, stored, expected = both(config, tmp_path, examples.ratings(4, 170, 90, 8, skew=1))
    assert_same_results(values, stored, expected)
    assert_same_decomposition(stored, expected)


def test_errors_and_rank_correlations_over_several_batches(tmp_path):
    """Drawing for each item takes much memory, so such a method makes the batches small."""
    train = examples.ratings(5, 600, 80, 70)
    test = {user: {"i30": 4, "i70": 2} for user in list(train)[::60]}
    methods = {name: PAPER_MODEL | METHODS[name] for name in ("k-NN", "U")}
    config = {"k": [20], "list_lengths": [5], "methods": methods}
    _, (whole,) = run(config, tmp_path / "whole", train, test=test)

    methods = methods | {"N1": PAPER_MODEL | METHODS["N1"] | PER_PREDICTION}
    config |= {"methods": methods, "error_decomposition": True}
    _, (batched,) = run(config, tmp_path / "batched", train, test=test)
    assert_same_decomposition(batched, Experiment(config, train, test, 0))
    correlations = np.array(batched.results["rank_correlation"])[:2, :2]
    np.testing.assert_allclose(correlations, whole.results["rank_correlation"], atol=1e-12)


def test_tuned_methods_errors_are_compared_on_the_same_test_ratings(tmp_path):
    methods = {
        name: METHODS[name] | {"combiner": "mean_centered", "k": ks}
        for name, ks in (("k-NN", [1, 2]), ("E", [8, 12]))
    }
    tuned = {"split": {"validation_fraction": 0.3}, "tune": {"metric": "ndcg", "l": 3}}
    config = GRID | tuned | {"methods": methods, "error_decomposition": True}
    _, (stored,) = run(config, tmp_path, TABLE)
    train, test = splitting.train_and_test(TABLE, None, {}, 0)
    ks = tuned_ks(config, train, None, 0)
    expected = Experiment(config, train, test, 0, ks=ks)
    assert_same_decomposition(stored, expected)
    assert_same_correlations(stored, expected)


def test_a_catalogue_too_large_for_16_bit_item_numbers(tmp_path):
    train = {"u": {"a": 1}, "v": {"a": 1} | {f"i{at}": at for at in range(33_000)}}
    test = {"u": {"i32999": 2, "i32990": 1}}
    methods = {"k-NN": {"select": "nearest", "similarity": "jaccard"}}
    config = {"k": [1], "list_lengths": [10], "methods": methods}
    # The best of the items is the last in the tie order, and so has the largest number.
    last = max(train["v"].keys() - {"a"}, key=lambda item: chance.stream(0, "item ties", item))
    train["v"][last] = 40_000
    values, (stored,) = run(config, tmp_path, train, test=test)
    assert stored.lists.read(0).max() == 33_000
    assert_same_results(values[0], stored, Experiment(config, train, test, 0))


@pytest.mark.parametrize(
    ("keys", "scale", "cause"),
    [
        ({"similarity": "pearson"}, "equal", "pearson is undefined"),
        ({"select": "furthest"}, "stars", "weights: shifted"),
        ({"min_overlap": 99}, "stars", "99 or more"),
    ],
)
def test_a_method_without_any_list_is_an_error_that_names_the_cause(keys, scale, cause, tmp_path):
    config = GRID | {"methods": {"m": METHODS["k-NN"] | keys}}
    with pytest.raises(KpnError, match=cause):
        run(config, tmp_path, examples.ratings(0, 20, 20, 20, scale))
