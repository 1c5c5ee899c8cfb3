"""The phrases that the answer, the tables, the figures and the page share."""

from collections.abc import Iterable, Sequence

from kpn_cli.metrics.registry import METRICS

SYNTHETIC = "Synthetic ratings say nothing about real data."
OPTIMISTIC = "Chosen on test data, so scores and significance are optimistic."
THE_TEST = "p < 0.05 in a two-sided t test, paired over users, with Holm's correction for all pairs"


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


def capitalized(text: str) -> str:
    """For the start of a line. A name such as nDCG stays."""
    return text[0].upper() + text[1:] if text.split()[0].islower() else text


def definitions(metrics: Iterable[str]) -> str:
    found = (METRICS[name] for name in metrics)
    return " ".join(f"{capitalized(m.title)} is {m.definition}." for m in found if m.definition)


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
