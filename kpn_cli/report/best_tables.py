"""The tables of methods at their best settings. Each is None where the run cannot fill it."""

from collections.abc import Sequence
from statistics import mode

import numpy as np

from kpn_cli.experiment.tuning import accurate_and_diverse
from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.comparison import Comparison, Pool, Setting, spelt
from kpn_cli.report.frontier import unbeaten_of
from kpn_cli.report.run import Key, Values
from kpn_cli.report.statistics import estimate
from kpn_cli.report.table import Column, Table, best_rows, decimals
from kpn_cli.report.tables import k_column, method_columns, paired_columns

LOSSES = (1, 2, 5, 10)


def gain_column(c: Comparison, keys: Sequence[Key], label: str, base: Key | None = None) -> Column:
    """In accuracy, over the reference with this label or over `base`."""
    base = base or c.references[label]
    gains = [None if key == base else c.gain(key, base) / 100 for key in keys]
    marked = [at for at, key in enumerate(keys) if c.differ(key, base)]
    return Column(f"over {label}", f"over {label}", gains, "+z.1%", marked=marked)


def best(c: Comparison, brief: bool = False) -> Table | None:
    """`brief` fits a terminal."""
    a, config = c.a, c.a.run.config
    keys = c.keys if config.choose else [k for k in c.best.values() if not brief or k in c.chosen]
    if not keys:
        return None
    names, ks = zip(*map(c.setting, keys), strict=True)
    columns = [*method_columns(a.run, [row for row, _ in keys]), k_column(ks)]
    for metric in dict.fromkeys(a.run.main_metrics + a.run.metrics * (not brief)):
        found = estimate(np.array([c.by_seed(metric, key) for key in keys]).T)
        title, form = wording.short_title(metric), decimals(found.mean)
        bold = best_rows(found.mean, METRICS[metric].lower_is_better)
        interval = None if brief else found.interval
        columns.append(Column(metric, title, found.mean, form, interval, bold))
    varied = config.picks and not brief and any(config.methods[n].variant_of for n in names)
    columns.append(Column("setting", "setting" if varied else None, names))
    notes = [f"Best in {c.title} on the test part. Mean over {a.over_seeds}."]
    if config.picks:
        notes = [a.averaging, "The setting shown is the most frequent pick."]
    if popular := c.references.get("popularity"):
        own = {name: key for name, key in c.best.items() if c.role(key) != "random"}
        losers = [name for name, key in own.items() if round(c.gain(key, popular), 9) < 0]
        notes += [f"Less accurate than popularity: {wording.listed(losers)}."] if losers else []
    title = f"Best settings on {a.label}, lists of {a.l}"
    note = a.note(*notes, "" if brief else a.intervals)
    return Table(f"{a.dataset.tables}/best", title, note, columns)


def _pool_table(c: Comparison, name: str, title: str, first: Column, own: Pool, note: str) -> Table:
    """`own` has the rows, and their values by seed."""
    accuracy, spread = own.accuracy.mean(axis=0), own.spread.mean(axis=0)
    columns = [
        first,
        Column(c.metric, c.title, accuracy, decimals(accuracy)),
        Column(c.spread_title, c.spread_title, spread, decimals(spread)),
        Column("method", None, [name for name, _ in own.settings]),
        Column("k", None, [k or None for _, k in own.settings]),
        Column(None, "setting", [spelt(one) for one in own.settings]),
    ]
    part = "validation" if c.a.run.config.choose else "test"
    title = f"{title} on {c.a.label}, lists of {c.l}, on the {part} part"
    return Table(f"{c.a.dataset.tables}/{name}", title, note, columns)


def at_losses(pool: Pool) -> Pool:
    """For each of `LOSSES`: the most frequent pick, and the values of each seed's own."""
    seeds = zip(pool.accuracy, 1 - pool.spread, strict=True)
    picks = np.array([[accurate_and_diverse(*one, n / 100)[1] for n in LOSSES] for one in seeds])
    settings = [pool.settings[mode(own)] for own in picks.T.tolist()]
    return Pool(settings, *(np.take_along_axis(v, picks, 1) for v in (pool.accuracy, pool.spread)))


def losses(c: Comparison) -> tuple[Table | None, list[tuple[str, str]]]:
    """With each distinct setting's command."""
    if not c.pool:
        return None, []
    own, groups = at_losses(c.pool), dict[Setting, list[str]]()
    for loss, setting in zip(LOSSES, own.settings, strict=True):
        groups.setdefault(setting, []).append(f"{loss}%")
    first = Column("loss", "loss", [loss / 100 for loss in LOSSES], ".0%")
    note = f"The highest {c.spread_title} among the settings that lose at most so much {c.title}."
    commands = [(f"At {wording.listed(at)}:", c.command(one)) for one, at in groups.items()]
    table = _pool_table(c, "losses", "The best setting at each loss", first, own, note)
    return table, [entry for entry in commands if entry[1]]


def unbeaten_places(pool: Pool) -> list[int]:
    """From the most accurate on."""
    return unbeaten_of(pool.spread.mean(axis=0), pool.accuracy.mean(axis=0)).tolist()


def unbeaten(c: Comparison) -> Table | None:
    if not c.pool or not (at := unbeaten_places(c.pool)):
        return None
    own = Pool([c.pool.settings[i] for i in at], c.pool.accuracy[:, at], c.pool.spread[:, at])
    first = Column("number", "#", range(1, len(at) + 1), "d")
    note = f"Mean over {c.a.over_seeds}."
    return _pool_table(c, "unbeaten", "The settings that nothing beats", first, own, note)


def pair_gains(c: Comparison) -> Table | None:
    if not c.tests:
        return None
    names = [f"#{at} {c.name(key)}" for at, key in enumerate(c.chosen, 1)]
    columns = [gain_column(c, c.chosen, f"#{at}", key) for at, key in enumerate(c.chosen, 1)]
    title = f"Each row's gain in {c.title} over each other on {c.a.label}, lists of {c.l}"
    path = f"{c.a.dataset.tables}/pair_gains"
    return Table(path, title, wording.THE_TEST, [Column("method", "method", names), *columns])


def pairs(c: Comparison) -> Table | None:
    if not c.tests:
        return None
    columns = [
        Column(side, side, [c.name(pair[at]) for pair in c.tests])
        for at, side in enumerate(("method", "against"))
    ]
    columns += paired_columns(list(c.tests.values()))
    title = f"The test of each pair's {c.title} on {c.a.label}, lists of {c.l}"
    note = "There is no test where no user's value differs."
    return Table(f"{c.a.dataset.tables}/pairs", title, note, columns, csv_form=".6g")


def across_datasets(comparisons: Sequence[Comparison]) -> Table | None:
    """Each method at the setting that is best on each dataset, and then the picks."""
    own = [c.best | {f"({label})": key for label, key in c.picks.items()} for c in comparisons]
    rows = [*comparisons[0].a.run.config.families, *(f"({n})" for n in comparisons[0].picks)]
    if len(comparisons) < 2 or not any(own):
        return None
    columns = [Column("method", "method", rows)]
    for c, keys in zip(comparisons, own, strict=True):
        sides = [(c.title, c.accuracy), (c.spread_title, c.spread)][: 1 + bool(c.spread_metric)]
        for title, means in sides:
            values: Values = np.array([means[keys[r]] if r in keys else np.nan for r in rows])
            name = f"{c.a.label}: {title}"
            columns.append(Column(name, name, values, decimals(values), best=best_rows(values)))
    note = "On the test part, at each dataset's own best settings. The highest is bold."
    return Table("tables/across_datasets", f"Across datasets, lists of {c.l}", note, columns)
