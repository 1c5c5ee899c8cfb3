"""Everything that a run computes for one dataset and seed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.data.ratings import Dataset
from kpn_cli.data.splits import numbered, train_and_test, train_and_validation
from kpn_cli.experiment.agreement import agreement
from kpn_cli.experiment.decomposition import decomposition
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.listing import Listing, stored_length, write_lists
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.experiment.tuning import tuned
from kpn_cli.models.interface import ItemScorer, NeighborSampler, RatingPredictor
from kpn_cli.workers import Workers, in_order

# The share of a tuned split's time that validation takes, for the progress bar.
_TUNING = 0.8


@dataclass(frozen=True)
class SplitRunner:
    """`workers` make the lists, perhaps elsewhere. They are measured here."""

    config: Config
    workers: Workers
    advance: Callable[[float], Any]

    def run(self, dataset: Dataset, seed: int, stored: StoredSplit) -> dict[str, Any]:
        """Fills `stored`, and returns the split's summary for the manifest."""
        config, workers, started = self.config, self.workers, time.perf_counter()
        fold = seed - config.seeds[0] if config.split.kind == "kfold" else 0
        train, test = train_and_test(dataset, config.split, seed, fold)
        split = numbered(train, test, seed)
        inner = config.tune and numbered(*train_and_validation(train, config.split, seed), seed)
        del train, test
        settings, tuning, share = config.settings, [], 1.0  # type: ignore[var-annotated]
        if inner:
            settings, tuning = tuned(
                config, inner, stored.lists, workers, lambda part: self.advance(part * _TUNING)
            )
            share -= _TUNING

        keys, length = [one.key for one in settings], stored_length(config, len(split.item_ids))
        keep = ItemScorer, NeighborSampler, RatingPredictor
        listing = write_lists(
            split.train,
            settings,
            length,
            stored.lists,
            workers,
            lambda part: self.advance(part * share),
            config.baseline,
            keep,
        )
        evaluation = Evaluation(config, split, keys, stored.lists, listing.candidates)
        values = in_order(workers.local, Evaluation.values, evaluation, range(len(keys)))

        # The pairs of a whole grid would be too many, so each method is shown by its first variant.
        shown = list({config.family(name): name for name, _ in reversed(keys)}.values())[::-1]
        correlations = agreement(shown, listing.fits, evaluation, workers)
        errors = (
            decomposition(split, keys, listing.fits, workers) if config.error_decomposition else []
        )
        stored.lists.sync()
        stored.save_split(split, listing.candidates, inner or None)
        stored.save_samples(_samples(shown, list(dict(keys)), listing))
        summary = {
            "dataset": dataset.name,
            "seed": seed,
            **evaluation.counts(),
            "notes": listing.notes,
            "seconds": round(time.perf_counter() - started, 2),
        }
        results = {
            "summary": summary,
            "settings": keys,
            "compared": shown,
            "rank_correlation": np.where(np.isnan(correlations), None, correlations).tolist(),  # type: ignore[call-overload]
            "tuning": tuning,
            "error_decomposition": errors,
        }
        stored.save_results(results, evaluation.as_rows(dataset.name, values))
        return summary


def _samples(shown: Sequence[str], names: list[str], listing: Listing) -> dict[str, NDArray[Any]]:
    """For the method numbered m among `names`, at its largest k: `probabilities_m` and so on.

    The user is the first in tie order with at least the median number of candidates.
    """
    typical = int(np.argmax(listing.candidates >= np.median(listing.candidates)))
    largest = {
        setting.method: (fitted, slot)
        for group, fitted in listing.fits
        for slot, setting in enumerate(group.settings)
        if isinstance(fitted, NeighborSampler) and setting.method in shown
    }
    return {
        f"{key}_{names.index(name)}": array
        for name, (fitted, slot) in largest.items()
        for key, array in fitted.sample(slot, typical).items()
    }
