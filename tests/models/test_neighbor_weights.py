"""`decorrelate`, `rescale`, `z_score` and `similarity: factors` against dense formulas."""

import numpy as np
import pytest
from reference import dense, examples
from reference.bridge import as_frame, engine_of, method_of, rows_of, run
from reference.recommender import WEIGHT_UNITS, Recommender, Training
from reference.splitting import train_and_test

from kpn_cli import api

K = 7
# The ratings' own unit is not 1.
TABLE = {
    user: {item: 2.5 * rating for item, rating in own.items()}
    for user, own in examples.ratings(2, 50, 40, 18).items()
}
TRAINING = Training(TABLE, 0)
VARIED = examples.ratings(4, 40, 25, 60, "percent", skew=1)
VARIED = {user: own for user, own in VARIED.items() if len(own) > 5}

ORIENTATIONS = pytest.mark.parametrize("orientation", ["user", "item"])
SELECTS = pytest.mark.parametrize("name", ["k-NN", "E", "U", "Exp2"])


def chosen_weights(training, method):
    """[chooser, neighbour], as the plain implementation takes or draws them."""
    ids = training.users if method["orientation"] == "user" else training.items
    plain, weights = Recommender(training, method, K), np.zeros((len(ids), len(ids)))
    for row, member in zip(weights, ids, strict=True):
        for other, weight in plain.chosen(member):
            row[ids.index(other)] = weight / WEIGHT_UNITS
    return weights


def tolerance(d):
    """The solver leaves a relative residual of 1e-3, and no eigenvalue is below 1 - d."""
    return 1e-3 / (1 - d) if d else 1e-8


@ORIENTATIONS
@SELECTS
@pytest.mark.parametrize(("d", "rescale"), [(0.25, False), (0.8, True), (0, True)])
def test_decorrelate_and_rescale(orientation, name, d, rescale):
    method = examples.METHODS[name] | {"orientation": orientation}
    engine = engine_of(TABLE, {"m": method | {"decorrelate": d, "rescale": rescale}}, [K])
    x = engine.train.matrix.toarray()
    profiles = x if orientation == "user" else x.T
    weights = dense.adjusted(chosen_weights(TRAINING, method), profiles, profiles, d, rescale)
    assert d < 0.5 or (weights < 0).any()
    scores = weights @ x if orientation == "user" else x @ weights.T
    dense.assert_lists_follow(engine.top_n(engine.train, 20), scores, x != 0, tolerance(d))


@ORIENTATIONS
def test_decorrelate_with_idf_and_shrinkage_for_visitors(orientation):
    keys = {"decorrelate": 0.5, "rescale": True, "idf": 0.4}
    method = {"select": "nearest", "orientation": orientation, "shrinkage": 20} | keys
    engine = engine_of(TABLE, {"m": method}, [K])
    train = engine.train
    visitors = train.visitors(
        train.user_ids, train.ratings.with_values(train.ratings.values[::-1] + 1)
    )
    x, rows = train.matrix.toarray(), visitors.matrix.toarray()
    if orientation == "user":
        nearest = dense.largest(dense.cosines(rows, x, 0.4, 20), K, train.numbers)
        scores = dense.adjusted(nearest, rows, x, **keys) @ x
    else:
        cosines = dense.cosines(x.T, x.T, 0.4, 20) * (1 - np.eye(len(x.T)))
        nearest = dense.largest(cosines, K, train.catalog.ties)
        scores = rows @ dense.adjusted(nearest, x.T, x.T, **keys).T
    dense.assert_lists_follow(engine.top_n(visitors, 20), scores, rows != 0, tolerance(0.5))


def test_ten_twins_share_their_vote():
    """Each has s = 1/2, and C is all 1, so w = s / (1 - d + 10 d) and the sum is 5 / 5.5."""
    table = {f"twin {n}": {"a": 1, "b": 1} for n in range(10)} | {"me": {"a": 1, "c": 1}}
    config = {"list_lengths": 1, "methods": {"m": {"select": "nearest", "decorrelate": 0.5}}}
    lists = api.recommend(config | {"k": 10}, as_frame(table), method="m", l=1, users=["me"])
    assert list(lists.iloc[0]) == ["me", 1, "b", pytest.approx(5 / 5.5)]


@ORIENTATIONS
@SELECTS
def test_z_scores(orientation, name):
    method = examples.METHODS[name] | {"orientation": orientation}
    engine = engine_of(VARIED, {"m": method | {"combiner": "z_score"}}, [K])
    x, weights = engine.train.matrix.toarray(), chosen_weights(Training(VARIED, 0), method)
    scores = dense.z_scores(weights, x) if orientation == "user" else dense.z_scores(weights, x.T).T
    dense.assert_lists_follow(engine.top_n(engine.train, 20), np.nan_to_num(scores), x != 0)


def test_a_constant_profile_takes_the_deviation_of_all_ratings():
    """The neighbour's 5 is one deviation above their mean."""
    table = {"me": {"a": 2}, "other": {"a": 1, "b": 5}}
    engine = engine_of(table, {"m": {"select": "nearest", "combiner": "z_score"}}, [1])
    score = engine.top_n(engine.train, 1).scores[0, engine.train.user_ids.index("me"), 0]
    assert score == pytest.approx(2 + np.std([2, 1, 5]))


@ORIENTATIONS
def test_the_error_of_z_scores_in_its_two_parts(orientation, tmp_path):
    table, test = train_and_test(VARIED, None, {}, seed=0)
    method = {"select": "nearest", "orientation": orientation}
    config = {"k": K, "list_lengths": 1, "methods": {"m": method | {"combiner": "z_score"}}}
    _, (stored,) = run(config | {"error_decomposition": True}, tmp_path, table, test=test)
    training = Training(table, 0)
    plain, parts = Recommender(training, method, K), []
    profiles = training.by_user if orientation == "user" else training.by_item
    values = {member: np.array([*own.values()], float) for member, own in profiles.items()}
    for user, item, rating in rows_of(test):
        member, rated = (user, item) if orientation == "user" else (item, user)
        voters = [(other, w) for other, w in plain.chosen(member) if rated in profiles[other]]
        if voters:
            shares = np.array([w for _, w in voters]) / sum(w for _, w in voters)
            z = [
                (float(profiles[v][rated]) - values[v].mean()) / values[v].std() for v, _ in voters
            ]
            errors = shares * (values[member].mean() + values[member].std() * np.array(z) - rating)
            parts.append([(errors**2).sum(), errors.sum() ** 2 - (errors**2).sum()])
    (record,) = stored.results["error_decomposition"]
    assert record["compared"] == len(parts) > 50
    assert [record["own"], record["shared"]] == pytest.approx(np.mean(parts, axis=0))


@ORIENTATIONS
@pytest.mark.parametrize("select", ["nearest", "furthest", "empirical"])
def test_factors_compare_the_vectors_of_ials(orientation, select):
    """A sampler whose pool is no larger than k takes all of it."""
    table = examples.ratings(2, 60, 30, 40)
    keys = {"select": select, "orientation": orientation, "pool": K, "weights": "shifted"}
    methods = {"m": keys | {"similarity": "factors", "factors": 3}}
    engine = engine_of(table, methods, [K])
    train, x = engine.train, engine.train.matrix.toarray()
    ials = engine_of(table, {"m": {"algorithm": "ials", "factors": 3}}, [K]).fits[0][1].scorer
    vectors = ials.users if orientation == "user" else ials.items.T

    def weights(rows):
        return (1 + dense.cosines(rows, vectors) * (-1 if select == "furthest" else 1)) / 2

    ties = train.numbers if orientation == "user" else train.catalog.ties
    nearest = dense.largest(weights(vectors) * (1 - np.eye(len(vectors))), K, ties)
    scores = nearest @ x if orientation == "user" else x @ nearest.T
    dense.assert_lists_follow(engine.top_n(train, 20), scores, x != 0)
    if orientation == "user":
        folded_in = dense.least_squares(x, ials.items.T, l2=10, confidence=2)
        lists = engine.top_n(train.visitors(train.user_ids, train.ratings), 20)
        dense.assert_lists_follow(lists, dense.largest(weights(folded_in), K, ties) @ x, x != 0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"decorrelate": 1}, "less than 1"),
        ({"decorrelate": 0.5, "similarity": "pearson"}, "need a cosine"),
        ({"rescale": True, "similarity": "jaccard"}, "need a cosine"),
        ({"decorrelate": 0.5, "combiner": "vote"}, "needs the combiner weighted_sum"),
        ({"decorrelate": 0.5, "draw": 9}, "without `draw`"),
        ({"decorrelate": 0.5} | examples.PER_PREDICTION, "neighborhood: fixed"),
        ({"factors": 8}, "`factors` has no meaning"),
        ({"similarity": "factors", "idf": 0.5}, "`idf` has no meaning"),
        ({"half_life": "7d", "combiner": "z_score"}, "`half_life` needs the combiner"),
        ({"half_life": "7"}, "as in 30d"),
        ({"half_life": "0d"}, "above 0"),
        ({"select": "random", "half_life": "7d"}, "`half_life` has no meaning"),
        ({"balance": 1, "combiner": "mean_centered"}, "`balance` weighs scores above 0"),
        ({"balance": 1, "recommend": "least_liked"}, "`balance` weighs scores above 0"),
        ({"balance": -1}, "greater than or equal to 0"),
        ({"balance_top": 5}, "`balance_top` has no meaning"),
        ({"standardize": True}, "unknown key"),
        ({"select": None, "algorithm": "ease", "decorrelate": 0.5}, "unknown key"),
    ],
)
def test_keys_that_make_no_sense_together(keys, message):
    with pytest.raises(api.KpnError, match=message):
        method_of({"select": "nearest"} | keys)
