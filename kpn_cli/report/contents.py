"""What a report holds for one dataset, in the order of its page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kpn_cli.files import file_name
from kpn_cli.report import effects, picks, provenance, slices, trade_off, wording
from kpn_cli.report.answer import answer
from kpn_cli.report.commands import Offer
from kpn_cli.report.figures import canvas, choice
from kpn_cli.report.glossary import glossary
from kpn_cli.report.run import Results, Run
from kpn_cli.report.table import ReportTable


class Picture(NamedTuple):
    """`path` is within the run's folder, without a suffix; `files` are by suffix."""

    path: str
    title: str
    caption: str
    files: dict[str, bytes]


class Exhibit(NamedTuple):
    """One of: a table, a picture, a paragraph, commands, or terms with their meanings."""

    table: ReportTable | None = None
    picture: Picture | None = None
    text: str = ""
    offers: Sequence[Offer] = ()
    terms: dict[str, str] | None = None
    folded: bool = False


class Contents:
    """The page, the files and the terminal's text are all made from this.

    The `unshown` tables are only written as files. `caveat` ends the comparison's caption.
    """

    def __init__(self, run: Run, dataset: Results) -> None:
        self.run, self.dataset, self.answer = run, dataset, answer(dataset)
        self.sections: dict[str, list[Exhibit]] = {}
        self.unshown: list[ReportTable] = []
        self.caveat = ""
        self.answer_figure = self.figure("answer", lambda: choice.picks(dataset))
        self.answer_terms = glossary(run.config, dataset.overall.values())
        self.evaluated = provenance.evaluated(dataset)

    def section(self, title: str, *exhibits: Exhibit | None, before: str | None = None) -> None:
        """Adds it, unless it has only text: last, or before the section with that title."""
        found = [exhibit for exhibit in exhibits if exhibit]
        if any(exhibit.table or exhibit.picture for exhibit in found):
            entries = list(self.sections.items())
            at = list(self.sections).index(before) if before else len(entries)
            self.sections = dict([*entries[:at], (title, found), *entries[at:]])

    def figure(self, name: str, draw: Callable[[], canvas.Chart | None]) -> Exhibit | None:
        with canvas.styled():
            if (chart := draw()) is None:
                return None
            files = {suffix: canvas.saved(chart.figure, suffix) for suffix in ("svg", "pdf")}
        path = f"figures/{file_name(self.dataset.name)}/{name}"
        return Exhibit(picture=Picture(path, chart.title, chart.caption, files))

    def exhibits(self) -> list[Exhibit]:
        """All that have files."""
        tables = map(Exhibit, [self.answer.table, self.evaluated, *self.unshown])
        in_sections = (exhibit for section in self.sections.values() for exhibit in section)
        return [*tables, self.answer_figure or Exhibit(), *in_sections]


def unfolded(table: ReportTable | None) -> Exhibit | None:
    return Exhibit(table) if table else None


def folded(table: ReportTable | None) -> Exhibit | None:
    return Exhibit(table, folded=True) if table else None


def paragraph(*sentences: str) -> Exhibit | None:
    return Exhibit(text=wording.sentences(*sentences)) if any(sentences) else None


def contents(run: Run, dataset: Results) -> Contents:
    made = Contents(run, dataset)
    if backtest := slices.backtest(dataset):
        figure = made.figure("backtest", lambda: choice.backtest(dataset))
        made.section("The backtest", figure, Exhibit(backtest))
    made.section("Baskets", unfolded(slices.basket_sizes(dataset)))
    if found := trade_off.trade_offs(dataset):
        made.section(
            "The trade-off",
            made.figure("trade-off", lambda: choice.trade_off(dataset, found[0])),
            Exhibit(trade_off.losses(dataset, found)),
            Exhibit(offers=trade_off.commands(dataset, found), folded=True),
            folded(trade_off.unbeaten(dataset, found)),
        )
    if dataset.overall and dataset.record.splits:
        spread = effects.spread(dataset)
        made.section(
            "Users and items",
            made.figure("spread", lambda: choice.spread(dataset, spread)),
            unfolded(effects.activity(dataset)),
            folded(spread),
            Exhibit(effects.examples(dataset)),
        )
    terms = glossary(run.config, dataset.best.values())
    made.section(
        "Each method's pick",
        unfolded(picks.picks(dataset)),
        Exhibit(terms={name: terms[name] for name in terms if name not in made.answer_terms}),
        folded(picks.pairs(dataset)),
    )
    return made
