"""The tables of users, errors and tuning. Each is None where it doesn't apply."""

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import from_splits, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.paired import paired_tests
from kpn_cli.report.statistics import ALPHA, estimate
from kpn_cli.report.table import Column, Table, best_rows, decimals
from kpn_cli.report.tables import k_column, method_columns, metric_columns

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
    differences = [test.difference for test in tests]
    sure = [at for at, test in enumerate(tests) if test.p_holm < ALPHA]
    columns = [
        *metric_columns([test.metric for test in tests]),
        *method_columns(a.run, [test.method for test in tests]),
        k_column([test.k for test in tests]),
        Column("l", None, [a.l] * len(tests)),
        Column("users", "users", [test.users for test in tests], ","),
        Column("difference", "difference", differences, f"+{decimals(differences)}", marked=sure),
        Column("t", "t", [test.t for test in tests], "+.2f"),
        Column("p", "p", [test.p for test in tests], "p"),
        Column("p_holm", "Holm's p", [test.p_holm for test in tests], "p"),
    ]
    where = " at the same k" if a.run.methods[a.run.baseline].uses_k else ""
    where = f" at its tuned {a.run.tuned}" if a.run.config.picks else where
    note = (
        f"A t test of each user's mean over seeds, against the baseline{where}. Holm's correction "
        "spans the settings of one metric. There is no test where no user's value differs."
    )
    title = f"Paired tests over users against {a.baseline_name} on {a.label}, lists of {a.l}"
    path = f"{a.dataset.tables}/paired_tests"
    return Table(path, title, a.note(note), columns, "Holm's p < 0.05.", csv_form=".6g")


def errors_basis(a: Analysis) -> str:
    one_k_each = (a.dataset.present.sum(axis=2) == 1).all()
    where = "" if one_k_each else " at the same k, so only equal k compare"
    return f"Errors are taken on the test ratings that all of these methods predict{where}."


def errors(a: Analysis) -> Table:
    columns = method_columns(a.run, [one.method for one in a.errors])
    columns.append(k_column([one.k for one in a.errors]))
    titles = ("share predicted", "ratings compared", "RMSE", "own", "shared")
    for part, title in zip(from_splits.ERROR_PARTS, titles, strict=True):
        found = estimate(np.array([one.by_seed[part] for one in a.errors]).T)
        if part in ("predicted", "compared"):
            columns.append(
                Column(part, title, found.mean, ".3f" if part == "predicted" else ",.0f")
            )
        else:
            columns.append(Column(part, title, found.mean, ".4f", found.interval))
    note = f"The mean squared error is own + shared. {errors_basis(a)}"
    path, title = f"{a.dataset.tables}/error_decomposition", f"Error decomposition on {a.label}"
    return Table(path, title, a.note(note, a.intervals), columns)


def tuned_k(a: Analysis) -> Table | None:
    tune, methods = a.run.config.tune, a.run.methods
    rows = [at for at in a.methods if methods[at].uses_k or methods[at].variant_of]
    if tune is None or not rows:
        return None
    columns = method_columns(a.run, rows)
    for at, (seed, present) in enumerate(zip(a.dataset.seeds, a.dataset.present, strict=True)):
        ks = [
            a.dataset.ks[present[row].argmax()]
            if methods[row].uses_k and present[row].any()
            else None
            for row in rows
        ]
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
    columns, form = (
        method_columns(a.run, map(a.run.rows.__getitem__, tried)),
        decimals(cells.ravel()),
    )
    columns[0] = Column("method", "method", tried)
    for at, k in enumerate(ks):
        rows = np.flatnonzero(best[:, at]).tolist()
        columns.append(
            Column(str(k or "none"), f"k = {k}" if k else "no k", cells[:, at], form, best=rows)
        )
    title = f"{wording.heading(tune.metric)} on validation on {a.label}, lists of {tune.l}"
    note = f"Mean over {a.over_seeds}. Each method's best is bold."
    return Table(f"{a.dataset.tables}/validation", title, a.note(note), columns)
