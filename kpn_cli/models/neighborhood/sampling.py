"""Sampling without replacement: Wong and Easton's sum tree (Algorithm 2), and a shuffle."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kpn_cli._kernels.compiling import inlined, kernel, subkernel
from kpn_cli._kernels.csr import starts_of
from kpn_cli.data import randomness
from kpn_cli.data.randomness import GAMMA

# Below this total, the weights that underflowed to 0 could begin to matter.
TINY = 1e-200

_mix = inlined(randomness.mix)
_unit_interval = inlined(randomness.unit_interval)


class SamplingWeights(NamedTuple):
    """Sample s is drawn from `sizes[s]` weights, which start at `offsets[s]` and may be shared.

    `log_weights` is needed only where some weights are tiny beside the others.
    """

    offsets: NDArray[np.int64]
    sizes: NDArray[np.int64]
    weights: NDArray[np.float64]
    log_weights: NDArray[np.float64]


class Draws(NamedTuple):
    """Sample s is `positions[starts[s]:starts[s + 1]]`, in that order. The first rank is 0."""

    starts: NDArray[np.int64]
    positions: NDArray[np.uint32]


def _blank_draws(sizes: NDArray[np.int64], count: ArrayLike) -> Draws:
    starts = starts_of(np.minimum(sizes, count))
    return Draws(starts, np.empty(starts[-1], np.uint32))


def draw(weighted: SamplingWeights, count: int, streams: NDArray[np.uint64]) -> Draws:
    """Algorithm 2: up to `count` draws a sample, each in proportion to the weights left."""
    draws = _blank_draws(weighted.sizes, count)
    _draw(weighted, streams, np.empty(4 * weighted.sizes.max(initial=0) + 4), draws)
    return draws


def shuffle(sizes: NDArray[np.int64], count: ArrayLike, streams: NDArray[np.uint64]) -> Draws:
    """`draw` for equal weights, in constant time per draw."""
    draws = _blank_draws(sizes, count)
    _shuffle(sizes, streams, np.arange(sizes.max(initial=0), dtype=np.uint32), draws)
    return draws


@inlined
def _uniform(stream: Any, step: int) -> Any:
    return _unit_interval(_mix(stream + GAMMA * np.uint64(step + 1)))


@subkernel
def _sum_up(tree: NDArray[np.float64], first_leaf: int, size: int) -> None:
    """Node v has the children 2v and 2v + 1. Only the nodes above the `size` leaves are set."""
    level = first_leaf
    while level > 1:
        if size % 2:
            tree[level + size] = 0
        children = tree[level:]
        level, size = level // 2, (size + 1) // 2
        parents = tree[level:]
        for at in range(size):
            parents[at] = children[2 * at] + children[2 * at + 1]


@subkernel
def _rescale(
    leaves: NDArray[np.float64], log_weights: NDArray[np.float64], drawn: NDArray[np.uint32]
) -> None:
    """Makes the largest weight that is left 1."""
    for at in range(len(leaves)):
        leaves[at] = log_weights[at]
    for position in drawn:
        leaves[position] = -np.inf
    largest = -np.inf
    for log_weight in leaves:
        largest = max(largest, log_weight)
    for at in range(len(leaves)):
        leaves[at] = np.exp(leaves[at] - largest)


@inlined
def _take_leaf(tree: NDArray[np.float64], first_leaf: int, size: int, share: float) -> int:
    """Removes the leaf that lies at `share` of the total weight."""
    one, target = np.uint64(1), share * tree[1]
    node = one
    # Most distributions favour the first ranks, so this leftward run is predicted, and quick.
    while node < np.uint64(first_leaf) and target < tree[node + node]:
        node += node
    while node < np.uint64(first_leaf):
        node += node
        left = tree[node]
        node += np.uint64(target >= left)
        target -= left if target >= left else 0.0
    # Rounding can push the target past the last weight that is left.
    node = min(node, np.uint64(first_leaf + size - 1))
    while tree[node] == 0:
        node -= one
    leaf, total = np.int64(node) - first_leaf, 0.0
    # Subtracting the weight from its ancestors would cancel catastrophically, so add afresh.
    while node > one:
        tree[node] = total
        total += tree[node ^ one]
        node >>= one
    tree[1] = total
    return leaf  # type: ignore[return-value]


@kernel
def _draw(
    weighted: SamplingWeights, streams: NDArray[np.uint64], tree: NDArray[np.float64], draws: Draws
) -> None:
    for sample in range(len(weighted.sizes)):
        size, first_leaf = weighted.sizes[sample], 1
        while first_leaf < size:
            first_leaf *= 2
        leaves, weights = (
            tree[first_leaf : first_leaf + size],
            weighted.weights[weighted.offsets[sample] :],
        )
        for at in range(size):
            leaves[at] = weights[at]
        _sum_up(tree, first_leaf, size)
        drawn = draws.positions[draws.starts[sample] : draws.starts[sample + 1]]
        for step in range(len(drawn)):
            if tree[1] < TINY:
                _rescale(leaves, weighted.log_weights[weighted.offsets[sample] :], drawn[:step])
                _sum_up(tree, first_leaf, size)
            drawn[step] = _take_leaf(tree, first_leaf, size, _uniform(streams[sample], step))


@kernel
def _shuffle(
    sizes: NDArray[np.int64], streams: NDArray[np.uint64], deck: NDArray[np.uint32], draws: Draws
) -> None:
    """Fisher and Yates' shuffle, stopped early. The deck is put back in order after each."""
    for sample in range(len(sizes)):
        drawn = draws.positions[draws.starts[sample] : draws.starts[sample + 1]]
        for step in range(len(drawn)):
            pick = step + np.int64(_uniform(streams[sample], step) * (sizes[sample] - step))
            drawn[step] = deck[pick]
            deck[pick] = deck[step]
        for position in drawn:
            deck[position] = position
