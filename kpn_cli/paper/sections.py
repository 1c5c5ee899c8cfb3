"""What the paper adds to a report, and where."""

from functools import partial

from kpn_cli.paper import cells, claims, equal_diversity, remarks, tables
from kpn_cli.paper.appendix import appendix_tables
from kpn_cli.paper.figures import bars, frontier, grids, sampling
from kpn_cli.paper.figures.published import against_published
from kpn_cli.report import published
from kpn_cli.report.contents import Contents, Exhibit, folded, paragraph, unfolded


def add_paper(made: Contents) -> None:
    a, first = made.analysis, next(iter(made.sections))
    pairs, verdicts = published.pairs(a.run, a.dataset), claims.on_claims(a)
    place = first if verdicts else "All metrics"
    made.section(
        "Against the paper",
        paragraph(remarks.not_compared(a)),
        unfolded(tables.published_differences(a, pairs)),
        made.figure("published", partial(against_published, found=pairs)),
        folded(tables.published_cells(a, pairs)),
        *map(folded, appendix_tables(a)),
        before=place,
    )
    _add_figures(made, place)
    made.section(
        "k-PN at equal diversity",
        paragraph(equal_diversity.finding(a)),
        made.figure("frontier", frontier.curves),
        made.figure("frontier-gaps", frontier.gaps),
        folded(equal_diversity.frontier(a)),
        folded(equal_diversity.control_frontier(a)),
        before=place,
    )
    if a.run.config.error_decomposition:
        made.section(
            "Errors",
            paragraph(remarks.shared_error(a)),
            made.figure("error-decomposition", bars.errors, needs_splits=True),
            folded(made.from_splits("error_decomposition", tables.errors)),
            before=place,
        )
    if verdicts:
        usual, figure = made.answer, made.answer_figure
        made.answer, made.answer_figure = verdicts, None
        picks = Exhibit(usual.table, commands=usual.commands)
        made.section(
            "What to use", paragraph(usual.headline, *usual.notes), figure, picks, before=first
        )


def _add_figures(made: Contents, before: str) -> None:
    a, figure = made.analysis, made.figure
    # The paper's pooled F1 on its datasets, and the usual one elsewhere.
    pooled = cells.table_numbers(a.dataset.info["source"], a.run.metrics)
    f1 = a.run.first_metric(("f1_pooled", "f1") if pooled else ("f1", "f1_pooled"))
    exhibits = [
        figure("1-sampling-probabilities", sampling.probabilities, needs_splits=True),
        figure("2-neighborhoods", sampling.neighborhoods, needs_splits=True),
    ]
    if a.others:
        exhibits += [
            figure("3-overlap", bars.overlap),
            figure("4-rank-correlation", grids.rank_correlation, needs_splits=True),
            folded(made.from_splits("rank_correlation", tables.rank_correlation)),
        ]
    exhibits += [
        figure("5-diversity-hinton", grids.diversity_hinton),
        figure("6-mobility", bars.mobility, needs_splits=True),
        figure("7-f1-hinton", partial(grids.f1_hinton, metric=f1)) if f1 else None,
        figure("8-f1", partial(bars.f1, metric=f1)) if f1 else None,
    ]
    made.section("The paper's figures", *exhibits, before=before)
