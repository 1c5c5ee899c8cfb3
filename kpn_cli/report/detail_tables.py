"""The tables of users and of tuning. Each is None where it doesn't apply."""

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import from_splits, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.paired import paired_tests
from kpn_cli.report.table import Column, Table, best_rows, decimals
from kpn_cli.report.tables import k_column, method_columns, metric_columns, paired_columns

_COUNTS = {
    "users": "training users",
    "items": "catalogue",
    "train_ratings": "training ratings",
    "test_users": "test users",
    "test_ratings": "test ratings",
    "test_ratings_dropped": "dropped",
}


def evaluated(a: Analysis) -> Table:
    splits = a.dataset.splits
    columns = [Column("seed", "seed", a.dataset.seeds)]
    columns += [Column(key, title, [s[key] for s in splits], ",") for key, title in _COUNTS.items()]
    if any(irrelevant := [split.get("test_ratings_irrelevant", 0) for split in splits]):
        columns.append(Column("test_ratings_irrelevant", "not relevant", irrelevant, ","))
    if a.run.config.evaluate_users != "all":
        for k in a.dataset.ks:
            users = [split["evaluated_users"][str(k)] for split in splits]
            columns.append(Column(f"users_at_k_{k}", f"users at k = {k}", users, ","))
    note = (
        "A test rating is dropped if its user or item is absent from training, or if the pair is "
        "in training too."
    )
    title = f"What could be evaluated on {a.label}"
    return Table(f"{a.dataset.tables}/evaluated", title, note, columns)


def paired(a: Analysis) -> Table | None:
    tests = paired_tests(a.run, a.splits, a.l)
    if not tests:
        return None
    columns = [
        *metric_columns([test.metric for test in tests]),
        *method_columns(a.run, [test.method for test in tests]),
        k_column([test.k for test in tests]),
        Column("l", None, [a.l] * len(tests)),
        *paired_columns(tests),
    ]
    where = " at the same k" if a.run.methods[a.run.baseline].uses_k else ""
    where = f" at its tuned {a.run.tuned}" if a.run.config.picks else where
    note = (
        f"A t test of each user's mean over seeds, against the baseline{where}. Holm's correction "
        "spans the settings of one metric. There is no test where no user's value differs."
    )
    title = f"Paired tests over users against {a.baseline_name} on {a.label}, lists of {a.l}"
    path = f"{a.dataset.tables}/paired_tests"
    return Table(path, title, a.note(note), columns, csv_form=".6g")


def tuned_k(a: Analysis) -> Table | None:
    tune, methods = a.run.config.tune, a.run.methods
    rows = [at for at in a.methods if methods[at].uses_k or methods[at].variant_of]
    if tune is None or not rows:
        return None
    columns = method_columns(a.run, rows)
    for at, (seed, present) in enumerate(zip(a.dataset.seeds, a.dataset.present, strict=True)):
        taken = present.astype(int) @ a.dataset.ks
        ks = [int(taken[row]) * methods[row].uses_k or None for row in rows]
        columns.append(Column(f"seed_{seed}", f"seed {seed}" if any(ks) else None, ks, "d"))
        if any(methods[row].variant_of for row in rows):
            names = [a.dataset.variants.get((at, row), "") for row in rows]
            columns.append(Column(f"setting_{seed}", f"setting, seed {seed}", names))
    what, metric = a.run.tuned, METRICS[tune.metric].title
    note = f"The {what} with the best {metric} at l = {tune.l} on validation."
    return Table(f"{a.dataset.tables}/tuned_k", f"Tuned {what} on {a.label}", a.note(note), columns)


def validation(a: Analysis) -> Table | None:
    tune = a.run.config.tune
    if tune is None or not (values := from_splits.validation(a.splits)):
        return None
    tried, ks = list(dict.fromkeys(name for name, _ in values)), sorted({k for _, k in values})
    cells = np.array([[values.get((name, k), np.nan) for k in ks] for name in tried])
    owners, best = np.array([a.run.rows[name] for name in tried]), np.zeros(cells.shape, np.bool_)
    for owner in set(owners):
        places = np.flatnonzero(np.repeat(owners == owner, len(ks)))
        found = best_rows(cells.ravel()[places], METRICS[tune.metric].lower_is_better)
        best.flat[places[list(found)]] = True
    columns, form = method_columns(a.run, owners), decimals(cells.ravel())
    columns[0] = Column("method", "method", tried)
    for at, k in enumerate(ks):
        rows = np.flatnonzero(best[:, at]).tolist()
        title = f"k = {k}" if k else "no k"
        columns.append(Column(str(k or "none"), title, cells[:, at], form, best=rows))
    title = f"{wording.heading(tune.metric)} on validation on {a.label}, lists of {tune.l}"
    note = f"Mean over {a.over_seeds}. Each method's best is bold."
    return Table(f"{a.dataset.tables}/validation", title, a.note(note), columns)
