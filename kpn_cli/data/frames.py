"""A dataset from DataFrames or sparse matrices, through the same checks as a file."""

from collections.abc import Container, Mapping
from typing import Any

from kpn_cli.config.datasets import DATAFRAME, DatasetSpec
from kpn_cli.data.advice import read_or_refuse
from kpn_cli.data.dropped_users import without_users
from kpn_cli.data.load import dataset_of
from kpn_cli.data.rating_files import Reading, ratings_of_source, refuse_unused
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
    if isinstance(options, DatasetSpec):
        options = options.model_dump(exclude_unset=True)
    keys = dict(options or {})
    refuse_files([key for key, value in keys.items() if value is not None])
    # A frame stands in for a file, so that no name makes it a known dataset.
    spec = DatasetSpec.checked({"name": "ratings"} | keys | {"path": DATAFRAME})
    sources = [open_frame(frame, "The DataFrame")]
    sources += [] if test is None else [open_frame(test, "The test DataFrame")]

    def read(spec: DatasetSpec) -> list[Reading]:
        with releasing_memory():
            parts = [ratings_of_source(source, spec, alone=test is None) for source in sources]
        refuse_unused([part.unused for part in parts])
        return without_users(parts, spec.drop_users)

    return dataset_of(spec, *read_or_refuse(spec, read))
