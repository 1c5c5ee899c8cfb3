"""What the paper adds to a report, and where."""

from functools import partial

from kpn_cli.paper import cells, claims, tables
from kpn_cli.paper.appendix import appendix_tables
from kpn_cli.paper.figures import bars, grids, sampling
from kpn_cli.paper.figures.published import against_published
from kpn_cli.report import published
from kpn_cli.report.contents import Contents, folded, unfolded
from kpn_cli.report.wording import Finding


def add_paper(made: Contents) -> None:
    _add_figures(made)
    a = made.analysis
    pairs = published.pairs(a.run, a.dataset)
    differences = tables.published_differences(a, pairs)
    made.section(
        "Against the paper",
        made.figure("published", partial(against_published, found=pairs)),
        unfolded(differences),
        folded(tables.published_cells(a, pairs)),
        *map(folded, appendix_tables(a, tested=True)),
        before="All metrics",
    )
    texts = {"Shared error.": claims.shared_error(a), "Against the paper.": claims.closeness(pairs)}
    made.findings += [Finding(lead, text) for lead, text in texts.items() if text]
    made.caveats += filter(None, [claims.not_compared(a)])
    made.printed += filter(None, [differences])


def _add_figures(made: Contents) -> None:
    a, figure, section = made.analysis, made.figure, partial(made.section, before="All metrics")
    # The paper's pooled F1 on its datasets, and the usual one elsewhere.
    pooled = cells.table_numbers(a.dataset.info["source"], a.run.metrics)
    if f1 := a.run.first_metric(("f1_pooled", "f1") if pooled else ("f1", "f1_pooled")):
        section(
            "Accuracy",
            figure("8-f1", partial(bars.f1, metric=f1)),
            figure("7-f1-hinton", partial(grids.f1_hinton, metric=f1)),
            before="Errors" if "Errors" in made.sections else "All metrics",
        )
    section(
        "Diversity",
        figure("5-diversity-hinton", grids.diversity_hinton),
        figure("6-mobility", bars.mobility, needs_splits=True),
    )
    if a.others:
        section(
            "Agreement",
            figure("3-overlap", bars.overlap),
            figure("4-rank-correlation", grids.rank_correlation, needs_splits=True),
            made.table_from_splits("rank_correlation", tables.rank_correlation),
        )
    section(
        "Neighbourhoods",
        figure("1-sampling-probabilities", sampling.probabilities, needs_splits=True),
        figure("2-neighborhoods", sampling.neighborhoods, needs_splits=True),
    )
