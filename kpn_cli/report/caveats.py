"""What a reader must know before trusting the figures."""

from kpn_cli.report import wording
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
    found = (synthetic if a.dataset.info["synthetic"] else "", a.scope_note, _seeds(a))
    return list(filter(None, [*found, too_few_seeds(a)]))


def _seeds(a: Analysis) -> str:
    if a.has_folds:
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
