"""The rank correlation between methods (the paper's Figure 4)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, stacked, starts_of
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.listing import comparison_groups
from kpn_cli.experiment.workers import Workers, blocks_of, in_order
from kpn_cli.metrics.overlap import rank_correlations
from kpn_cli.metrics.tally import ratio
from kpn_cli.models.neighborhood.model import Engine
from kpn_cli.models.neighborhood.scores import Queries

USERS, TOP = 200, 100
_ANSWERS_PER_BLOCK = 3_000_000


class AgreementBlock(NamedTuple):
    """`lists[setting, user]` is all padding for a user who doesn't count at the setting's k."""

    users: NDArray[np.int64]
    lists: NDArray[np.int32]
    signs: NDArray[np.float64]


def agreement(engine: Engine, evaluation: Evaluation, workers: Workers) -> NDArray[np.float64]:
    """[i, j]: how method j orders the top items of method i, in the mean over k and users."""
    methods, settings = evaluation.config.methods, engine.settings
    if len(methods) == 1:
        return np.ones((1, 1))
    counted = {k: np.flatnonzero(evaluation.evaluated(k))[:USERS] for _, k in settings}
    users = np.unique(np.concatenate(list(counted.values())))
    if not len(users):
        return np.full((len(methods), len(methods)), np.nan)
    lists = evaluation.lists.read(np.s_[:, users, :TOP])
    for slot, (_, k) in enumerate(settings):
        lists[slot, ~np.isin(users, counted[k])] = -1
    signs = np.array([methods[name].sign for name, _ in settings])

    size = min(max(_ANSWERS_PER_BLOCK // (len(settings) * len(methods) * TOP), 1), USERS // 8)
    blocks = [AgreementBlock(users[at], lists[:, at], signs) for at in blocks_of(len(users), size)]
    totals = np.zeros((2, len(methods), len(methods)))
    numbers = np.array([list(methods).index(name) for name, _ in settings])
    for results in in_order(workers, _correlate_block, engine, blocks):
        for slots, coefficients in results:
            pairs = np.ix_(numbers[slots], numbers[slots])
            totals[0][pairs] += np.nansum(coefficients, axis=0)
            totals[1][pairs] += (~np.isnan(coefficients)).sum(axis=0)
    return ratio(*totals)


def _correlate_block(
    engine: Engine, block: AgreementBlock
) -> list[tuple[NDArray[np.int64], NDArray[np.float64]]]:
    """For each group of settings that are compared: those, and the coefficients [user, i, j]."""
    group_of = comparison_groups(engine.settings)
    groups = [np.flatnonzero(group_of == group) for group in range(group_of.max() + 1)]
    asked = []
    for slots in groups:
        lists = block.lists[slots].transpose(1, 0, 2).reshape(len(block.users), -1)
        items = lists[lists >= 0].astype(np.uint32)
        asked.append(CSR(starts_of((lists >= 0).sum(axis=1)), items, np.empty(len(items))))
    queries = Queries(stacked(asked), group_of * len(block.users))
    scores = engine.scores(block.users, queries, TOP)

    results = []
    for slots in groups:
        sizes = (block.lists[slots] >= 0).sum(axis=2).T
        results.append((slots, rank_correlations(scores[slots], block.signs[slots], sizes)))
    return results
