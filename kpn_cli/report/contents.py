"""What a report holds for one dataset, in the order of its page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kpn_cli.files import file_name
from kpn_cli.report import best_tables, detail_tables, effects, seed_tables, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.answer import answer
from kpn_cli.report.comparison import Comparison
from kpn_cli.report.figures import canvas, choice, ranks
from kpn_cli.report.paired import per_user_metrics
from kpn_cli.report.table import Table
from kpn_cli.report.tables import metric_table


class Picture(NamedTuple):
    """`path` is within the run's folder, without a suffix; `files` are by suffix."""

    path: str
    title: str
    caption: str
    files: dict[str, bytes]
    narrow: bool


class Exhibit(NamedTuple):
    """A table, a picture or a paragraph. `commands` each follow what they give."""

    table: Table | None = None
    picture: Picture | None = None
    folded: bool = False
    text: str = ""
    commands: Sequence[tuple[str, str]] = ()


class Contents:
    """The page, the files and the terminal's text are all made from this.

    `left_alone` are the paths, without suffixes, that cannot be made without splits/.
    """

    def __init__(self, a: Analysis) -> None:
        self.analysis, self.comparison = a, Comparison(a)
        self.sections: dict[str, list[Exhibit]] = {}
        self.left_alone: list[str] = []
        self.answer = answer(self.comparison)
        self.answer_figure = self.figure("answer", lambda _: choice.picks(self.comparison))

    def section(self, title: str, *exhibits: Exhibit | None, before: str | None = None) -> None:
        """Adds it, unless it has only text: last, or before the section with that title."""
        found = [exhibit for exhibit in exhibits if exhibit]
        if any(exhibit.table or exhibit.picture for exhibit in found):
            entries = list(self.sections.items())
            at = list(self.sections).index(before) if before else len(entries)
            self.sections = dict([*entries[:at], (title, found), *entries[at:]])

    def figure(
        self, name: str, draw: Callable[[Analysis], canvas.Chart | None], needs_splits: bool = False
    ) -> Exhibit | None:
        """A wide figure is detail, and folds away."""
        path = f"figures/{file_name(self.analysis.dataset.name)}/{name}"
        if needs_splits and not self.analysis.splits:
            self.left_alone.append(path)
            return None
        with canvas.styled():
            if (chart := draw(self.analysis)) is None:
                return None
            files = {suffix: canvas.saved(chart.figure, suffix) for suffix in ("svg", "pdf")}
        narrow = chart.figure.get_figwidth() < canvas.WIDTH
        return Exhibit(None, Picture(path, chart.title, chart.caption, files, narrow), not narrow)

    def from_splits(self, name: str, make: Callable[[Analysis], Table | None]) -> Table | None:
        if self.analysis.splits:
            return make(self.analysis)
        self.left_alone.append(f"{self.analysis.dataset.tables}/{name}")
        return None


def unfolded(table: Table | None) -> Exhibit | None:
    return Exhibit(table) if table else None


def folded(table: Table | None) -> Exhibit | None:
    return Exhibit(table, folded=True) if table else None


def paragraph(*sentences: str) -> Exhibit | None:
    return Exhibit(text=wording.sentences(*sentences)) if any(sentences) else None


def contents(a: Analysis) -> Contents:
    made = Contents(a)
    if made.comparison.picks:
        _add_choice(made, made.comparison)
    _add_detail(made, a)
    return made


def _add_choice(made: Contents, c: Comparison) -> None:
    a, figure, from_splits = c.a, made.figure, made.from_splits
    losses, commands = best_tables.losses(c)
    on_validation = bool(a.run.config.choose)
    if on_validation and not a.splits:
        made.left_alone += [f"{a.dataset.tables}/{name}" for name in ("losses", "unbeaten")]
    made.section(
        "The trade-off",
        paragraph(wording.ON_VALIDATION * on_validation, a.other_users_note),
        figure("trade-off", lambda _: choice.trade_off(c), needs_splits=on_validation),
        Exhibit(losses, commands=commands) if losses else None,
        folded(best_tables.unbeaten(c)),
    )
    spread = from_splits("spread", lambda _: effects.spread(c))
    made.section(
        "Users and items",
        figure("spread", lambda _: choice.spread(c, spread), needs_splits=True),
        unfolded(from_splits("activity", lambda _: effects.activity(c))),
        folded(spread),
        unfolded(from_splits("examples", lambda _: effects.examples(c))),
    )
    made.section(
        "Each method at its best",
        unfolded(best_tables.best(c)),
        paragraph(*(wording.TERMS.get(name, "") for name in a.run.metrics), a.seeds_note),
    )
    made.section(
        "Any two methods",
        unfolded(from_splits("pair_gains", lambda _: best_tables.pair_gains(c))),
        folded(from_splits("pairs", lambda _: best_tables.pairs(c))),
    )


def _add_detail(made: Contents, a: Analysis) -> None:
    run, figure, from_splits = a.run, made.figure, made.from_splits
    if run.config.tune:
        validation = from_splits("validation", detail_tables.validation)
        made.section("Tuning", folded(detail_tables.tuned_k(a)), folded(validation))
    made.section(
        "All metrics",
        folded(seed_tables.overview(a)),
        *(folded(seed_tables.gains(a, l)) for l in (a.l, None)),
        *(folded(metric_table(a, name)) for name in run.metrics),
        folded(detail_tables.evaluated(a)),
    )
    per_user = a.others and per_user_metrics(run)
    made.section(
        "Other tests",
        paragraph("For those who must report them. No star rests on these."),
        figure("critical-difference", ranks.critical_difference),
        folded(seed_tables.friedman(a)),
        folded(seed_tables.nemenyi(a)),
        folded(from_splits("paired_tests", detail_tables.paired)) if per_user else None,
    )
