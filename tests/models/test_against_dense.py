"""EASE, RP3beta, iALS, idf and shrinkage against their formulas, and against peer libraries."""

import importlib.util

import numpy as np
import pytest
from implicit.nearest_neighbours import CosineRecommender
from reference import dense, examples
from reference.bridge import engine_of
from running import write_config
from scipy.sparse import csr_matrix

from kpn_cli import memory

STARS = examples.ratings(2, 60, 45, 15)
# Without ties, which a peer breaks in its own way.
FLOATS = {
    user: {item: abs(rating) + 0.1 for item, rating in own.items()}
    for user, own in examples.ratings(3, 60, 30, 25, "floats", skew=1).items()
}


def fitted(table, keys, k=5, jobs=1):
    engine = engine_of(table, {"m": keys}, [k], jobs=jobs)
    return engine, engine.train, engine.train.matrix.toarray()


def assert_scores(engine, scores, histories=None, tolerance=1e-8):
    histories = engine.train if histories is None else histories
    rated = histories.ratings.with_values(np.ones(len(histories.ratings.values)))
    rated = csr_matrix(rated[::-1], scores.shape).toarray() > 0
    dense.assert_lists_follow(engine.top_n(histories, 20), scores, rated, tolerance)


def visitors(train):
    """Each has a training user's items, with other ratings."""
    ratings = train.ratings.with_values(train.ratings.values[::-1].copy())
    histories = train.visitors(train.user_ids, ratings)
    return histories, histories.matrix.toarray()


@pytest.mark.parametrize(
    ("users", "items", "scale"),
    [(40, 90, "signed"), (90, 40, "signed"), (800, 900, "stars"), (900, 800, "stars")],
)
def test_ease_in_either_dimension(users, items, scale):
    table, keys = examples.ratings(1, users, items, 30, scale), {"algorithm": "ease", "l2": 7}
    engine, train, x = fitted(table, keys)
    assert (len(x) < len(x.T)) == (users < items)
    assert users < 100 or min(x.shape) > 2 * 384
    histories, rows = visitors(train)
    own, theirs = np.split(dense.ease(x, np.vstack([x, rows]), 7), 2)
    assert_scores(engine, own)
    assert_scores(engine, theirs, histories)
    threaded = fitted(table, keys, jobs=3)[0]
    np.testing.assert_array_equal(threaded.top_n(train, 5).scores, engine.top_n(train, 5).scores)


@pytest.mark.parametrize(("users", "items"), [(30, 70), (70, 30)])
@pytest.mark.parametrize(
    ("factor", "keys"),
    [
        (2.5, {"idf": 0.3}),
        (2.5, {"activity_discount": 0.5}),
        (2.5, {"standardize": True}),
        (None, {"idf": 0.2, "activity_discount": 0.25, "standardize": True}),
        (None, {"idf": 0.2, "l2": 1e6}),
    ],
)
def test_normalised_ease(users, items, factor, keys):
    """Without a factor, the ratings are play counts from 1 to 400,000."""
    table = examples.ratings(1, users, items, 30, "stars" if factor else "plays")
    table = {
        user: {item: factor * r if factor else round(r**0.62) for item, r in own.items()}
        for user, own in table.items()
    }
    keys = {"l2": 7} | keys
    engine, train, x = fitted(table, {"algorithm": "ease"} | keys)
    assert (len(x) < len(x.T)) == (users < items)
    histories, rows = visitors(train)
    assert_scores(engine, dense.normalized_ease(x, x, **keys))
    assert_scores(engine, dense.normalized_ease(x, rows, **keys), histories)


def test_ease_on_paper():
    """The ridge regression of b on a has the slope a.b / (a.a + l2) = 6 / (5 + 3)."""
    engine, train, _ = fitted(
        {"u": {"a": 2, "b": 3}, "v": {"a": 1}}, {"algorithm": "ease", "l2": 3}
    )
    assert engine.top_n(train, 1).scores[0, train.user_ids.index("v"), 0] == pytest.approx(0.75)


def test_ease_refuses_what_cannot_fit_with_its_estimate(kpn, shop, monkeypatch):
    """8 bytes x 120 items x (120 + 2,000) for the inverse and its panels."""
    write_config(methods={"EASE": {"algorithm": "ease"}})
    monkeypatch.setattr(memory, "available_memory", lambda: 1_000_000)
    for command in (["run"], ["recommend", "--method", "EASE", "-l", 1]):
        message = kpn(*command, "small.yaml", fails=True).stderr
        assert "EASE needs about 2.0 MB of memory, and 1.0 MB is available" in message


@pytest.mark.parametrize("scale", ["stars", "signed"])
@pytest.mark.parametrize(("k", "alpha", "beta"), [(1, 1, 0), (4, 0, 0), (7, 0.6, 0.4), (999, 2, 1)])
def test_rp3beta(scale, k, alpha, beta):
    keys = {"algorithm": "rp3beta", "alpha": alpha, "beta": beta}
    engine, train, x = fitted(examples.ratings(2, 60, 45, 15, scale), keys, k)
    assert_scores(engine, dense.rp3beta(x, x, k, alpha, beta, train.catalog.ties))


def test_ials_ends_where_both_sides_solve_their_least_squares():
    """The library takes three steps of conjugate gradients, which are exact for three factors."""
    keys = {"algorithm": "ials", "factors": 3, "l2": 2, "confidence": 1.5}
    table = {u: {i: r - 2.5 for i, r in own.items()} for u, own in STARS.items()}
    before = fitted(table, keys | {"iterations": 5})[0].fits[0][1].scorer.items.T
    engine, train, x = fitted(table, keys | {"iterations": 6})
    users = dense.least_squares(x, before, 2, 1.5)
    items = dense.least_squares(x.T, users, 2, 1.5)
    # The library computes in single precision.
    assert_scores(engine, users @ items.T, tolerance=1e-4)
    histories, rows = visitors(train)
    items = engine.fits[0][1].scorer.items.T
    assert_scores(engine, dense.least_squares(rows, items, 2, 1.5) @ items.T, histories)


def test_without_implicit_the_error_names_the_command_and_a_run_still_exports(
    kpn, shop, monkeypatch
):
    write_config(methods={"iALS": {"algorithm": "ials", "factors": 2, "iterations": 1}})
    kpn("run", "small.yaml")
    usual = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *a: None if name == "implicit" else usual(name, *a),
    )
    assert "pip install '.[ials]'" in kpn("run", "small.yaml", fails=True).stderr
    kpn("export", "results/small", "lists", "--out", "out")


@pytest.mark.parametrize("orientation", ["user", "item"])
@pytest.mark.parametrize("similarity", ["cosine", "centered_cosine"])
@pytest.mark.parametrize(("idf", "shrinkage"), [(0.6, 0), (0, 25), (0.3, 4)])
def test_idf_and_shrinkage(orientation, similarity, idf, shrinkage):
    """The ratings' own unit is not 1, so shrinkage must follow it."""
    table = {user: {item: 2.5 * r for item, r in own.items()} for user, own in STARS.items()}
    keys = {"idf": idf, "shrinkage": shrinkage}
    method = {"select": "nearest", "orientation": orientation, "similarity": similarity}
    engine, train, x = fitted(table, method | keys)
    keys["centered"] = similarity == "centered_cosine"
    histories, rows = visitors(train)
    if orientation == "user":
        assert_scores(engine, dense.user_knn(x, x, 5, train.numbers, **keys))
        assert_scores(engine, dense.user_knn(x, rows, 5, **keys), histories)
    else:
        assert_scores(engine, dense.item_knn(x, x, 5, train.catalog.ties, **keys))
        assert_scores(engine, dense.item_knn(x, rows, 5, train.catalog.ties, **keys), histories)


@pytest.mark.filterwarnings("ignore:Method expects CSR")
def test_item_cosines_against_implicit():
    engine, _, x = fitted(FLOATS, {"select": "nearest", "orientation": "item"})
    # It counts an item among its own neighbours.
    peer = CosineRecommender(K=6, num_threads=1)
    peer.fit(csr_matrix(x), show_progress=False)
    assert_scores(engine, x @ peer.similarity.toarray().T)


@pytest.mark.parametrize("orientation", ["user", "item"])
def test_shrinkage_against_similaripy(orientation):
    import similaripy

    engine, _, x = fitted(
        FLOATS, {"select": "nearest", "orientation": orientation, "shrinkage": 20}
    )
    rows = x if orientation == "user" else x.T
    found = similaripy.cosine(csr_matrix(rows), k=len(rows), shrink=20, verbose=False).toarray()
    np.fill_diagonal(found, 0)
    weights = dense.largest(found.astype(float), 5, np.arange(len(rows)))
    # The library computes in single precision.
    assert_scores(engine, weights @ x if orientation == "user" else x @ weights.T, tolerance=1e-5)


def test_rp3beta_against_similaripy():
    """It prunes in its own way, so every neighbour is kept."""
    import similaripy

    engine, _, x = fitted(STARS, {"algorithm": "rp3beta", "alpha": 0.6, "beta": 0.4}, k=999)
    liked = np.sign(x)
    found = similaripy.rp3beta(csr_matrix(liked.T), alpha=0.6, beta=0.4, k=len(x.T), verbose=False)
    walks = found.toarray().astype(float)
    np.fill_diagonal(walks, 0)
    assert_scores(engine, liked @ (walks / walks.sum(axis=1, keepdims=True)), tolerance=1e-5)
