"""Lists for use: one method, trained on all the ratings, through the engine that runs evaluate."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, pair_keys, positions_in, stacked, starts_of
from kpn_cli.config.experiment import Config
from kpn_cli.config.load import setting_named
from kpn_cli.config.methods import Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.list_files import Exclusions
from kpn_cli.data.ratings import Dataset, Ratings
from kpn_cli.data.splits import numbered, numbers_in
from kpn_cli.data.units import significant
from kpn_cli.errors import KpnError, quoted
from kpn_cli.experiment.capacity import check_serving
from kpn_cli.experiment.exports import Columns, named
from kpn_cli.experiment.inputs import Inputs
from kpn_cli.experiment.listing import no_lists, obstacle
from kpn_cli.experiment.matching import as_spelt_in, matched, near_miss
from kpn_cli.models.balanced import fit_setting
from kpn_cli.models.baselines import Popular
from kpn_cli.models.interface import Fitted
from kpn_cli.workers import Threads, block_size, blocks_of, in_order

log = logging.getLogger(__name__)

_POPULAR = "popular"


class Request(NamedTuple):
    """Without `users`, everyone in the ratings gets a list."""

    method: str
    k: int | None
    length: int
    users: Sequence[str] | None = None
    excluded: Sequence[Exclusions] = ()
    fallback: str | None = None


def check_request(config: Config, request: Request) -> Setting:
    """Refuses what it can before any ratings are read."""
    name, k = request.method, request.k
    setting = setting_named(config, name, k or 1)
    if setting.parameters.role == "given":
        raise KpnError(f"{quoted(name)} only scores another tool's lists, and cannot recommend.")
    if len(config.datasets) > 1:
        names = ", ".join(spec.name for spec in config.datasets)
        raise KpnError(f"recommend trains on one dataset. Choose with --dataset from: {names}.")
    if k is None and setting.parameters.uses_k:
        raise KpnError(f"{quoted(name)} needs --k, its number of neighbours.")
    for key, value in (("k", 1 if k is None else k), ("l", request.length)):
        if not isinstance(value, int | np.integer) or not 1 <= value <= 10**9:
            raise KpnError(f"{key} must be a whole number from 1 to 10^9, not {quoted(value)}.")
    if request.fallback not in (None, _POPULAR):
        raise KpnError(f"the only fallback is 'popular', not {quoted(request.fallback)}.")
    if request.users is not None and not request.users:
        raise KpnError("the list of users is empty. Leave it out to serve everyone.")
    return setting


def recommendations(inputs: Inputs, request: Request, threads: Threads) -> Columns:
    """`user, rank, item, score` and, with a fallback, `source`."""
    setting, dataset, name = (
        check_request(inputs.config, request),
        inputs.datasets[0],
        request.method,
    )
    if request.k and not setting.parameters.uses_k:
        log.warning(f"{name} has no neighbours, so k changes nothing.")
    train = numbered(_all_ratings(dataset), None, inputs.config.seeds[0]).train
    # Users who were condensed away still get no item that they have rated.
    history = dataset.uncondensed or dataset.ratings
    everyone = sorted({*train.user_ids, *history.user_ids})
    user_ids = list(dict.fromkeys(as_spelt_in(everyone, request.users or ()))) or everyone
    numbers = numbers_in(train.user_ids, user_ids).astype(np.int64)
    known = numbers >= 0
    strangers = [name for name, is_known in zip(user_ids, known, strict=True) if not is_known]
    if not known.any() and not request.fallback:
        condensed = " after condensing" if user_ids[0] in history.user_ids else ""
        hint = "" if condensed else near_miss(everyone, user_ids[:1])
        raise KpnError(
            f"{dataset.name} has no user {quoted(user_ids[0])}{condensed}.{hint} "
            "Check the id, or serve unknown users with --fallback popular."
        )
    item_ids = train.catalog.ids
    excluded: list[Any] = [
        matched(one, [*everyone, *strangers], [*item_ids, *history.item_ids])
        for one in request.excluded
    ]
    excluded += [history] if strangers or dataset.test else []

    length = min(int(request.length), len(item_ids))
    check_serving(train, setting, len(user_ids), length)
    fitted = fit_setting(setting, train, threads)
    lists = _scored_lists(fitted, _without(train.select(numbers[known]), excluded), length, threads)
    if not len(lists.values) and not len(_scored_lists(fitted, train, 1, threads).values):
        explanation = no_lists(name, obstacle(fitted, 0, train))
        if request.users is None and not request.fallback:
            raise KpnError(explanation)
        log.warning(explanation)
    own = np.zeros(len(user_ids), np.int64)
    own[known] = lists.sizes
    lists = lists._replace(starts=starts_of(own), values=significant(lists.values))
    if request.fallback:
        popular = Popular(threads).fit(train, [Setting(_POPULAR, 0, Popular.Parameters())])
        rated = train.ratings.select(numbers[known])
        sizes = np.zeros_like(own)
        sizes[known] = rated.sizes
        asked = _without(
            train.visitors(user_ids, rated._replace(starts=starts_of(sizes))), excluded
        )
        lists = _filled(lists, _scored_lists(popular, asked, length, threads), length)
    _log_shortfall(lists.sizes, own, strangers, request)

    owners, positions = lists.owners(), positions_in(lists.sizes)
    columns = {
        "user": named(owners, user_ids),
        "rank": positions + 1,
        "item": named(lists.columns, item_ids),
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


def _without(histories: Interactions, sources: Sequence[Ratings | Exclusions]) -> Interactions:
    pairs, allowed = [], np.ones(len(histories.catalog), np.bool_)
    for source in sources:
        items = numbers_in(histories.catalog.ids, source.item_ids)[source.items].astype(np.int64)
        if source.users is None:
            allowed[items[items >= 0]] = False
        else:
            users = numbers_in(histories.user_ids, source.user_ids)[source.users]
            pairs.append(pair_keys(users, items)[(users >= 0) & (items >= 0)])
    return histories.excluding(pairs, allowed)


def _scored_lists(fitted: Fitted, histories: Interactions, length: int, threads: Threads) -> CSR:
    def of_block(fitted: Fitted, rows: NDArray[np.int64]) -> CSR:
        if not len(rows):
            return blank_csr(rows)
        return fitted.top_n(histories.select(rows), length).as_csr(0)

    blocks = blocks_of(len(histories), block_size(len(histories), length))
    return stacked(in_order(threads, of_block, fitted, blocks))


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
