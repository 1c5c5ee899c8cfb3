"""What only splits/ holds, in the mean over seeds."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.report.run import Run, Values

ERROR_PARTS = ("predicted", "compared", "rmse", "own", "shared")


class Errors(NamedTuple):
    """A setting's error decomposition. `k` is None in a tuned run, where it varies by seed."""

    method: int
    k: int | None
    by_seed: dict[str, Values]


def compared_methods(run: Run, splits: Sequence[StoredSplit]) -> list[int]:
    """The rows and columns of `rank_correlation`. A large grid compares only some methods."""
    return [run.rows[name] for name in splits[0].results.get("compared", run.rows)]


def rank_correlation(splits: Sequence[StoredSplit]) -> Values:
    """[i, j]: how method j orders the top items of method i."""
    found = [one.results["rank_correlation"] for one in splits]
    # `memory_limit` may have left a method out of some seeds only.
    return np.array([one for one in found if len(one) == len(found[0])], float).mean(axis=0)


def transitions(
    run: Run, splits: Sequence[StoredSplit], l: int, rows: Sequence[int] = ()
) -> Values:
    """[seed, method, 2]: the shares of head that becomes tail and the reverse, over k."""
    asked = {"metrics": ("mobility_down", "mobility_up"), "list_lengths": (l,)}
    config, found = run.config.model_copy(update=asked), []
    for stored in splits:
        evaluation, by_method = (
            Evaluation.of_stored(config, stored),
            defaultdict[int, list[Values]](list),
        )
        for (row, _), slot in run.slots(stored).items():
            by_method[row] += [evaluation.values(slot)[0]] if not rows or row in rows else []
        own = (by_method[row] or [np.full(2, np.nan)] for row in rows or range(len(run.names)))
        found.append([np.mean(values, axis=0) for values in own])
    return np.array(found)


def error_decomposition(run: Run, splits: Sequence[StoredSplit]) -> list[Errors]:
    records = defaultdict(list)
    for stored in splits:
        own = {(one["method"], one["k"]): one for one in stored.results["error_decomposition"]}
        settings = stored.settings
        for key, slot in run.slots(stored).items():
            if record := own.get(settings[slot]):
                records[key].append([record[part] for part in ERROR_PARTS])
    return [
        Errors(method, k, dict(zip(ERROR_PARTS, np.array(parts, float).T, strict=True)))
        for (method, k), parts in records.items()
        if len(parts) == len(splits)
    ]


def errors_by_method(errors: Sequence[Errors], part: str) -> dict[int, Values]:
    """By method: [seed], the mean of one part over its k."""
    return {
        method: np.mean([one.by_seed[part] for one in errors if one.method == method], axis=0)
        for method in dict.fromkeys(one.method for one in errors)
    }


def validation(splits: Sequence[StoredSplit]) -> dict[tuple[str, int], float]:
    """By method and k: the tuned metric on the validation part."""
    values = defaultdict(list)
    for stored in splits:
        for record in stored.results["tuning"]:
            values[record["method"], record["k"]].append(record.get("value", [*record.values()][2]))
    return {setting: float(np.array(found, float).mean()) for setting, found in values.items()}
