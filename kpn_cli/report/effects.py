"""What the picks change for items and for users. It names no user, and shows no history."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.run import Results
from kpn_cli.report.statistics import Values
from kpn_cli.report.table import Column, ReportTable, decimals

THIRDS = ("light", "medium", "heavy")
# By where each ends, in percent of the items, from the most rated on.
BANDS = {1: "top 1%", 5: "1-5%", 20: "5-20%", 100: "other 80%"}
_LONGEST_EXAMPLE = 10


def _roles(dataset: Results, *more: str) -> list[Column]:
    return [
        Column("role", None, [*(row.name for row in dataset.featured), *more]),
        Column(None, "", [*(row.label() for row in dataset.featured), *more]),
    ]


def spread(dataset: Results) -> ReportTable:
    counts = []
    for row in dataset.featured:
        by_seed = []
        for evaluation, index in dataset.lists.of(row.trials):
            users = evaluation.evaluated(evaluation.settings[index][1])
            lists = evaluation.lists.read(index)[users, : dataset.l]
            by_seed.append(np.bincount(lists[lists >= 0], None, len(evaluation.truth.popularity)))
        counts.append(by_seed)
    counts.append([one.truth.popularity for one in dataset.lists.evaluations])
    shares = np.array([np.mean([*map(_by_band, by_seed)], axis=0) for by_seed in counts])
    columns = _roles(dataset, "training ratings")
    for name, values in zip(BANDS.values(), shares.T, strict=True):
        columns.append(Column(name, name, values, ".1%"))
    title = f"Where listings go on {dataset.label}, lists of {dataset.l}"
    note = "The share of all listings that goes to each band of items, from the most rated on."
    return ReportTable(f"{dataset.tables}/spread", title, note, columns)


def _by_band(counts: NDArray[np.integer]) -> Values:
    """Items are numbered by falling popularity."""
    sums = np.cumsum(counts)[[(len(counts) * end - 1) // 100 for end in BANDS]]
    return ratio(np.diff(sums, prepend=0), sums[-1])


def activity(dataset: Results) -> ReportTable | None:
    metric = METRICS[dataset.metric]
    if not metric.per_user or dataset.config.task == "basket":
        return None
    rows = []
    for row in dataset.featured:
        by_seed = []
        for evaluation, index in dataset.lists.of(row.trials):
            values = evaluation.per_user(index, [dataset.metric])[dataset.metric][:, 0]
            thirds = evaluation.truth.activity[:, None] == np.arange(len(THIRDS))
            by_seed.append(ratio(np.nan_to_num(values) @ thirds, 1.0 * ~np.isnan(values) @ thirds))
        rows.append(np.mean(by_seed, axis=0))
    means, columns = np.array(rows), _roles(dataset)
    for name, values in zip(THIRDS, means.T, strict=True):
        columns.append(Column(name, f"{name} users", values, decimals(means.ravel())))
    title = f"{metric.title} by the users' activity on {dataset.label}, lists of {dataset.l}"
    note = "Users are cut into thirds by their number of training ratings."
    return ReportTable(f"{dataset.tables}/activity", title, note, columns)


def examples(dataset: Results) -> ReportTable:
    seed, evaluation = dataset.seeds[0], dataset.lists.evaluations[0]
    train = evaluation.split.histories
    length = min(dataset.l, _LONGEST_EXAMPLE, len(train.catalog))
    users = np.argsort(train.ratings.sizes, kind="stable")[np.array([1, 3, 5]) * len(train) // 6]
    ids, names = train.catalog.ids, train.catalog.names or train.catalog.ids
    places = [f"{third} {rank}" for third in THIRDS for rank in range(1, length + 1)]
    columns = [Column("place", "user, place", places)]
    for row in (row for row in dataset.featured[:3] if row.trials[0].part.seed == seed):
        _, index = next(dataset.lists.of(row.trials))
        items = evaluation.lists.read(index)[users, :length].ravel().tolist()
        texts = [f"{names[at] or ids[at]} (#{at + 1:,})" if at >= 0 else "" for at in items]
        columns.append(Column(row.name, row.name, texts))
    note = (
        f"The lists of the middle user of each third, in seed {seed}. "
        "# is an item's rank by its number of ratings."
    )
    title = f"Example lists on {dataset.label}"
    return ReportTable(f"{dataset.tables}/examples", title, note, columns)
