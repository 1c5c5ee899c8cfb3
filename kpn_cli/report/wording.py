"""The phrases that the summary, the tables, the figures and the page share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kpn_cli.config.methods import Method
from kpn_cli.metrics.registry import METRICS
from kpn_cli.report.run import DatasetResults, Run

_SCOPES = {
    "fixed": "fixed = k neighbours chosen once per user or item",
    "per_prediction": "per prediction = k chosen among each item's raters",
    "draw": "draw = an item's first k raters in one larger draw",
}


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


def dataset_label(dataset: DatasetResults) -> str:
    return f"{dataset.name} (synthetic data)" if dataset.info["synthetic"] else dataset.name


def scope_label(method: Method) -> str:
    return f"draw {method.draw}" if method.draw else method.scope.replace("_", " ")


def with_scope(run: Run, method: int, name: str) -> str:
    """The name, with the method's scope whenever the run's scopes differ."""
    scope = scope_label(run.methods[method])
    return f"{name} ({scope})" if scope and run.scopes_differ else name


def with_interval(mean: float, low: float, high: float, form: str, unit: str = "") -> str:
    interval = f" ({low:{form}} to {high:{form}})" if low == low else ""
    return f"{mean:{form}}{unit}{interval}"


def scope_note(run: Run) -> str:
    """Empty unless the run's methods have different scopes."""
    if not run.scopes_differ:
        return ""
    used = [text for scope, text in _SCOPES.items() if any(m.scope == scope for m in run.methods)]
    return f"Scopes differ, and that alone changes the lists: {'; '.join(used)}."


def over_seeds(run: Run, dataset: DatasetResults) -> str:
    return counted(len(dataset.seeds), "fold" if has_folds(run) else "seed")


def has_folds(run: Run) -> bool:
    return run.config.split.kind == "kfold"


def averaging(run: Run, dataset: DatasetResults) -> str:
    """What a table's cell is the mean of."""
    seeds, ks = over_seeds(run, dataset), dataset.ks
    if run.config.tune:
        return f"Mean over {seeds}, each method at its tuned k."
    if not dataset.present.all():
        return f"Mean over each method's own k and {seeds}."
    if len(ks) == 1:
        return f"Mean over {seeds}, at k = {ks[0]}."
    return f"Mean over {len(ks)} values of k ({ks[0]} to {ks[-1]}) and {seeds}."


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
