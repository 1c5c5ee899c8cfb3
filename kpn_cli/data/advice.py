"""What a raw log needs before it serves as ratings, as the keys of a dataset."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kpn_cli.config.datasets import DatasetSpec, Items
from kpn_cli.data.events import MOST_LISTED, UnweightedError
from kpn_cli.data.item_names import names_for, read_names
from kpn_cli.data.load import read_main_part
from kpn_cli.data.paths import files_of
from kpn_cli.data.preparation import combined, has_long_tail
from kpn_cli.data.rating_files import Reading
from kpn_cli.data.reading.names import plain
from kpn_cli.data.reading.opening import IncompleteError
from kpn_cli.data.reading.table import UnsettledError
from kpn_cli.errors import KpnError, quoted

# The first pattern that fits an event gives its weight. Any other event gets 1.
_WEIGHTS = {
    "remove|cancel|return|refund|dislike|unlike|skip": 0,
    "purchase|buy|bought|order|transaction|checkout": 5,
    "cart|basket|wish|like|fav|save": 3,
}
_MANY_REPEATS = 0.05


class Advice(NamedTuple):
    """`spec` has the suggested keys too. `refusal` is why the data cannot be read without them."""

    spec: DatasetSpec
    reading: Reading
    findings: list[str]
    refusal: str | None = None


def advised(spec: DatasetSpec, data_dir: Path) -> tuple[Advice, Reading | None]:
    """The advice, and the data as `spec` alone reads it. It changes no key that `spec` sets."""
    # A pipe can be read only once.
    if spec.is_known or not all(file.is_file() for file in files_of(spec.path)):
        reading = read_main_part(spec, data_dir)
        return Advice(spec, reading, []), reading
    first = _readable(spec, data_dir)
    advice = _with_spare_columns(first, data_dir)
    return _with_file_of_names(_with_steps(advice)), None if first.refusal else first.reading


def _adding(spec: DatasetSpec, **keys: Any) -> DatasetSpec:
    return DatasetSpec.checked(keys | spec.model_dump(exclude_unset=True))


def _readable(spec: DatasetSpec, data_dir: Path) -> Advice:
    try:
        return Advice(spec, read_main_part(spec, data_dir), [])
    except UnsettledError as error:
        if isinstance(error, IncompleteError) and error.guests:
            keys = {"incomplete": "drop"}
            finding = f"{error.guests:,} rows have no user, as a guest's do. They teach no taste."
        elif "layout" in error.keys:
            keys, finding = error.keys, "Each line looks like a user, and then all their items."
        else:
            raise
        if not keys.keys().isdisjoint(spec.model_fields_set):
            raise
        spec = _adding(spec, **keys)
        return Advice(spec, read_main_part(spec, data_dir), [finding], error.problem)


def _with_spare_columns(advice: Advice, data_dir: Path) -> Advice:
    """A column is suggested only if the data can be read with it, and loses no row by that."""
    spare, given = advice.reading.spare, advice.spec.columns.given()

    def tried(finding: str, spec: DatasetSpec) -> Advice:
        reading = read_main_part(spec, data_dir)
        if len(reading.ratings) < len(advice.reading.ratings):
            return advice
        return Advice(spec, reading, [*advice.findings, finding], advice.refusal)

    may_rate = "rating" not in given and not advice.spec.makes_ratings
    may_rate &= advice.reading.how["rating column"] == "none"
    if may_rate and (column := spare.get("event")):
        with suppress(KpnError):
            if weights := _guessed_weights(advice.spec, column, data_dir):
                advice = tried(
                    f"{quoted(column)} holds events. The weights below are a guess: adjust them.",
                    _adding(advice.spec, events={"column": column, "weights": weights}),
                )
    if may_rate and not advice.spec.events and (column := spare.get("count")):
        keys = advice.spec.model_dump(exclude_unset=True) | {"columns": given | {"rating": column}}
        with suppress(KpnError):
            finding = f"{quoted(column)} holds counts, which can be the ratings."
            advice = tried(finding, DatasetSpec.checked(keys))
    if column := spare.get("name"):
        with suppress(KpnError):
            finding = f"{quoted(column)} holds the items' names."
            named = tried(finding, _adding(advice.spec, items={"name": column}))
            # A reviewer's name or a review's title differs from row to row of one item.
            if 0 < len(named.reading.names) < 1.5 * len(named.reading.ratings.item_ids):
                advice = named
    return advice


def _guessed_weights(spec: DatasetSpec, column: str, data_dir: Path) -> dict[str, int]:
    """The refusal of events without a weight lists those of one file at a time."""
    weights: dict[str, int] = {}
    while len(weights) <= MOST_LISTED:
        try:
            events = {"column": column, "weights": weights or {"(none)": 0}}
            read_main_part(_adding(spec, events=events), data_dir)
            return weights
        except UnweightedError as error:
            for event in error.events[: MOST_LISTED + 1]:
                fitting = (w for words, w in _WEIGHTS.items() if re.search(words, plain(event)))
                weights[event] = next(fitting, 1)
    return {}


def _with_steps(advice: Advice) -> Advice:
    spec, reading, findings = advice.spec, advice.reading, list(advice.findings)
    rows, column = reading.ratings, reading.how["rating column"]

    def suggest(finding: str, **keys: Any) -> DatasetSpec:
        if not keys.keys().isdisjoint(spec.model_fields_set):
            return spec
        findings.append(finding)
        return _adding(spec, **keys)

    # Stars given twice do not add up, and a negative one is a dislike.
    are_amounts = bool(spec.events) or reading.holds_counts or has_long_tail(rows.values)
    repeats = len(rows) - rows.counts()["ratings"]
    share = f"{repeats:,} rows ({repeats / len(rows):.0%}) repeat a user and item"
    if are_amounts and repeats:
        spec = suggest(f"{share}. Their sum says more than the last.", repeats="sum")
    elif column == "none" and repeats > _MANY_REPEATS * len(rows):
        spec = suggest(f"{share}. Their number says how much it is liked.", repeats="count")
    values, negative = combined(rows, spec.repeats).values, np.count_nonzero(rows.values < 0)
    if are_amounts and negative and values.max() > 0:
        spec = suggest(
            f"{negative:,} rows are negative, as returns are. What was not kept is no rating.",
            min_rating=min(1, float(values[values > 0].min())),
        )
    takes_logs = not negative or (spec.min_rating is not None and spec.min_rating >= 0)
    if reading.holds_quantities and values.max() > 1:
        spec = suggest(
            f"Quantities go up to {values.max():,.10g}. That an item was bought says more about "
            "taste than how many.",
            transform="binary",
        )
    elif takes_logs and has_long_tail(values):
        spec = suggest(
            f"The ratings have a long tail: median {np.median(values):,.10g}, largest "
            f"{values.max():,.10g}. As they are, a few would decide the lists.",
            transform="log",
        )
    return advice._replace(spec=spec, findings=findings)


def _with_file_of_names(advice: Advice) -> Advice:
    """Beside ratings with a column `movieId`, a file such as movies.csv may have the names."""
    spec, reading = advice.spec, advice.reading
    thing = plain(reading.how["item column"]).removesuffix("id")
    for path in [] if spec.items else sorted(files_of(spec.path)[0].parent.glob(f"{thing}s.*")):
        with suppress(KpnError):
            item_ids = reading.ratings.item_ids
            if 2 * len(names_for(item_ids, read_names(Items(path=path))[0])[0]) > len(item_ids):
                findings = [*advice.findings, f"{path.name} has the items' names."]
                return advice._replace(spec=_adding(spec, items={"path": path}), findings=findings)
    return advice
