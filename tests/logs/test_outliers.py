"""No single row or user decides a cut, "now" or an item's trend."""

import numpy as np
import pandas as pd
import pytest
from reference.bridge import as_table

from kpn_cli import api
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.auto_split import resolved_split
from kpn_cli.data.load import dataset_from_frame
from kpn_cli.data.splits import train_and_test, train_and_validation

AT_ONE_MOMENT = SplitSpec(kind="temporal", by="global", validation_fraction=0.2)


def year(seed=0, users=500, items=200, rows=10_000):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user": [f"u{n}" for n in rng.integers(users, size=rows)],
            "item": [f"i{int(n)}" for n in items * rng.random(rows) ** 2],
            "date": pd.Timestamp("2023") + pd.to_timedelta(rng.integers(31e6, size=rows), "s"),
        }
    )


def with_rows(log, users, items, date):
    more = pd.DataFrame({"user": users, "item": items, "date": pd.Timestamp(date)})
    return pd.concat([log, more], ignore_index=True)


def parts(dataset, spec):
    train, test = train_and_test(dataset, spec, 0)
    return [as_table(part) for part in (train, test, *train_and_validation(train, spec, 0))]


@pytest.mark.parametrize("date", ["2023-03-01", "2023-09-01", "2023-12-20"])
@pytest.mark.parametrize("bots", [["bot"], ["bot", "crawler", "till"]])
def test_a_bot_moves_no_cut(bots, date):
    items = [f"i{n % 200}" for n in range(30_000)]
    plain = dataset_from_frame(year())
    dataset = dataset_from_frame(with_rows(year(), bots * (30_000 // len(bots)), items, date))
    assert resolved_split(dataset, SplitSpec(kind="auto", validation_fraction=0.2))[0] == (
        AT_ONE_MOMENT
    )
    found = [
        {user: ratings for user, ratings in part.items() if user not in bots}
        for part in parts(dataset, AT_ONE_MOMENT)
    ]
    assert found == parts(plain, AT_ONE_MOMENT)
    assert all(f"The user '{bot}' has {75 // len(bots)}%" in str(dataset.notes) for bot in bots)
    assert "The user" not in str(plain.notes)


@pytest.mark.parametrize("key", ["min_item_ratings", "min_user_ratings"])
def test_condensing_counts_no_row_after_a_cut(key):
    log, side = year(), key.split("_")[1]
    minimum = {"item": 25, "user": 14}[side]
    train, _, inner, _ = parts(dataset_from_frame(log, {key: minimum}), AT_ONE_MOMENT)
    for table, rows in ((train, 8000), (inner, 6400)):
        early = log.sort_values("date").head(rows).drop_duplicates(["user", "item"])
        kept = early[early.groupby(side)[side].transform("size") >= minimum]
        assert 0 < len(kept) < len(early)
        assert {(u, i) for u in table for i in table[u]} == {
            *zip(kept.user, kept.item, strict=True)
        }


RECENT = {
    "EASE": {"algorithm": "ease"},
    "k-NN": {"select": "nearest"},
    "item-k-NN": {"select": "nearest", "orientation": "item"},
    "popular": {"select": "popular"},
}


def firsts(log, method):
    config = {"k": 50, "model": {"half_life": "7d"}, "methods": RECENT}
    return api.recommend(config, log, method=method, l=1, jobs=1).set_index("user")["item"]


@pytest.mark.parametrize("method", RECENT)
@pytest.mark.parametrize("date", ["2024-02-01", "2025-01-01", "2032-01-01", "2261-01-01"])
def test_a_few_mistyped_dates_count_like_ordinary_ones(method, date, caplog):
    users = ["u1", "u2", "u3"]
    ordinary = firsts(with_rows(year(), users, "i7", "2023-07-01"), method)
    assert "unknown" not in caplog.text
    assert (firsts(with_rows(year(), users, "i7", date), method) == ordinary).mean() >= 0.95
    assert "3 row(s) are over 7d later" in caplog.text
    assert f"'u1' with 'i7' on {date}" in caplog.text


@pytest.mark.parametrize("method", RECENT)
def test_one_recent_row_makes_no_trend(method):
    log = with_rows(year(), ["u1"], "new", year().date.max())
    assert (firsts(log, method) == "new").mean() < 0.05
