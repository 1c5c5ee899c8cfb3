"""How many items change between head and tail, from their ratings to their listings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.metrics.tally import Tally, ratio

Values = NDArray[np.float64]


class Moves(NamedTuple):
    head: int
    tail: int
    down: NDArray[np.int64]
    up: NDArray[np.int64]


def _moves(tally: Tally, fifth_of_listed: bool = False) -> Moves:
    """The head after is the most listed fifth: of the catalogue, or of the items listed at all."""
    head = tally.truth.head_size
    down, up = [], []
    for keys, head_keys in tally.standings:
        size = -(-len(keys) // 5) if fifth_of_listed else min(head, len(keys))
        stayed = np.count_nonzero(head_keys >= keys[-size]) if size else 0
        down.append(head - stayed)
        up.append(size - stayed)
    return Moves(head, len(tally.truth.popularity) - head, np.array(down), np.array(up))


def mobility(tally: Tally) -> Values:
    """items that change side / N"""
    moves = _moves(tally)
    return (moves.down + moves.up) / (moves.head + moves.tail)


def mobility_balanced(tally: Tally) -> Values:
    """1 - (share of head that stays + share of tail that stays) / 2"""
    moves = _moves(tally, fifth_of_listed=True)
    return (moves.down / moves.head + ratio(moves.up, moves.tail)) / 2


def mobility_up(tally: Tally) -> Values:
    """The share of tail items that become head."""
    moves = _moves(tally)
    return ratio(moves.up, moves.tail)


def mobility_down(tally: Tally) -> Values:
    """The share of head items that become tail."""
    moves = _moves(tally)
    return moves.down / moves.head
