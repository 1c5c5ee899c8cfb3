"""`half_life` against its formulas."""

from pathlib import Path

import numpy as np
import pytest
from reference import dense, examples
from reference.bridge import as_frame, engine_of

from kpn_cli import api

K, DAY = 6, 86_400
TABLE = {
    user: {item: rating or 3 for item, rating in own.items()}
    for user, own in examples.ratings(2, 50, 40, 18, "signed").items()
}
TIMES = examples.times(TABLE, 0, 10 * DAY)
NEAREST = {"select": "nearest"}


def fitted(keys, half_life="36h"):
    engine = engine_of(TABLE, {"m": keys | {"half_life": half_life}}, [K], times=TIMES)
    train = engine.train
    times = np.array([[TIMES[u].get(i, 0) for i in train.catalog.ids] for u in train.user_ids])
    return engine, train, train.matrix.toarray(), 2 ** ((times - times.max()) / (1.5 * DAY))


@pytest.mark.parametrize("combiner", ["weighted_sum", "vote"])
@pytest.mark.parametrize("keys", [NEAREST, {"select": "empirical", "pool": K}])
def test_each_neighbours_rating_decays_but_not_their_weight(keys, combiner):
    engine, train, x, decay = fitted(keys | {"combiner": combiner})
    weights = dense.cosines(x, x).clip(0) * (1 - np.eye(len(x)))
    terms = decay * (x > 0 if combiner == "vote" else x)
    scores = dense.largest(weights, K, train.numbers) @ terms
    dense.assert_lists_follow(engine.top_n(train, 20), scores, x != 0)


@pytest.mark.parametrize(
    ("keys", "formula"),
    [
        (NEAREST | {"orientation": "item"}, lambda x, ties: dense.item_knn(x, x, K, ties)),
        ({"algorithm": "ease", "l2": 9}, lambda x, _: dense.ease(x, x, 9)),
        ({"algorithm": "rp3beta"}, lambda x, ties: dense.rp3beta(x, x, K, 1, 0, ties)),
        ({"select": "popular"}, lambda x, _: 0 * x + (x > 0).sum(axis=0)),
    ],
)
def test_other_scores_take_the_mean_decay_of_the_items_likes(keys, formula):
    engine, train, x, decay = fitted(keys | {"popularity_discount": 0.5})
    likes, recent = (x > 0).sum(axis=0), (decay * (x > 0)).sum(axis=0)
    trend = (recent + 1) / (likes + 1 / decay[x != 0].mean())
    if keys == {"select": "popular"}:
        trend = recent / likes.clip(1)
    scores = formula(x, train.catalog.ties) * trend / (x != 0).sum(axis=0) ** 0.5
    dense.assert_lists_follow(engine.top_n(train, 20), scores, x != 0)


@pytest.mark.parametrize(("keys", "weight"), [({"select": "popular"}, 1), (NEAREST, 0.5)])
def test_an_age_counts_up_to_80_half_lives(keys, weight):
    ages = {"both": 0, "new": 1, "old": 79, "ancient": 5000}
    table = {"me": {"both": 1}, "other": dict.fromkeys(ages, 1)}
    times = {u: {i: 1_600_000_000 - ages[i] * DAY for i in own} for u, own in table.items()}
    config = {"k": 3, "list_lengths": 1, "methods": {"m": keys | {"half_life": "1d"}}}
    lists = api.recommend(config, as_frame(table, times), method="m", l=5, users=["me"])
    assert list(lists["item"]) == ["new", "old", "ancient"]
    assert list(lists.score * 2.0 ** np.array([1, 79, 80])) == pytest.approx([weight] * 3)


def test_no_row_after_the_cut_changes_an_age(tmp_path):
    """Moved on by years, the late rows would put every training rating at the cap."""
    frame = as_frame(TABLE, TIMES).sort_values("time", ignore_index=True)
    late = frame.index >= len(frame) - len(frame) // 5
    # Each late row buys an early pair again, or is a test rating.
    again = np.flatnonzero(late)[::2]
    frame.loc[again, ["user", "item"]] = frame.loc[: len(again) - 1, ["user", "item"]].to_numpy()
    config = {
        "split": {"kind": "temporal", "by": "global"},
        "k": K,
        "list_lengths": 5,
        "model": {"half_life": ["1d", None]},
        "methods": {"k-NN": NEAREST, "popular": {"select": "popular"}},
    }
    lists = []
    for shift in (0, 1000 * DAY):
        out = Path(tmp_path, str(shift))
        api.run(config, frame.assign(time=frame.time + shift * late), out=out, jobs=1)
        lists.append(np.load(out / "splits/ratings/seed-0/lists.npy"))
    np.testing.assert_array_equal(*lists)
    assert (lists[0][0] != lists[0][1]).any() and (lists[0][2] != lists[0][3]).any()


@pytest.mark.parametrize("times", [{}, {"time": 45_000}])
def test_it_needs_real_times(times):
    config = {"list_lengths": 1, "methods": {"m": {"select": "popular", "half_life": "1d"}}}
    with pytest.raises(api.KpnError, match="`half_life` needs a column of dates"):
        api.fit(config, as_frame(TABLE).assign(**times), method="m")
