"""Making every user's top lists for a split, block by block."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR
from kpn_cli.config.experiment import Config, Setting
from kpn_cli.config.methods import Method
from kpn_cli.data.splits import Split
from kpn_cli.errors import KpnError, quoted
from kpn_cli.experiment.stored import ListsFile, list_type
from kpn_cli.experiment.workers import Workers, blocks_of, in_order
from kpn_cli.models.neighborhood.model import Engine, Exclusions

log = logging.getLogger(__name__)

STORED_LENGTH = 100


class ListsBlock(NamedTuple):
    users: NDArray[np.int64]
    length: int
    counted: Method | None


def stored_length(config: Config, items: int) -> int:
    return min(max(STORED_LENGTH, config.list_lengths[-1]), items)


def comparison_groups(settings: Sequence[Setting]) -> NDArray[np.int64]:
    """A number per setting. Methods are compared at equal k, or all at once if each has one k."""
    names, ks = zip(*settings, strict=True)
    if len(set(names)) == len(names):
        return np.zeros(len(names), np.int64)
    return np.unique(ks, return_inverse=True)[1]


def ready_engine(
    split: Split,
    methods: Mapping[str, Method],
    settings: Sequence[Setting],
    workers: Workers,
    given_lists: Mapping[Any, CSR] | None = None,
    exclusions: Exclusions | None = None,
) -> Engine:
    """An engine whose item-based methods have chosen their neighbours."""
    engine = Engine(split, methods, settings, given_lists, exclusions)
    if engine.items:
        items = blocks_of(len(split.item_ids))
        engine.adopt(in_order(workers, Engine.item_neighbors, engine, items))
    return engine


def _list_block(engine: Engine, block: ListsBlock) -> tuple[NDArray[Any], NDArray[np.int64]]:
    lists = engine.lists(*block)
    return lists.items.astype(list_type(len(engine.split.item_ids)), copy=False), lists.candidates


def write_lists(
    engine: Engine,
    config: Config,
    file: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
) -> NDArray[np.int64]:
    """Returns each user's number of candidates under the baseline's weights, if it has any.

    `advance` is told the share of the users that each block finishes.
    """
    split, baseline = engine.split, config.methods[config.baseline]
    users, items = len(split.user_ids), len(split.item_ids)
    length = stored_length(config, items)
    counted = baseline if baseline.has_neighbors and baseline.orientation == "user" else None
    blocks = [ListsBlock(members, length, counted) for members in blocks_of(users)]

    file.create((len(engine.settings), users, length), items)
    candidates, any_listed = np.zeros(users, np.int64), np.zeros(len(engine.settings), np.bool_)
    for at, (lists, counts) in workers.map(_list_block, engine, blocks):
        members = blocks[at].users
        file.write(int(members[0]), lists)
        candidates[members] = counts
        any_listed |= (lists[:, :, 0] >= 0).any(axis=1)
        advance(len(members) / users)

    working = {engine.settings[slot].method for slot in np.flatnonzero(any_listed).tolist()}
    for name in dict(engine.settings):
        if name not in working:
            check_can_score(engine, name)
            log.warning(why_nothing_is_liked(name))
    return candidates


def lists_something(split: Split, setting: Setting, method: Method, workers: Workers) -> bool:
    """Whether anyone gets a list when nothing is excluded."""
    engine = ready_engine(split, {setting.method: method}, [setting], workers)
    return any((engine.lists(users, 1).items >= 0).any() for users in blocks_of(split.train.height))


def check_can_score(engine: Engine, name: str) -> None:
    """Refuses a method with no lists if no k and no other ratings of the neighbours would help."""
    method, split = engine.methods[name], engine.split
    if method.has_neighbors and (split.train.sizes < len(split.item_ids)).any():
        population = engine.population(method)
        batches = population.batches(np.arange(population.ratings.height))
        if any(len(batch.candidates(method).values) for _, batch in batches):
            return
    raise KpnError(why_no_lists(name, method, split))


def why_nothing_is_liked(name: str) -> str:
    return (
        f"the method {quoted(name)} makes no list for anyone: the neighbours have rated nothing "
        'new, or its scores are 0 or less. Try a larger k or, if 0 means "seen", `rating: null`.'
    )


def why_no_lists(name: str, method: Method, split: Split) -> str:
    ratings = split.train.values
    if method.lists:
        cause = f"{method.lists} holds no unrated item of this split for any of its users"
    elif len(ratings) == len(split.user_ids) * len(split.item_ids):
        cause = "every user has rated every item"
    elif method.select == "popular":
        cause = "no item that a user lacks has a rating above 0"
    elif ratings.min() == ratings.max() and method.similarity in ("pearson", "centered_cosine"):
        cause = (
            f"all ratings are equal, as in a file without ratings, so {method.similarity} is "
            "undefined. Use `similarity: cosine`"
        )
    elif method.furthest and method.weights == "positive":
        cause = "no similarity is negative, so nobody is furthest. Use `weights: shifted`"
    else:
        needed = max(method.min_overlap, 2 if method.similarity == "pearson" else 1)
        cause = (
            f"too few {method.orientation}s have {needed} or more ratings in common and a "
            f"{method.similarity} weight above 0. Check the columns with `kpn inspect`"
        )
    return f"the method {quoted(name)} makes no list for anyone. The likely cause: {cause}."
