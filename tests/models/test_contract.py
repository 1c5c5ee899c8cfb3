"""What holds for every model. A new model, or a new path through one, gets a line in CASES."""

import pickle
import random
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import numpy as np
import pytest
from reference import dense, examples
from reference.bridge import as_frame, engine_of, rows_of
from running import write_plugin, write_rows

from kpn_cli import api, plugins
from kpn_cli._kernels.csr import CSR
from kpn_cli.config.methods import BUILT_IN

K, LENGTH = 6, 8
TABLE = examples.with_omnivore(examples.ratings(1, 150, 60, 14) | {"hermit": {"own": 2}})


class Case(NamedTuple):
    """`formula(x, rows, ties)` gives visitors' scores. `discounts` is whether it takes one."""

    keys: dict
    formula: Callable | None = None
    discounts: bool = True


NEAREST = {"select": "nearest"}
CASES = {
    "user k-NN": Case(NEAREST, lambda x, rows, _: dense.user_knn(x, rows, K)),
    "idf and shrinkage": Case(
        NEAREST | {"idf": 0.5, "shrinkage": 3},
        lambda x, rows, _: dense.user_knn(x, rows, K, idf=0.5, shrinkage=3),
    ),
    "item k-NN": Case(
        NEAREST | {"orientation": "item"}, lambda x, rows, ties: dense.item_knn(x, rows, K, ties)
    ),
    "Equation 1": Case(NEAREST | examples.PAPER_MODEL, discounts=False),
    "least liked": Case(examples.METHODS["k-FN2"] | examples.PAPER_MODEL, discounts=False),
    "sampled votes": Case({"select": "empirical", "similarity": "jaccard", "combiner": "vote"}),
    "per prediction": Case(examples.SAMPLERS["W2"] | examples.PER_PREDICTION),
    "one draw": Case({"select": "uniform", "draw": 20}),
    "decorrelated": Case(NEAREST | {"decorrelate": 0.4, "idf": 0.25}),
    "decorrelated items": Case(
        {"select": "empirical", "orientation": "item", "decorrelate": 0.4, "rescale": True}
    ),
    "rescaled per prediction": Case(
        examples.SAMPLERS["Exp2"] | examples.PER_PREDICTION | {"rescale": True}
    ),
    "z-scores": Case(NEAREST | {"combiner": "z_score"}, discounts=False),
    "factors": Case(NEAREST | {"similarity": "factors", "factors": 3}),
    "recent neighbours": Case(NEAREST | {"half_life": "1d"}),
    "recent items": Case(NEAREST | {"half_life": "1d", "orientation": "item"}),
    "recent bestsellers": Case({"select": "popular", "half_life": "1d"}),
    "balanced k-PN": Case(examples.SAMPLERS["Exp2"] | {"balance": 1, "balance_top": 4}),
    "balanced EASE": Case({"algorithm": "ease", "l2": 30, "balance": 0.5}),
    "balanced popular": Case({"select": "popular", "balance": 2}),
    "normalised EASE": Case(
        {"algorithm": "ease", "l2": 9, "idf": 0.3, "activity_discount": 0.4, "standardize": True},
        lambda x, rows, _: dense.normalized_ease(x, rows, 9, 0.3, 0.4, True),
    ),
    "EASE": Case({"algorithm": "ease", "l2": 30}, lambda x, rows, _: dense.ease(x, rows, 30)),
    "RP3beta": Case(
        {"algorithm": "rp3beta", "alpha": 0.7, "beta": 0.3},
        lambda x, rows, ties: dense.rp3beta(x, rows, K, 0.7, 0.3, ties),
    ),
    "iALS": Case({"algorithm": "ials", "factors": 4, "l2": 1, "iterations": 3}),
    "popular": Case({"select": "popular"}, lambda x, rows, _: 0 * rows + (x > 0).sum(axis=0)),
    "random": Case({"select": "random"}, discounts=False),
    "lists": Case({"lists": "given-{seed}.csv"}, discounts=False),
    "plug-in": Case(
        {"algorithm": "together", "power": 0.5},
        lambda x, rows, _: rows @ np.sqrt(np.sign(x.T) @ np.sign(x)),
    ),
}


def cases(wanted=lambda case: True):
    names = [name for name, case in CASES.items() if wanted(case)]
    return pytest.mark.parametrize("case", [CASES[name] for name in names], ids=names)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plugins.load_file(write_plugin("together.py"))
    given = [
        (u, rank, f"i{(at + rank) % 60}") for at, u in enumerate(TABLE) for rank in range(1, 21)
    ]
    write_rows("given-0.csv", given, ("user", "rank", "item"))


def times_of(table):
    return examples.times(table, 0, 500_000)


def is_plain(case):
    """A balanced list does not follow its scores alone. test_balance.py has the rules for it."""
    return "balance" not in case.keys


def fitted(case, table=TABLE, jobs=1, **keys):
    engine = engine_of(table, {"m": case.keys | keys}, [K], jobs=jobs, times=times_of(table))
    return engine, engine.train


def assert_equal(lists, expected, setting=0, users=slice(None)):
    np.testing.assert_array_equal(lists.items[0], expected.items[setting, users])
    np.testing.assert_array_equal(lists.scores[0], expected.scores[setting, users])


def listed(lists):
    return [[item for item in own if item >= 0] for own in lists.items[0].tolist()]


def test_every_built_in_model_has_a_case():
    algorithms = {fitted(case)[0].settings[0].parameters.algorithm for case in CASES.values()}
    # tests/tasks has the models of orders.
    assert algorithms == {*BUILT_IN, "together"} - {"favorites", "next_order"}


@cases()
def test_a_list_has_unrated_items_once_each_in_order(case):
    engine, train = fitted(case)
    lists = engine.top_n(train, len(train.catalog))
    assert sum(map(bool, listed(lists))) > len(train) / 2
    sign = engine.settings[0].parameters.sign
    for user, own, scores in zip(train.user_ids, listed(lists), lists.scores[0], strict=True):
        assert len({train.catalog.ids[item] for item in own} - TABLE[user].keys()) == len(own)
        top = 0 if is_plain(case) else engine.settings[0].parameters.balance_top
        for part in np.split(sign * scores[: len(own)], [top]):
            assert (np.diff(part) <= 0).all()
    assert listed(engine.top_n(train, 3)) == [own[:3] for own in listed(lists)]


@cases()
def test_a_run_depends_on_neither_row_order_nor_jobs(case):
    config = {"k": K, "list_lengths": LENGTH, "methods": {"m": case.keys}}
    frame = as_frame(TABLE, times_of(TABLE))
    api.run(config, frame, out="one", jobs=1)
    api.run(config, frame.sample(frac=1, random_state=0), out="other", jobs=3)
    for file in ("metrics.csv", "splits/ratings/seed-0/lists.npy"):
        assert Path("one", file).read_bytes() == Path("other", file).read_bytes()


def test_the_rest_of_the_grid_changes_nothing():
    methods = {
        name: case.keys | ({"popularity_discount": [0.5, 0]} if case.discounts else {})
        for name, case in CASES.items()
    }
    grid = engine_of(TABLE, methods, [2, K, 11], jobs=3, times=times_of(TABLE))
    lists, keys = grid.top_n(grid.train, LENGTH), [setting.key for setting in grid.settings]
    for name, case in CASES.items():
        engine, train = fitted(case)
        slot = keys.index((f"{name}:popularity_discount=0" if case.discounts else name, K))
        assert_equal(engine.top_n(train, LENGTH), lists, slot)


@cases()
def test_a_list_is_the_same_alone_as_in_a_block_and_after_pickling(case):
    engine, train = fitted(case)
    everyone = engine.top_n(train, LENGTH)
    for users in ([0], [len(train) - 1], [90, 3, 41]):
        assert_equal(engine.lists(np.array(users), LENGTH), everyone, users=users)
    engine.fits = pickle.loads(cloudpickle.dumps(engine.fits))
    assert_equal(engine.top_n(train, LENGTH), everyone)


@cases(is_plain)
def test_excluded_items_leave_and_the_next_move_up(case):
    engine, train = fitted(case)
    whole, rng = listed(engine.top_n(train, len(train.catalog))), random.Random(0)
    pairs = {(user, item) for user, own in enumerate(whole) for item in own if rng.random() < 0.4}
    allowed = np.arange(len(train.catalog)) % 3 > 0
    keys = np.array([user << 32 | item for user, item in pairs])
    assert listed(engine.top_n(train.excluding([keys], allowed), LENGTH)) == [
        [item for item in own if allowed[item] and (user, item) not in pairs][:LENGTH]
        for user, own in enumerate(whole)
    ]
    assert not any(listed(engine.top_n(train.excluding([], allowed & False), LENGTH)))


@cases()
def test_no_users_and_empty_histories(case):
    engine, train = fitted(case)
    assert engine.lists(np.arange(0), LENGTH).items.shape == (1, 0, LENGTH)
    rows = np.zeros((3, len(train.catalog)))
    rows[1, :5] = [5, 1, 4, 2, 3]
    lists = engine.top_n(train.visitors(list("abc"), sparse(rows)), LENGTH)
    assert_equal(engine.top_n(train.visitors(["b"], sparse(rows[1:2])), LENGTH), lists, users=[1])
    assert_equal(engine.top_n(train.visitors(["a"], sparse(rows[:1])), LENGTH), lists, users=[0])
    size = LENGTH if case.keys.get("select") in ("popular", "random") else 0
    assert [len(own) for own in listed(lists)[::2]] == [size, size]


def sparse(rows):
    starts = np.append(0, np.count_nonzero(rows, axis=1).cumsum())
    return CSR(starts, np.nonzero(rows)[1].astype(np.uint32), rows[rows != 0])


@cases()
def test_tiny_inputs(case):
    for table in (
        {"u0": {"i1": 1}},
        {"u0": {"i1": 1, "i2": 2}},
        {"u0": {"i1": 1}, "u1": {"i1": 2}},
        {"u0": {"i1": 0}, "u1": {"i2": 0}},
        {"u0": {"i1": -1, "i2": -2}, "u1": {"i2": -1}},
        {"u0": {"i1": 1, "i2": 2}, "u1": {"i2": 1, "i3": 2}},
    ):
        engine, train = fitted(case, table)
        lists = engine.top_n(train, LENGTH)
        assert np.isfinite(lists.scores[lists.items >= 0]).all()
        rated = {(user, item) for user, item, _ in rows_of(table)}
        for user, own in zip(train.user_ids, listed(lists), strict=True):
            assert not rated & {(user, train.catalog.ids[item]) for item in own}


@cases(lambda case: case.formula)
def test_visitors_with_training_users_ratings_get_what_the_formula_says(case):
    engine, train = fitted(case)
    x = train.matrix.toarray()
    lists = engine.top_n(train.visitors(train.user_ids, train.ratings), LENGTH)
    dense.assert_lists_follow(lists, case.formula(x, x, train.catalog.ties), x != 0)


@cases(lambda case: case.discounts and is_plain(case))
def test_the_discount_divides_each_score(case):
    engine, train = fitted(case)
    x = train.matrix.toarray()
    plain, scores = engine.top_n(train, len(train.catalog)), np.zeros_like(x)
    users, places = np.nonzero(plain.items[0] >= 0)
    scores[users, plain.items[0, users, places]] = plain.scores[0, users, places]
    lists = fitted(case, popularity_discount=0.7)[0].top_n(train, LENGTH)
    dense.assert_lists_follow(lists, scores / (x != 0).sum(axis=0) ** 0.7, x != 0)


@cases(lambda case: not case.discounts)
def test_a_discount_that_cannot_apply_is_refused(case):
    with pytest.raises(api.KpnError, match="popularity_discount"):
        fitted(case, popularity_discount=0.7)
