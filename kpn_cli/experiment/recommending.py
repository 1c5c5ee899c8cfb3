"""Lists for use: one method, trained on all the ratings, through the engine that runs evaluate."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, csr_of, pair_keys, positions_in, stacked, starts_of
from kpn_cli.config.experiment import Config, Setting
from kpn_cli.config.methods import Method
from kpn_cli.data import list_files
from kpn_cli.data.ratings import Dataset, Ratings
from kpn_cli.data.splits import Split, numbered, numbers_in
from kpn_cli.errors import KpnError, quoted, suggestion
from kpn_cli.experiment.capacity import check_serving
from kpn_cli.experiment.exports import Columns, named
from kpn_cli.experiment.inputs import Inputs
from kpn_cli.experiment.listing import (
    check_can_score,
    lists_something,
    ready_engine,
    why_nothing_is_liked,
)
from kpn_cli.experiment.matching import as_spelt_in, matched, near_miss
from kpn_cli.experiment.workers import Threads, blocks_of, in_order
from kpn_cli.models.neighborhood.model import Engine, Exclusions

log = logging.getLogger(__name__)

_POPULAR = "popular"


class Request(NamedTuple):
    """Without `users`, everyone in the ratings gets a list."""

    method: str
    k: int | None
    length: int
    users: Sequence[str] | None = None
    excluded: Sequence[list_files.Exclusions] = ()
    fallback: str | None = None


def check_request(config: Config, request: Request) -> None:
    """What can be refused before any ratings are read."""
    name, k = request.method, request.k
    if name not in config.methods:
        raise KpnError(
            f"the config has no method {quoted(name)}. {suggestion(name, config.methods)}"
        )
    if config.methods[name].lists:
        raise KpnError(f"{quoted(name)} only scores another tool's lists, and cannot recommend.")
    if len(config.datasets) > 1:
        names = ", ".join(spec.name for spec in config.datasets)
        raise KpnError(f"recommend trains on one dataset. Choose with --dataset from: {names}.")
    if k is None and config.methods[name].has_neighbors:
        raise KpnError(f"{quoted(name)} needs --k, its number of neighbours.")
    for key, value in (("k", 1 if k is None else k), ("l", request.length)):
        if not isinstance(value, int | np.integer) or not 1 <= value <= 10**9:
            raise KpnError(f"{key} must be a whole number from 1 to 10^9, not {quoted(value)}.")
    if request.fallback not in (None, _POPULAR):
        raise KpnError(f"the only fallback is 'popular', not {quoted(request.fallback)}.")
    if request.users is not None and not request.users:
        raise KpnError("the list of users is empty. Leave it out to serve everyone.")


def recommendations(inputs: Inputs, request: Request, threads: Threads) -> Columns:
    """`user, rank, item, score` and, with a fallback, `source`."""
    check_request(inputs.config, request)
    dataset, name = inputs.datasets[0], request.method
    method, setting = inputs.config.methods[name], Setting(name, request.k or 1)
    if request.k and not method.has_neighbors:
        log.warning(f"{name} has no neighbours, so k changes nothing.")
    split = numbered(_all_ratings(dataset), None, inputs.config.seeds[0])
    # Users who were condensed away still get no item that they have rated.
    history = dataset.uncondensed or dataset.ratings
    everyone = sorted({*split.user_ids, *history.user_ids})
    user_ids = list(dict.fromkeys(as_spelt_in(everyone, request.users or ()))) or everyone
    known = numbers_in(split.user_ids, user_ids) >= 0
    strangers = [name for name, is_known in zip(user_ids, known, strict=True) if not is_known]
    if not known.any() and not request.fallback:
        condensed = " after condensing" if user_ids[0] in history.user_ids else ""
        hint = "" if condensed else near_miss(everyone, user_ids[:1])
        raise KpnError(
            f"{dataset.name} has no user {quoted(user_ids[0])}{condensed}.{hint} "
            "Check the id, or serve unknown users with --fallback popular."
        )
    widened = _with_users(split, strangers)
    users = numbers_in(widened.user_ids, user_ids).astype(np.int64)
    ids = [*everyone, *strangers], [*split.item_ids, *history.item_ids]
    excluded = [matched(one, *ids) for one in request.excluded]
    exclusions = _exclusions(
        widened, [history, *excluded] if strangers or dataset.test else excluded
    )

    length = min(int(request.length), len(split.item_ids))
    check_serving(split, method, setting, len(users), length)
    engine = ready_engine(split, {name: method}, [setting], threads, None, exclusions)
    lists = _scored_lists(engine, users[known], length, threads)
    if not len(lists.values) and not lists_something(split, setting, method, threads):
        check_can_score(engine, name)
        if request.users is None and not request.fallback:
            raise KpnError(why_nothing_is_liked(name))
        log.warning(why_nothing_is_liked(name))
    own = np.zeros(len(users), np.int64)
    own[known] = lists.sizes
    lists = lists._replace(starts=starts_of(own))
    if request.fallback:
        settings = [Setting(_POPULAR, 1)]
        popular = Engine(widened, {_POPULAR: Method(select=_POPULAR)}, settings, None, exclusions)
        lists = _filled(lists, _scored_lists(popular, users, length, threads), length)
    _log_shortfall(lists.sizes, own, strangers, request)

    owners, positions = lists.owners(), positions_in(lists.sizes)
    columns = {
        "user": named(owners, user_ids),
        "rank": positions + 1,
        "item": named(lists.columns, split.item_ids),
        "score": lists.values,
    }
    if request.fallback:
        columns["source"] = named((positions >= own[owners]).astype(np.int32), [name, _POPULAR])
    return columns


def _all_ratings(dataset: Dataset) -> Ratings:
    """Both parts of a given split. Of a pair that is in both, the training rating counts."""
    if dataset.test is None:
        return dataset.ratings
    parts = dataset.ratings.merged(), dataset.test.merged()
    user_ids = sorted({name for part in parts for name in part.user_ids})
    item_ids = sorted({name for part in parts for name in part.item_ids})
    users = np.concatenate([numbers_in(user_ids, part.user_ids)[part.users] for part in parts])
    items = np.concatenate([numbers_in(item_ids, part.item_ids)[part.items] for part in parts])
    _, kept = np.unique(pair_keys(users, items), return_index=True)
    values = np.concatenate([part.values for part in parts])
    return Ratings(user_ids, item_ids, users[kept], items[kept], values[kept])


def _with_users(split: Split, user_ids: list[str]) -> Split:
    """The split with further users, who have no ratings."""
    train = split.train._replace(starts=np.pad(split.train.starts, (0, len(user_ids)), "edge"))
    return dataclasses.replace(split, user_ids=split.user_ids + user_ids, train=train)


def _exclusions(split: Split, sources: Sequence[Ratings | list_files.Exclusions]) -> Exclusions:
    pairs, for_all = [], np.empty(0, np.int64)
    for source in sources:
        items = numbers_in(split.item_ids, source.item_ids)[source.items].astype(np.int64)
        if source.users is None:
            for_all = np.union1d(for_all, items[items >= 0])
        else:
            users = numbers_in(split.user_ids, source.user_ids)[source.users]
            pairs.append(pair_keys(users, items)[(users >= 0) & (items >= 0)])
    if not pairs:
        return Exclusions(split.train, for_all)
    rated = pair_keys(split.train.owners(), split.train.columns)
    keys = np.unique(np.concatenate([rated, *pairs]))
    per_user = csr_of(keys >> 32, keys & 0xFFFFFFFF, np.zeros(len(keys)), split.train.height)
    return Exclusions(per_user, for_all)


def _scored_lists(engine: Engine, users: NDArray[np.int64], length: int, threads: Threads) -> CSR:
    def of_block(engine: Engine, block: NDArray[np.int64]) -> CSR:
        return engine.scored_lists(users[block], length)

    return stacked(in_order(threads, of_block, engine, blocks_of(len(users))))


def _filled(lists: CSR, fillers: CSR, length: int) -> CSR:
    """Each list followed by the fillers that it lacks, without a score, up to `length`."""
    fillers = fillers.only(lists.find(fillers) < 0)
    fillers = fillers.only(positions_in(fillers.sizes) < (length - lists.sizes)[fillers.owners()])
    order = np.argsort(np.append(lists.owners(), fillers.owners()), kind="stable")
    scores = np.append(lists.values, np.full(len(fillers.values), np.nan))
    items = np.append(lists.columns, fillers.columns)
    return CSR(lists.starts + fillers.starts, items[order], scores[order])


def _log_shortfall(
    sizes: NDArray[np.int64], own: NDArray[np.int64], strangers: list[str], request: Request
) -> None:
    if strangers:
        log.warning(
            f"{len(strangers):,} user(s), such as {quoted(strangers[0])}, have no ratings in the "
            "data that the model is trained on."
        )
    if filled := np.count_nonzero(sizes > own):
        log.info(f"Popular items fill the lists of {filled:,} of {len(sizes):,} users.")
    empty = np.count_nonzero(sizes == 0)
    if (short := np.count_nonzero(sizes < request.length) - empty) or empty:
        advice = "" if request.fallback else " --fallback popular fills them."
        log.warning(
            f"Of {len(sizes):,} users, {short:,} got a list shorter than {request.length} "
            f"and {empty:,} got none.{advice}"
        )
