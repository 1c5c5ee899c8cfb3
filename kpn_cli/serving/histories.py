"""Visitors' ratings, read and prepared as the model's own were."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kpn_cli.config.datasets import DatasetSpec, Preparation, ReadOptions
from kpn_cli.data.preparation import prepared
from kpn_cli.data.rating_files import Reading, ratings_of_source, read_ratings
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading.archives import check_file
from kpn_cli.errors import KpnError
from kpn_cli.files import expanded
from kpn_cli.serving.recommender import Recommender


def _steps(model: Recommender) -> Preparation:
    return Preparation(
        **{key: model.dataset[key] for key in Preparation.model_fields if key in model.dataset}
    )


def read_histories(model: Recommender, source: Any) -> tuple[Ratings, frozenset[str]]:
    """From a file or a DataFrame, with the roles whose ids were integers.

    It has the form of the model's data, or else is a table that needs no reading keys.
    """

    def read(options: ReadOptions) -> Reading:
        if isinstance(source, str | Path):
            check_file(expanded(source))
            return read_ratings(expanded(source), options, alone=False)
        from kpn_cli.data.reading.typed import open_frame

        return ratings_of_source(open_frame(source, "The histories"), options, alone=False)

    spec = DatasetSpec.checked(model.dataset | {"path": "histories"})
    try:
        reading, has_ratings = read(spec), spec.makes_ratings
    except KpnError:
        ignored = {"rating": None} if spec.columns.rating is None else {}
        reading, has_ratings = (
            read(ReadOptions.model_validate({"columns": ignored})),
            spec.repeats == "count",
        )
    rows = reading.ratings
    if has_ratings or reading.how.get("rating column", "none") != "none":
        return _prepared(rows, _steps(model)), reading.integer_ids
    rows = rows.merged()
    return replace(rows, values=np.full(len(rows), model.basket_rating)), reading.integer_ids


def prepared_basket(model: Recommender, items: list[str], values: list[float]) -> dict[str, float]:
    """Under `repeats: count`, the values are the counts."""
    if not model.dataset.keys() & {"min_rating", "transform"} or not items:
        return dict(zip(items, values, strict=True))
    numbers = np.arange(len(items), dtype=np.int32)
    rows = Ratings([""], items, np.zeros_like(numbers), numbers, np.array(values))
    kept = _prepared(rows, _steps(model).model_copy(update={"repeats": "last"}), may_be_empty=True)
    return dict(zip(kept.item_ids, kept.values.tolist(), strict=True))


def _prepared(rows: Ratings, steps: Preparation, may_be_empty: bool = False) -> Ratings:
    with np.errstate(invalid="ignore", divide="ignore"):
        kept = prepared(rows, steps, for_training=False)
    if not np.isfinite(kept.values).all():
        raise KpnError("the model takes the logarithms of ratings, so they must be 0 or more.")
    if not len(kept) and not may_be_empty:
        raise KpnError(
            f"no rating of the histories reaches the model's `min_rating: {steps.min_rating:g}`."
        )
    return kept
