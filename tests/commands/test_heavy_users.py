"""No few users decide the time of a fit."""

from contextlib import nullcontext

import numpy as np
import pytest
import yaml
from reference import examples
from reference.bridge import as_ratings, method_of
from running import write_config, write_rows

from kpn_cli.config.methods import Setting, model_class
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.ratings import Ratings, Rows
from kpn_cli.data.splits import numbered
from kpn_cli.errors import KpnError
from kpn_cli.models.heavy_users import check_dataset
from kpn_cli.models.neighborhood.model import candidate_counts

FIT = ["fit", "small.yaml", "--method", "m", "--k", 3, "--out", "m.kpn"]


@pytest.fixture
def crawled(shop):
    crawler = [("bot, 007", f"page{item}", 1, shop[0][3]) for item in range(30_000)]
    write_rows("shop.csv", shop + crawler)


@pytest.mark.parametrize(
    "method",
    [
        {"select": "nearest", "orientation": "item"},
        {"select": "nearest", "orientation": "item", "decorrelate": 0.25},
        {"algorithm": "rp3beta"},
    ],
)
def test_the_refusal_names_the_user_and_a_key_that_works(kpn, crawled, method):
    write_config(methods={"m": method})
    for command in (["run", "small.yaml"], FIT):
        message = kpn(*command, fails=True).stderr
        assert "'bot, 007' has 30,000 different items" in message
    key = yaml.safe_load(message.splitlines()[-1])
    assert key == {"drop_users": ["bot, 007"]}
    write_config(methods={"m": method}, datasets=[{"name": "shop", "path": "shop.csv"} | key])
    kpn(*FIT)


def test_diversify_refuses_before_it_starts(kpn, crawled):
    assert (
        "drop_users"
        in kpn("run", "diversify", "--data", "shop.csv", "--dry-run", fails=True).stderr
    )


@pytest.mark.parametrize("method", [{"select": "nearest"}, {"algorithm": "ease"}])
def test_methods_whose_time_follows_the_ratings_go_on(kpn, crawled, method):
    write_config(methods={"m": method})
    kpn(*FIT)
    assert len(kpn("similar", "m.kpn", "--item", "page1", "-l", 3).stdout.splitlines()) == 4


@pytest.mark.parametrize(
    ("algorithm", "users_by_size", "is_refused"),
    [
        ("rp3beta", {20: 800, 10_000: 1}, False),
        ("rp3beta", {20: 800, 10_001: 1}, True),
        ("rp3beta", {20: 800, 30_000: 5}, True),
        ("rp3beta", {12_000: 20}, False),
        ("rp3beta", {50: 2000, 2000: 100, 18_000: 1}, False),
        ("ease", {20: 800, 30_000: 1}, False),
        ("ease", {20: 20_000, 30_000: 1}, True),
    ],
)
def test_where_the_limit_lies(algorithm, users_by_size, is_refused):
    sizes = np.repeat(list(users_by_size), list(users_by_size.values()))
    users = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    items = np.concatenate([np.arange(size, dtype=np.int32) for size in sizes])
    ids = ([f"{number:05}" for number in range(count)] for count in (len(sizes), sizes.max()))
    dataset = Dataset("d", Ratings(*ids, users, items, np.ones(len(users))))
    settings = [Setting("m", 5, model_class(algorithm).Parameters(algorithm=algorithm))]
    with pytest.raises(KpnError, match="drop_users") if is_refused else nullcontext():
        check_dataset(dataset, settings)


@pytest.mark.parametrize(
    ("orientation", "sizes", "is_refused"),
    [
        ("user", [40_000, 900, 800], True),
        ("item", [40_000, 900, 800], False),
        ("user", [30_000, 900, 800], False),
        ("user", [40_000, 13_000, 800], False),
    ],
)
def test_an_item_that_everyone_has_stops_a_run_of_user_neighbours(orientation, sizes, is_refused):
    users = np.concatenate([np.arange(size, dtype=np.int32) for size in sizes])
    items, ids = (
        np.repeat(np.arange(3, dtype=np.int32), sizes),
        [f"{n:05}" for n in range(sizes[0])],
    )
    ratings = Rows(ids, ["bag", "x", "y"], users, items, np.ones(len(users)), None).in_order()
    settings = [Setting("m", 5, method_of({"select": "nearest", "orientation": orientation}))]
    message = r"(?s)'bag' has 40,000 users.*\n  drop_items: \[.bag.\]"
    with pytest.raises(KpnError, match=message) if is_refused else nullcontext():
        check_dataset(Dataset("d", ratings), settings)


@pytest.mark.parametrize("scale", ["stars", "signed"])
@pytest.mark.parametrize("most", [1, 6, 15, 100])
def test_candidates_are_counted_only_as_far_as_needed(scale, most):
    train = numbered(as_ratings(examples.ratings(4, 60, 90, 4, scale)), None, 0).train
    x = train.matrix.toarray()
    products = x @ x.T * (1 - np.eye(len(x)))
    assert list(candidate_counts(train, most)) == list((products > 0).sum(axis=1).clip(max=most))
