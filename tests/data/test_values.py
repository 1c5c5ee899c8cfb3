"""Ids that went through floats, and ratings in any unit."""

import numpy as np
import pandas as pd
import pytest

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.load import dataset_from_frame
from kpn_cli.data.parsing.values import typed_ids
from kpn_cli.data.reading import read_ratings
from kpn_cli.errors import KpnError


@pytest.fixture(params=["frame", "csv", "parquet", "excel"])
def read(request, tmp_path):
    def ratings(keys=None, **columns):
        frame = pd.DataFrame(columns)
        if request.param == "frame":
            return dataset_from_frame(frame, keys).ratings
        getattr(frame, f"to_{request.param}")(tmp_path / "f.xlsx", index=False)
        return read_ratings(tmp_path / "f.xlsx", ReadOptions(**keys or {})).ratings

    return ratings


@pytest.fixture
def read_text(tmp_path):
    def ratings(text, **columns):
        (tmp_path / "f").write_text(text)
        return read_ratings(tmp_path / "f", ReadOptions(columns=columns)).ratings

    return ratings


@pytest.mark.parametrize(
    ("users", "ids"),
    [
        ([12.0, None, 9e14], ["12", "900000000000000"]),
        (["12.0", None, "-3.0"], ["-3", "12"]),
        (["12.0", "12"], ["12", "12.0"]),
        (["v1.0", "v2.0"], ["v1.0", "v2.0"]),
        (["1e+05", "7", "1.200000000000000000e+01", "12e3"], ["100000", "12", "12e3", "7"]),
    ],
)
def test_float_ids_are_whole_numbers(read, users, ids):
    assert read({"incomplete": "drop"}, user=users, item="x").user_ids == ids


@pytest.mark.parametrize(
    "users",
    [[1.0, 2.0**53], [1.0, 1.2345e17], ["1.0", "9007199254740994.0"], ["a", "1.23457E+11"]],
)
def test_float_ids_that_lost_digits_are_refused(read, users):
    with pytest.raises(KpnError, match=r"(row|line) [23]: the user .* lost digits"):
        read(user=users, item="x")


@pytest.mark.parametrize("users", [np.float32([1, 2**24]), ["a", 1e17]])
def test_single_precision_and_mixed_ids_that_lost_digits_are_refused(users):
    with pytest.raises(KpnError, match=r"row 2: the user .* lost digits"):
        dataset_from_frame(pd.DataFrame({"user": users, "item": "x"}))


def test_typed_ids():
    values = [" 7.0 ", "nan", 7.0, np.float32(8), 2**60, np.int8(3), 1.5]
    assert typed_ids(values, "users") == ["7.0", "nan", "7", "8", str(2**60), "3", "1.5"]
    for bad in (None, np.nan, pd.NA, np.inf, 2.0**53, np.float32(2**24)):
        with pytest.raises(KpnError, match="users"):
            typed_ids([bad], "users")


@pytest.mark.parametrize("unit", [1e-10, 1e8, 1e9, 10**9, 1e11])
@pytest.mark.parametrize("stars", [[1, 1, 2], [3, 5, 4], [1.23456, 3.14159, 4.87654]])
def test_ratings_in_any_unit(read, stars, unit):
    values = [star * unit for star in stars]
    assert read(user="a", item=list("xyz"), rating=values).values == pytest.approx(values, 1e-15, 0)


@pytest.mark.parametrize("time", [1706140800, 1706140800123, "2024-01-25"])
def test_times_named_as_ratings_are_refused(read, time):
    with pytest.raises(KpnError, match="look like times"):
        read(user="a", item=["x"], rating=time)


@pytest.mark.parametrize("large", ["3000000000", "3e9", "2000000000.0"])
def test_large_ratings_are_never_taken_for_times(read_text, large):
    for columns in ({}, {"rating": None}, {"user": 1}):
        with pytest.raises(KpnError, match="could be ratings or times"):
            read_text(f"a,x,{large}\n", **columns)
    with pytest.raises(KpnError, match="'points' holds numbers"):
        read_text(f"user,item,points\na,x,{large}\n")
    for ratings in (
        read_text(f"user,item,rating\na,x,{large}\n"),
        read_text(f"a,x,{large}\n", rating=3),
        read_text(f"a,x,{large},1706140800\n"),
    ):
        assert ratings.values.tolist() == [float(large)]
    assert read_text(f"a,x,4,{large}\n").times == np.datetime64(int(float(large)), "s")


def test_a_real_log_with_gaps_in_its_ids(shared):
    options = ReadOptions(incomplete="drop")
    ratings = read_ratings(shared / "data" / "online-retail.csv.gz", options).ratings
    assert (len(ratings), ratings.user_ids[0]) == (406_829, "12346")
