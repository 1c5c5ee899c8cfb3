"""What evenness costs in accuracy, among the settings from which the picks were made."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kpn_cli.config.methods import Setting
from kpn_cli.experiment.trials import Goal, means, select
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report import wording
from kpn_cli.report.commands import Offer, offers
from kpn_cli.report.frontier import unbeaten_of
from kpn_cli.report.picks import metric_column, setting_columns, spread_column
from kpn_cli.report.run import Results
from kpn_cli.report.table import Column, ReportTable

LOSSES = (0.0, 0.01, 0.02, 0.05, 0.1)


class TradeOff:
    """One seed's `settings`, each with its own `accuracy` and `spread` on the `part` named.

    On test data, all seeds have the same candidates, with the means over seeds. `seed` is None.
    """

    def __init__(self, dataset: Results, goal: Goal, seed: int | None) -> None:
        self.goal, self.seed = goal, seed
        self._trials = dataset.record.candidates(dataset.seeds[0] if seed is None else seed)
        self.part = "validation" if dataset.on_validation else "test"
        accuracy, spread = (means(self._trials, (m, goal.l)) for m in (goal.metric, goal.spread))
        self.settings, self.accuracy = list(accuracy), np.array([*accuracy.values()])
        self.spread = np.array([*spread.values()])
        self.evenness = np.array(spread_column(dataset, self.spread).values)

    @cached_property
    def at_losses(self) -> dict[float, int]:
        """By loss, the index of the most even setting that loses no more."""
        losses = sorted({*LOSSES, self.goal.loss or 0.0})
        picks = {loss: select(self._trials, self.goal._replace(loss=loss)) for loss in losses}
        return {loss: self.settings.index(one) for loss, one in picks.items() if one}

    @property
    def unbeaten(self) -> list[int]:
        """From the most accurate on."""
        return unbeaten_of(self.evenness, self.accuracy).tolist()


def trade_offs(dataset: Results) -> list[TradeOff]:
    """None without a goal that allows a loss, or without a choice of settings."""
    seeds: Sequence[int | None] = dataset.seeds if dataset.on_validation else [None]
    goals = [goal for goal in dataset.overall if goal.loss is not None]
    found = [TradeOff(dataset, goal, seed) for goal in goals for seed in seeds]
    return [one for one in found if len(one.settings) > 1 and one.unbeaten]


def _table(
    dataset: Results, name: str, title: str, first: Column, rows: list[tuple[TradeOff, int]]
) -> ReportTable:
    settings, seeds = [one.settings[at] for one, at in rows], [one.seed for one, _ in rows]
    accuracy, spread, best = np.array(
        [(one.accuracy[at], one.spread[at], np.nanmax(one.accuracy)) for one, at in rows]
    ).T
    part, metric = rows[0][0].part, METRICS[dataset.metric].title
    columns = [
        Column(None, "setting", [one.label for one in settings]),
        Column(None, "seed" if len(set(seeds)) > 1 else None, seeds),
        first,
        metric_column(dataset.metric, accuracy),
        spread_column(dataset, spread),
        *setting_columns(settings),
        Column("lost", f"{metric} lost", 1 - ratio(accuracy, best), "z.1%"),
        Column("seed", None, seeds),
        Column("part", None, [part] * len(rows)),
    ]
    note = (
        "Each figure is that setting's own, on the validation part of its seed. These compare with "
        "each other, and not with test figures."
        if dataset.on_validation
        else "Each figure is that setting's own, on the test part, in the mean over "
        f"{wording.counted(len(dataset.seeds), 'seed')}. {wording.OPTIMISTIC}"
    )
    title = f"{title} on {dataset.label}, lists of {dataset.l}, on the {part} part"
    return ReportTable(f"{dataset.tables}/{name}", title, note, columns)


def losses(dataset: Results, found: Sequence[TradeOff]) -> ReportTable:
    allowed = [loss for one in found for loss in one.at_losses]
    form = ".0%" if all(round(loss, 2) == loss for loss in allowed) else ".1%"
    first = Column("loss", "loss allowed", allowed, form)
    rows = [(one, at) for one in found for at in one.at_losses.values()]
    return _table(dataset, "losses", "The best setting at each loss", first, rows)


def unbeaten(dataset: Results, found: Sequence[TradeOff]) -> ReportTable:
    rows = [(one, at) for one in found for at in one.unbeaten]
    first = Column("number", None, [n + 1 for one in found for n in range(len(one.unbeaten))])
    return _table(dataset, "unbeaten", "The settings that nothing beats", first, rows)


def commands(dataset: Results, found: Sequence[TradeOff]) -> list[Offer]:
    described: list[tuple[str, Setting]] = []
    for one in found:
        seed = f" in seed {one.seed}" * (len(found) > 1)
        described += [(f"At {text}{seed}", one.settings[at]) for at, text in shares(one).items()]
    return [offer for offer in offers(dataset, described) if offer.command]


def shares(found: TradeOff) -> dict[int, str]:
    """By the index of a setting, the losses at which it is the best: "1%" or "1 to 5%"."""
    losses: dict[int, list[float]] = {}
    for loss, at in found.at_losses.items():
        losses.setdefault(at, []).append(100 * loss)
    ends = {at: dict.fromkeys([f"{run[0]:g}", f"{run[-1]:g}"]) for at, run in losses.items()}
    return {at: f"{' to '.join(texts)}%" for at, texts in ends.items()}
