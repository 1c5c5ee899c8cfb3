"""From settings to their figures on a part: the only way to a number."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting
from kpn_cli.data.tasks import Split
from kpn_cli.errors import KpnError
from kpn_cli.experiment.listing import Listing, Reusable, stored_length, write_lists
from kpn_cli.experiment.stored import ListsFile, StoredSplit
from kpn_cli.experiment.trials import Measure, Part, Trial
from kpn_cli.metrics.registry import METRICS, chosen_metrics
from kpn_cli.metrics.tally import Tally
from kpn_cli.metrics.truth import Truth
from kpn_cli.workers import Threads, Workers, in_order


def config_measures(config: Config) -> list[Measure]:
    """In the order of metrics.csv."""
    return [(name, l) for l in config.list_lengths for name in chosen_metrics(config.metrics)]


@dataclass(frozen=True)
class Evaluator:
    """Each call replaces the lists in `file`. `advance` is told each share of work that is done."""

    config: Config
    file: ListsFile
    workers: Workers
    advance: Callable[[float], Any]

    def evaluate(
        self,
        settings: Sequence[Setting],
        part: Part,
        split: Split,
        measures: Sequence[Measure],
        share: float,
        keep: tuple[type, ...] = (),
        users: NDArray[np.int64] | None = None,
        reusable: Reusable | None = None,
    ) -> tuple[list[Trial], "Evaluation", Listing]:
        """On all users, or on these. `share` is this call's part of the work.

        Fits with a protocol in `keep` are kept.
        """
        split = split if users is None else split.select(users)
        metrics, lengths = (tuple(dict.fromkeys(side)) for side in zip(*measures, strict=True))
        lengths, items = tuple(sorted(lengths)), len(split.item_ids)
        config = self.config.model_copy(update={"metrics": metrics, "list_lengths": lengths})
        # The pooled nDCG looks past the end of the list.
        is_short = part.name == "validation" and "ndcg_pooled" not in metrics
        length = min(lengths[-1], items) if is_short else stored_length(config, items)
        self.file.create((len(settings), len(split.histories), length), items)
        listing = write_lists(
            split.train,
            split.histories,
            settings,
            self.file,
            self.workers,
            lambda done: self.advance(done * share),
            config.baseline,
            keep,
            reusable,
        )
        keys = [one.key for one in settings]
        evaluation = Evaluation(config, split, keys, self.file, listing.candidates)
        return evaluation.trials(settings, part, workers=self.workers.local), evaluation, listing


class Evaluation:
    """Measures stored lists one setting at a time, so memory does not grow with the grid."""

    def __init__(
        self,
        config: Config,
        split: Split,
        settings: Sequence[tuple[str, int]],
        lists: ListsFile,
        candidates: NDArray[np.int64],
    ) -> None:
        self.config, self.split, self.settings, self.lists = config, split, settings, lists
        self.metrics, self.candidates = chosen_metrics(config.metrics), candidates
        self._baseline_places = _baseline_places(config, settings)
        self.truth = Truth(split, config.relevant, config.list_lengths)
        if not len(self.truth.relevant.values):
            raise KpnError(
                f"no test rating is relevant under `relevant: {config.relevant}`. "
                "To count them all, use `relevant: all`."
            )

    @classmethod
    def of_stored(cls, config: Config, stored: StoredSplit) -> "Evaluation":
        return cls(config, stored.split(), stored.settings, stored.lists, stored.candidates())

    def evaluated(self, k: int) -> NDArray[np.bool_]:
        return (self.candidates > k) | (self.config.evaluate_users == "all")

    @property
    def notes(self) -> list[str]:
        """Why a metric is empty for every setting."""
        if "ndcg_pooled" not in self.metrics or not self.truth.has_equal_gains:
            return []
        return [
            "`ndcg_pooled` is empty: it asks whether hits with higher ratings come first, and all "
            "the relevant ratings are equal. Use `ndcg`."
        ]

    def counts(self) -> dict[str, Any]:
        """The sizes of the training part, and of what the metrics use."""
        split, relevant = self.split, self.truth.relevant
        ks = sorted({k for _, k in self.settings})
        return {
            "users": len(split.train),
            "items": len(split.item_ids),
            "train_ratings": len(split.train.ratings.values),
            "test_ratings": len(relevant.values),
            "test_users": int(np.count_nonzero(relevant.sizes)),
            "test_ratings_dropped": sum(split.dropped.values()),
            "dropped": split.dropped,
            "test_ratings_irrelevant": len(split.test.values) - len(relevant.values),
            "evaluated_users": {str(k): int(self.evaluated(k).sum()) for k in ks},
        }

    def trials(
        self,
        settings: Sequence[Setting],
        part: Part,
        rows: Any = True,
        workers: Workers | None = None,
    ) -> list[Trial]:
        """For its settings, over all the lists or over the marked `rows`."""
        tables = in_order(workers or Threads(1), self._values, rows, range(len(settings)))
        order = config_measures(self.config)
        return [
            Trial(setting, part, dict(zip(order, table.ravel().tolist(), strict=True)))
            for setting, table in zip(settings, tables, strict=True)
        ]

    def _values(self, rows: Any, place: int) -> NDArray[np.float64]:
        """[length, metric] for one setting."""
        k = self.settings[place][1]
        compared = "overlap" in self.metrics and k in self._baseline_places
        others = self.lists.read(self._baseline_places[k]) if compared else None
        tally = Tally(self.truth, self.lists.read(place), self.evaluated(k) & rows, others)
        return np.column_stack([METRICS[name].value(tally) for name in self.metrics])

    def per_user(self, place: int, metrics: Iterable[str]) -> dict[str, NDArray[np.float64]]:
        """[user, length] for each per-user metric; NaN for the users that it leaves out."""
        tally = Tally(self.truth, self.lists.read(place), self.evaluated(self.settings[place][1]))
        return {name: METRICS[name].compute(tally) for name in metrics}


def _baseline_places(config: Config, settings: Sequence[tuple[str, int]]) -> dict[int, int]:
    """By k, the lists that overlap refers to. Under `choose`, or without a k, one serves all."""
    places = [at for at, (name, _) in enumerate(settings) if name == config.baseline]
    if config.picks:
        family = config.family(config.baseline)
        places = [at for at, (name, _) in enumerate(settings) if config.family(name) == family][:1]
    if places and (config.choose or not settings[places[0]][1]):
        return {k: places[0] for _, k in settings}
    return {settings[at][1]: at for at in places}
