"""Everything that a run computes for one dataset and seed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.data.ratings import Dataset
from kpn_cli.data.splits import numbered, resolved_split, train_and_test, train_and_validation
from kpn_cli.experiment.agreement import agreement
from kpn_cli.experiment.capacity import within_limit
from kpn_cli.experiment.decomposition import decomposition
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.inputs import weighs_age
from kpn_cli.experiment.listing import Listing, stored_length, write_lists
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.experiment.tuning import CHOICE_METRICS, Tuned, figures, tuned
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
        spec, _ = resolved_split(dataset, config.split)
        train, test = train_and_test(dataset, spec, seed, fold)
        split = numbered(train, test, seed, dataset.item_names)
        inner = numbered(*train_and_validation(train, spec, seed), seed) if config.picks else None
        del train, test
        settings, left_out = within_limit(config, dataset.ratings.counts())
        if not weighs_age(config.split, spec):
            settings = [one for one in settings if not one.parameters.half_life]
        found, share = Tuned(settings, [], []), 1.0
        if inner:
            found = tuned(
                config,
                settings,
                inner,
                stored.lists,
                workers,
                lambda part: self.advance(part * _TUNING),
            )
            settings, share = found.settings, 1 - _TUNING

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

        shown = _shown(config, keys)
        correlations = agreement(
            [s for own in shown.values() for s in own], listing.fits, evaluation, workers
        )
        errors, notes = [], [*left_out, *listing.notes, *evaluation.notes]
        if config.error_decomposition and np.ptp(split.train.ratings.values) == 0:
            notes.append(
                "There is no error decomposition: all the training ratings are equal, so every "
                "method predicts that rating."
            )
        elif config.error_decomposition:
            errors = decomposition(split, keys, listing.fits, workers)
        stored.lists.sync()
        stored.save_split(split, listing.candidates, inner)
        stored.save_samples(_samples(config, shown, listing))
        summary = {
            "dataset": dataset.name,
            "seed": seed,
            "split": {"kind": spec.kind, "by": spec.by},
            **evaluation.counts(),
            "notes": notes,
            **({"picks": _tested(found.picks, evaluation)} if config.choose else {}),
            "seconds": round(time.perf_counter() - started, 2),
        }
        results = {
            "summary": summary,
            "settings": keys,
            "compared": list(shown),
            "rank_correlation": np.where(np.isnan(correlations), None, correlations).tolist(),  # type: ignore[call-overload]
            "tuning": found.records,
            "error_decomposition": errors,
        }
        stored.save_results(results, evaluation.as_rows(dataset.name, values))
        return summary


def _tested(picks: list[dict[str, Any]], evaluation: Evaluation) -> list[dict[str, Any]]:
    """The picks with their test figures, whatever metrics and lengths the config asks for."""
    config, settings = evaluation.config, list(evaluation.settings)
    assert config.choose
    own = config.model_copy(update={"metrics": CHOICE_METRICS, "list_lengths": (config.choose.l,)})
    judge = Evaluation(own, evaluation.split, settings, evaluation.lists, evaluation.candidates)
    values = [judge.values(slot)[0].tolist() for slot in range(len(settings))]
    return [pick | figures(values[settings.index((pick["method"], pick["k"]))]) for pick in picks]


def _shown(config: Config, keys: Sequence[tuple[str, int]]) -> dict[str, list[int]]:
    """A grid has too many pairs to compare, so a method is shown by its first variant or pick."""
    shown: dict[str, list[int]] = {}
    first: dict[str, str] = {}
    for slot, (name, _) in enumerate(keys):
        if first.setdefault(config.family(name), name) == name and not (
            config.picks and name in shown
        ):
            shown.setdefault(name, []).append(slot)
    return shown


def _samples(
    config: Config, shown: dict[str, list[int]], listing: Listing
) -> dict[str, NDArray[Any]]:
    """For the config's m-th method, or variant if none is picked, at its largest k: `k_m` etc.

    The user is the first in tie order with at least the median number of candidates.
    """
    typical = int(np.argmax(listing.candidates >= np.median(listing.candidates)))
    names = list(config.families if config.picks else config.methods)
    numbers = {
        own[-1]: names.index(config.family(n) if config.picks else n) for n, own in shown.items()
    }
    return {
        f"{key}_{numbers[slot]}": array
        for group, fitted in listing.fits
        if isinstance(fitted, NeighborSampler)
        for at, slots in [
            *enumerate(group.slots),
            *((base, own) for base, _, own in group.balanced),
        ]
        for slot in numbers.keys() & slots
        for key, array in fitted.sample(at, typical).items()
    }
