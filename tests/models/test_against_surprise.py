"""Predictions and RMSE equal Surprise's where the definitions meet."""

import pytest
import surprise
from reference import examples
from reference.bridge import as_frame, rows_of, run
from reference.splitting import train_and_test

from kpn_cli import api

PEERS = {
    "mean_centered": surprise.KNNWithMeans,
    "weighted_mean": surprise.KNNBasic,
    "z_score": surprise.KNNWithZScore,
}
# Arbitrary floats and long profiles, since Surprise breaks ties between neighbours by file order.
TRAIN, TEST = train_and_test(
    {
        user: own
        for user, own in examples.ratings(1, 90, 40, 150, "floats", skew=1).items()
        if len(own) > 22
    },
    None,
    {},
    seed=0,
)


def config_for(combiner, k, orientation):
    scope = examples.PER_PREDICTION if orientation == "user" else {"draw": 1000}
    keys = {"similarity": "pearson", "combiner": combiner, "orientation": orientation} | scope
    return {"k": [k], "list_lengths": [1], "methods": {"m": {"select": "nearest"} | keys}}


def surprises_predictions(combiner, k, orientation, pairs):
    options = {"name": "pearson", "user_based": orientation == "user"}
    data = surprise.Dataset.load_from_df(as_frame(TRAIN), surprise.Reader())
    peer = PEERS[combiner](k=k, sim_options=options, verbose=False).fit(data.build_full_trainset())
    predictions = [peer.predict(*pair, clip=False) for pair in pairs]
    return [one for one in predictions if one.details.get("actual_k")]


CASES = pytest.mark.parametrize(
    ("combiner", "k", "orientation"),
    [
        ("mean_centered", 1, "user"),
        ("mean_centered", 5, "user"),
        ("mean_centered", 500, "user"),
        ("weighted_mean", 5, "user"),
        ("mean_centered", 5, "item"),
        ("z_score", 5, "user"),
        ("z_score", 5, "item"),
    ],
)


@CASES
def test_predictions(combiner, k, orientation):
    config = config_for(combiner, k, orientation)
    frame = api.recommend(config, as_frame(TRAIN), method="m", k=k, l=1000, jobs=1)
    items = {item for _, item, _ in rows_of(TRAIN)}
    unrated = [(user, item) for user, own in TRAIN.items() for item in items - own.keys()]
    expected = surprises_predictions(combiner, k, orientation, unrated)
    assert len(expected) > 500
    assert frame.set_index(["user", "item"])["score"].to_dict() == pytest.approx(
        {(one.uid, one.iid): one.est for one in expected}, abs=2e-9
    )


@CASES
def test_rmse(combiner, k, orientation, tmp_path):
    config = config_for(combiner, k, orientation) | {"error_decomposition": True}
    _, (stored,) = run(config, tmp_path, TRAIN, test=TEST)
    (record,) = stored.results["error_decomposition"]
    expected = surprises_predictions(combiner, k, orientation, rows_of(TEST))
    assert record["compared"] == len(expected)
    assert record["rmse"] == pytest.approx(surprise.accuracy.rmse(expected, False), abs=1e-9)
    assert record["own"] + record["shared"] == pytest.approx(record["rmse"] ** 2)
