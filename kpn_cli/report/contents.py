"""What a report holds for one dataset, in the order of its page."""

from collections.abc import Callable
from typing import NamedTuple

from kpn_cli.files import file_name
from kpn_cli.report import detail_tables, seed_tables
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.figures import bars, canvas, frontier, ranks
from kpn_cli.report.findings import caveats, findings
from kpn_cli.report.paired import per_user_metrics
from kpn_cli.report.summary import summary_table
from kpn_cli.report.table import Table
from kpn_cli.report.tables import metric_table


class Picture(NamedTuple):
    """`path` is within the run's folder, without a suffix; `files` are by suffix."""

    path: str
    title: str
    caption: str
    files: dict[str, bytes]


class Exhibit(NamedTuple):
    table: Table | None = None
    picture: Picture | None = None
    folded: bool = False


class Contents:
    """The page, the files and the terminal's text are all made from this.

    `printed` are the tables for a terminal. `left_alone` are the paths, without suffixes, that
    cannot be made without splits/.
    """

    def __init__(self, a: Analysis) -> None:
        self.analysis, self.findings, self.caveats = a, findings(a), caveats(a)
        self.sections: dict[str, list[Exhibit]] = {}
        self.printed: list[Table] = []
        self.left_alone: list[str] = []

    def section(self, title: str, *exhibits: Exhibit | None, before: str | None = None) -> None:
        """Adds it, unless it is empty: last, or before the section with that title."""
        if found := [exhibit for exhibit in exhibits if exhibit]:
            entries = list(self.sections.items())
            at = list(self.sections).index(before) if before else len(entries)
            self.sections = dict([*entries[:at], (title, found), *entries[at:]])

    def figure(
        self, name: str, draw: Callable[[Analysis], canvas.Chart | None], needs_splits: bool = False
    ) -> Exhibit | None:
        path = f"figures/{file_name(self.analysis.dataset.name)}/{name}"
        if needs_splits and not self.analysis.splits:
            self.left_alone.append(path)
            return None
        with canvas.styled():
            if (chart := draw(self.analysis)) is None:
                return None
            files = {suffix: canvas.saved(chart.figure, suffix) for suffix in ("svg", "pdf")}
        return Exhibit(picture=Picture(path, chart.title, chart.caption, files))

    def table_from_splits(
        self, name: str, make: Callable[[Analysis], Table | None]
    ) -> Exhibit | None:
        if self.analysis.splits:
            return folded(make(self.analysis))
        self.left_alone.append(f"{self.analysis.dataset.tables}/{name}")
        return None


def unfolded(table: Table | None) -> Exhibit | None:
    return Exhibit(table) if table else None


def folded(table: Table | None) -> Exhibit | None:
    return Exhibit(table, folded=True) if table else None


def contents(a: Analysis) -> Contents:
    made, run = Contents(a), a.run
    figure, from_splits = made.figure, made.table_from_splits
    made.section(
        "Results",
        unfolded(seed_tables.overview(a)),
        folded(seed_tables.gains(a, a.l)),
        folded(seed_tables.gains(a, None)),
    )
    made.section(
        "At equal diversity",
        figure("frontier", frontier.curves),
        figure("frontier-gaps", frontier.gaps),
        folded(seed_tables.frontier(a)),
        folded(seed_tables.control_frontier(a)),
    )
    if run.config.tune:
        made.section(
            "Tuning",
            unfolded(detail_tables.tuned_k(a)),
            from_splits("validation", detail_tables.validation),
        )
    made.section(
        "Significance",
        figure("critical-difference", ranks.critical_difference),
        folded(seed_tables.friedman(a)),
        folded(seed_tables.nemenyi(a)),
        from_splits("paired_tests", detail_tables.paired)
        if a.others and per_user_metrics(run)
        else None,
    )
    if run.config.error_decomposition:
        made.section(
            "Errors",
            figure("error-decomposition", bars.errors, needs_splits=True),
            from_splits("error_decomposition", detail_tables.errors),
        )
    made.section(
        "All metrics",
        *(folded(metric_table(a, name, tested=True)) for name in run.metrics),
        folded(detail_tables.evaluated(a)),
    )
    gains = seed_tables.gains(a, a.l, run.main_metrics[:4])
    made.printed += filter(None, [summary_table(a), gains, detail_tables.tuned_k(a)])
    return made
