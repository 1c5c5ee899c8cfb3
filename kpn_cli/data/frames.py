"""A dataset from DataFrames or sparse matrices, through the same checks as a file."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.load import dataset_of
from kpn_cli.data.rating_files import ratings_of_source, refuse_unused
from kpn_cli.data.ratings import Dataset
from kpn_cli.data.reading.opening import releasing_memory
from kpn_cli.data.reading.typed import open_frame
from kpn_cli.errors import KpnError


def refuse_files(keys: Container[str]) -> None:
    for key in ("path", "train", "test"):
        if key in keys:
            raise KpnError(f"`{key}` names a file, but the ratings are a DataFrame. Remove it.")


def dataset_from_frame(
    frame: Any,
    options: DatasetSpec | Mapping[str, Any] | None = None,
    test: Any = None,
) -> Dataset:
    """`options` holds a dataset's keys, such as `name`, `columns` and `min_user_ratings`.

    With `test`, `frame` is the training part of a given split.
    """
    keys = dict(options or {})
    refuse_files([key for key, value in keys.items() if value is not None])
    # A frame stands in for a file, so that no name makes it a known dataset.
    spec = DatasetSpec.checked({"name": "ratings"} | keys | {"path": Path("DataFrame")})
    with releasing_memory():
        main = ratings_of_source(open_frame(frame, "The DataFrame"), spec, alone=test is None)
        if test is None:
            return dataset_of(spec, main)
        given = ratings_of_source(open_frame(test, "The test DataFrame"), spec, alone=False)
        refuse_unused([main.unused, given.unused])
        return dataset_of(spec, main, given)
