"""Cases small enough to check on paper, most of them faults that other tools have had."""

import math

import pytest
from reference import examples
from reference.bridge import as_frame, engine_of, named_lists
from reference.examples import METHODS, PAPER_MODEL, PER_PREDICTION, SAMPLERS

from kpn_cli import api

# u's weights are v = 1 and w = 0.75.
B = {
    "u": {"a": 1, "b": 2, "c": 3},
    "v": {"a": 2, "b": 3, "c": 4, "x": 5},
    "w": {"a": 1, "b": 3, "c": 2, "y": 4},
}
PEARSON = {"similarity": "pearson", "weights": "shifted", "combiner": "mean_centered"}


def recommended(table, k, user="u", **keys):
    methods = {"m": {"select": "nearest"} | keys}
    config = {"k": [1], "list_lengths": [1], "methods": methods}
    frame = api.recommend(
        config,
        as_frame(table),
        method="m",
        k=k,
        l=10,
        users=[user],
        jobs=1,
        dataset={"transform": "none"},
    )
    assert frame["rank"].tolist() == list(range(1, len(frame) + 1))
    return dict(zip(frame["item"], frame["score"], strict=True))


@pytest.mark.parametrize("scope", [{}, PER_PREDICTION, {"draw": 2}], ids=str)
def test_a_score_is_divided_by_the_weights_of_the_raters_alone(scope):
    assert recommended(B, 2, **PEARSON, **scope) == {"x": 3.5, "y": 3.5}


def test_a_user_is_not_their_own_neighbour():
    assert recommended({"u": B["u"], "w": B["w"]}, 1, **PEARSON) == {"y": 3.5}


def test_the_users_mean_is_added_and_not_the_neighbours():
    assert recommended(B, 1, **PEARSON) == {"x": 3.5}


def test_per_prediction_each_item_finds_its_own_nearest_rater():
    assert recommended(B, 1, **PEARSON, **PER_PREDICTION) == {"x": 3.5, "y": 3.5}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, {"x": 1, "y": 0.75}),
        ({"weights": "positive"}, {"x": 1, "y": 0.5}),
        ({"significance": 4}, {"x": 0.75, "y": 0.5625}),
        ({"select": "furthest"}, {"y": 0.25}),
        ({"min_overlap": 3}, {"x": 1, "y": 0.75}),
        ({"similarity": "jaccard"}, {"x": 0.875, "y": 0.875}),
        ({"similarity": "centered_cosine"}, {"x": 0.5 + 10**-0.5, "y": 0.5 + 10**-0.5 / 2}),
        (
            {"similarity": "cosine", "weights": "positive"},
            {"x": 20 / math.sqrt(14 * 54), "y": 13 / math.sqrt(14 * 30)},
        ),
        ({"combiner": "weighted_sum"}, {"x": 5, "y": 3}),
        ({"combiner": "weighted_mean"}, {"x": 5, "y": 4}),
    ],
    ids=str,
)
def test_weights_and_combiners(keys, expected):
    found = recommended(B, 2, **PEARSON | {"combiner": "vote"} | keys)
    assert found == pytest.approx(expected, abs=1e-9)


def test_too_few_items_in_common_make_no_candidate():
    with pytest.raises(api.KpnError, match="4 or more ratings in common"):
        recommended(B, 2, **PEARSON | {"min_overlap": 4})


def test_item_based_predictions_start_from_the_items_mean():
    # Jaccard: x and a share 2 of 3 raters. x's mean is 4.5, and u is 1 below a's mean of 2.
    table = {"u": {"a": 1}, "v": {"a": 2, "x": 5}, "w": {"a": 3, "x": 4}}
    keys = {"orientation": "item", "similarity": "jaccard"}
    assert recommended(table, 1, **keys, combiner="mean_centered") == {"x": 3.5}
    halved = recommended(table, 1, **keys, combiner="vote", popularity_discount=1)
    assert halved == pytest.approx({"x": 1 / 3}, abs=1e-9)


@pytest.mark.parametrize("weights", ["positive", "shifted"])
def test_a_user_whose_ratings_are_all_0_has_no_cosine(weights):
    table = B | {"zeros": {"a": 0, "b": 0, "z": 0}}
    assert recommended(table, 5, "zeros", weights=weights) == {}
    assert recommended(table, 5, weights=weights) == recommended(B, 5, weights=weights)


@pytest.mark.parametrize("constant", [0.1, 90.1, 1 / 3, 1e9 + 0.7])
@pytest.mark.parametrize("similarity", ["pearson", "centered_cosine"])
def test_a_constant_profile_is_no_candidate(similarity, constant):
    table = B | {"flat": dict.fromkeys("abcdefz", constant)}
    assert recommended(table, 5, similarity=similarity, weights="shifted").keys() == {"x", "y"}


def test_ties_follow_the_seed_and_not_the_ids():
    table = {"u": {"a": 1}, "v": dict.fromkeys("apqr", 1)}
    methods = {"best": METHODS["k-NN"], "worst": METHODS["k-NN"] | {"recommend": "least_liked"}}
    orders = set()
    for seed in range(40):
        lists = named_lists(engine_of(table, methods, [1], seed), 3)
        assert list(lists["best", 1]["u"]) == list(lists["worst", 1]["u"])
        orders.add("".join(lists["best", 1]["u"]))
    assert len(orders) == 6


def test_a_list_does_not_depend_on_the_methods_name_or_the_rest_of_the_grid():
    table = examples.ratings(0, 40, 30, 20)
    methods = {name: PAPER_MODEL | keys for name, keys in METHODS.items()}
    together = named_lists(engine_of(table, methods, [2, 5, 9]), 8)
    for name, keys in methods.items():
        alone = named_lists(engine_of(table, {"renamed": keys}, [5]), 8)["renamed", 5]
        assert [list(own) for own in alone.values()] == [
            list(o) for o in together[name, 5].values()
        ]


def test_with_k_above_the_number_of_candidates_every_sampler_is_k_nn():
    methods = {name: PAPER_MODEL | METHODS[name] for name in ("k-NN", *SAMPLERS)}
    lists = named_lists(engine_of(examples.ratings(0, 20, 15, 20), methods, [19]), 15)
    assert any(lists["k-NN", 19].values())
    for name in SAMPLERS:
        for user, expected in lists["k-NN", 19].items():
            assert lists[name, 19][user] == pytest.approx(expected, abs=2e-9)
