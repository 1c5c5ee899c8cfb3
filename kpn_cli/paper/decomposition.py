"""The error decomposition of the paper's section 3.3, on a split's test ratings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.data.tasks import Split
from kpn_cli.models.fitting import Group
from kpn_cli.models.interface import RatingPredictor
from kpn_cli.paper.agreement import comparison_groups
from kpn_cli.workers import Workers, blocks_of, in_order


def decomposition(
    split: Split,
    settings: Sequence[tuple[str, int]],
    fits: Sequence[tuple[Group, Any]],
    workers: Workers,
) -> list[dict[str, Any]]:
    """A record for each setting that predicts ratings.

    `predicted` is the share of the test ratings that it predicts. The errors are means over the
    `compared` test ratings: those that every such setting of its comparison group predicts.
    """
    predictors = [(g.places, fitted) for g, fitted in fits if isinstance(fitted, RatingPredictor)]
    shared = split, predictors, comparison_groups(settings)
    blocks = in_order(workers, _sum_block, shared, blocks_of(len(split.train)))
    records = []
    for place in sorted(blocks[0]):
        predicted, compared, squared, own, shared_part = np.sum(
            [b[place] for b in blocks], 0
        ).tolist()
        records.append(
            {
                "method": settings[place][0],
                "k": settings[place][1],
                "predicted": predicted / len(split.test.values),
                "compared": int(compared),
                "rmse": (squared / compared) ** 0.5 if compared else None,
                "own": own / compared if compared else None,
                "shared": shared_part / compared if compared else None,
            }
        )
    return records


def _sum_block(shared: Any, users: NDArray[np.int64]) -> dict[int, list[float]]:
    split, predictors, groups = shared
    histories, test = split.train.select(users), split.test.select(users)
    parts = {
        place: errors
        for places, fitted in predictors
        for at, errors in fitted.errors(histories, test).items()
        for place in places[at]
    }
    predicted = {place: ~np.isnan(errors[0]) for place, errors in parts.items()}
    by_all: dict[int, Any] = {}
    for place, found in predicted.items():
        by_all[groups[place]] = by_all.get(groups[place], True) & found
    return {
        place: [
            predicted[place].sum(),
            by_all[groups[place]].sum(),
            *errors[:, by_all[groups[place]]].sum(axis=1),
        ]
        for place, errors in parts.items()
    }
