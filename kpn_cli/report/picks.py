"""The tables of picks: each method's, with its settings, and the test of every two."""

from collections.abc import Sequence

import numpy as np

from kpn_cli.config.methods import Setting
from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.rows import Row, k_of
from kpn_cli.report.run import Results
from kpn_cli.report.statistics import ALPHA, Values
from kpn_cli.report.table import Column, ReportTable, decimals


def metric_column(metric: str, values: Values, shown: bool = True) -> Column:
    return Column(metric, METRICS[metric].title if shown else None, values, decimals(values))


def spread_column(dataset: Results, values: Values) -> Column:
    """From figures in the dataset's `spread`, such that higher is better."""
    if dataset.spread == "gini":
        return Column("evenness", "evenness", 1 - values, decimals(1 - values))
    return metric_column(dataset.spread, values)


def spread_note(dataset: Results) -> str:
    if dataset.spread == "gini":
        return "Evenness, 1 - Gini, is 1 if all items are listed equally often."
    return wording.definitions(filter(None, [dataset.spread]))


def means(dataset: Results, rows: Sequence[Row], metric: str) -> Values:
    return np.array([row.mean(metric, dataset.l) for row in rows])


def setting_columns(settings: Sequence[Setting | None]) -> list[Column]:
    """For CSV. They are empty beside the mean of several settings."""
    return [
        Column("method", None, [one and one.method for one in settings]),
        Column("k", None, [one and k_of(one) for one in settings]),
    ]


def how_chosen(dataset: Results) -> str:
    return "Chosen on a validation part." if dataset.on_validation else wording.OPTIMISTIC


def how_each_was_chosen(dataset: Results) -> str:
    """Empty where each method was run with a single setting."""
    settings = {trial.setting.label for trial in dataset.record.tested}
    return how_chosen(dataset) * (dataset.on_validation or len(settings) > len(dataset.best))


def picks(dataset: Results) -> ReportTable | None:
    """Each seed's pick, and then their mean. A pick that all seeds share stands once."""
    goals, rows = [], list[Row]()
    for goal, row in dataset.picks.items():
        found = dict.fromkeys([*row.per_setting(), row] if goal.among else [])
        goals += [goal] * len(found)
        rows += found
    if not rows:
        return None
    names = [row.setting.label if row.setting else row.label() for row in rows]
    seeds = [row.seeds[0] if len(row.seeds) == 1 else "mean" for row in rows]
    several_goals = len({goal.name for goal in goals}) > 1
    columns = [
        Column("among", None, [goal.among for goal in goals]),
        Column(None, "setting", names),
        Column("goal", "goal" if several_goals else None, [goal.name for goal in goals]),
        Column("seed", "seed" if len(set(seeds)) > 1 else None, seeds),
        *setting_columns([row.setting for row in rows]),
    ]
    for metric in dict.fromkeys([dataset.metric, *dataset.metrics]):
        values = means(dataset, rows, metric)
        columns.append(metric_column(metric, values, shown=metric == dataset.metric))
    if dataset.spread:
        spread = spread_column(dataset, means(dataset, rows, dataset.spread))
        columns.append(Column(None, spread.title, spread.values, spread.form))
    title = f"Each method's pick on {dataset.label}, lists of {dataset.l}, on the test part"
    mean = f"A pick that all {len(dataset.seeds)} seeds share has their mean." * (
        len(dataset.seeds) > 1
    )
    note = wording.sentences(how_each_was_chosen(dataset), mean)
    return ReportTable(f"{dataset.tables}/picks", title, note, columns)


def pairs(dataset: Results) -> ReportTable | None:
    if not (tests := dataset.tests.at_length[dataset.l]):
        return None
    rows, against, users, differences, t, p, p_holm = zip(*tests, strict=True)
    starred = [at for at, value in enumerate(p_holm) if value < ALPHA]
    columns = [
        Column("method", "method", [row.name for row in rows]),
        Column("against", "against", [row.name for row in against]),
        Column("users", "users", users, ","),
        Column("difference", "difference", differences, f"+{decimals(differences)}"),
        Column("t", "t", t, "+.2f"),
        Column("p", None, p),
        Column("p_holm", "p", p_holm, "p", starred=starred),
    ]
    measure = f"{METRICS[dataset.metric].title} on {dataset.label}, lists of {dataset.l}"
    note = (
        f"Each method is at its pick. A star means {wording.THE_TEST}. Each user counts once, with "
        "the mean over seeds. There is no test where no user's figure differs. "
        f"{how_each_was_chosen(dataset)}"
    )
    title = f"The test of each pair's {measure}"
    return ReportTable(f"{dataset.tables}/pairs", title, note, columns, csv_form=".6g")
