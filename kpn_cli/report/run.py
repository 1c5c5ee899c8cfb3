"""A run's record, as the rows that a report compares."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kpn_cli.config.experiment import Config
from kpn_cli.experiment.commands import Typed, read_commands
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.record import ACCURACY_METRICS, DatasetRecord, Record, open_record
from kpn_cli.experiment.trials import Goal
from kpn_cli.files import file_name
from kpn_cli.metrics.registry import METRICS, chosen_metrics
from kpn_cli.report.paired import PairedTests, StoredLists
from kpn_cli.report.rows import Row

MOST_TESTED = 30
SPREADS = ("gini", "aggregate_diversity")


class Results:
    """One dataset's. Rows are compared by `metric` and by `spread`, in lists of `l`."""

    def __init__(self, record: DatasetRecord, typed: Typed | None = None) -> None:
        self.record, self.typed, self.config = record, typed, record.config
        self.name, self.seeds = record.name, record.seeds
        self.label = record.name + " (synthetic data)" * record.info["synthetic"]
        self.tables = f"tables/{file_name(record.name)}"
        self.metrics, self.lengths = chosen_metrics(self.config.metrics), self.config.list_lengths
        self.on_validation = any(pick.chosen_on == "validation" for pick in record.picks)
        recorded = record.tested[0].metrics
        wanted = [(goal.metric, goal.l) for goal in record.goals[:1]]
        # An older folder lacks the test figure that it was tuned for, unless the run asked for it.
        l = self.nearest_length(wanted[0][1] if wanted else 10)
        wanted += [(metric, l) for metric in (*ACCURACY_METRICS, *self.metrics)]
        self.metric, self.l = next(measure for measure in wanted if measure in recorded)
        spreads = (one for one in SPREADS if (one, self.l) in recorded and one != self.metric)
        self.spread = next(spreads, "")

    def nearest_length(self, l: int) -> int:
        return min(self.lengths, key=lambda length: abs(length - l))

    @cached_property
    def picks(self) -> dict[Goal, Row]:
        """A method's pick has the method's name, and an overall pick says what it is best in."""
        trials = defaultdict(list)
        for pick in self.record.picks:
            trials[pick.goal].append(pick.trial)
        return {g: Row(g.among or _title(g), self.seeds, found) for g, found in trials.items()}

    @cached_property
    def overall(self) -> dict[Goal, Row]:
        return {goal: row for goal, row in self.picks.items() if not goal.among}

    @cached_property
    def best(self) -> dict[str, Row]:
        """Each method at the setting that is best in the goal's metric."""
        return {g.among: row for g, row in self.picks.items() if g.among and g.loss is None}

    @cached_property
    def methods(self) -> dict[str, Row]:
        """Each variant with all its k; or each method's best, where only picks were tested."""
        if self.on_validation:
            return self.best
        trials = defaultdict(list)
        for trial in self.record.tested:
            trials[trial.setting.method].append(trial)
        return {name: Row(name, self.seeds, found) for name, found in trials.items()}

    @property
    def baseline(self) -> Row:
        return self.row_of(self.config.baseline)

    def row_of(self, variant: str) -> Row:
        """Among `methods`."""
        return self.methods.get(variant) or self.methods[self.config.family(variant)]

    @cached_property
    def references(self) -> dict[str, Row]:
        """What a pick has to beat: the baseline, and the most rated items, each at its best."""
        base = self.best.get(self.config.family(self.config.baseline))
        popular = next((row for row in self.best.values() if row.is_all("popular")), None)
        rows = {f"tuned {base.name}": base} if base and base is not popular else {}
        rows |= {"popularity": popular} if popular else {}
        return {name: Row(name, self.seeds, row.trials) for name, row in rows.items()}

    @property
    def featured(self) -> list[Row]:
        return [*self.overall.values(), *self.references.values()]

    @cached_property
    def tested(self) -> list[Row]:
        """The distinct rows that the test compares. Of too many, the featured and the best."""
        sign = 1 if METRICS[self.metric].lower_is_better else -1
        ranked = sorted(self.best.values(), key=lambda row: sign * row.mean(self.metric, self.l))
        kept = list(dict.fromkeys(row.key for row in (*self.featured, *ranked)))[:MOST_TESTED]
        distinct: dict[object, Row] = {}
        for row in (*self.best.values(), *self.overall.values()):
            distinct.setdefault(row.key, row)
        return [row for key, row in distinct.items() if key in kept]

    @cached_property
    def lists(self) -> StoredLists:
        return StoredLists(self.record, [self.l])

    @cached_property
    def tests(self) -> PairedTests:
        return PairedTests(self.lists, self.tested, self.metric)


def _title(goal: Goal) -> str:
    if goal.loss is not None:
        return "most even" if goal.spread == "gini" else "most diverse"
    return "most accurate" if goal.metric in ACCURACY_METRICS else "best"


class Run(NamedTuple):
    record: Record
    config: Config
    metrics: list[str]
    datasets: list[Results]


def load_run(path: Path | RunFolder) -> Run:
    """A folder that is already open need not check its splits again."""
    record = open_record(path)
    commands = read_commands(record.folder)
    datasets = [Results(one, commands.get(one.name)) for one in record.datasets]
    return Run(record, record.config, record.metrics, datasets)
