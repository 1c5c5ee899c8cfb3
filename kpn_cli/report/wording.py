"""The phrases that the summary, the tables, the figures and the page share."""

from collections.abc import Iterable, Sequence

from kpn_cli.metrics.registry import METRICS

SYNTHETIC = "Synthetic ratings say nothing about real data."
STAR = "* Unlikely to be chance (paired test over users)."
THE_TEST = (
    "Every star in this report means p < 0.05 in a two-sided t test of accuracy, paired over "
    "users, with Holm's correction for all of these pairs. Each user counts once, with the mean "
    "over seeds. Diversity belongs to all lists together, so it has no such test."
)
ON_VALIDATION = (
    "Every setting was tried on a validation part, cut from the training ratings, and only the "
    "picks were tested. So these figures compare with each other, not with the test figures."
)
TERMS = {
    "evenness": "Evenness, 1 - Gini, is 1 if all items are listed equally often.",
    "coverage": "Coverage is the share of items ever listed.",
    "aggregate_diversity": "Diversity is the share of items ever listed.",
    "novelty": "Novelty is higher where listed items have fewer raters.",
    "mobility": "Mobility is how far the most listed items differ from the most rated.",
    "overlap": "Overlap is the share of the baseline's listed items that a method lists too.",
    "list_fill": "List fill is the share of places that hold an item.",
}
_SHORT_TITLES = {"aggregate_diversity": "diversity", "gini": "Gini"}


def listed(names: Iterable[object]) -> str:
    """a, b and c; or the first ten, and how many more"""
    *others, last = map(str, names)
    if len(others) > 12:
        others, last = others[:10], f"{len(others) - 9:,} more"
    return f"{', '.join(others)} and {last}" if others else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(numbers: Sequence[int]) -> str:
    """12, or 12 to 15"""
    return " to ".join(f"{number:,}" for number in sorted({min(numbers), max(numbers)}))


def heading(metric: str) -> str:
    """A metric's title at the start of a line."""
    title = METRICS[metric].title
    return title[0].upper() + title[1:] if title.split()[0].islower() else title


def short_title(metric: str) -> str:
    return _SHORT_TITLES.get(metric, METRICS[metric].title)


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
