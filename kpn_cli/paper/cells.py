"""The layout of the paper's Appendix A-E: Tables 2 to 19, by metric and then by dataset."""

from collections.abc import Container

DATASETS = ("ML", "MT", "AMZ")
METRICS = (
    "overlap",
    "aggregate_diversity",
    "gini",
    "mobility_balanced",
    "f1_pooled",
    "ndcg_pooled",
)
ROWS = ("k-NN", "E", "U", "N1", "N2", "Exp1", "Exp2", "W1", "W2", "FN1", "FN2", "k-FN1", "k-FN2")
LENGTHS = (3, 5, 10, 30, 50, 100)
DECIMALS = ".6f"


def table_number(metric: str, source: str) -> int:
    return 2 + METRICS.index(metric) * len(DATASETS) + DATASETS.index(source)


def table_numbers(source: str | None, metrics: Container[str]) -> dict[str, int]:
    """By metric. A user's file has none, whatever its name: it has no `source`."""
    if source not in DATASETS:
        return {}
    return {metric: table_number(metric, source) for metric in METRICS if metric in metrics}
