"""The rank correlation between methods (the paper's Figure 4)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, stacked, starts_of
from kpn_cli.data.interactions import Interactions
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.metrics.overlap import rank_correlations
from kpn_cli.metrics.tally import ratio
from kpn_cli.models.baselines import by_rank
from kpn_cli.models.fitting import Group
from kpn_cli.models.interface import ItemScorer, Queries
from kpn_cli.workers import Workers, blocks_of, in_order

USERS, TOP = 200, 100
# The pairs grow with the square of the methods, so past so many the users shrink in proportion.
_MANY_METHODS = 15
_ANSWERS_PER_BLOCK = 3_000_000


class _Compared(NamedTuple):
    """Each compared setting's group and sign; and each fit, with its settings' places here."""

    train: Interactions
    groups: NDArray[np.int64]
    signs: NDArray[np.float64]
    fits: list[tuple[ItemScorer, list[list[int]]]]


def comparison_groups(settings: Sequence[tuple[str, int]]) -> NDArray[np.int64]:
    """A number per setting. Methods are compared at equal k, or all at once if each has one k."""
    names, ks = zip(*settings, strict=True)
    if len(set(names)) == len(names):
        return np.zeros(len(names), np.int64)
    return np.unique(ks, return_inverse=True)[1]


def agreement(
    places: Sequence[int],
    fits: Sequence[tuple[Group, Any]],
    evaluation: Evaluation,
    workers: Workers,
) -> NDArray[np.float64]:
    """[i, j]: how method j orders the top items of method i, in the mean over k and users."""
    settings = [evaluation.settings[place] for place in places]
    if len(names := list(dict(settings))) == 1:
        return np.ones((1, 1))
    most = min(USERS, -(-USERS * _MANY_METHODS // len(names)))
    counted = {k: np.flatnonzero(evaluation.evaluated(k))[:most] for _, k in settings}
    users = np.unique(np.concatenate(list(counted.values())))
    if not len(users):
        return np.full((len(names), len(names)), np.nan)
    # A list is all padding for a user who doesn't count at its k.
    lists = np.stack([evaluation.lists.read(np.s_[place, users, :TOP]) for place in places])
    for each, (_, k) in zip(lists, settings, strict=True):
        each[~np.isin(users, counted[k])] = -1
    position = {place: at for at, place in enumerate(places)}
    comparison = _Compared(
        evaluation.split.train,
        comparison_groups(settings),
        np.array([evaluation.config.method(name).sign for name, _ in settings]),
        [
            (
                fitted,
                [
                    [position[place] for place in each if place in position]
                    for each in group.places[: len(group.settings)]
                ],
            )
            for group, fitted in fits
            if isinstance(fitted, ItemScorer)
        ],
    )
    size = min(max(_ANSWERS_PER_BLOCK // (len(settings) * len(names) * TOP), 1), USERS // 8)
    blocks = [(users[at], lists[:, at]) for at in blocks_of(len(users), size)]
    totals = np.zeros((2, len(names), len(names)))
    numbers = np.array([names.index(name) for name, _ in settings])
    for results in in_order(workers, _correlate_block, comparison, blocks):
        for members, coefficients in results:
            pairs = np.ix_(numbers[members], numbers[members])
            totals[0][pairs] += np.nansum(coefficients, axis=0)
            totals[1][pairs] += (~np.isnan(coefficients)).sum(axis=0)
    return ratio(*totals)


def _as_csr(lists: NDArray[np.int32]) -> CSR:
    return by_rank(starts_of((lists >= 0).sum(axis=1)), lists[lists >= 0].astype(np.uint32))


def _correlate_block(comparison: _Compared, block: Any) -> list[tuple[Any, NDArray[np.float64]]]:
    """For each group of settings that are compared: those, and the coefficients [user, i, j]."""
    (users, lists), group_of = block, comparison.groups
    groups = [np.flatnonzero(group_of == group) for group in range(group_of.max() + 1)]
    asked = [_as_csr(lists[chosen].transpose(1, 0, 2).reshape(len(users), -1)) for chosen in groups]
    items, histories = stacked(asked), comparison.train.select(users)
    scores: dict[int, NDArray[np.float64]] = {}
    for fitted, positions in comparison.fits:
        # Lists that ignore k are compared in several groups, one in each turn.
        for turn in range(max(map(len, positions))):
            wanted = {
                place: chosen[turn] for place, chosen in enumerate(positions) if turn < len(chosen)
            }
            first_rows = np.full(len(positions), -1)
            first_rows[list(wanted)] = group_of[list(wanted.values())] * len(users)
            found = fitted.item_scores(histories, Queries(items, first_rows))
            scores |= {at: found[place] for place, at in wanted.items()}

    results = []
    for members, queries in zip(groups, asked, strict=True):
        for at in set(members.tolist()) - scores.keys():
            # Any other model scores only its own top items.
            listed = _as_csr(lists[at])
            scores[at] = np.append(listed.values, np.nan)[listed.find(queries)]
        chosen = np.stack([scores[at][: len(queries.columns)] for at in members.tolist()])
        sizes = (lists[members] >= 0).sum(axis=2).T
        results.append((members, rank_correlations(chosen, comparison.signs[members], sizes)))
    return results
