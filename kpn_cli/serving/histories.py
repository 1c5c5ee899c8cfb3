"""Visitors' ratings, read and prepared as the model's own were.

A rating that `min_rating` drops becomes NaN: it is not scored from, and its item is not listed.
"""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.datasets import DatasetSpec, ReadOptions
from kpn_cli.data.preparation import combined, transformed
from kpn_cli.data.rating_files import Reading, ratings_of_source, read_ratings
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading.archives import check_file
from kpn_cli.data.reading.table import UnsettledError
from kpn_cli.errors import KpnError
from kpn_cli.files import expanded
from kpn_cli.serving.recommender import Recommender


def read_histories(model: Recommender, source: Any) -> tuple[Ratings, frozenset[str]]:
    """From a file or a DataFrame, with the roles whose ids were integers."""
    spec = DatasetSpec.checked(model.dataset | {"path": "histories"})
    reading = _in_either_form(source, spec)
    has_values = any(
        reading.how.get(f"{role} column", "none") != "none" for role in ("rating", "event")
    )
    rows = combined(reading.ratings, spec.repeats)
    if has_values or spec.repeats == "count":
        values = _prepared(model, rows.values)
    else:
        values = np.full(len(rows), model.basket_rating)
    return replace(rows, values=values), reading.integer_ids


def _in_either_form(source: Any, spec: DatasetSpec) -> Reading:
    """In the form of the model's data, or as a plain table: one that needs no reading keys."""

    def read(options: ReadOptions) -> Reading:
        if isinstance(source, str | Path):
            check_file(expanded(source))
            return read_ratings(expanded(source), options, alone=False)
        from kpn_cli.data.reading.typed import open_frame

        return ratings_of_source(open_frame(source, "The histories"), options, alone=False)

    def plain() -> Reading | None:
        with contextlib.suppress(KpnError):
            reading = read(ReadOptions())
            # A column that it passes over may be the quantities, with a fault in them.
            if "ignored" not in reading.how:
                return reading
        return None

    # Any table passes for an adjacency list, with its header as a user.
    if spec.layout == "adjacency" and (found := plain()) and found.how.get("header") != "none":
        return _without_unread_ratings(found, spec)
    try:
        return read(spec)
    except KpnError as error:
        # One day's dates may be ambiguous where the log's were not. Only `last` needs them.
        if spec.repeats != "last":
            columns = spec.columns.model_copy(update={"time": None})
            with contextlib.suppress(KpnError):
                return read(spec.model_copy(update={"columns": columns, "time_format": None}))
        if found := plain():
            return _without_unread_ratings(found, spec)
        # Its advice is --read, which describes no histories.
        problem = error.problem if isinstance(error, UnsettledError) else error
        raise KpnError(
            f"{problem} Histories are read by the keys of the model's dataset, or else have no "
            "columns but user, item, rating and time."
        ) from None


def _without_unread_ratings(reading: Reading, spec: DatasetSpec) -> Reading:
    if spec.columns.rating is not None and spec.layout == "rows":
        return reading
    rows = replace(reading.ratings, values=np.ones(len(reading.ratings)))
    return reading._replace(ratings=rows, how=reading.how | {"rating column": "none"})


def prepared_basket(model: Recommender, items: list[str], values: list[float]) -> dict[str, float]:
    """Under `repeats: count`, the values are the counts."""
    return dict(zip(items, _prepared(model, np.array(values)).tolist(), strict=True))


def _prepared(model: Recommender, values: NDArray[np.float64]) -> NDArray[np.float64]:
    transform = model.dataset.get("transform", "none")
    kept = values >= model.dataset.get("min_rating", -np.inf)
    if transform == "log" and (values[kept] < 0).any():
        raise KpnError("the model takes the logarithms of ratings, so they must be 0 or more.")
    return np.where(kept, transformed(values * kept, transform), np.nan)
