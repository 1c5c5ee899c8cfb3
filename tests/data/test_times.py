"""Times stay exact, in every form."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpn_cli.cli.wording import worded
from kpn_cli.data.load import dataset_from_frame
from kpn_cli.data.parsing.times import times_as_text
from kpn_cli.errors import KpnError, pasteable


def read(times):
    items = [f"i{n:03}" for n in range(len(times))]
    return dataset_from_frame(pd.DataFrame({"user": "a", "item": items, "time": times})).ratings


CLOSE = np.array([1700000000000000002, 1700000000000000001], "M8[ns]")


@pytest.mark.parametrize(
    "times",
    [
        CLOSE,
        CLOSE.astype(int),
        pd.Series(CLOSE).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        ["1700000000.000000002", "1700000000,000000001"],
        ["1700000000000.000002", "1.700000000000000001e12"],
        ["2023-11-14T23:13:20.000000002+0100", "2023-11-14 22:13:20.000000001"],
        ["14/11/2023 22:13:20.000000002", "14/11/2023 22:13:20.0000000019"],
    ],
)
def test_a_nanosecond_decides_which_rating_is_the_latest(times):
    assert (read(times).times == CLOSE).all()
    frame = pd.DataFrame({"user": "a", "item": "x", "rating": [5, 1], "time": times})
    assert dataset_from_frame(frame).ratings.merged().values.tolist() == [5]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["9999-12-31 23:59:59.9999999", "0001-01-01"], ["9999-12-31T23:59:59.999999", "0001"]),
        (["32503680000.000001", "1577836800"], ["3000-01-01T00:00:00.000001", "2020"]),
        (["0", "0", "1577836800000"], ["1970", "1970", "2020"]),
        (["0.30000000000000004", "-1"], ["1970-01-01T00:00:00.3", "1969-12-31T23:59:59"]),
        (["1e-60", "0." + "0" * 8 + "1" + "2" * 50], ["1970", "1970-01-01T00:00:00.000000001"]),
    ],
)
def test_far_dates_and_small_numbers(written, meant):
    assert (read(written).times == np.array(meant, "M8")).all()


@pytest.mark.parametrize("bad", ["31/04/2024 00:30 +0100", "31/02/2024 23:30 -0500"])
def test_a_zone_hides_no_impossible_day(bad):
    with pytest.raises(KpnError, match="row 2: the time"):
        read(["25/01/2024 10:00 +0100", bad])


def test_equal_times_have_one_digest():
    half = 1700000000_500_000_000
    digest = read([half]).digest(True)
    assert read(["1700000000.5"]).digest(True) == digest != read([half + 1]).digest(True)
    assert read([half, half + 1]).subset(np.array([True, False])).digest(True) == digest


def moments(unit, low, high):
    return st.lists(st.integers(low, high), min_size=1).map(lambda n: np.array(n, f"M8[{unit}]"))


@given(
    moments("s", -100, 10**8)
    | moments("ns", -(10**12), 10**12)
    | moments("ns", -9 * 10**18, 9 * 10**18)
    | moments("us", -62 * 10**15, 253 * 10**15)
)
def test_times_as_text_reads_back_exactly(times):
    assert (read(times_as_text(times).to_pylist()).times == times).all()


def test_the_advice_on_day_and_month_can_be_pasted():
    with pytest.raises(KpnError) as refusal:
        read(["01/02/2024 10:30"])
    for day in ("%d/%m/%Y", "%m/%d/%Y"):
        assert f"--read {pasteable(f'time_format={day} %H:%M')}" in worded(refusal.value)


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-25 11:30:00+01",
        "2024-01-25T05:30-05",
        "20240125T103000Z",
        "20240125T113000+0100",
        "2024-01-25T10:30:00,000Z",
        "2024-W04-4T10:30",
        "2024-025T10:30:00",
        "20240125103000",
        "20240125103000.0",
        "20240125103000000",
        "202401251030",
        20240125103000,
    ],
)
def test_iso_8601_and_times_without_punctuation(written):
    assert read([written]).times == np.datetime64("2024-01-25T10:30")


@pytest.mark.parametrize("bad", ["20240231103000", "2024012510300", "1701011200123"])
def test_one_bad_time_does_not_turn_the_others_into_numbers(bad):
    with pytest.raises(KpnError, match="row 3: the time"):
        read(["20240125103000", "20240125103001", bad])
