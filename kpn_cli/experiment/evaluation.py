"""From a split's stored lists to its metrics."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.data.splits import Split
from kpn_cli.errors import KpnError
from kpn_cli.experiment.stored import ListsFile, StoredSplit
from kpn_cli.metrics.registry import METRICS, chosen_metrics
from kpn_cli.metrics.tally import Tally
from kpn_cli.metrics.truth import Truth

METRICS_HEADER = "dataset,seed,method,k,l,metric,value\n"


class Evaluation:
    """Reads one setting's lists at a time, so memory does not grow with the grid."""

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
        self._baseline_slots = _baseline_slots(config, settings)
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
            "users": len(split.user_ids),
            "items": len(split.item_ids),
            "train_ratings": len(split.train.ratings.values),
            "test_ratings": len(relevant.values),
            "test_users": int(np.count_nonzero(relevant.sizes)),
            "test_ratings_dropped": split.unusable,
            "test_ratings_irrelevant": len(split.test.values) - len(relevant.values),
            "evaluated_users": {str(k): int(self.evaluated(k).sum()) for k in ks},
        }

    def values(self, slot: int) -> NDArray[np.float64]:
        """[length, metric] for one setting."""
        k = self.settings[slot][1]
        compared = "overlap" in self.metrics and k in self._baseline_slots
        others = self.lists.read(self._baseline_slots[k]) if compared else None
        tally = Tally(self.truth, self.lists.read(slot), self.evaluated(k), others)
        return np.column_stack([METRICS[name].value(tally) for name in self.metrics])

    def per_user(self, slot: int, metrics: Iterable[str]) -> dict[str, NDArray[np.float64]]:
        """[user, length] for each per-user metric; NaN for the users that it leaves out."""
        tally = Tally(self.truth, self.lists.read(slot), self.evaluated(self.settings[slot][1]))
        return {name: METRICS[name].compute(tally) for name in metrics}

    def as_rows(self, dataset: str, values: Sequence[NDArray[np.float64]]) -> str:
        """This split's part of metrics.csv."""
        cells = [f"{l},{name}," for l in self.config.list_lengths for name in self.metrics]
        lines = []
        for (method, k), table in zip(self.settings, values, strict=True):
            start = io.StringIO()
            csv.writer(start, lineterminator="").writerow(
                [dataset, self.split.train.catalog.seed, method, k or ""]
            )
            texts = (f"{value:.12g}" if value == value else "" for value in table.ravel().tolist())
            prefix = f"{start.getvalue()},"
            lines += [f"{prefix}{cell}{text}\n" for cell, text in zip(cells, texts, strict=True)]
        return "".join(lines)


def _baseline_slots(config: Config, settings: Sequence[tuple[str, int]]) -> dict[int, int]:
    """By k, the lists that overlap refers to. Under `choose`, or without a k, one serves all."""
    own = [at for at, (name, _) in enumerate(settings) if name == config.baseline]
    if config.picks:
        family = config.family(config.baseline)
        own = [at for at, (name, _) in enumerate(settings) if config.family(name) == family][:1]
    if own and (config.choose or not settings[own[0]][1]):
        return {k: own[0] for _, k in settings}
    return {settings[at][1]: at for at in own}
