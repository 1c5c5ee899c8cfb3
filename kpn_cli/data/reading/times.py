"""A column of times as seconds since 1970, in one format for the whole column."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kpn_cli.data.reading.table import Table, UnsettledError, per_row, to_numpy

_DATES = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(
        mark.join(parts)
        for year in ("%Y", "%y")
        for mark in "/.-"
        for parts in (("%d", "%m", year), ("%m", "%d", year))
    ),
    *(
        date.replace("%b", month)
        for month in ("%b", "%B")
        for date in ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y")
    ),
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
    "%m %d, %Y",
]
_CLOCKS = [""] + [
    f"{joint}{clock}{zone}"
    for joint in (" ", "T", ", ")
    for clock in ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p")
    for zone in ("", "%z", " %z", " UTC", " GMT")
]
_CLOCK_START = re.compile(r"(?:,? +|T)\d\d?:")
_GROUPED = re.compile(r"\d{1,3}([.,\s]\d{3}){2,}")
# Seconds reach 1e11 in the year 5138, and milliseconds passed it in 1973.
_LARGEST_SECONDS = 1e11
_YEAR_1000 = -30_610_224_000


def read_times(table: Table, time_format: str | None) -> NDArray[np.float64]:
    """Text without a time zone is taken as UTC."""
    column = table.columns["time"]
    first = column[0].as_py().strip()
    readings = {time_format: [time_format]} if time_format else _readings(first)
    results = {
        name: per_row(column, _by_formats(_entries(column), formats))
        for name, formats in readings.items()
    }
    if not time_format and (not results or (first.isdigit() and _all_fail(results))):
        results = {"": _in_seconds(per_row(column, map(_as_numbers, _entries(column))))}
    return _only_reading(table, results)


def _entries(column: pa.ChunkedArray) -> Iterator[pa.Array]:
    return (pc.utf8_trim_whitespace(chunk.dictionary) for chunk in column.chunks)


def _readings(first: str) -> dict[str, list[str]]:
    """Each format that fits the first time, and that date format with every form of clock."""
    if first.isdigit():
        is_date = re.fullmatch(r"(19|20)\d{6}", first) and not np.isnan(_strictly(first, "%Y%m%d"))
        return {"%Y%m%d": ["%Y%m%d"]} if is_date else {}
    day = _CLOCK_START.split(first, maxsplit=1)[0]
    readings = {}
    for date in _DATES:
        if not np.isnan(_strictly(day, date)):
            formats = [date + clock for clock in _CLOCKS]
            if fitting := next((f for f in formats if not np.isnan(_strictly(first, f))), None):
                readings[fitting] = [fitting, *formats]
    return readings


def _all_fail(results: dict[str, NDArray[np.float64]]) -> bool:
    return all(np.isnan(seconds).any() for seconds in results.values())


def _only_reading(table: Table, results: dict[str, NDArray[np.float64]]) -> NDArray[np.float64]:
    if _all_fail(results):
        row = max(int(np.isnan(seconds).argmax()) for seconds in results.values())
        raise UnsettledError(
            f"{table.describe('time', row)} is not a time in "
            f"{'the format of the rows above it' if row else 'a format that kpn expects'}.",
            "Correct it, or use --read time=null to ignore the times. To give their format",
            time_format="%d/%m/%Y %H:%M",
        )
    (name, seconds), *others = [pair for pair in results.items() if not np.isnan(pair[1]).any()]
    for other_name, other in others:
        if (seconds != other).any():
            raise UnsettledError(
                f"{table.describe('time', int((seconds != other).argmax()))} could have the day "
                "or the month first, and no other row settles it.",
                f"For the month first, use --read time_format='{other_name}'. For the day first",
                time_format=name,
            )
    return seconds


def _as_numbers(texts: pa.Array) -> NDArray[np.float64]:
    with suppress(pa.ArrowInvalid):
        return to_numpy(texts.cast(pa.float64()))
    numbers = np.full(len(texts), np.nan)
    for index, text in enumerate(texts.to_pylist()):
        with suppress(ValueError):
            digits = re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text
            numbers[index] = float(digits.replace(",", "."))
    return numbers


def _in_seconds(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """From seconds, milliseconds, microseconds or nanoseconds. NaN for one in another unit."""
    sizes = np.nan_to_num(np.abs(numbers), copy=False, nan=0, posinf=0)
    typical, unit = min(np.median(sizes, overwrite_input=True), 1e20), 1
    while typical / unit >= _LARGEST_SECONDS:
        unit *= 1000
    numbers /= unit
    numbers += 0.0
    np.abs(numbers, out=sizes)
    numbers[sizes >= (_LARGEST_SECONDS if typical >= 1e8 else np.inf)] = np.nan
    if unit > 1:
        numbers[(sizes > 1e5) & (sizes < 1e7)] = np.nan
    return numbers


def _by_formats(entries: Iterator[pa.Array], formats: list[str]) -> Iterator[NDArray[np.float64]]:
    """Seconds for each chunk's entries. All are NaN from the first entry that no format fits."""
    failed = False
    for texts in entries:
        seconds = np.full(len(texts), np.nan)
        failed = failed or not _fill(texts, formats, seconds)
        yield seconds


def _fill(texts: pa.Array, formats: list[str], seconds: NDArray[np.float64]) -> bool:
    """Python finds an entry's format, and Arrow then reads all the entries in that format."""
    if len(formats) > 1 and formats[0].startswith("%Y-%m-%d"):
        _fill_iso(texts, seconds)
    found: list[str] = []
    for index in np.flatnonzero(np.isnan(seconds)).tolist():
        if not math.isnan(seconds[index]):
            continue
        text = texts[index].as_py()
        tried = ((pattern, _strictly(text, pattern)) for pattern in chain(found, formats))
        pattern, value = next((pair for pair in tried if not math.isnan(pair[1])), ("", np.nan))
        if not pattern:
            return False
        if pattern not in found:
            found.append(pattern)
            _fill_by_format(texts, pattern, seconds)
        seconds[index] = value
    return True


def _fill_iso(texts: pa.Array, seconds: NDArray[np.float64]) -> None:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            nanoseconds = to_numpy(texts.cast(pa.timestamp("ns", zone)).cast(pa.int64()))
            seconds[:] = nanoseconds // 1000 / 1e6
            return


def _fill_by_format(texts: pa.Array, pattern: str, seconds: NDArray[np.float64]) -> None:
    parsed = pc.strptime(texts, pattern, "s", error_is_null=True)
    rows = to_numpy(pc.indices_nonzero(parsed.is_valid()))
    moments = parsed.drop_null()
    values = to_numpy(moments.cast(pa.int64()))
    # Arrow reads 31 February as 3 March, and 24 as the year 24: such entries are left to Python.
    has_late_day = pc.match_substring_regex(texts, r"(^|[^:\d]|^\d{6})(29|30|31)([^:\d]|$)")
    overflowed = (to_numpy(has_late_day.cast(pa.int8()))[rows] > 0) & (
        to_numpy(pc.day(moments)) <= 3
    )
    sound = ~overflowed & (values > _YEAR_1000)
    seconds[rows[sound]] = values[sound]


def _strictly(text: str, pattern: str) -> float:
    try:
        # Python takes six decimals of a second at most.
        moment = datetime.strptime(re.sub(r"(:\d\d\.\d{6})\d+", r"\1", text), pattern)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return np.nan
