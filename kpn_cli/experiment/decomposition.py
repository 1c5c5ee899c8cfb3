"""The error decomposition of the paper's section 3.3, on a split's test ratings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.experiment.listing import comparison_groups
from kpn_cli.experiment.workers import Workers, blocks_of, in_order
from kpn_cli.metrics.error import POWERS, error_parts
from kpn_cli.models.neighborhood.model import Engine
from kpn_cli.models.neighborhood.scores import Queries


def decomposition(engine: Engine, workers: Workers) -> list[dict[str, Any]]:
    """A record for each setting that predicts ratings.

    `predicted` is the share of the test ratings that it predicts. The errors are means over the
    `compared` test ratings: those that every such setting of its comparison group predicts.
    """
    blocks = blocks_of(engine.split.train.height)
    totals = np.sum(in_order(workers, _sum_block, engine, blocks), axis=0)
    records = []
    for slot in _predicting(engine):
        predicted, compared, squared, own, shared = totals[slot].tolist()
        records.append(
            {
                **engine.settings[slot]._asdict(),
                "predicted": predicted / len(engine.split.test.values),
                "compared": int(compared),
                "rmse": (squared / compared) ** 0.5 if compared else None,
                "own": own / compared if compared else None,
                "shared": shared / compared if compared else None,
            }
        )
    return records


def _predicting(engine: Engine) -> list[int]:
    return [at for at, (name, _) in enumerate(engine.settings) if engine.methods[name].averages]


def _sum_block(engine: Engine, users: NDArray[np.int64]) -> NDArray[np.float64]:
    test, settings = engine.split.test.select(users), engine.settings
    moments = engine.moments(users, Queries(test, np.zeros(len(settings), np.int64)), POWERS)
    parts = {}
    for slot in _predicting(engine):
        combiner = engine.combiner(engine.methods[settings[slot].method])
        targets = test.values / combiner.unit - combiner.baselines[users][test.owners()]
        if len(combiner.formula.offsets):
            targets -= combiner.formula.offsets[test.columns]
        parts[slot] = np.array(error_parts(moments[:, slot], targets)) * combiner.unit**2

    predicted = {slot: ~np.isnan(errors[0]) for slot, errors in parts.items()}
    sums, groups = np.zeros((len(settings), 5)), comparison_groups(settings)
    for slot, errors in parts.items():
        rivals = [found for at, found in predicted.items() if groups[at] == groups[slot]]
        compared = np.all(rivals, axis=0)
        sums[slot] = predicted[slot].sum(), compared.sum(), *errors[:, compared].sum(axis=1)
    return sums
