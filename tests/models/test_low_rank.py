"""`svd` against a dense SVD, and the same lists by every way to them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import dense, examples
from reference.bridge import as_frame, engine_of
from running import records, write_config
from scipy import sparse

from kpn_cli import api
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.svd import right_singular
from kpn_cli.models import low_rank
from kpn_cli.models.low_rank import _falling_order
from kpn_cli.workers import Threads

K, DAY = 12, 86_400
MODELS = {
    "user k-NN": ({"select": "nearest"}, lambda x, _: dense.user_knn(x, x, K, np.arange(len(x)))),
    "item k-NN": (
        {"select": "nearest", "orientation": "item"},
        lambda x, ties: dense.item_knn(x, x, K, ties),
    ),
    "EASE": ({"algorithm": "ease", "l2": 50}, lambda x, _: dense.ease(x, x, 50)),
}


def low_rank_scores(x, histories, rank, idf):
    rated = x != 0
    scaled = x / rated.sum(axis=1, keepdims=True) ** 0.5 / rated.sum(axis=0) ** idf
    _, values, vectors = np.linalg.svd(scaled)
    values, vectors = values[:rank], vectors[:rank]
    return histories @ vectors.T * np.sqrt(1 - values[-1] ** 2 / values**2) @ vectors


def blended(s, z, w):
    """One user's scores. Only the model's best 200 are blended."""
    best = [item for item in np.argsort(-s)[:200] if s[item] > 1e-12]
    scale = s[best[:20]].sum() / np.sort(z[best])[-20:].sum()
    return {item: max((1 - w) * s[item] + w * scale * z[item], 0) for item in best}


@pytest.mark.parametrize("shape", [(60, 330), (260, 70)], ids=["wide", "tall"])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("w", "rank", "idf", "discount"), [(0.4, 8, 0.3, 0), (1, 20, 0.5, 0.3)])
def test_scores_follow_the_formula(name, shape, w, rank, idf, discount):
    keys, formula = MODELS[name]
    keys = keys | {"svd": w, "svd_factors": rank, "svd_idf": idf, "popularity_discount": discount}
    engine = engine_of(examples.ratings(3, *shape, 40, skew=1.5), {"m": keys}, [K])
    x = engine.train.matrix.toarray()
    s = formula(x, engine.train.catalog.ties) * (x == 0) / (x != 0).sum(axis=0) ** discount
    z, lists, compared = low_rank_scores(x, x, rank, idf), engine.top_n(engine.train, 10), 0
    for user in np.flatnonzero((s > 1e-12).sum(axis=1) >= 20):
        expected = blended(s[user], z[user], w)
        close = {"rel": 1e-4, "abs": 1e-4 * max(expected.values())}
        found = lists.scores[0, user]
        assert found == pytest.approx([expected[item] for item in lists.items[0, user]], **close)
        assert found == pytest.approx(sorted(expected.values())[::-1][:10], **close)
        compared += 1
    assert compared > len(x) / 2


@pytest.mark.parametrize("shape", [(1100, 2300), (2300, 1100)], ids=["wide", "tall"])
@pytest.mark.parametrize("distinct", [1100, 20], ids=["full rank", "low rank"])
def test_iterating_finds_the_dense_svd_on_any_number_of_threads(shape, distinct):
    rng = np.random.default_rng(0)
    tastes = np.arange(min(shape))[:, None] % 12 == np.arange(max(shape)) % 12
    x = (rng.random(tastes.shape) < 0.01 + 0.3 * tastes)[np.arange(min(shape)) % distinct] * 1.0
    x = x if shape[0] < shape[1] else x.T
    (vectors, values), (again, _) = (
        right_singular(CSR.of_dense(x), shape[1], 30, np.random.default_rng(1).random, Threads(n))
        for n in (1, 3)
    )
    np.testing.assert_array_equal(vectors, again)
    _, true_values, true_vectors = sparse.linalg.svds(sparse.csr_array(x), 12, random_state=0)
    assert values[:12] == pytest.approx(true_values[::-1], rel=1e-3)
    found = vectors[:, :12] @ vectors[:, :12].T
    np.testing.assert_allclose(found, true_vectors.T @ true_vectors, rtol=0, atol=1e-4)
    assert np.isfinite(vectors).all()


TABLE = examples.ratings(1, 150, 60, 14)
FRAME = as_frame(TABLE, examples.times(TABLE, 0, 100 * DAY))
BLENDED = {name: keys | {"svd": 0.5, "svd_factors": 6} for name, (keys, _) in MODELS.items()}


def fitted(method):
    return api.fit({"k": K, "methods": BLENDED}, FRAME, method=method, jobs=1)


@pytest.mark.parametrize("name", ["item k-NN", "EASE"])
def test_a_visitor_is_served_like_a_user_and_a_saved_model_like_the_fit(name, tmp_path):
    model = fitted(f"{name}:half_life=30d")
    model.save(tmp_path / "model")
    loaded = api.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.recommend(), model.recommend())
    for user, listed in model.recommend(["u1", "u2", "u3"]).groupby("user"):
        assert [item for item, _ in loaded.recommend_for(TABLE[user])] == list(listed["item"])


def test_the_low_rank_scores_take_the_trend():
    old = FRAME[FRAME["item"] == "i3"].index
    aged = FRAME.assign(time=FRAME.time.mask(FRAME.index.isin(old), 1_500_000_000))
    config = {"k": K, "methods": BLENDED}
    shown = [
        (api.recommend(config, aged, method=f"user k-NN:svd=1{more}", l=3)["item"] == "i3").sum()
        for more in ("", ":half_life=10d")
    ]
    assert shown[1] < shown[0] / 4


@pytest.mark.parametrize("name", ["item k-NN", "EASE"])
def test_an_explanations_parts_add_up_to_the_blended_score(name):
    model = fitted(f"{name}:popularity_discount=0.3")
    lists = model._fitted.top_n(model.train, 5).as_csr(0)
    parts = model._blended.explain(model.train, lists).items
    discount = model.train.catalog.popularity[lists.columns] ** 0.3
    sums = (parts.per_row(np.add, parts.values) / discount).clip(0)
    assert sums == pytest.approx(lists.values, rel=1e-4, abs=1e-6)
    assert model.recommend(explain=True).because.str.len().min() > 0


def test_a_run_shares_one_factorisation_and_gives_the_lists_of_a_fit(kpn, shop, monkeypatch):
    calls = []
    monkeypatch.setattr(
        low_rank, "right_singular", lambda *given: calls.append(1) or right_singular(*given)
    )
    methods = {"k-PN": {"select": "empirical"}, "EASE": {"algorithm": "ease", "l2": [9, 99]}}
    write_config(methods=methods, model={"svd": [0, 0.3, 0.6], "balance": [0, 1]}, k=8)
    kpn("run", "small.yaml")
    assert len(calls) == 1
    kpn("export", "results/small", "splits", "--out", "out")
    for name in ("k-PN:svd=0.3:balance=1", "EASE:svd=0.6:balance=0:l2=9", "k-PN:svd=0:balance=0"):
        kpn("export", "results/small", "lists", "--method", name, "--out", name)
        (file,) = Path(name).rglob("*.csv")
        stored = sorted(tuple(row.values()) for row in records(file) if int(row["rank"]) <= 12)
        command = ["recommend", "small.yaml", "--data", "out/shop/seed-0/train.csv", "-l", 12]
        lists = records(kpn(*command, "--method", name).stdout)
        assert sorted(tuple(row.values())[:3] for row in lists) == stored


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"select": "nearest", "svd_factors": 9}, "`svd_factors` has no meaning"),
        ({"select": "nearest", "svd": 0.5, "combiner": "mean_centered"}, "`svd` weighs scores"),
        ({"select": "random", "svd": 0.5}, "`svd` has no meaning"),
        ({"algorithm": "ease", "svd": 1.5}, "less than or equal to 1"),
    ],
)
def test_keys_that_make_no_sense(keys, message):
    with pytest.raises(api.KpnError, match=message):
        api.fit({"k": K, "methods": {"m": keys}}, FRAME, method="m")


def test_blended_scores_are_ordered_as_by_a_stable_sort():
    rng = np.random.default_rng(0)
    scores = rng.choice([0.0, -0.0, 1e-300, 0.25, 1, 3e9], (20, 200)) * rng.integers(1, 9, 200)
    scores[np.arange(200) >= rng.integers(0, 201, (20, 1))] = np.nan
    np.testing.assert_array_equal(_falling_order(scores), np.argsort(-scores, kind="stable"))
