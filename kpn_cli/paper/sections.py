"""What the paper adds to a report, and where."""

from collections.abc import Callable
from functools import partial

from kpn_cli.paper import cells, claims, equal_diversity, from_splits, published, ranks
from kpn_cli.paper.analysis import Analysis
from kpn_cli.paper.appendix import appendix_tables
from kpn_cli.paper.figures import bars, frontier, grids, sampling
from kpn_cli.paper.figures.published import against_published
from kpn_cli.paper.figures.ranks import critical_difference
from kpn_cli.report.contents import Contents, Exhibit, folded, paragraph, unfolded
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.frontier import against_baseline


def add_paper(made: Contents) -> None:
    """Its sections come last, unless the run is the paper's grid.

    A run that trades accuracy for evenness on validation is there to choose a model. Of the
    paper, it gets only the appendix tables, and the errors if it asked for them.
    """
    a = Analysis(made.run, made.dataset)
    verdicts, pairs = claims.on_claims(a), published.pairs(a)
    first = next(iter(made.sections), None) if verdicts else None
    _add_cells(made, a, pairs, first)
    if not (a.dataset.on_validation and len(a.dataset.overall) > 1):
        _add_figures(made, a, pairs, first)
        _add_frontier(made, a, first)
        tests = ranks.tests_of(a)
        made.section(
            "Gains and ranks",
            made.figure("critical-difference", lambda: critical_difference(a, tests)),
            *(folded(claims.gains(a, l)) for l in (a.l, None)),
            folded(ranks.friedman_table(a, tests)),
            folded(ranks.nemenyi_table(a, tests)),
            before=first,
        )
    errors = from_splits.error_decomposition(a)
    made.section(
        "Errors",
        made.figure("error-decomposition", lambda: bars.errors(a, errors)),
        paragraph(from_splits.shared_error(a, errors)),
        folded(from_splits.errors_table(a, errors)),
        before=first,
    )
    made.caveat = a.scope_note
    made.answer = usual = claims.with_scopes(a, made.answer)
    if verdicts:
        made.section(
            "The best settings",
            made.answer_figure,
            paragraph(usual.headline, usual.notes),
            unfolded(usual.table),
            Exhibit(offers=usual.offers, terms=made.answer_terms),
            before=first,
        )
        made.answer, made.answer_figure, made.answer_terms = verdicts, None, {}


def _add_cells(
    made: Contents, a: Analysis, pairs: list[published.Pair], before: str | None
) -> None:
    appendix = list(appendix_tables(a))
    beside = [published.side_by_side(a, table) for table in published.by_table(pairs)]
    made.unshown += appendix if beside else []
    made.section(
        "Against the paper",
        made.figure("published", lambda: against_published(a, pairs)),
        paragraph(published.not_compared(a)),
        unfolded(published.differences(a, pairs)),
        *map(folded, beside or appendix),
        before=before,
    )


def _add_figures(
    made: Contents, a: Analysis, pairs: list[published.Pair], before: str | None
) -> None:
    # The paper's pooled F1 on its datasets, and the usual one elsewhere.
    pooled = a.dataset.record.info["source"] in cells.DATASETS
    f1 = [m for m in (("f1_pooled", "f1") if pooled else ("f1", "f1_pooled")) if m in a.run.metrics]
    figures: dict[str, Callable[[Analysis], Chart | None]] = {
        "1-sampling-probabilities": sampling.probabilities,
        "2-neighborhoods": sampling.neighborhoods,
        "3-overlap": partial(bars.overlap, pairs=pairs),
        "4-rank-correlation": grids.rank_correlation,
        "5-diversity-hinton": grids.diversity_hinton,
        "6-mobility": bars.mobility,
    }
    for metric in f1[:1]:
        figures["7-f1-hinton"] = partial(grids.f1_hinton, metric=metric)
        figures["8-f1"] = partial(bars.f1, metric=metric, pairs=pairs)
    made.section(
        "The paper's figures",
        paragraph(a.scope_note),
        *(made.figure(name, partial(draw, a)) for name, draw in figures.items()),
        folded(from_splits.rank_correlation_table(a)),
        before=before,
    )


def _add_frontier(made: Contents, a: Analysis, before: str | None) -> None:
    points, controls = against_baseline(a.run, a.dataset), equal_diversity.against_controls(a)
    titles = f"Gaps to the frontier of {a.baseline.name}", "k-PN against k-NN with the same model"
    made.section(
        "k-PN at equal diversity",
        paragraph(equal_diversity.finding(a, points, controls)),
        made.figure("frontier", lambda: frontier.curves(a, points)),
        made.figure("frontier-gaps", lambda: frontier.gaps(a, points)),
        folded(equal_diversity.gap_table(a, points, "frontier", titles[0])),
        folded(equal_diversity.gap_table(a, controls, "frontier_controls", titles[1])),
        before=before,
    )
