"""A column of times as seconds since 1970, in one format for the whole column."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kpn_cli.data.reading.table import Table, UnsettledError, per_row, to_numpy

_DATES = [
    *(f"%Y{mark}%m{mark}%d" for mark in ("-", "/", ".", "")),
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
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# Seconds reach 1e11 in the year 5138, and milliseconds passed it in 1973.
_LARGEST_SECONDS = 1e11


def read_times(table: Table, time_format: str | None) -> NDArray[np.float64]:
    """Text without a time zone is taken as UTC."""
    column = table.columns["time"]
    entries = [pc.utf8_trim_whitespace(chunk.dictionary) for chunk in column.chunks]
    first = column[0].as_py().strip()
    if time_format:
        readings = {time_format: [time_format]}
    else:
        readings = {
            date + clock: [date + other for other in (clock, *_CLOCKS)]
            for date in _DATES
            if len(first) == 8 or date != "%Y%m%d"
            for clock in _CLOCKS
            if not first.isdigit() or (date == "%Y%m%d" and not clock and first[:2] in ("19", "20"))
            if not np.isnan(_strictly(first, date + clock))
        }
    results = {
        name: per_row(column, _by_formats(entries, formats)) for name, formats in readings.items()
    }
    if not time_format and (not results or (first.isdigit() and _all_fail(results))):
        results = {"": _in_seconds(per_row(column, map(_as_numbers, entries)))}
    return _only_reading(table, results)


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
        return to_numpy(pc.replace_substring(texts, ",", ".").cast(pa.float64()))
    numbers = np.full(len(texts), np.nan)
    for index, text in enumerate(texts.to_pylist()):
        with suppress(ValueError):
            numbers[index] = float(text.replace(",", "."))
    return numbers


def _in_seconds(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Seconds, milliseconds, microseconds or nanoseconds. NaN for one in another unit."""
    numbers[~(np.abs(numbers) < 1e20)] = np.nan
    known = np.abs(numbers[~np.isnan(numbers)])
    typical, unit = (np.median(known) if len(known) else 0), 1
    while typical / unit >= _LARGEST_SECONDS:
        unit *= 1000
    seconds = numbers / unit + 0.0
    if typical >= 1e8:
        size = np.abs(seconds)
        seconds[(size >= _LARGEST_SECONDS) | ((unit > 1) & (size > 1e5) & (size < 1e7))] = np.nan
    return seconds


def _by_formats(entries: list[pa.Array], formats: list[str]) -> list[NDArray[np.float64]]:
    """Seconds for each chunk's entries. Parsing stops at the first entry that no format fits."""
    results = [np.full(len(texts), np.nan) for texts in entries]
    for texts, seconds in zip(entries, results, strict=True):
        if formats[0].startswith("%Y-%m-%d") and _ISO_DATE.match(texts[0].as_py()):
            _fill_iso(texts, seconds)
        if np.isnan(seconds).any() and "%f" not in formats[0]:
            _fill_by_format(texts, formats[0], seconds)
        for index in np.flatnonzero(np.isnan(seconds)).tolist():
            text = texts[index].as_py()
            for pattern in formats:
                seconds[index] = _strictly(text, pattern)
                if not np.isnan(seconds[index]):
                    if pattern != formats[0]:
                        formats = [pattern, *(other for other in formats if other != pattern)]
                    break
            else:
                return results
    return results


def _fill_iso(texts: pa.Array, seconds: NDArray[np.float64]) -> None:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            nanoseconds = to_numpy(texts.cast(pa.timestamp("ns", zone)).cast(pa.int64()))
            seconds[:] = nanoseconds // 1000 / 1e6
            return


def _fill_by_format(texts: pa.Array, pattern: str, seconds: NDArray[np.float64]) -> None:
    parsed = pc.strptime(texts, pattern, "s", error_is_null=True)
    valid = to_numpy(parsed.is_valid().cast(pa.uint8())).astype(np.bool_)
    seconds[valid] = to_numpy(parsed.drop_null().cast(pa.int64()))
    # Arrow reads 31 February as 3 March, and 24 as a year: leave such entries to Python.
    overflows = pc.match_substring_regex(texts, r"(^|[^:\d])(29|30|31)([^:\d]|$)|^\d{6}(29|3.)$")
    suspect = to_numpy(overflows.cast(pa.uint8())).astype(np.bool_)
    suspect[valid] &= to_numpy(pc.day(parsed.drop_null())) <= 3
    seconds[suspect | (seconds < -3e10)] = np.nan


def _strictly(text: str, pattern: str) -> float:
    try:
        # Python takes six decimals of a second at most.
        moment = datetime.strptime(re.sub(r"(:\d\d\.\d{6})\d+", r"\1", text), pattern)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return np.nan
