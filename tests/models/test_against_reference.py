"""The engine's lists and scores are those of the plain reference."""

import random

import pytest
from reference import examples
from reference.bridge import assert_engine_agrees
from reference.examples import METHODS, PAPER_MODEL, PER_PREDICTION, SCALES

PLAIN = {"popular": {"select": "popular"}, "random": {"select": "random"}}
FEW = {name: METHODS[name] for name in ("k-NN", "E", "U", "N1", "Exp2")}


def under(model, methods=METHODS):
    return {f"{name} {list(model.values())}": model | keys for name, keys in methods.items()}


def in_both_scopes(model, methods=METHODS):
    return under(model, methods) | under(model | PER_PREDICTION, methods)


def small(seed, scale):
    return examples.with_odd_users(examples.ratings(seed, 16, 18, 14, scale))


@pytest.mark.parametrize("model", [PAPER_MODEL, {"weights": "shifted"}], ids=["paper", "cosine"])
@pytest.mark.parametrize(
    "scope", [{}, PER_PREDICTION, {"draw": 6}, {"orientation": "item"}], ids=str
)
def test_the_thirteen_methods(model, scope):
    assert_engine_agrees(small(1, "stars"), under(model | scope), [1, 3, 50], [4, 30])


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("similarity", ["pearson", "cosine", "centered_cosine", "jaccard"])
def test_each_similarity_and_combiner_on_each_scale(similarity, scale):
    methods = dict(PLAIN)
    for combiner in ("mean_centered", "weighted_mean", "weighted_sum", "vote"):
        model = {"similarity": similarity, "combiner": combiner}
        methods |= under(model, {"k-NN": METHODS["k-NN"]})
        methods |= under(model | {"weights": "shifted"} | PER_PREDICTION, {"E": METHODS["E"]})
    assert_engine_agrees(small(2, scale), methods, [3], [30], seed=5)


@pytest.mark.parametrize("seed", range(18))
def test_random_combinations_of_options(seed):
    rng, scale = random.Random(seed), list(SCALES)[seed % len(SCALES)]
    sides = ["user"] * 10 + ["item"] * 4
    methods = {f"m{at}": examples.random_method(rng, side) for at, side in enumerate(sides)}
    assert_engine_agrees(small(seed, scale), methods | PLAIN, [2, 5], [rng.randint(1, 25)], seed)


@pytest.mark.parametrize(
    "option",
    [{"pool": 5}, {"from": "furthest"}, {"discretize": "cdf"}, {"pool": 5, "draw": 3}],
    ids=str,
)
def test_each_variant_of_each_sampler(option):
    names = examples.BY_RANK if "discretize" in option else examples.SAMPLERS
    spread = under if "draw" in option else in_both_scopes
    methods = spread(PAPER_MODEL | option, {name: METHODS[name] for name in names})
    assert_engine_agrees(small(3, "stars"), methods, [2, 4], [30], checked=10)


def test_a_wide_sparse_matrix():
    """A user meets few of the users, and the neighbours few of the items."""
    table = examples.ratings(4, 2500, 3000, 8, skew=1.3)
    methods = in_both_scopes({}, FEW) | under({"draw": 4}, FEW)
    methods |= in_both_scopes({"similarity": "centered_cosine", "combiner": "mean_centered"}, FEW)
    methods |= in_both_scopes({"similarity": "jaccard", "popularity_discount": 0.5}, FEW)
    assert_engine_agrees(table, methods | PLAIN, [2, 7], [10], checked=8)


def test_a_dense_corner_of_a_wide_matrix():
    corner = small(9, "stars")
    table = corner | {f"stranger {at}": {f"own {at}": 1} for at in range(1500)}
    assert_engine_agrees(table, in_both_scopes({}, FEW), [1, 3], [10], checked=list(corner))


def test_pearson_on_a_wide_sparse_matrix():
    """Many small communities, so that a user's few candidates have enough items in common."""
    table = {
        f"{group} {user}": {f"{group} {item}": rating for item, rating in own.items()}
        for group in range(200)
        for user, own in examples.ratings(group, 8, 8, 12, skew=1).items()
    }
    assert_engine_agrees(table, in_both_scopes(PAPER_MODEL, FEW), [1, 3], [5], checked=12)


@pytest.mark.parametrize(("users", "items", "most"), [(500, 700, 8), (60, 150, 60)])
def test_item_based_in_several_blocks(users, items, most):
    table = examples.ratings(5, users, items, most, skew=1.3)
    methods = under({"orientation": "item"}, FEW)
    methods |= under({"orientation": "item", "draw": 9, "combiner": "mean_centered"}, FEW)
    assert_engine_agrees(table, methods, [2, 6], [10], checked=5)


@pytest.mark.parametrize("scale", ["stars", "equal", "floats", "plays"])
def test_short_lists_from_a_large_catalogue(scale):
    table = examples.ratings(6, 25, 2500, 700, scale)
    ends = {"best": METHODS["k-NN"], "worst": METHODS["k-NN"] | {"recommend": "least_liked"}}
    methods = in_both_scopes({}, ends) | under({"popularity_discount": 0.5}, ends)
    methods |= under({"combiner": "weighted_mean"}, ends)
    methods |= under({"combiner": "mean_centered"} | PER_PREDICTION, ends)
    assert_engine_agrees(table, methods, [2, 12], [1, 10, 100], checked=2)


@pytest.mark.parametrize("model", [PAPER_MODEL, {"weights": "shifted"}], ids=["paper", "cosine"])
def test_hundreds_of_candidates_in_several_batches(model):
    table = examples.ratings(7, 700, 60, 40)
    assert_engine_agrees(table, in_both_scopes(model), [3, 20, 80], [20], checked=2)


@pytest.mark.parametrize("scale", ["stars", "equal"])
def test_one_user_who_rated_everything_and_one_item_that_everyone_rated(scale):
    table = examples.with_omnivore(examples.ratings(8, 70, 50, 6, scale), scale)
    table = {user: own | {"bestseller": 1} for user, own in table.items()}
    methods = in_both_scopes({}, FEW) | under({"orientation": "item"}, FEW)
    assert_engine_agrees(
        table, methods | PLAIN, [2, 40], [60], checked=["omnivore", *list(table)[:12]]
    )


@pytest.mark.parametrize(
    "table",
    [
        {"u": {"a": 1}, "v": {"b": 2}},
        {"u": {"a": 1}, "v": {"a": 2, "b": 0}},
        {"u": {"a": 0, "b": 0}, "v": {"a": 0, "c": 0}},
    ],
    ids=["strangers", "one pair", "all zero"],
)
def test_the_smallest_data(table):
    methods = in_both_scopes({}) | in_both_scopes(PAPER_MODEL) | under({"orientation": "item"})
    assert_engine_agrees(table, methods | PLAIN, [1, 2], [1, 5])
