"""From one user's sums per item to a top list, or to the scores of given items."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import NO_CELL, Cells, row
from kpn_cli._kernels.compiling import inlined, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.shortlist import ABSENT, Shortlist, shortlist
from kpn_cli._kernels.sorting import Sorter, sort_best

# Scores keep 30 of a double's 52 binary digits, so that those that are equal on paper tie exactly.
_DROPPED_BITS = 22
_PRECISION = 2.0**-30
NO_ITEM = -1


class Formula(NamedTuple):
    """score = (sum of w x value, over the sum of w if it `averages`) x factor + offset

    `factors` and `offsets` are per item, or both empty. A factor of NaN bars an item.
    """

    averages: bool
    factors: NDArray[np.float64]
    offsets: NDArray[np.float64]
    ties: NDArray[np.uint32]


class Desk(NamedTuple):
    """`sums` has a pair per cell: the sum of w x value, and the sum of w."""

    sums: NDArray[np.float64]
    short: Shortlist
    sorter: Sorter


class Queries(NamedTuple):
    """The items whose scores are wanted: row `first_rows[setting] + user` of `items`."""

    items: CSR
    first_rows: NDArray[np.int64]


class Output(NamedTuple):
    """Where results go: `slots[cut, direction]` is a setting, `signs[direction]` its order.

    `lists[setting, user]` gets a top list, and `answers[setting, user]` its scores if it has work.
    If `lists` has no work, `answers[setting, query]` gets a query's merit and, if it has work, the
    sum of w x value and the sum of w. Users and queries count from the start of the block, in
    which the batch begins at `first_user`.
    """

    slots: NDArray[np.int64]
    signs: NDArray[np.float64]
    first_user: int
    lists: NDArray[np.int32]
    queries: Queries
    answers: NDArray[np.float64]


@inlined
def _total(sums: NDArray[np.float64], cell: Any) -> Any:
    """The sum of w x value; 0 where the terms cancel but for rounding."""
    total = sums[2 * np.int64(cell)]
    return total if abs(total) > _PRECISION * sums[2 * np.int64(cell) + 1] else 0.0


@inlined
def _score(formula: Formula, sums: NDArray[np.float64], cell: Any, item: Any) -> Any:
    """NaN for an item that has none."""
    total, weight = _total(sums, cell), sums[2 * np.int64(cell) + 1]
    score = total / weight if formula.averages else total
    if len(formula.factors):
        score = score * formula.factors[item] + formula.offsets[item]
    return score if weight > 0 else np.nan


@inlined
def _merit(score: float, floor: float) -> Any:
    """A whole number that rises with the score, in steps of 2^-30 x (|score| + floor).

    Deviations from a mean cancel, so an average is only as precise as the smallest rating, 1.
    """
    bits = np.float64(abs(score) + floor).view(np.int64) - np.float64(floor).view(np.int64)
    steps = np.float64((bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS)
    return -steps if score < 0 else steps


@subkernel
def _estimate(
    formula: Formula, sums: NDArray[np.float64], cells: Cells, sign: float, rough: NDArray[Any]
) -> None:
    # A sum of 0 or less is no reason to recommend.
    least = -np.inf if formula.averages or sign < 0 else 0.0
    if len(formula.factors):
        for cell in range(len(cells.columns)):
            score = _score(formula, sums, cell, cells.columns[cell])
            rough[cell] = np.float32(sign * score) if score > least else ABSENT
        return
    # Single precision doubles the speed, and is enough where nothing can cancel.
    averages, direction = formula.averages, np.float32(sign)
    for cell in range(len(cells.columns)):
        total, weight = _total(sums, cell), np.float32(sums[2 * cell + 1])
        estimate = direction * np.float32(total) / (weight if averages else np.float32(1))
        rough[cell] = estimate if (weight > 0) & (total > least) else ABSENT


@inlined
def _top_list(
    formula: Formula,
    desk: Desk,
    cells: Cells,
    sign: float,
    listed: NDArray[np.int32],
    scores: NDArray[np.float64],
) -> None:
    sums, short, sorter = desk.sums, desk.short, desk.sorter
    _estimate(formula, sums, cells, sign, short.rough)
    floor = 1.0 if formula.averages else 0.0
    found = shortlist(short, len(cells.columns), len(listed), 2 * _PRECISION * floor)
    places = short.places[:found]
    for at in range(len(places)):
        item = cells.columns[places[at]]
        sorter.values[at] = _merit(sign * _score(formula, sums, places[at], item), floor)
        sorter.ties[at] = formula.ties[item]
    sort_best(sorter, len(places), len(listed))
    for at in range(len(listed)):
        listed[at] = (
            np.int32(cells.columns[places[sorter.order[at]]]) if at < len(places) else NO_ITEM
        )
    for at in range(min(len(scores), len(places))):
        entry = sorter.order[at]
        tied = at > 0 and sorter.values[entry] == sorter.values[sorter.order[at - 1]]
        scores[at] = scores[at - 1] if tied else _score(formula, sums, places[entry], listed[at])


@inlined
def _answer(
    formula: Formula, sums: NDArray[np.float64], cells: Cells, user: int, slot: int, output: Output
) -> None:
    asked, first_row = output.queries.items, output.queries.first_rows[slot]
    items = row(asked, first_row + user)[0]
    answers = output.answers[slot, asked.starts[first_row + user] - asked.starts[first_row] :]
    for at in range(len(items)):
        cell = cells.of_column[items[at]]
        if cell != NO_CELL:
            score = _score(formula, sums, cell, items[at])
            answers[at, 0] = _merit(score, 1.0 * formula.averages) if score == score else score
            if answers.shape[1] > 1:
                answers[at, 1], answers[at, 2] = sums[2 * cell], sums[2 * cell + 1]


@subkernel
def read_out(
    formula: Formula, desk: Desk, cells: Cells, user: int, cut: int, same_as: int, output: Output
) -> None:
    """`same_as` is a cut that was read from the same sums, or -1."""
    user += output.first_user
    for direction in range(len(output.signs)):
        slot = output.slots[cut, direction]
        if not output.lists.shape[2]:
            _answer(formula, desk.sums, cells, user, slot, output)
            continue
        listed, scores = output.lists[slot, user], output.answers[slot, user]
        if same_as < 0 or len(scores):
            _top_list(formula, desk, cells, output.signs[direction], listed, scores)
        else:
            earlier = output.lists[output.slots[same_as, direction], user]
            for at in range(len(listed)):
                listed[at] = earlier[at]
