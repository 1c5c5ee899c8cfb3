"""The neighbourhood model: the steps from similarity to lists, shared among many settings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, stacked
from kpn_cli._kernels.workspace import own_workspace
from kpn_cli.config.methods import Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.models.interface import Fitted, Model, Queries
from kpn_cli.models.neighborhood import errors, parameters, samples
from kpn_cli.models.neighborhood.contributions import (
    Contributions,
    RankedRaters,
    ReverseNeighbors,
    of_neighbors,
    of_similar_items,
    reversed_neighbors,
)
from kpn_cli.models.neighborhood.passes import Pass, plan_passes
from kpn_cli.models.neighborhood.population import Population
from kpn_cli.models.neighborhood.scores import Combiner, Output, combiner_key
from kpn_cli.models.neighborhood.selection import (
    Batch,
    batch_slices,
    batches_of,
    candidates_key,
    ranks_needed,
)
from kpn_cli.models.neighborhood.sums import SumsWorkspace, add_up, sums_workspace
from kpn_cli.ranking.top_n import Lists, blank_lists, rankings_of
from kpn_cli.workers import Threads, Workers, blocks_of, in_order


class Neighborhood(Model):
    Parameters, Shared = parameters.Parameters, parameters.Shared

    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        return FittedNeighborhood(train, settings, self.workers)

    @classmethod
    def memory(cls, counts: Mapping[str, int], settings: Sequence[Setting]) -> int:
        """Every item's neighbours for each item-based pass, and the one that is being turned."""
        items, passes = counts["items"], plan_passes(settings)
        kept = [min(p.to_choose, p.method.pool or items, items) for p in passes if _by_item(p)]
        entries = [min(items * count, counts["ratings"] ** 2) for count in kept]
        return 28 * sum(entries) + 28 * max(entries, default=0)


def _by_item(one: Pass) -> bool:
    return one.method.orientation == "item"


def _item_neighbors(shared: tuple[Population, list[Pass]], items: NDArray[np.int64]) -> list[CSR]:
    population, passes = shared
    chosen = [
        [batch.neighbors(one.method, one.to_choose) for one in passes]
        for batch in batches_of(population, items)
    ]
    return [stacked(parts) for parts in zip(*chosen, strict=True)]


class FittedNeighborhood:
    """Items choose their neighbours in the fit, and users when they are asked for."""

    def __init__(self, train: Interactions, settings: Sequence[Setting], workers: Workers) -> None:
        self._train, self._settings, self._passes = train, settings, plan_passes(settings)
        self._most_sizes = max((len(p.ks) for p in self._passes if p.sizes.per_item), default=0)
        tables: dict[Any, Any] = {}
        self._rankings = [rankings_of(one.variants, train.catalog, tables) for one in self._passes]
        methods = {combiner_key(one.method): one.method for one in self._passes}
        self._combiners = {key: Combiner(method, train) for key, method in methods.items()}
        self._populations = {
            side: Population(train, side, [one.method for one in self._passes], workers.local)
            for side in {one.method.orientation for one in self._passes}
        }

        # A user's load is a bound on the entries that serving them touches: a sum over their items.
        self._loads: list[tuple[NDArray[Any], float]] = []
        if users := self._populations.get("user"):
            draws = any(one.draws_per_item for one in self._passes)
            self._loads.append(users.loads(train.ratings.sizes) if draws else users.column_loads)
        self._reversed: dict[int, ReverseNeighbors] = {}
        if item_based := {at: one for at, one in enumerate(self._passes) if _by_item(one)}:
            shared = self._populations["item"], list(item_based.values())
            blocks = in_order(workers, _item_neighbors, shared, blocks_of(len(train.catalog)))
            for at, parts in zip(item_based, zip(*blocks, strict=True), strict=True):
                found = self._reversed[at] = reversed_neighbors(stacked(parts))
                self._loads.append((found.items.sizes + found.depth // 8, 2**62))

    def top_n(self, histories: Interactions, n: int) -> Lists:
        lists = blank_lists(len(self._settings), len(histories), n)
        queries, answers = (
            Queries(blank_csr(np.empty(0)), np.empty(0, np.int64)),
            np.empty((0, 0, 0)),
        )
        for rows, users, batch in self._batches(histories):
            for at, contributions in self._contributions(users, batch, range(len(self._passes))):
                self._add_up(at, contributions, users, rows.start, lists, queries, answers)
                if batch and not _by_item(one := self._passes[at]):
                    lists.candidates[one.slots.ravel(), rows] = batch.candidates(one.method).sizes
        return lists

    def item_scores(self, histories: Interactions, queries: Queries) -> NDArray[np.float64]:
        return self._answers(histories, queries, [(1, 1)], 1)[0, :, :, 0]

    def errors(self, histories: Interactions, test: CSR) -> dict[int, NDArray[np.float64]]:
        averages = np.array([one.parameters.averages for one in self._settings])
        moments = self._answers(histories, Queries(test, averages - 1), errors.POWERS, 3)[..., 1:]
        found = {}
        for slot in np.flatnonzero(averages).tolist():
            formula = self._combiners[combiner_key(self._settings[slot].parameters)].formula(
                histories
            )
            found[slot] = errors.error_parts(moments[:, slot], test, formula)
        return found

    def sample(self, setting: int, user: int) -> dict[str, NDArray[Any]]:
        _, k, method = self._settings[setting]
        member = user if method.orientation == "user" else 0
        return samples.sample(self._populations[method.orientation], member, method, k)

    def obstacle(self, setting: int) -> str:
        method, ratings = self._settings[setting].parameters, self._train.ratings.values
        population = self._populations[method.orientation]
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
        asked = [at for at, p in enumerate(self._passes) if queries.first_rows[p.slots].max() >= 0]
        for rows, users, batch in self._batches(histories):
            for at, contributions in self._contributions(users, batch, asked):
                for power, own in zip(powers, answers, strict=True):
                    raised = contributions.raised(*power)
                    self._add_up(at, raised, users, rows.start, no_lists, queries, own)
        return answers

    def _batches(
        self, histories: Interactions
    ) -> Iterator[tuple[slice, Interactions, Batch | None]]:
        population = self._populations.get("user")
        for rows in batch_slices(histories.ratings, self._loads):
            whole = rows.stop - rows.start == len(histories)
            users = histories if whole else histories.select(np.arange(rows.start, rows.stop))
            batch = (
                Batch(population, users.scaled, users.numbers, users.user_ids)
                if population
                else None
            )
            yield rows, users, batch

    def _contributions(
        self, users: Interactions, batch: Batch | None, passes: Sequence[int]
    ) -> Iterator[tuple[int, Contributions]]:
        raters: dict[Any, RankedRaters] = {}
        for at in passes:
            one = self._passes[at]
            method, combiner = one.method, self._combiners[combiner_key(one.method)]
            if batch is None or (terms := combiner.training_terms) is None:
                yield at, of_similar_items(self._reversed[at], combiner.terms(users))
            elif one.draws_per_item:
                key = candidates_key(method), method.pool, method.rescale, combiner_key(method)
                if key not in raters:
                    ranked = batch.ranked(method, ranks_needed(method, one.to_choose))
                    raters[key] = RankedRaters(
                        batch.rescaled(method, ranked), terms, self._workspace().cells
                    )
                weights = batch.population.rank_weights(method, one.to_choose)
                yield at, raters[key].drawn(weights, one.to_choose, batch.streams(method))
            else:
                yield at, of_neighbors(batch.neighbors(method, one.to_choose), terms)

    def _add_up(
        self, at: int, contributions: Contributions, users: Interactions, first: int, *results: Any
    ) -> None:
        one = self._passes[at]
        formula = self._combiners[combiner_key(one.method)].formula(users)
        output = Output(one.slots, self._rankings[at].within(users.allowed), first, *results)
        add_up(contributions, one.sizes, formula, users.excluded, self._workspace(), output)

    def _workspace(self) -> SumsWorkspace:
        return own_workspace(sums_workspace, len(self._train.catalog), self._most_sizes)


def candidate_counts(train: Interactions) -> NDArray[np.int64]:
    """Each user's number of candidates under the default model."""
    method = parameters.Parameters(select="nearest")
    batches = batches_of(Population(train, "user", [method], Threads(1)), train.numbers)
    return np.concatenate([batch.candidates(method).sizes for batch in batches])
