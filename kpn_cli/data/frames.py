"""A dataset from pandas DataFrames, through the same checks as a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.load import dataset_of
from kpn_cli.data.rating_files import Reading, ratings_of_source
from kpn_cli.data.ratings import Dataset
from kpn_cli.data.reading.opening import releasing_memory
from kpn_cli.data.reading.typed import open_frame

if TYPE_CHECKING:
    import pandas as pd


def dataset_from_frame(
    frame: "pd.DataFrame",
    options: DatasetSpec | Mapping[str, Any] | None = None,
    test: "pd.DataFrame | None" = None,
) -> Dataset:
    """`options` holds a dataset's keys, such as `name`, `columns` and `min_user_ratings`.

    With `test`, `frame` is the training part of a given split.
    """
    keys = dict(options or {})
    # A frame stands in for a file, so that no name makes it a known dataset.
    place = {"path": Path("DataFrame"), "train": None, "test": None}
    spec = DatasetSpec.checked({"name": "ratings"} | keys | place)

    def read(part: "pd.DataFrame", label: str) -> Reading:
        with releasing_memory():
            return ratings_of_source(open_frame(part, label), spec)

    main = read(frame, "The DataFrame")
    return dataset_of(spec, main, None if test is None else read(test, "The test DataFrame"))
