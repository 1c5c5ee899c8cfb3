"""The neighbourhood model: the steps from similarity to lists, shared among many settings."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, stacked
from kpn_cli._kernels.linear import transposed
from kpn_cli._kernels.workspace import thread_workspace
from kpn_cli.config.methods import Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.models.interface import Fitted, Model, Queries, Reasons
from kpn_cli.models.learned import Learned
from kpn_cli.models.neighborhood import errors, parameters, samples
from kpn_cli.models.neighborhood.contributions import (
    Contributions,
    of_drawn_items,
    of_similar_items,
    reversed_neighbors,
)
from kpn_cli.models.neighborhood.passes import Pass, plan_passes
from kpn_cli.models.neighborhood.population import Population
from kpn_cli.models.neighborhood.raters import RankedRaters
from kpn_cli.models.neighborhood.scores import Combiner, Output, combiner_key
from kpn_cli.models.neighborhood.selection import (
    Batch,
    Depths,
    batch_slices,
    batches_of,
    candidates_key,
    depths_of,
    ranks_needed,
)
from kpn_cli.models.neighborhood.sums import Sizes, SumsWorkspace, add_up, sums_workspace
from kpn_cli.ranking.matrices import Product, lists_of
from kpn_cli.ranking.top_n import Lists, Rankings, blank_lists, rankings_of
from kpn_cli.workers import Threads, Workers, blocks_of, in_order

_NO_QUERIES = Queries(blank_csr(np.empty(0)), np.empty(0, np.int64)), np.empty((0, 0, 0))


class Neighborhood(Model):
    """Scores an item by the ratings of k neighbours: similar users, or similar items."""

    Parameters, Shared = parameters.Parameters, parameters.Shared

    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        return FittedNeighborhood(train, settings, self.workers, self.learned)

    @classmethod
    def memory(cls, counts: Mapping[str, int], settings: Sequence[Setting]) -> int:
        """Every item's neighbours for each item-based pass, as chosen and transposed."""
        items, passes = counts["items"], [one for one in plan_passes(settings) if one.by_item]
        kept = [min(one.to_choose, one.method.pool or items, items) for one in passes]
        entries = [min(items * count, counts["ratings"] ** 2) for count in kept]
        return 16 * sum(entries) + 28 * max(entries, default=0)


class _Step(NamedTuple):
    """A pass with all that it needs. An item-based one has every item's neighbours, transposed.

    `is_sum` says that it has one k, and lists the largest sums of w x term.
    """

    plan: Pass
    sizes: Sizes
    rankings: Rankings
    combiner: Combiner
    neighbors: Any
    is_sum: bool

    def is_product(self, given: Contributions) -> bool:
        """Whether its scores are plain sums in which nothing cancels, so that one sum serves."""
        if given.swapped:
            return self.is_sum and not np.count_nonzero(given.sources.values < 0)
        return self.is_sum and self.combiner.only_adds


def _depths(passes: Iterable[Pass]) -> Depths:
    return depths_of((one.method, one.to_choose) for one in passes)


def _item_neighbors(shared: tuple[Population, list[Pass]], items: NDArray[np.int64]) -> list[CSR]:
    population, passes = shared
    chosen = [
        [batch.neighbors(one.method, one.to_choose) for one in passes]
        for batch in batches_of(population, items, _depths(passes))
    ]
    return [stacked(parts) for parts in zip(*chosen, strict=True)]


class FittedNeighborhood:
    """Items choose their neighbours in the fit, and users when they are asked for."""

    def __init__(
        self, train: Interactions, settings: Sequence[Setting], workers: Workers, learned: Learned
    ) -> None:
        self._train, self._settings, self._learned = train, settings, learned
        passes, size = plan_passes(settings), len(train.catalog)
        self._methods, self._threads = [one.method for one in passes], workers.local
        self._populations: dict[str, Population] = {}
        self._depths = _depths(one for one in passes if not one.by_item)
        self._most_sizes = max((len(one.ks) for one in passes if one.sizes.per_item), default=0)
        self._users = None if all(one.by_item for one in passes) else self._population("user")
        # A user's load is a bound on the entries that serving them takes: a sum over their items.
        self._loads: list[tuple[NDArray[Any], float]] = []
        if users := self._users:
            draws = any(one.draws_per_item for one in passes)
            self._loads.append(
                users.loads(1 + train.ratings.sizes // 8) if draws else users.column_loads
            )

        @functools.cache
        def chosen() -> list[Any]:
            shared = self._population("item"), [one for one in passes if one.by_item]
            return list(
                zip(*in_order(workers, _item_neighbors, shared, blocks_of(size)), strict=True)
            )

        def next_neighbors(as_columns: bool) -> CSR:
            blocks = chosen().pop(0)
            return transposed(blocks, size, self._threads) if as_columns else stacked(blocks)

        methods = {combiner_key(method): method for method in self._methods}
        combiners = {key: Combiner(method, train) for key, method in methods.items()}
        self._steps, tables = [], {}  # type: ignore[var-annotated]
        for at, one in enumerate(passes):
            neighbors: Any = None
            if one.by_item:
                compute = functools.partial(next_neighbors, not one.method.draw)
                neighbors = learned.sparse(f"neighbors {at}", (size, size), compute)
                if one.method.draw:
                    neighbors = reversed_neighbors(neighbors)
                    self._loads.append((neighbors.items.sizes + neighbors.depth // 8, 2**62))
            rankings, combiner = (
                rankings_of(one.variants, train, tables),
                combiners[combiner_key(one.method)],
            )
            is_sum = (
                one.method.scope == "fixed" and len(one.sizes.ks) == 1 and min(rankings.signs) > 0
            )
            is_sum = is_sum and not (one.method.averages or one.method.decorrelate)
            self._steps.append(_Step(one, one.sizes, rankings, combiner, neighbors, is_sum))

    def _population(self, side: str) -> Population:
        if side not in self._populations:
            self._populations[side] = Population(
                self._train, side, self._methods, self._threads, self._learned
            )
        return self._populations[side]

    def top_n(self, histories: Interactions, n: int) -> Lists:
        lists = blank_lists(len(self._settings), len(histories), n)
        for rows, users, batch in self._batches(histories):
            for step, contributions in self._contributions(users, batch, self._steps):
                if step.is_product(contributions):
                    product = Product(contributions.sources, contributions.terms)
                    items, scores, _ = lists_of(product, users, step.rankings, n)
                    for at, setting in enumerate(step.plan.settings[0].tolist()):
                        lists.items[setting, rows] = items[at]
                        np.multiply(scores[at], step.combiner.unit, lists.scores[setting, rows])
                else:
                    self._add_up(step, contributions, users, rows.start, lists, *_NO_QUERIES)
                if batch and step.neighbors is None:
                    counts = batch.candidate_counts(step.plan.method)
                    lists.candidates[step.plan.settings.ravel(), rows] = counts
        return lists

    def item_scores(self, histories: Interactions, queries: Queries) -> NDArray[np.float64]:
        return self._answers(histories, queries, [(1, 1)], 1)[0, :, :, 0]

    def errors(self, histories: Interactions, test: CSR) -> dict[int, NDArray[np.float64]]:
        averages = np.array([one.parameters.averages for one in self._settings])
        moments = self._answers(histories, Queries(test, averages - 1), errors.POWERS, 3)[..., 1:]
        return {
            setting: errors.error_parts(moments[:, setting], test, step.combiner.formula(histories))
            for step in self._steps
            for setting in step.plan.settings.ravel().tolist()
            if averages[setting]
        }

    def explain(self, histories: Interactions, listed: CSR) -> Reasons:
        step = self._steps[0]
        if isinstance(step.neighbors, CSR):
            terms, unit = step.combiner.terms(histories), step.combiner.unit
            return Reasons.of_product(
                terms.with_values(terms.values * unit), step.neighbors, listed
            )
        # With both powers 0, the second sum counts the terms.
        asked = Queries(listed, np.zeros(1, np.int64))
        return Reasons(
            counts=self._answers(histories, asked, [(0, 0)], 3)[0, 0, :, 2].astype(np.int64)
        )

    def similar(self, items: Interactions, n: int) -> CSR:
        """By the method's weights among items, which a user-based method has too."""
        method = self._settings[0].parameters.model_copy(
            update={"orientation": "item", "select": "nearest", "rank_from": "nearest"}
        )
        if "similar" not in self._populations:
            self._populations["similar"] = Population(
                self._train, "item", [method], self._threads, self._learned
            )
        members, allowed = items.ratings.columns.astype(np.int64), items.allowed
        # Ranking all the candidates is slow, and the first few mostly hold enough allowed ones.
        depth = n if allowed is None else 4 * n
        while True:
            batches = batches_of(
                self._populations["similar"], members, depths_of([(method, depth)])
            )
            ranked = stacked([batch.ranked(method, depth) for batch in batches])
            kept = ranked if allowed is None else ranked.only(allowed[ranked.columns])
            if not ((kept.sizes < n) & (ranked.sizes == depth)).any():
                return kept.first(n)
            depth *= 16

    def sample(self, setting: int, user: int) -> dict[str, NDArray[Any]]:
        _, k, method = self._settings[setting]
        member = user if method.orientation == "user" else 0
        return samples.sample(self._population(method.orientation), member, method, k)

    def obstacle(self, setting: int) -> str:
        method, ratings = self._settings[setting].parameters, self._train.ratings.values
        population = self._population(method.orientation)
        batches = batches_of(population, np.arange(population.ratings.height))
        if any(len(batch.candidates(method).values) for batch in batches):
            return ""
        if ratings.min() == ratings.max() and method.similarity in ("pearson", "centered_cosine"):
            return (
                f"all ratings are equal, as in a file without ratings, so {method.similarity} is "
                "undefined. Use `similarity: cosine`"
            )
        if method.furthest and method.weights == "positive":
            return "no similarity is negative, so nobody is furthest. Use `weights: shifted`"
        needed = max(method.min_overlap, 2 if method.similarity == "pearson" else 1)
        return (
            f"too few {method.orientation}s have {needed} or more ratings in common and a "
            f"{method.similarity} weight above 0. Check the columns with `kpn inspect`"
        )

    def _answers(
        self,
        histories: Interactions,
        queries: Queries,
        powers: Sequence[tuple[int, int]],
        width: int,
    ) -> NDArray[np.float64]:
        """[power, setting, query]: for each (a, b), as `Output` has them with w^a and term^b."""
        shape = len(powers), len(self._settings), queries.most(len(histories)), width
        answers, no_lists = np.full(shape, np.nan), blank_lists(0, 0, 0)
        asked = [step for step in self._steps if queries.first_rows[step.plan.settings].max() >= 0]
        for rows, users, batch in self._batches(histories):
            for step, contributions in self._contributions(users, batch, asked):
                for power, of_power in zip(powers, answers, strict=True):
                    raised = contributions.raised(*power)
                    self._add_up(step, raised, users, rows.start, no_lists, queries, of_power)
        return answers

    def _batches(self, histories: Interactions) -> Iterator[tuple[slice, Interactions, Any]]:
        for rows in batch_slices(histories.ratings, self._loads, self._depths):
            whole = rows.stop - rows.start == len(histories)
            users = histories if whole else histories.select(np.arange(rows.start, rows.stop))
            yield (
                rows,
                users,
                self._users
                and Batch(
                    self._users,
                    users.scaled,
                    users.numbers,
                    users.user_ids,
                    self._depths,
                    users.former_numbers,
                ),
            )

    def _contributions(
        self, users: Interactions, batch: Batch, steps: Iterable[_Step]
    ) -> Iterator[tuple[_Step, Contributions]]:
        raters: dict[Any, RankedRaters] = {}
        for step in steps:
            one, method, terms = step.plan, step.plan.method, step.combiner.training_terms
            if terms is None:
                gather = of_drawn_items if method.draw else of_similar_items
                given = gather(step.neighbors, step.combiner.terms(users))
            elif one.draws_per_item:
                key = candidates_key(method), method.pool, method.rescale
                if key not in raters:
                    ranked = batch.ranked(method, ranks_needed(method, one.to_choose))
                    raters[key] = RankedRaters(
                        batch.rescaled(method, ranked), terms, self._workspace().buckets
                    )
                weights = batch.population.rank_weights(method, one.to_choose)
                drawn = raters[key].drawn(weights, one.to_choose, batch.streams(method))
                given = Contributions(raters[key].ranked, terms, drawn=drawn)
            else:
                given = Contributions(batch.neighbors(method, one.to_choose), terms)
            yield step, given

    def _add_up(
        self, step: _Step, given: Contributions, users: Interactions, first: int, *results: Any
    ) -> None:
        output = Output(step.plan.settings, step.rankings.within(users.allowed), first, *results)
        add_up(
            given,
            step.sizes,
            step.combiner.formula(users),
            users.excluded,
            self._workspace(),
            output,
        )

    def _workspace(self) -> SumsWorkspace:
        return thread_workspace(sums_workspace, len(self._train.catalog), self._most_sizes)


def candidate_counts(train: Interactions, most: int) -> NDArray[np.int64]:
    """Each user's number of candidates under the default model, counted up to `most`.

    Counting them all would take the square of a bestseller's buyers. But users without a negative
    rating who like the same item have a cosine above 0, so its buyers need no counting.
    """
    ratings, counts = train.ratings, np.full(len(train), most)
    users = ratings.owners()
    likes = (ratings.values > 0) & (np.bincount(users, ratings.values < 0) == 0)[users]
    is_crowded = np.bincount(ratings.columns, likes) > most
    unsure = np.flatnonzero(np.bincount(users, likes & is_crowded[ratings.columns]) == 0)
    if len(unsure):
        method = parameters.Parameters(select="nearest")
        population = Population(train, "user", [method], Threads(1), Learned())
        sizes = [batch.candidates(method).sizes for batch in batches_of(population, unsure)]
        counts[unsure] = np.concatenate(sizes).clip(max=most)
    return counts
