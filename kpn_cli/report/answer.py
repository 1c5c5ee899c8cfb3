"""What to use, in a few words: the start of the page, and the end of `kpn run`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.config.methods import Setting
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report import provenance, slices, wording
from kpn_cli.report.commands import Offer, offers
from kpn_cli.report.gains import gain_of
from kpn_cli.report.picks import (
    how_chosen,
    means,
    metric_column,
    setting_columns,
    spread_column,
    spread_note,
)
from kpn_cli.report.rows import Row
from kpn_cli.report.run import Results
from kpn_cli.report.statistics import Values, estimate
from kpn_cli.report.table import Column, ReportTable, decimals, wrapped

_IN_BRIEF = ("ndcg", "recall", "aggregate_diversity", "gini", "novelty")


class Answer(NamedTuple):
    """`more` is for a terminal, which has no page below."""

    headline: str
    table: ReportTable | None = None
    offers: Sequence[Offer] = ()
    notes: str = ""
    more: ReportTable | None = None

    def as_text(self) -> str:
        lines = [x for one in self.offers for x in (*one.lines, "  " + " ".join(one.command))]
        more, table = (one.as_text() if one else "" for one in (self.more, self.table))
        commands = "\n".join(filter(str.strip, lines))
        parts = (wrapped(self.headline), table, commands, wrapped(self.notes), more)
        return "\n\n".join(filter(None, parts))


def answer(dataset: Results) -> Answer:
    if not dataset.overall:
        return Answer(
            f"No setting can be recommended, as the run on {dataset.label} {_why(dataset)}."
        )
    found = offers(dataset, _described(dataset))
    notes = wording.sentences(
        how_chosen(dataset),
        "" if dataset.on_validation else _how_to_validate(dataset),
        *provenance.caveats(dataset),
        "Fill in the words in capitals." * any("CONFIG" in one.command for one in found),
    )
    headline = wording.sentences(_against_popularity(dataset), _takeaway(dataset))
    return Answer(
        headline, _table(dataset), found, notes, slices.basket_sizes(dataset) or _in_brief(dataset)
    )


def _why(dataset: Results) -> str:
    if not dataset.record.goals:
        return "has no metric of accuracy. Add `ndcg` to `metrics`"
    if dataset.picks:
        return "has no validation figures to pick a method by"
    title = METRICS[dataset.metric].title
    return f"has no mean {title}: see the users in {dataset.tables}/settings.csv"


def _how_to_validate(dataset: Results) -> str:
    keys = ["`choose: {}`"]
    keys += ["`split: {validation_fraction: 0.2}`"] * (not dataset.config.split.validates)
    keys += ["`evaluate_users: all`"] * (dataset.config.evaluate_users != "all")
    return f"For a pick to serve, made on validation, set {wording.listed(keys)}."


def _gain(dataset: Results, row: Row, base: Row) -> float:
    """In percent; above 0 is better."""
    values, reference = means(dataset, [row, base], dataset.metric).reshape(2, 1, 1)
    return float(gain_of(values, reference, dataset.metric).mean)


def _against_popularity(dataset: Results) -> str:
    popular, picks = dataset.references.get("popularity"), dataset.overall.values()
    rivals = [r for r in dataset.best.values() if not (r.is_all("popular") or r.is_all("random"))]
    if not (popular and rivals):
        return ""
    if all(round(_gain(dataset, row, popular), 9) <= 0 for row in (*rivals, *picks)):
        return "Nothing beats popularity: listing the most rated items is at least as good."
    ahead = [row for row in picks if _gain(dataset, row, popular) > 0]
    shown = not all(_may_be_chance(dataset, row, popular) for row in ahead)
    return "" if shown else "No pick is shown to beat popularity."


def _may_be_chance(dataset: Results, row: Row, base: Row) -> bool:
    return bool(dataset.tests.user_means) and not dataset.tests.differ(row, base, dataset.l)


def _families(row: Row) -> str:
    return " or ".join(dict.fromkeys(trial.setting.family for trial in row.trials))


def _takeaway(dataset: Results) -> str:
    first, *diverse = dataset.overall.values()
    base = next(iter(dataset.references.values()), first)
    text = f"The {first.name} {'pick' if dataset.on_validation else 'on test data'} is "
    text += _families(first) + ", with a setting for each seed" * (not first.setting)
    if abs(gain := _gain(dataset, first, base)) >= 0.05:
        text += f": {abs(gain):.1f}% {'better' if gain > 0 else 'worse'} than {base.name}"
        text += " in the mean" * (not first.setting)
        text += ", which may be chance" * _may_be_chance(dataset, first, base)
    for row in diverse:
        spread = spread_column(dataset, means(dataset, [row, first], dataset.spread))
        times, change = float(ratio(*spread.values)), _gain(dataset, row, first)
        if times >= 1.05 and change == change:
            who = "Another setting of " * (_families(row) == _families(first)) + _families(row)
            who = f"{who} has" if row.setting else f"In the mean, the {row.name} picks have"
            loss = f"{-change:.1f}% less" if change <= -0.05 else "no less"
            text += f". {who} {times:.1f} times the {spread.title}"
            text += f", with {loss} {METRICS[dataset.metric].title}"
    return f"{text}."


def _samples(dataset: Results, *rows: Row) -> Values:
    """[row, sample, 1]: the figures of the users that all rows have, or else those of the seeds."""
    by_user = dataset.tests.user_means
    if not by_user:
        return np.array([row.by_seed(dataset.metric, [dataset.l]) for row in rows])
    values = np.array([by_user[row.key] for row in rows])
    known = ~np.isnan(values).any(axis=(0, 2))
    return values[:, known] if known.any() else values


def _table(dataset: Results) -> ReportTable:
    rows, metric = dataset.featured, dataset.metric
    accuracy = means(dataset, rows, metric)
    found = np.array([estimate(_samples(dataset, row)[0, :, 0]) for row in rows])
    columns = [
        Column("role", None, [row.name for row in rows]),
        Column(None, "", [row.label() for row in rows]),
        Column(
            metric, METRICS[metric].title, accuracy, decimals(accuracy), _around(accuracy, found)
        ),
        *slices.range_columns(dataset),
        *(_gain_column(dataset, rows, base) for base in dataset.references.values()),
    ]
    if dataset.spread:
        columns.append(spread := spread_column(dataset, means(dataset, rows, dataset.spread)))
        for base in list(dataset.references.values())[:1]:
            times = ratio(np.array(spread.values), spread.values[rows.index(base)])
            times[rows.index(base)] = np.nan
            columns.append(Column(f"{spread.key}_ratio", f"times {base.name}", times, ".1f"))
    columns += setting_columns([row.setting for row in rows])
    whom = "orders" if dataset.config.task == "basket" else "users"
    over = whom if dataset.tests.user_means else "seeds" * (len(dataset.seeds) > 1)
    note = wording.sentences(
        f"Margins are 95% intervals over {over}." * bool(over),
        "A star marks a difference that is unlikely to be chance, given all pairs tested."
        * any(c.starred for c in columns),
        spread_note(dataset),
    )
    title = f"{dataset.label}, lists of {dataset.l}, on the test part"
    return ReportTable(f"{dataset.tables}/answer", title, note, columns)


def _around(values: Values, estimates: Values) -> tuple[Values, Values]:
    """A figure is a mean over seeds, which the mean over users need not equal exactly."""
    mean, _, high = estimates.T
    return values - (high - mean), values + (high - mean)


def _gain_column(dataset: Results, rows: Sequence[Row], base: Row) -> Column:
    gains = np.array([np.nan if row is base else _gain(dataset, row, base) for row in rows]) / 100
    samples = (_samples(dataset, row, base) for row in rows)
    found = np.array([gain_of(pair[0], pair[1], dataset.metric) for pair in samples]) / 100
    found[[row.key == base.key for row in rows]] = np.nan
    starred = [at for at, row in enumerate(rows) if dataset.tests.differ(row, base, dataset.l)]
    title = f"over {base.name}"
    return Column(title, title, gains, "+z.1%", _around(gains, found), starred=starred)


def _described(dataset: Results) -> list[tuple[str, Setting]]:
    """Where the seeds pick differently, each one's pick has its own test figures."""
    lines, title = [], METRICS[dataset.metric].title
    for goal, pick in dataset.overall.items():
        what = wording.capitalized(pick.name)
        if goal.loss is not None:
            what += f" within {100 * goal.loss:g}% of the best {title}"
            what += " on validation" * dataset.on_validation
        for row in pick.per_setting():
            columns = [metric_column(dataset.metric, means(dataset, [row], dataset.metric))]
            if dataset.spread:
                columns.append(spread_column(dataset, means(dataset, [row], dataset.spread)))
            figures = ", ".join(f"{one.title} {one.cells[0].text}" for one in columns)
            seed = f", seed {row.seeds[0]} (test {figures})" * (row is not pick)
            lines.append((what + seed, row.trials[0].setting))
    return lines


def _in_brief(dataset: Results) -> ReportTable | None:
    """Each method at its best, unless the answer already offers two picks to serve."""
    rows = list(dataset.best.values())
    if len(rows) < 2 or (dataset.on_validation and len(dataset.overall) > 1):
        return None
    rows = [row for row in rows if any(row.key == one.key for one in dataset.tested)]
    names = [row.setting.label if row.setting else row.label() for row in rows]
    usual = [name for name in _IN_BRIEF if name in dataset.metrics]
    metrics = list(dict.fromkeys([dataset.metric, *usual, *dataset.metrics]))[: len(_IN_BRIEF)]
    columns = [metric_column(name, means(dataset, rows, name)) for name in metrics]
    title = f"Each method's pick on {dataset.label}, lists of {dataset.l}"
    return ReportTable("", title, "", [Column(None, "setting", names), *columns])
