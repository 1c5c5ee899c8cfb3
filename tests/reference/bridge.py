"""Hands the reference's input to kpn, and compares what comes back."""

import math

import numpy as np
import pandas as pd

from kpn_cli import api
from kpn_cli.config.load import load_config
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.splits import numbered
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import Tally
from kpn_cli.metrics.truth import Truth
from kpn_cli.models.fitting import fit_setting, groups_of
from kpn_cli.models.learned import Learned
from kpn_cli.ranking.top_n import blank_lists
from kpn_cli.workers import Threads
from reference.recommender import Recommender, Training


def rows_of(table):
    return sorted((user, item, value) for user, own in table.items() for item, value in own.items())


def as_frame(table, times=None):
    frame = pd.DataFrame(rows_of(table), columns=["user", "item", "rating"])
    return frame.assign(time=[t for *_, t in rows_of(times)]) if times else frame


def as_ratings(table, times=None):
    users, items, values = zip(*rows_of(table), strict=True)
    user_ids, users = np.unique(users, return_inverse=True)
    item_ids, items = np.unique(items, return_inverse=True)
    numbers = users.astype(np.int32), items.astype(np.int32), np.array(values, float)
    when = np.array([t for *_, t in rows_of(times)], "M8[s]").astype("M8[us]") if times else None
    return Ratings(user_ids.tolist(), item_ids.tolist(), *numbers, when)


def as_table(ratings):
    table = {}
    for user, item, value in zip(ratings.users, ratings.items, ratings.values, strict=True):
        table.setdefault(ratings.user_ids[user], {})[ratings.item_ids[item]] = float(value)
    return table


def config_of(methods, ks):
    return load_config({"datasets": ["MT"], "k": ks, "list_lengths": [1], "methods": methods})


def method_of(keys):
    return config_of({"only": keys}, [1]).methods["only"]


class Engine:
    """All of a config's settings, fitted."""

    def __init__(self, config, train, jobs=1):
        self.train = train
        self.settings = [s._replace(k=k) for s in config.settings for k in config.shown_at(s)]
        groups = [group for group in groups_of(self.settings) if any(group.places)]
        self.fits = [
            (
                group.places,
                group.blended(group.fit(train, Threads(jobs)), train, Threads(jobs), Learned()),
            )
            for group in groups
        ]
        self.fits += [
            ([[slot]], fit_setting(one, train, Threads(jobs), Learned())[0])
            for slot, one in enumerate(self.settings)
            if one.parameters.balance
        ]

    def top_n(self, histories, n):
        lists = blank_lists(len(self.settings), len(histories), n)
        for slots, fitted in self.fits:
            for own, *parts in zip(slots, *fitted.top_n(histories, n), strict=True):
                for whole, part in zip(lists, parts, strict=True):
                    whole[own] = part
        return lists

    def lists(self, users, n):
        return self.top_n(self.train.select(users), n)


def engine_of(table, methods, ks, seed=0, jobs=1, times=None):
    train = numbered(as_ratings(table, times), None, seed).train
    return Engine(config_of(methods, ks), train, jobs)


def run(config, folder, table, times=None, test=None):
    """All the metrics as {seed: {(method, k, l, metric): value}}, and the stored splits."""
    config = config | {"metrics": list(METRICS)}
    test = as_frame(test) if test else None
    keys = {"transform": "none"}
    frame = api.run(config, as_frame(table, times), test=test, dataset=keys, out=folder, jobs=1)
    values = {}
    for _, seed, *key, value in frame.itertuples(index=False):
        values.setdefault(seed, {})[tuple(key)] = value
    return values, RunFolder(folder).finished_splits()


def stored_lists(stored):
    """{(method, k): {user: [item, ...]}}"""
    split = stored.split()
    return {
        setting: {
            user: [split.item_ids[item] for item in items if item >= 0]
            for user, items in zip(split.user_ids, stored.lists.read(slot).tolist(), strict=True)
        }
        for slot, setting in enumerate(stored.settings)
    }


def measured(train, test, lists, lengths, baseline=None, relevant="all", seed=0):
    """{(l, metric): value} over the users in `lists`, which is {user: [item, ...]}."""
    split = numbered(as_ratings(train), as_ratings(test), seed)
    number = {item: at for at, item in enumerate(split.item_ids)}

    def padded(named):
        array = np.full((len(split.user_ids), min(max(100, *lengths), len(number))), -1, np.int32)
        for row, user in zip(array, split.user_ids, strict=True):
            items = named.get(user, [])[: len(row)]
            row[: len(items)] = [number[item] for item in items]
        return array

    evaluated = np.array([user in lists for user in split.user_ids])
    truth = Truth(split, relevant, tuple(lengths))
    tally = Tally(truth, padded(lists), evaluated, padded(baseline) if baseline else None)
    return {
        (l, name): value
        for name, metric in METRICS.items()
        for l, value in zip(lengths, metric.value(tally).tolist(), strict=True)
    }


def named_lists(engine, length):
    """{(method, k): {user: {item: score}}}, in the order listed."""
    split = engine.train
    lists = engine.lists(split.numbers, length)
    return {
        setting.key: {
            user: _named(split, lists.items[slot, at], lists.scores[slot, at])
            for at, user in enumerate(split.user_ids)
        }
        for slot, setting in enumerate(engine.settings)
    }


def _named(split, items, scores):
    size = np.count_nonzero(items >= 0)
    assert (items[size:] == -1).all()
    names = [split.catalog.ids[item] for item in items[:size].tolist()]
    assert len(set(names)) == size
    return dict(zip(names, scores[:size].tolist(), strict=True))


def assert_same_list(listed, recommender, user, length, largest_rating):
    """`listed` is {item: score}. The items and their order must be the reference's.

    The one exception is a score so near the middle between two steps of its rounding that double
    precision cannot tell which way it rounds: that item may change places with its equals.
    """
    where = f"{recommender.method}, k = {recommender.k}, user {user}"
    expected, scores = recommender.top_list(user, length), recommender.scores(user)
    assert len(listed) == len(expected) and listed.keys() <= scores.keys(), where
    # A correlation, too, can round either way, which moves a weight by 1e-12.
    slack = 1e-9 + 1e-11 * largest_rating
    for item, score in listed.items():
        assert math.isclose(
            score, scores[item] + recommender.user_offset(user), rel_tol=1e-11, abs_tol=slack
        ), (
            where,
            item,
        )
    if list(listed) == expected:
        return
    noise = {
        item: 1e-14 * (largest_rating if recommender.averages else abs(score))
        for item, score in scores.items()
    }
    undecided = {
        item
        for item, score in scores.items()
        if recommender.merit(score - noise[item]) != recommender.merit(score + noise[item])
    }
    firm = ([item for item in items if item not in undecided] for items in (listed, expected))
    assert all(ours == theirs for ours, theirs in zip(*firm, strict=False)), where
    for ours, theirs in zip(listed, expected, strict=True):
        assert (
            abs(scores[ours] - scores[theirs])
            <= 2e-9 * (abs(scores[ours]) + recommender.unit * recommender.averages)
            + 2 * noise[ours]
        ), (where, ours, theirs)


def assert_engine_agrees(table, methods, ks, lengths, seed=0, checked=None):
    """The engine lists for everyone; the reference for all, or `checked`: ids, or how many."""
    engine, training = engine_of(table, methods, ks, seed), Training(table, seed)
    split, largest = engine.train, max(1, *(abs(value) for *_, value in rows_of(table)))
    assert (split.user_ids, split.catalog.ids) == (training.users, training.items)
    everyone = np.arange(len(training.users))
    if isinstance(checked, int):
        numbers = np.linspace(0, everyone[-1], checked).astype(int)
    else:
        numbers = [training.users.index(user) for user in checked or table]
    recommenders = [Recommender(training, methods[name], k) for name, k, _ in engine.settings]
    compared = 0
    for length in lengths:
        lists = engine.lists(everyone, length)
        for slot, recommender in enumerate(recommenders):
            for at in numbers:
                listed = _named(split, lists.items[slot, at], lists.scores[slot, at])
                assert_same_list(listed, recommender, training.users[at], length, largest)
                compared += len(listed)
    assert compared
