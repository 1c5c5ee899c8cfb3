"""Typed columns give what their text gives."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from kpn_cli.data.load import dataset_from_frame
from kpn_cli.data.ratings import Rows
from kpn_cli.errors import KpnError


def outcome(columns, keys):
    try:
        dataset = dataset_from_frame(pa.table(columns), keys)
    except KpnError as error:
        return str(error)
    times = dataset.ratings.times
    return dataset.ratings.digest(True), times is None or times.dtype, dataset.notes


@pytest.mark.parametrize("incomplete", ["refuse", "drop"])
@pytest.mark.parametrize(
    ("role", "values", "kind"),
    [
        ("user", [10, 9, -1], "int8"),
        ("user", [2**64 - 1, None, 2], "uint64"),
        ("user", [1.5, 2, None], "float64"),
        ("rating", [1, None, 3], "int32"),
        ("rating", [1, 2, 2 * 10**12], "int64"),
        ("rating", [0.1, -0.0, 1 / 3], "float64"),
        ("rating", [0.1, 0.7, 2], "float32"),
        ("rating", [1, np.inf, 2], "float64"),
        ("time", [1706140800, None, 5], "int64"),
        ("time", [1706140800123, 1706140800124, 1706140], "int64"),
        ("time", [20240125, 20240126, 20240229], "int32"),
        ("time", [20240125, 20240126, 20241399], "int32"),
        ("time", [0.1, 0.25, 7], "float64"),
        ("time", [None, None, None], "timestamp[s]"),
        ("time", [1706140800, None, -5], "timestamp[s]"),
        ("time", [1706140800, 0, 3 * 10**11], "timestamp[s]"),
        ("time", [-1, 0, 1], "timestamp[ns]"),
        ("time", [-1000, 0, 1000], "timestamp[ns]"),
        ("time", [-1, 0, 2**63 - 1], "timestamp[ns]"),
    ],
)
def test_a_typed_column_is_read_as_its_text(role, values, kind, incomplete):
    columns = {"user": ["a", "b", "c"], "item": ["x", "y", "z"]}
    typed, keys = pa.array(values, kind), {"incomplete": incomplete}
    expected = outcome(columns | {role: typed.cast(pa.string())}, keys)
    assert outcome(columns | {role: typed}, keys) == expected


def test_integer_ids_are_sorted_as_text():
    ratings = dataset_from_frame(pd.DataFrame({"user": [9, 10, -1], "item": [1, 2, 3]})).ratings
    assert (ratings.user_ids, ratings.items.tolist()) == (["-1", "10", "9"], [2, 1, 0])


@pytest.mark.parametrize(
    ("users", "roles"),
    [
        ([1, 2], {"user", "item"}),
        (pd.Categorical([1, 2]), {"user", "item"}),
        (["1", "2"], {"item"}),
        ([1.0, 2.0], {"item"}),
        ([1] * 300 + ["a"], {"item"}),
    ],
)
def test_which_ids_came_as_integers(users, roles):
    frame = pd.DataFrame({"user": users, "item": 7, "rating": 3})
    assert dataset_from_frame(frame).integer_ids == roles


@pytest.mark.parametrize("count", [2, 2**31 - 1])
def test_rows_are_sorted_however_many_ids_there_are(count):
    users, items = np.int32([count - 1, 0, count - 1, 0]), np.int32([0, 1, 0, 0])
    ratings = Rows(range(count), range(count), users, items, np.arange(4.0), None).in_order()
    assert ratings.values.tolist() == [3, 1, 0, 2]
