"""From one user's sums per item to a top list, or to the scores of given items."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.data.rows import Rows
from kpn_cli.kernels import inlined, subkernel
from kpn_cli.neighbors.cells import NO_CELL, Cells, row
from kpn_cli.neighbors.ordering import Sorter, sort_best
from kpn_cli.neighbors.shortlist import ABSENT, Sieve, shortlist

# Scores are whole multiples of 1 / SCORE_UNITS, so that equal ones tie exactly.
SCORE_UNITS = 1e9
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
    sieve: Sieve
    sorter: Sorter


class Queries(NamedTuple):
    """The items whose scores are wanted: row `first_rows[setting] + user` of `items`."""

    items: Rows
    first_rows: NDArray[np.int64]


class Output(NamedTuple):
    """Where results go: `slots[cut, direction]` is a setting, `signs[direction]` its order.

    `lists[setting, user]` gets a top list, and `answers[setting, user]` its scores if it has room.
    If `lists` has no room, `answers[setting, query]` gets a query's score and, if it has room, the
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
def _score(formula: Formula, sums: NDArray[np.float64], cell: Any, item: Any) -> Any:
    """NaN for an item that has none."""
    total, weight = sums[2 * np.int64(cell)], sums[2 * np.int64(cell) + 1]
    score = total / weight if formula.averages else total
    if len(formula.factors):
        score = score * formula.factors[item] + formula.offsets[item]
    return score if weight > 0 else np.nan


@subkernel
def _estimate(
    formula: Formula, sums: NDArray[np.float64], cells: Cells, sign: float, rough: NDArray[Any]
) -> None:
    if len(formula.factors):
        for cell in range(len(cells.columns)):
            score = _score(formula, sums, cell, cells.columns[cell])
            rough[cell] = np.float32(sign * score) if score == score else ABSENT
        return
    # Single precision doubles the speed, and is enough where nothing can cancel.
    averages, direction = formula.averages, np.float32(sign)
    for cell in range(len(cells.columns)):
        total, weight = np.float32(sums[2 * cell]), np.float32(sums[2 * cell + 1])
        estimate = direction * total / (weight if averages else np.float32(1))
        rough[cell] = estimate if weight > 0 else ABSENT


@inlined
def _top_list(
    formula: Formula,
    desk: Desk,
    cells: Cells,
    sign: float,
    listed: NDArray[np.int32],
    scores: NDArray[np.float64],
) -> None:
    sums, sieve, sorter = desk.sums, desk.sieve, desk.sorter
    _estimate(formula, sums, cells, sign, sieve.rough)
    places = sieve.places[: shortlist(sieve, len(cells.columns), len(listed))]
    for at in range(len(places)):
        item = cells.columns[places[at]]
        sorter.values[at] = np.rint(sign * SCORE_UNITS * _score(formula, sums, places[at], item))
        sorter.ties[at] = formula.ties[item]
    sort_best(sorter, len(places), len(listed))
    for at in range(len(listed)):
        listed[at] = (
            np.int32(cells.columns[places[sorter.order[at]]]) if at < len(places) else NO_ITEM
        )
    for at in range(min(len(scores), len(places))):
        scores[at] = sign * sorter.values[sorter.order[at]] / SCORE_UNITS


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
            answers[at, 0] = np.rint(SCORE_UNITS * score) / SCORE_UNITS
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
