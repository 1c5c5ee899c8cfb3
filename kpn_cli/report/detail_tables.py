"""The tables of users, errors, tuning and published cells. Each is None where it doesn't apply."""

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper import cells
from kpn_cli.report import from_splits, published, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.paired import paired_tests
from kpn_cli.report.statistics import ALPHA, estimate
from kpn_cli.report.table import Column, Table, best_rows, decimals
from kpn_cli.report.tables import k_column, method_columns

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
        Column("metric", None, [test.metric for test in tests]),
        Column(None, "metric", [METRICS[test.metric].title for test in tests]),
        *method_columns(a.run, [test.method for test in tests]),
        k_column([test.k for test in tests]),
        Column("l", None, [a.l] * len(tests)),
        Column("users", "users", [test.users for test in tests], ","),
        Column("difference", "difference", differences, f"+{decimals(differences)}", marked=sure),
        Column("t", "t", [test.t for test in tests], "+.2f"),
        Column("p", "p", [test.p for test in tests], "p"),
        Column("p_holm", "Holm's p", [test.p_holm for test in tests], "p"),
    ]
    note = (
        "A t test of each user's mean over seeds, against the baseline at "
        f"{'its tuned' if a.run.config.tune else 'the same'} k. Holm's correction spans the "
        "settings of one metric. There is no test where no user's value differs."
    )
    title = f"Paired tests over users against {a.baseline_name} on {a.label}, lists of {a.l}"
    path = f"{a.dataset.tables}/paired_tests"
    return Table(path, title, a.note(note), columns, "Holm's p < 0.05.", csv_form=".6g")


def rank_correlation(a: Analysis) -> Table:
    matrix, columns = from_splits.rank_correlation(a.splits), method_columns(a.run, a.methods)
    columns += [
        Column(name, name, matrix[:, at], ".3f") for at, name in enumerate(a.dataset.methods)
    ]
    note = "How the column's method orders the row's top 100, in the mean over users, k and seeds."
    title = f"Spearman's rank correlation on {a.label}"
    return Table(f"{a.dataset.tables}/rank_correlation", title, a.note(note), columns)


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
    tune, rows = a.run.config.tune, [at for at in a.methods if a.run.methods[at].has_neighbors]
    if tune is None or not rows:
        return None
    columns = method_columns(a.run, rows)
    for seed, present in zip(a.dataset.seeds, a.dataset.present, strict=True):
        ks = [a.dataset.ks[at] for at in present[rows].argmax(axis=1)]
        columns.append(Column(f"seed_{seed}", f"seed {seed}", ks, "d"))
    note = f"The k with the best {METRICS[tune.metric].title} at l = {tune.l} on validation."
    return Table(f"{a.dataset.tables}/tuned_k", f"Tuned k on {a.label}", a.note(note), columns)


def validation(a: Analysis) -> Table | None:
    values, tune, names = from_splits.validation(a.splits), a.run.config.tune, a.dataset.methods
    if tune is None or not values:
        return None
    tried, ks = list(dict.fromkeys(name for name, _ in values)), sorted({k for _, k in values})
    cells = np.array([[values.get((name, k), np.nan) for k in ks] for name in tried])
    best = [best_rows(row, METRICS[tune.metric].lower_is_better) for row in cells]
    columns, form = method_columns(a.run, map(names.index, tried)), decimals(cells.ravel())
    for at, k in enumerate(ks):
        rows = [row for row, places in enumerate(best) if at in places]
        columns.append(Column(str(k), f"k = {k}", cells[:, at], form, best=rows))
    title = f"{wording.heading(tune.metric)} on validation on {a.label}, lists of {tune.l}"
    note = f"Mean over {wording.over_seeds(a.run, a.dataset)}. Each method's best is bold."
    return Table(f"{a.dataset.tables}/validation", title, a.note(note), columns)


def published_note(a: Analysis) -> str:
    """Which methods are compared under another scope than we infer for the paper's row."""
    other = dict.fromkeys(a.dataset.methods[p.method] for p in a.published if not p.same_scope)
    warning = (
        f"For {wording.listed(other)}, the scope here (or, for overlap, the baseline's) is not "
        "the one that we infer for the paper."
        if other
        else "The scopes are those that we infer for the paper."
    )
    return f"{warning} {published.CREDIT}"


def published_cells(a: Analysis) -> Table | None:
    if not (pairs := a.published):
        return None
    differences = [pair.ours - pair.published for pair in pairs]
    columns = [
        Column("table", "table", [pair.table for pair in pairs]),
        Column("metric", None, [pair.metric for pair in pairs]),
        Column(None, "metric", [METRICS[pair.metric].title for pair in pairs]),
        *method_columns(a.run, [pair.method for pair in pairs]),
        Column("paper_row", None, [pair.row for pair in pairs]),
        Column("same_scope", None, [int(pair.same_scope) for pair in pairs]),
        Column("l", "l", [pair.l for pair in pairs], "d"),
        Column("ours", "ours", [pair.ours for pair in pairs], cells.DECIMALS),
        Column("published", "published", [pair.published for pair in pairs], cells.DECIMALS),
        Column("difference", "difference", differences, f"+{cells.DECIMALS}"),
    ]
    path, title = f"{a.dataset.tables}/published", f"Our cells and the published ones on {a.label}"
    return Table(path, title, published_note(a), columns, csv_form=cells.DECIMALS)


def published_differences(a: Analysis) -> Table | None:
    if not (tables := published.by_table(a.published)):
        return None
    signed, absolute = zip(*map(published.mean_differences, tables), strict=True)
    means = [np.mean([pair.published for pair in pairs]) for pairs in tables]
    columns = [
        Column("table", "table", [pairs[0].table for pairs in tables]),
        Column("metric", None, [pairs[0].metric for pairs in tables]),
        Column(None, "metric", [METRICS[pairs[0].metric].title for pairs in tables]),
        Column("cells", "cells", [len(pairs) for pairs in tables], "d"),
        Column("published_mean", "published mean", means, ".4f"),
        Column("mean_difference", "mean difference", signed, "+.4f"),
        Column("mean_absolute_difference", "mean absolute difference", absolute, ".4f"),
    ]
    title = f"Ours minus the published cells on {a.label}"
    return Table(f"{a.dataset.tables}/published_differences", title, published_note(a), columns)
