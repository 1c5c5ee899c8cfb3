"""Top lists and scores for any users of one split, under many settings at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, positions_in, stacked, starts_of
from kpn_cli._kernels.workspace import own_workspace
from kpn_cli.config.experiment import Setting
from kpn_cli.config.methods import Method
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.splits import Split, numbered, numbers_in
from kpn_cli.data.units import significant
from kpn_cli.models import baselines as plain_lists
from kpn_cli.models.neighborhood.combiners import Combiner, combiner_for, combiner_key
from kpn_cli.models.neighborhood.contributions import (
    Ballots,
    Followers,
    RankedRaters,
    followers_of,
    of_neighbors,
    of_similar_items,
)
from kpn_cli.models.neighborhood.passes import Pass, plan_passes
from kpn_cli.models.neighborhood.scores import NO_ITEM, Output, Queries
from kpn_cli.models.neighborhood.selection import (
    Batch,
    Population,
    candidates_key,
    items_of,
    ranks_needed,
    users_of,
)
from kpn_cli.models.neighborhood.sums import ScoringWorkspace, score, scoring_workspace

Users = NDArray[np.int64]


class Exclusions(NamedTuple):
    """What is never listed: `per_user` items, the rated ones among them, and `items` for all."""

    per_user: CSR
    items: NDArray[np.int64]


class Lists(NamedTuple):
    """`items[setting, user]`, padded with NO_ITEM, and each user's number of `candidates`."""

    items: NDArray[np.int32]
    candidates: NDArray[np.int64]
    scores: NDArray[np.float64]


class Engine:
    """Threads may share one, and it pickles. Item-based methods need `adopt` before scoring."""

    def __init__(
        self,
        split: Split,
        methods: Mapping[str, Method],
        settings: Sequence[Setting],
        given_lists: Mapping[Any, CSR] | None = None,
        exclusions: Exclusions | None = None,
    ) -> None:
        """`given_lists` holds, by their path, the lists of the methods that read them."""
        self.split, self.methods, self.settings = split, methods, settings
        self._given_lists = given_lists or {}
        self._exclusions = exclusions or Exclusions(split.train, np.empty(0, np.int64))
        passes = plan_passes(methods, settings)
        self._plain = [one for one in passes if not one.method.has_neighbors]
        self._passes = [one for one in passes if one.method.has_neighbors]
        self._item_based = [one for one in self._passes if one.method.orientation == "item"]
        self._most_cuts = max((len(one.ks) for one in passes if one.cuts.per_item), default=0)
        self._followers: dict[tuple[Method, int], Followers] = {}
        self.users = users_of(split)
        self.items = items_of(split) if self._item_based else None

        # Whatever all blocks share is made here, once, and not by each thread or worker.
        self._combiners: dict[Any, Combiner] = {}
        self._loads = split.train.sizes
        for method in {one.method for one in self._passes}:
            if combiner_key(method) not in self._combiners:
                combiner = combiner_for(method, split, self._exclusions.items)
                self._combiners[combiner_key(method)] = combiner
            self.population(method).profiles(method.similarity)
        if len(self._passes) > len(self._item_based):
            self._loads = self.users.reach
        if any(one.draws_per_item for one in self._passes):
            self._loads = self.users.over_others(split.train.sizes)

    def population(self, method: Method) -> Population:
        return self.items if self.items and method.orientation == "item" else self.users

    def combiner(self, method: Method) -> Combiner:
        return self._combiners[combiner_key(method)]

    def item_neighbors(self, items: NDArray[np.int64]) -> list[CSR]:
        """The neighbours of some items, for each item-based pass."""
        assert self.items is not None
        chosen = [
            [batch.choose(one.method, one.to_choose) for one in self._item_based]
            for _, batch in self.items.batches(items)
        ]
        return [stacked(parts) for parts in zip(*chosen, strict=True)]

    def adopt(self, blocks: Sequence[list[CSR]]) -> None:
        """Takes what `item_neighbors` gave for all the items, in their order."""
        train = self.split.train
        for one, parts in zip(self._item_based, zip(*blocks, strict=True), strict=True):
            followers = self._followers[one.method, one.to_choose] = followers_of(stacked(parts))
            marks = train.per_row(np.add, followers.items.sizes[train.columns])
            self._loads = np.maximum(self._loads, marks + followers.depth)

    def lists(
        self, users: Users, length: int, counted: Method | None = None, scored: bool = False
    ) -> Lists:
        """Counts candidates under a `counted` method's weights, and keeps scores if `scored`."""
        items = np.empty((len(self.settings), len(users), length), np.int32)
        candidates = np.zeros(len(users), np.int64)
        no_queries = Queries(blank_csr(np.empty(0)), np.empty(0, np.int64))
        scores = np.empty((*items.shape[:2], length if scored else 0))
        for first, batch in self.users.batches(users, self._loads):
            excluded = self._exclusions.per_user.select(batch.members)
            for one, ballots in self._ballots(batch):
                output = Output(one.slots, one.signs, first, items, no_queries, scores)
                self._score(one, ballots, excluded, output)
            if counted:
                candidates[first : first + len(batch.members)] = batch.candidates(counted).sizes
        for one in self._plain:
            listed = self._plain_lists(one.method, users, length)
            places = one.slots.reshape(-1, 1), listed.owners(), positions_in(listed.sizes)
            items[one.slots.ravel()] = NO_ITEM
            items[places] = listed.columns
            if scored:
                scores[places] = plain_lists.scores_of(one.method, self.split, listed, listed)
        return Lists(items, candidates, scores)

    def scored_lists(self, users: Users, length: int) -> CSR:
        """The first setting's lists, with the scores that a user sees: predictions in full."""
        lists, method = (
            self.lists(users, length, scored=True),
            self.methods[self.settings[0].method],
        )
        items, scores = lists.items[0], lists.scores[0]
        listed = items != NO_ITEM
        rows = CSR(starts_of(listed.sum(axis=1)), items[listed].astype(np.uint32), scores[listed])
        if not method.has_neighbors:
            return rows
        _, _, baselines, unit = self.combiner(method)
        predictions = (rows.values + baselines[users][rows.owners()]) * unit
        return rows.with_values(significant(predictions, unit * method.averages))

    def scores(self, users: Users, queries: Queries, length: int) -> NDArray[np.float64]:
        """[setting, query]: numbers in the order of the scores; NaN for an item that has no score.

        Random and given lists score their first `length` items.
        """
        answers = self._answers(users, queries, [(1, 1)], 1)[0, :, :, 0]
        for one in self._plain:
            listed = self._plain_lists(one.method, users, length)
            for slot in one.slots.ravel():
                asked = queries.items.select(queries.first_rows[slot] + np.arange(len(users)))
                found = plain_lists.scores_of(one.method, self.split, listed, asked)
                answers[slot, : len(found)] = found
        return answers

    def moments(
        self, users: Users, queries: Queries, powers: Sequence[tuple[int, int]]
    ) -> NDArray[np.float64]:
        """[power, setting, query]: the sums of w^a x mark^b and of w^a, for each power (a, b)."""
        return self._answers(users, queries, powers, 3)[..., 1:]

    def _answers(
        self, users: Users, queries: Queries, powers: Sequence[tuple[int, int]], width: int
    ) -> NDArray[np.float64]:
        starts = queries.items.starts
        most = (starts[queries.first_rows + len(users)] - starts[queries.first_rows]).max()
        answers = np.full((len(powers), len(self.settings), most, width), np.nan)
        no_lists = np.empty((0, 0, 0), np.int32)
        for first, batch in self.users.batches(users, self._loads):
            excluded = self._exclusions.per_user.select(batch.members)
            for one, ballots in self._ballots(batch):
                for power, own_answers in zip(powers, answers, strict=True):
                    output = Output(one.slots, one.signs, first, no_lists, queries, own_answers)
                    self._score(one, ballots.raised(*power), excluded, output)
        return answers

    def _ballots(self, batch: Batch) -> Iterator[tuple[Pass, Ballots]]:
        raters: dict[Any, RankedRaters] = {}
        for one in self._passes:
            method, marks = one.method, self.combiner(one.method).marks
            if method.orientation == "item":
                followers = self._followers[method, one.to_choose]
                yield one, of_similar_items(followers, marks.select(batch.members))
            elif one.draws_per_item:
                key = candidates_key(method), method.pool, combiner_key(method)
                if key not in raters:
                    ranked = batch.ranked(method, ranks_needed(method, one.to_choose))
                    raters[key] = RankedRaters(ranked, marks, self._workspace().cells)
                weights = self.users.rank_weights(method, one.to_choose)
                yield one, raters[key].ballots(weights, one.to_choose, batch.streams(method))
            else:
                yield one, of_neighbors(batch.choose(method, one.to_choose), marks)

    def _score(self, one: Pass, ballots: Ballots, excluded: CSR, output: Output) -> None:
        score(
            ballots,
            one.cuts,
            self.combiner(one.method).formula,
            excluded,
            self._workspace(),
            output,
        )

    def _workspace(self) -> ScoringWorkspace:
        return own_workspace(scoring_workspace, len(self.split.item_ids), self._most_cuts)

    def _plain_lists(self, method: Method, users: Users, length: int) -> CSR:
        excluded, excluded_items = self._exclusions.per_user.select(users), self._exclusions.items
        if method.lists:
            order = self._given_lists[method.lists].select(users)
        else:
            depths = length + excluded.sizes + len(excluded_items)
            order = plain_lists.item_order(method, self.split, users, depths)
        allowed = (excluded.find(order) < 0) & ~np.isin(order.columns, excluded_items)
        return order.only(allowed).first(length)


def candidate_counts(ratings: Ratings) -> NDArray[np.int64]:
    """Each user's number of candidates under the default model, in the order of `user_ids`."""
    split = numbered(ratings, None, 0)
    batches = users_of(split).batches(np.arange(split.train.height))
    counts = np.concatenate([b.candidates(Method(select="nearest")).sizes for _, b in batches])
    return counts[numbers_in(split.user_ids, ratings.user_ids)]
