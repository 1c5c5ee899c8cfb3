"""What the picks change for items and for users. It names no user, and shows no history."""

import numpy as np

from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.comparison import Comparison
from kpn_cli.report.table import Column, Table, decimals

THIRDS = ("light", "medium", "heavy")
# By where each ends, in percent of the items, from the most rated on.
BANDS = {1: "top 1%", 5: "1-5%", 20: "5-20%", 100: "other 80%"}
_LONGEST_EXAMPLE = 10


def _evaluations(c: Comparison) -> list[tuple[Evaluation, list[int]]]:
    """Each split, with the places of the lists that are shown."""
    config = c.a.run.config.model_copy(update={"list_lengths": (c.l,)})
    return [
        (
            Evaluation.of_stored(config, one),
            [c.a.run.slots(one)[key] for key in c.featured.values()],
        )
        for one in c.a.splits
    ]


def spread(c: Comparison) -> Table:
    shares = []
    for evaluation, slots in _evaluations(c):
        rated, counts = evaluation.truth.popularity, []
        for slot in slots:
            users = evaluation.evaluated(evaluation.settings[slot][1])
            lists = evaluation.lists.read(slot)[users, : c.l]
            counts.append(np.bincount(lists[lists >= 0], minlength=len(rated)))
        # Items are numbered by falling popularity.
        sums = np.cumsum([*counts, rated], axis=1)[:, [(len(rated) * n - 1) // 100 for n in BANDS]]
        shares.append(ratio(np.diff(sums, prepend=0), sums[:, -1:]))
    columns = [Column("role", "", [*c.featured, "training ratings"])]
    for name, values in zip(BANDS.values(), np.mean(shares, axis=0).T, strict=True):
        columns.append(Column(name, name, values, ".1%"))
    title = f"Where listings go on {c.a.label}, lists of {c.l}"
    note = "The share of all listings that goes to each band of items, from the most rated on."
    return Table(f"{c.a.dataset.tables}/spread", title, note, columns)


def activity(c: Comparison) -> Table | None:
    if not METRICS[c.metric].per_user:
        return None
    seeds = []
    for evaluation, slots in _evaluations(c):
        values = np.array([evaluation.per_user(slot, [c.metric])[c.metric][:, 0] for slot in slots])
        thirds = evaluation.truth.activity[:, None] == np.arange(len(THIRDS))
        seeds.append(ratio(np.nan_to_num(values) @ thirds, 1.0 * ~np.isnan(values) @ thirds))
    means, columns = np.mean(seeds, axis=0), [Column("role", "", list(c.featured))]
    for name, values in zip(THIRDS, means.T, strict=True):
        columns.append(Column(name, f"{name} users", values, decimals(means.ravel())))
    title = f"{c.title} by the users' activity on {c.a.label}, lists of {c.l}"
    note = "Users are cut into thirds by their number of training ratings."
    return Table(f"{c.a.dataset.tables}/activity", title, note, columns)


def examples(c: Comparison) -> Table:
    (evaluation, slots), *_ = _evaluations(c)
    train, length = evaluation.split.train, min(c.l, _LONGEST_EXAMPLE, len(evaluation.truth.ties))
    users = np.argsort(train.ratings.sizes, kind="stable")[np.array([1, 3, 5]) * len(train) // 6]
    ids, names = train.catalog.ids, train.catalog.names or train.catalog.ids
    places = [f"{third} {rank}" for third in THIRDS for rank in range(1, length + 1)]
    columns = [Column("place", "user, place", places)]
    for label, slot in zip(c.featured, slots, strict=True):
        items = evaluation.lists.read(slot)[users, :length].ravel().tolist()
        texts = [f"{names[at] or ids[at]} (#{at + 1:,})" if at >= 0 else "" for at in items]
        if label != "popularity" or len(slots) < 4:
            columns.append(Column(label, label, texts))
    note = (
        "The lists of the middle user of each third, in the first split. "
        "# is an item's rank by its number of ratings."
    )
    return Table(f"{c.a.dataset.tables}/examples", f"Example lists on {c.a.label}", note, columns)
