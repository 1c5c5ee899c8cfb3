"""What to use, in a few words: the start of the page, and the end of `kpn run`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.metrics.tally import ratio
from kpn_cli.report import wording
from kpn_cli.report.best_tables import best, gain_column
from kpn_cli.report.comparison import Comparison, spelt
from kpn_cli.report.table import Column, Table, decimals, wrapped


class Answer(NamedTuple):
    """`commands` each follow what they give. `more` is for a terminal, which has no page below."""

    headline: str
    table: Table | None = None
    commands: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()
    more: Table | None = None

    def as_text(self) -> str:
        commands = "\n".join(f"{what}\n  {command}".rstrip() for what, command in self.commands)
        more, table = (one.as_text() if one else "" for one in (self.more, self.table))
        parts = (wrapped(self.headline), table, commands, wrapped(" ".join(self.notes)), more)
        return "\n\n".join(filter(None, parts))


def answer(c: Comparison) -> Answer:
    a = c.a
    if not c.picks:
        why = "has no metric of accuracy. Add `ndcg` to `metrics`"
        if c.metric:
            why = f"has no mean {c.title}: see the users in {a.dataset.tables}/settings.csv"
        return Answer(f"No setting can be recommended, as the run on {a.label} {why}.")
    commands = _commands(c)
    notes = [a.synthetic_note, _left_out(c), _how_picked(c)]
    if any(" CONFIG " in command for _, command in commands):
        notes.append("Fill in the words in capitals.")
    more = None if a.run.config.choose or len(c.best) < 2 else best(c, brief=True)
    headline = wording.sentences(_against_popularity(c), _takeaway(c))
    return Answer(headline, _table(c), commands, list(filter(None, notes)), more)


def _against_popularity(c: Comparison) -> str:
    if not (popular := c.references.get("popularity")):
        return ""
    others = [c.accuracy[key] for key in c.contenders if c.role(key) != "popular"]
    if others and round(max(others) - c.accuracy[popular], 12) <= 0:
        return "Nothing beats popularity: listing the most rated items is at least as accurate."
    ahead = [key for key in c.picks.values() if c.accuracy[key] > c.accuracy[popular]]
    shown = any(c.differ(key, popular) or not c.tests for key in ahead)
    return "No pick is shown to beat popularity." if others and not shown else ""


def _takeaway(c: Comparison) -> str:
    accurate, *diverse = c.picks.values()
    label, base = next(iter(c.references.items()), ("", accurate))
    text = f"The most accurate pick is {c.family(accurate)}"
    if abs(gain := c.gain(accurate, base)) >= 0.05:
        chance = ", which may be chance" if c.tests and not c.differ(accurate, base) else ""
        text += f": {abs(gain):.1f}% {'above' if gain > 0 else 'below'} {label}{chance}"
    for key in diverse:
        times, change = float(ratio(c.spread[key], c.spread[accurate])), c.gain(key, accurate)
        if times >= 1.05 and change == change:
            same = "Another setting of " * (c.family(key) == c.family(accurate))
            loss = f"{-change:.1f}% less" if change <= -0.05 else "no less"
            text += f". {same}{c.family(key)} has {times:.1f} times its {c.spread_title}"
            text += f", with {loss} {c.title}"
    return f"{text}."


def _table(c: Comparison) -> Table:
    labels, keys = zip(*c.featured.items(), strict=True)
    accuracy, spread = (np.array([own[key] for key in keys]) for own in (c.accuracy, c.spread))
    columns = [Column("role", "", labels), Column(c.metric, c.title, accuracy, decimals(accuracy))]
    columns += [gain_column(c, keys, label) for label in c.references]
    terms = f"{c.title} is accuracy, from 0 to 1."
    if c.spread_metric:
        columns.append(Column(c.spread_title, c.spread_title, spread, decimals(spread)))
        for label, base in list(c.references.items())[:1]:
            times = [None if k == base else float(ratio(c.spread[k], c.spread[base])) for k in keys]
            columns.append(Column(f"{c.spread_title}_ratio", f"times {label}", times, ".1f"))
        terms += f" {wording.TERMS[c.spread_title]}"
    title = f"{c.a.label}, lists of {c.l}, on the test part"
    return Table(f"{c.a.dataset.tables}/answer", title, terms, columns)


def _commands(c: Comparison) -> list[tuple[str, str]]:
    labels: dict[tuple[str, int], list[str]] = {}
    for at, (label, key) in enumerate(c.picks.items()):
        loss = f" within {100 * c.loss:g}% of the best {c.title}" if at else ""
        labels.setdefault(c.setting(key), []).append(label + loss)
    found = []
    for setting, own in labels.items():
        what, command = f"M{', and '.join(own)[1:]}:", c.command(setting)
        found.append((what if command else f"{what} {spelt(setting)}, another tool's.", command))
    return found


def _left_out(c: Comparison) -> str:
    notes = [note for split in c.a.dataset.splits for note in split["notes"]]
    names = [
        f"{'part of ' * bool(partly)}{name}"
        for name in c.a.run.config.families
        for partly in ("", "partly ")
        if any(note.startswith(f"{name} is {partly}left out") for note in notes)
    ]
    return f"Left out as too large: {wording.listed(names)}." if names else ""


def _how_picked(c: Comparison) -> str:
    config, several = c.a.run.config, len(c.a.dataset.seeds) > 1
    each = "Figures are means of each seed's own pick; commands give the most frequent." * several
    if config.choose:
        return wording.sentences("Picked on a validation part.", each)
    if len(c.keys) == 1:
        return each * config.picks
    keys = ["`choose: {}`" + " in place of `tune`" * bool(config.tune)]
    keys += ["`split: {validation_fraction: 0.2}`"] * (not config.split.validates)
    keys += ["`evaluate_users: all`"] * (config.evaluate_users != "all")
    fix = f"To pick on validation, set {wording.listed(keys)}."
    flattered = "Picked on the test part, which flatters figures and stars."
    return wording.sentences(flattered, fix, each * config.picks)
