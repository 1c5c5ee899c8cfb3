"""What a reader must know before trusting the figures."""

from kpn_cli.paper import cells
from kpn_cli.report import published, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.seed_tables import too_few_seeds


def coverage(a: Analysis) -> str:
    """How much of the data could be evaluated."""
    info, splits = a.dataset.info, a.dataset.splits
    ratings, users, dropped = (
        wording.span([split[key] for split in splits])
        for key in ("test_ratings", "test_users", "test_ratings_dropped")
    )
    text = (
        f"{info['ratings']:,} ratings of {info['items']:,} items by {info['users']:,} users. "
        f"Per split, {ratings} test ratings of {users} users could be evaluated, and {dropped} "
        "could not."
    )
    if any(irrelevant := [split.get("test_ratings_irrelevant", 0) for split in splits]):
        relevant = a.run.config.relevant
        text += f" Another {wording.span(irrelevant)} do not count under `relevant: {relevant}`."
    if a.run.config.evaluate_users == "all":
        return text
    counts = [count for split in splits for count in split["evaluated_users"].values()]
    varies = any(len(set(split["evaluated_users"].values())) > 1 for split in splits)
    return wording.sentences(
        f"{text} Only users with more than k candidates count: {wording.span(counts)} of them.",
        "So values at different k, as on a frontier, are of different users." if varies else "",
    )


def caveats(a: Analysis) -> list[str]:
    synthetic = "These ratings are synthetic. The results say nothing about real data."
    found = [
        synthetic if a.dataset.info["synthetic"] else "",
        wording.scope_note(a.run),
        _seeds(a),
        too_few_seeds(a),
        _not_compared(a),
    ]
    return list(filter(None, found))


def _seeds(a: Analysis) -> str:
    if wording.has_folds(a.run):
        return (
            "The folds of the k-fold split appear as seeds. Their training parts overlap, so "
            "intervals and p-values are optimistic."
        )
    if len(a.dataset.seeds) == 1:
        return "One seed gives no interval: any difference may be chance."
    if a.one_split:
        kind = "given" if a.dataset.info["test_sha256"] else "temporal"
        return (
            f"The split is {kind}, so seeds repeat the draws, not the split. Intervals over seeds "
            "leave out the luck of the split; the paired tests over users are the better guide."
        )
    return "The seeds re-split the same ratings, so intervals and p-values are optimistic."


def _not_compared(a: Analysis) -> str:
    if not cells.table_numbers(a.dataset.info["source"], a.run.metrics):
        return ""
    if keys := published.departures(a.run):
        return (
            "No cell is compared with the published ones: this run differs from the built-in "
            f"config `paper` in its {wording.listed(f'`{key}`' for key in keys)}."
        )
    rows = published.paper_rows(a.run)
    if others := [name for at, name in enumerate(a.dataset.methods) if at not in rows]:
        return (
            "Not compared with the published cells, as the built-in config `paper` has no such "
            f"method: {wording.listed(others)}."
        )
    return ""
