"""The phrases that the summary, the tables, the figures and the page share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kpn_cli.metrics.registry import METRICS

_SHORT_TITLES = {"aggregate_diversity": "diversity", "gini": "Gini"}


class Finding(NamedTuple):
    """A verdict or a topic in a few words, then its figures, and then the small print."""

    lead: str
    text: str
    detail: str = ""


def listed(names: Iterable[object]) -> str:
    """a, b and c"""
    *others, last = map(str, names)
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


def with_interval(mean: float, low: float, high: float, form: str, unit: str = "") -> str:
    interval = f" ({low:{form}} to {high:{form}})" if low == low else ""
    return f"{mean:{form}}{unit}{interval}"


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
