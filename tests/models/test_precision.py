"""A solve gives a precise reference's scores, or is refused."""

import re

import numpy as np
import pytest
from reference import dense, examples
from reference.bridge import engine_of

from kpn_cli._kernels.csr import CSR
from kpn_cli.config.methods import Setting
from kpn_cli.errors import KpnError
from kpn_cli.models.ease import Ease
from kpn_cli.models.learned import Learned
from kpn_cli.workers import Threads


def sparse_stars(more_users, factor=1):
    """Many have one or two ratings, so the Gram matrix is singular on either side."""
    table = {}
    for user, own in examples.ratings(1, 450, 1500, 4, skew=4).items():
        for item, rating in own.items():
            row, column = (item, user) if more_users else (user, item)
            table.setdefault(row, {})[column] = factor * rating
    return table


def ease(table, l2):
    return engine_of(table, {"m": {"algorithm": "ease", "l2": l2}}, [1])


def assert_precise(engine, l2):
    """For users, visitors, and the one-item histories behind `similar`; and their explanations."""
    train, fitted = engine.train, engine.fits[0][1]
    weights = dense.precise_ease_weights(train.matrix.toarray(), l2)
    others = train.ratings.with_values(train.ratings.values[::-1].copy())
    alone = train.visitors(train.catalog.ids, CSR.identity(len(weights)))
    for histories in (train, train.visitors(train.user_ids, others), alone):
        rows, lists = histories.matrix.toarray(), engine.top_n(histories, 10)
        dense.assert_lists_follow(lists, rows @ weights, rows != 0, 1e-7)
        listed = lists.as_csr(0)
        parts = fitted.explain(histories, listed).items
        users, items = (np.repeat(one, parts.sizes) for one in (listed.owners(), listed.columns))
        expected = rows[users, parts.columns] * weights[parts.columns, items]
        np.testing.assert_allclose(parts.values, expected, atol=1e-7 * expected.max())


@pytest.mark.parametrize("more_users", [False, True])
def test_ease_with_a_small_l2(more_users):
    engine = ease(sparse_stars(more_users), 2e-4)
    users, items = engine.train.matrix.shape
    assert (users > items) == more_users and min(users, items) > 384
    assert_precise(engine, 2e-4)


@pytest.mark.parametrize("more_users", [False, True])
@pytest.mark.parametrize(("factor", "l2"), [(1, 1e-6), (1000, 10), (1, 1e-30)])
def test_ease_refuses_what_doubles_cannot_solve_and_names_an_l2(more_users, factor, l2):
    table = sparse_stars(more_users, factor)
    with pytest.raises(KpnError, match="cannot be solved precisely") as refusal:
        ease(table, l2)
    named = float(re.search(r"an l2 of (\S+) or more", str(refusal.value))[1])
    assert_precise(ease(table, named), named)


def test_ease_takes_a_few_very_large_ratings():
    table = examples.ratings(1, 40, 90, 20)
    for user, item in zip(list(table)[:3], "abc", strict=True):
        table[user][item] = 100_000
    assert_precise(ease(table, 5), 5)


def test_ials_refuses_a_visitor_whose_vector_is_left_to_rounding():
    """With more factors than items, only l2 makes the solution unique."""
    method = {"algorithm": "ials", "factors": 32, "l2": 1e-30, "iterations": 2}
    engine = engine_of(examples.ratings(1, 20, 12, 5), {"m": method}, [1])
    with pytest.raises(KpnError, match="cannot serve a visitor precisely"):
        engine.top_n(engine.train.visitors(engine.train.user_ids, engine.train.ratings), 3)


@pytest.mark.parametrize("d", [0.9, 0.99, 0.9999])
def test_decorrelation_is_as_precise_near_1(d):
    """To the third digit, as docs/protocol.md says."""
    table = examples.ratings(1, 80, 60, 6, "percent")
    engine = engine_of(table, {"m": {"select": "nearest", "decorrelate": d}}, [80])
    x = engine.train.matrix.toarray()
    weights = dense.adjusted(dense.cosines(x, x) * (1 - np.eye(len(x))), x, x, d)
    dense.assert_lists_follow(engine.top_n(engine.train, 10), weights @ x, x != 0, 1e-3)


@pytest.mark.parametrize(("l2", "kind"), [(20, np.float32), (0.01, np.float64)])
def test_a_search_s_ease_is_single_where_that_keeps_four_digits(l2, kind):
    train = ease(sparse_stars(more_users=True), l2).train
    rough = Ease(Threads(2), Learned(rough=True)).fit(
        train, [Setting("m", 0, Ease.Parameters(l2=l2))]
    )
    assert rough.scorer.weights.dtype == kind
    expected = train.matrix @ dense.precise_ease_weights(train.matrix.toarray(), l2)
    np.testing.assert_allclose(rough.scorer(train), expected, atol=1e-5 * expected.max())
