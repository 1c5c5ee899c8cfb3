"""What a report holds for one dataset, in the order of its page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from kpn_cli.files import file_name
from kpn_cli.paper.appendix import appendix_tables
from kpn_cli.report import detail_tables, seed_tables
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.figures import bars, canvas, frontier, grids, published, ranks, sampling
from kpn_cli.report.paired import per_user_metrics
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


@dataclass
class Contents:
    """`left_alone` are the paths, without suffixes, that cannot be made without splits/."""

    analysis: Analysis
    sections: dict[str, list[Exhibit]] = field(default_factory=dict)
    left_alone: list[str] = field(default_factory=list)

    def section(self, title: str, *exhibits: Exhibit | None) -> None:
        if found := [exhibit for exhibit in exhibits if exhibit]:
            self.sections[title] = found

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
            return _folded(make(self.analysis))
        self.left_alone.append(f"{self.analysis.dataset.tables}/{name}")
        return None


def _open(table: Table | None) -> Exhibit | None:
    return Exhibit(table) if table else None


def _folded(table: Table | None) -> Exhibit | None:
    return Exhibit(table, folded=True) if table else None


def contents(a: Analysis) -> Contents:
    made, run, several = Contents(a), a.run, len(a.methods) > 1
    figure, from_splits = made.figure, made.table_from_splits
    made.section(
        "Results",
        _open(seed_tables.overview(a)),
        _folded(seed_tables.gains(a, a.l)),
        _folded(seed_tables.gains(a, None)),
    )
    made.section(
        "At equal diversity",
        figure("frontier", frontier.curves),
        figure("frontier-gaps", frontier.gaps),
        _folded(seed_tables.frontier(a)),
        _folded(seed_tables.control_frontier(a)),
    )
    if run.config.tune:
        made.section(
            "Tuning",
            _open(detail_tables.tuned_k(a)),
            from_splits("validation", detail_tables.validation),
        )
    made.section(
        "Significance",
        figure("critical-difference", ranks.critical_difference),
        _folded(seed_tables.friedman(a)),
        _folded(seed_tables.nemenyi(a)),
        from_splits("paired_tests", detail_tables.paired)
        if several and per_user_metrics(run)
        else None,
    )
    made.section("Accuracy", figure("8-f1", bars.f1), figure("7-f1-hinton", grids.f1_hinton))
    if run.config.error_decomposition:
        made.section(
            "Errors",
            figure("error-decomposition", bars.errors, needs_splits=True),
            from_splits("error_decomposition", detail_tables.errors),
        )
    made.section(
        "Diversity",
        figure("5-diversity-hinton", grids.diversity_hinton),
        figure("6-mobility", bars.mobility, needs_splits=True),
    )
    if several:
        made.section(
            "Agreement",
            figure("3-overlap", bars.overlap),
            figure("4-rank-correlation", grids.rank_correlation, needs_splits=True),
            from_splits("rank_correlation", detail_tables.rank_correlation),
        )
    made.section(
        "Neighbourhoods",
        figure("1-sampling-probabilities", sampling.probabilities, needs_splits=True),
        figure("2-neighborhoods", sampling.neighborhoods, needs_splits=True),
    )
    made.section(
        "Against the paper",
        figure("published", published.against_published),
        _open(detail_tables.published_differences(a)),
        _folded(detail_tables.published_cells(a)),
        *map(_folded, appendix_tables(run, a.dataset, a.differing)),
    )
    made.section(
        "All metrics",
        *(_folded(metric_table(run, a.dataset, name, a.differing)) for name in run.metrics),
        _folded(detail_tables.evaluated(a)),
    )
    return made
