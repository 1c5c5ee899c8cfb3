"""From one user's sums per item to a top list, or to the scores of given items."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.data.rows import Rows
from kpn_cli.kernels import inlined, subkernel
from kpn_cli.neighbors.cells import NO_CELL, Cells, row
from kpn_cli.neighbors.ordering import ABSENT, Sorter, index_in, shortlist, sort_best, tag_of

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


@subkernel
def _top_list(
    formula: Formula,
    sums: NDArray[np.float64],
    cells: Cells,
    sign: float,
    room: Sorter,
    listed: NDArray[np.int32],
) -> None:
    """Leaves sign x score, in SCORE_UNITS, of the listed items in `room.values`."""
    _estimate(formula, sums, cells, sign, room.rough)
    contenders = room.shortlist[: shortlist(room, len(cells.columns), len(listed))]
    for at in range(len(contenders)):
        item = cells.columns[contenders[at]]
        room.values[at] = np.rint(sign * SCORE_UNITS * _score(formula, sums, contenders[at], item))
        room.tags[at] = tag_of(formula.ties[item], item)
    sort_best(room, len(contenders), len(listed))
    for at in range(len(listed)):
        listed[at] = np.int32(index_in(room.tags[at])) if at < len(contenders) else NO_ITEM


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
    formula: Formula,
    sums: NDArray[np.float64],
    cells: Cells,
    user: int,
    cut: int,
    room: Sorter,
    output: Output,
) -> None:
    user += output.first_user
    for direction in range(len(output.signs)):
        slot = output.slots[cut, direction]
        if output.lists.shape[2]:
            sign = output.signs[direction]
            _top_list(formula, sums, cells, sign, room, output.lists[slot, user])
            for at in range(output.answers.shape[2]):
                output.answers[slot, user, at] = sign * room.values[at] / SCORE_UNITS
        else:
            _answer(formula, sums, cells, user, slot, output)
