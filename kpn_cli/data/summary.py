"""A dataset in a few lines, for a person who wants to see that it was read as meant."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli.data.parsing.times import gives_only_an_order, times_as_text
from kpn_cli.data.ratings import Ratings
from kpn_cli.errors import quoted


def summary(ratings: Ratings) -> dict[str, str]:
    users, items = len(ratings.user_ids), len(ratings.item_ids)
    return {
        "ratings": f"{len(ratings):,}",
        "users": f"{users:,}, such as {_examples(ratings.user_ids)}",
        "items": f"{items:,}, such as {_examples(ratings.item_ids)}",
        "density": f"{100 * len(ratings) / (users * items):.3g}%",
        "ratings per user": _spread(np.bincount(ratings.users)),
        "ratings per item": _spread(np.bincount(ratings.items)),
        "rating scale": _scale(ratings.values),
        "times": "none" if ratings.times is None else _span(ratings.times),
    }


def _examples(ids: list[str]) -> str:
    return ", ".join(
        quoted(text, 30) for text in dict.fromkeys([ids[0], ids[len(ids) // 2], ids[-1]])
    )


def _spread(counts: NDArray[np.intp]) -> str:
    return f"{counts.min():,} to {counts.max():,}, median {np.median(counts):,.10g}"


def _scale(values: NDArray[np.float64]) -> str:
    levels = np.unique(values)
    if len(levels) == 1:
        return f"all {levels[0]:g}"
    span = f"{levels[0]:g} to {levels[-1]:g}"
    return f"{span}, {len(levels):,} distinct values, mean {values.mean():.3g}"


def _span(times: NDArray[np.datetime64]) -> str:
    ends = np.array([times.min(), times.max()])
    if gives_only_an_order(ends):
        return " to ".join(f"{float(end):g}" for end in times_as_text(ends).to_pylist())
    return " to ".join(map(str, ends.astype("M8[D]")))
