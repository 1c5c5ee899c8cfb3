"""A column of times, read exactly, in one format for the whole column, and back to text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kpn_cli.data.arrays import CODED_TEXT, coded, contains, per_row, text_array, to_numpy
from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.data.names import is_compact_time
from kpn_cli.data.table import Table
from kpn_cli.errors import Keys

Times = NDArray[np.datetime64]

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
# A format's name for everything that `datetime.fromisoformat` reads.
_ISO = "ISO 8601"
# The two forms of ISO 8601 that it lacks: a month, and a day of the year.
_OTHER_ISO = {r"\d{4}-\d\d": "%Y-%m", r"\d{4}-\d{3}": "%Y-%j"}
# By its number of digits, how a time such as 20240125103000 is punctuated.
_COMPACT = {
    8: r"\1-\2-\3",
    10: r"\1-\2-\3T\4",
    12: r"\1-\2-\3T\4:\5",
    14: r"\1-\2-\3T\4:\5:\6",
    17: r"\1-\2-\3T\4:\5:\6.\7",
}
_SPREADSHEET_START = np.datetime64("1899-12-30", "us")
_CLOCKS = [""] + [
    f"{joint}{clock}{zone}"
    for joint in (" ", "T", ", ")
    for clock in ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p")
    for zone in ("", "%z", " %z", " UTC", " GMT")
]
_CLOCK_START = re.compile(r"(?:,? +|T)\d\d?:")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"\d{1,3}([.,\s]\d{3}){2,}")
# Seconds reach 1e11 in the year 5138, and milliseconds passed it in 1973.
_LARGEST_SECONDS = 1e11
_YEAR_1 = -62_135_596_800
_YEAR_1000 = -30_610_224_000
_YEAR_10000 = 253_402_300_800
# 64 bits of nanoseconds reach from 1678 to 2261.
_NANOSECOND_REACH = np.timedelta64(9_220_000_000, "s")
_START = np.datetime64(0, "us")
_NO_TIME = np.datetime64("NaT", "us")


def read_times(table: Table, draft: Draft, time_format: str | None) -> Times | None:
    """In microseconds, or in nanoseconds where a time needs them. Text without a zone is UTC.

    None if the draft goes on without the times, after a doubt.
    """
    column = table.columns["time"]
    if pa.types.is_timestamp(column.type):
        counts = per_row(column, (to_numpy(chunk.view(pa.int64())) for chunk in column.chunks))
        typed = counts.view(f"M8[{column.type.unit}]")
        ends = np.array([typed.min(), typed.max()]).astype("M8[s]").view(np.int64)
        # Other years are refused below, by their text.
        if ends[0] >= _YEAR_1 and ends[1] < _YEAR_10000:
            needs_ns = column.type.unit == "ns" and (counts % 1000).any() and _within_reach(typed)
            return typed if needs_ns else typed.astype("M8[us]", copy=False)
    first = (column if column.type == CODED_TEXT else coded(column[:1].chunks))[0].as_py().strip()
    if time_format and draft.is_lenient and np.isnat(_strictly(first, time_format)):
        time_format = None
    digits = 0 if time_format else _compact_digits(table, first)
    candidates = {time_format: [time_format]} if time_format else _fitting_formats(first)
    if digits or candidates or not pa.types.is_integer(column.type):
        column = table.text("time")
    if not (digits or candidates):
        return _by_the_only_format(table, draft, {"": _of_numbers(column)})
    entries = [_punctuated(texts, digits) if digits else texts for texts in _entries(column)]
    results = {
        name: per_row(column, _by_formats(entries, formats))
        for name, formats in (candidates or {_ISO: [_ISO]}).items()
    }
    times = _by_the_only_format(table, draft, results)
    if times is None or not contains(column, "."):
        return times
    rest = per_row(column, map(_below_microseconds, entries))
    return times + rest.astype("m8[ns]") if rest.any() and _within_reach(times) else times


def of_day_numbers(times: Times, are_days: bool) -> Times | None:
    """The dates of a spreadsheet's day numbers, which `read_times` took for seconds.

    Whole numbers may as well be positions, so they count only where they are known to be days.
    """
    days = (times - _START) / np.timedelta64(1, "s")
    if not (days.min() >= 30_000 and days.max() < 60_000 and (are_days or (days % 1).any())):
        return None
    return _SPREADSHEET_START + np.rint(days * 86_400).astype("m8[s]")


def gives_only_an_order(times: Times) -> bool:
    """Small numbers, such as positions or a spreadsheet's days, are seconds but name no date."""
    return bool((np.abs(times.astype("M8[s]").view(np.int64)) < 10**7).all())


def times_as_text(times: Times) -> pa.Array:
    """Text that `read_times` reads as the same times: ISO 8601 in UTC, or the small numbers."""
    unit = next(u for u in ("s", "ms", "us", "ns") if (times.astype(f"M8[{u}]") == times).all())
    counts = pa.py_buffer(times.astype(f"M8[{unit}]").view(np.int64))
    moments = pa.Array.from_buffers(pa.timestamp(unit), len(times), [None, counts])
    if gives_only_an_order(times):
        decimals = {"s": 0, "ms": 3, "us": 6, "ns": 9}[unit]
        moments = moments.view(pa.int64()).cast(pa.decimal128(19)).view(pa.decimal128(19, decimals))
    return moments.cast(pa.string())


def _entries(column: pa.ChunkedArray) -> Iterator[pa.Array]:
    return (pc.utf8_trim_whitespace(chunk.dictionary) for chunk in column.chunks)


def _compact_digits(table: Table, first: str) -> int:
    """The length of times such as 20240125, or 0 unless most of the column is like them."""
    digits = len(first.removesuffix(".0"))
    if digits not in _COMPACT or not re.fullmatch(r"(19|20)\d+(\.0)?", first):
        return 0
    sample = table.text("time").chunk(0).dictionary[:1000].to_pylist()
    return digits if 2 * sum(is_compact_time(text.strip()) for text in sample) >= len(sample) else 0


def _punctuated(texts: pa.Array, digits: int) -> pa.Array:
    widths = (4, 2, 2, 2, 2, 2, 3)[: _COMPACT[digits].count("\\")]
    groups = "".join(rf"(\d{{{width}}})" for width in widths)
    return pc.replace_substring_regex(texts, rf"^{groups}(?:\.0)?$", _COMPACT[digits])


def _fitting_formats(first: str) -> dict[str, list[str]]:
    """Each format that fits the first time, and that date format with every form of clock."""
    if _PLAIN.fullmatch(first):
        return {}
    day = _CLOCK_START.split(first, maxsplit=1)[0]
    candidates = {}
    for date in [date for form, date in _OTHER_ISO.items() if re.fullmatch(form, day)] or _DATES:
        if not np.isnat(_strictly(day, date)):
            formats = [date + clock for clock in _CLOCKS] + [_ISO] * (date == "%Y-%m-%d")
            if fitting := next((f for f in formats if not np.isnat(_strictly(first, f))), None):
                candidates[fitting] = [fitting, *formats]
    return candidates or ({} if np.isnat(_strictly(first, _ISO)) else {_ISO: [_ISO]})


def _by_the_only_format(table: Table, draft: Draft, results: dict[str, Times]) -> Times | None:
    """`results` has the times under each format, with NaT where it does not fit."""
    fitting = {name: times for name, times in results.items() if not np.isnat(times).any()}
    if not fitting:
        row = max(int(np.isnat(times).argmax()) for times in results.values())
        expected = "the format of the rows above it" if row else "a format that kpn expects"
        problem = f"{table.describe('time', row)} is not a time in {expected}. Correct it."
        choices = {
            "To ignore the times": Keys(time=None),
            "To give their format": Keys(time_format="%d/%m/%Y %H:%M"),
        }
        draft.doubt(Doubt(problem, choices, {} if row else {"time": None}))
        return None
    (name, times), *others = fitting.items()
    for other, other_times in others:
        if (differs := times != other_times).any():
            problem = (
                f"{table.describe('time', int(differs.argmax()))} could have the day or the month "
                "first, and no other row settles it."
            )
            choices = {
                "For the month first": Keys(time_format=other),
                "For the day first": Keys(time_format=name),
            }
            draft.doubt(Doubt(problem, choices, {"time_format": name}))
            break
    return times


def _within_reach(times: Times) -> bool:
    ends = np.array([times.min(), times.max()]).astype("M8[us]")
    return bool(np.abs(ends - _START).max() < _NANOSECOND_REACH)


def _below_microseconds(texts: pa.Array) -> NDArray[np.int16]:
    digits = pc.replace_substring_regex(texts, r"^(?:.*:\d\d\.\d{6}(\d{1,3}))?.*", r"\1")
    return to_numpy(pc.ascii_rpad(digits, 3, "0").cast(pa.int16()))


def _of_numbers(column: pa.ChunkedArray) -> Times:
    """From seconds, milliseconds, microseconds or nanoseconds. NaT for one in another unit."""
    is_text = column.type == CODED_TEXT
    entries = list(map(_plain_numbers, _entries(column))) if is_text else column.chunks
    seconds = per_row(column, (to_numpy(e.cast(pa.float64(), safe=False)) for e in entries))
    sizes = np.abs(seconds[np.isfinite(seconds) & (seconds != 0)])
    typical = min(np.median(sizes, overwrite_input=True), 9e19) if len(sizes) else 0
    decimals = next(d for d in (0, 3, 6, 9) if typical / 10**d < _LARGEST_SECONDS)
    seconds /= 10**decimals
    sound = (seconds >= _YEAR_1) & (seconds < _LARGEST_SECONDS)
    if decimals:
        sound &= (seconds <= 1e5) | (seconds >= 1e7)
    if not sound.all():
        return np.where(sound, _START, _NO_TIME)
    if not _within_reach(np.array([seconds.min(), seconds.max()], np.int64).view("M8[s]")):
        return per_row(column, map(partial(_scaled, 6 - decimals), entries)).view("M8[us]")
    del seconds, sizes
    counts = per_row(column, map(partial(_scaled, 9 - decimals), entries))
    return counts.view("M8[ns]") if (counts % 1000).any() else (counts // 1000).view("M8[us]")


def _plain_numbers(texts: pa.Array) -> pa.Array:
    """Integers, or else text without thousands marks or decimal commas. `nan` for other text."""
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.int64())
    with suppress(pa.ArrowInvalid):
        texts.cast(pa.float64())
        return texts
    plain = (
        re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text.replace(",", ".")
        for text in texts.to_pylist()
    )
    return text_array([text if _PLAIN.fullmatch(text) else "nan" for text in plain])


def _scaled(power: int, numbers: pa.Array) -> NDArray[np.int64]:
    """Times 10 to this power, without the rounding of a float."""
    if pa.types.is_integer(numbers.type):
        return to_numpy(numbers) * 10**power if power >= 0 else to_numpy(numbers) // 10**-power
    # Arrow overflows silently past 38 digits, so decimals that cannot count give way to one 0.
    numbers = pc.replace_substring_regex(numbers, r"(\.\d{18})\d+|^.*[eE]-0*[1-9]\d+", r"\10")
    exact = numbers.cast(pa.decimal128(38, power), safe=False)
    return to_numpy(exact.view(pa.decimal128(38)).cast(pa.int64()))


def _by_formats(entries: list[pa.Array], formats: list[str]) -> Iterator[Times]:
    """Times for each chunk's entries. All are NaT from the first entry that no format fits."""
    failed = False
    for texts in entries:
        times = np.full(len(texts), _NO_TIME)
        failed = failed or not _fill(texts, formats, times)
        yield times


def _fill(texts: pa.Array, formats: list[str], times: Times) -> bool:
    """Python finds an entry's format, and Arrow then reads all the entries in that format."""
    if _ISO in formats:
        # Not in nanoseconds, in which Arrow before version 23 wraps the year 9999 round to 1816.
        has_more = pc.any(pc.match_substring_regex(texts, r"\.\d{7}")).as_py()
        short = pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1") if has_more else texts
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                times[:] = to_numpy(short.cast(pa.timestamp("us", zone)).cast(pa.int64()))
                return True
    found: list[str] = []
    for index in np.flatnonzero(np.isnat(times)).tolist():
        if not np.isnat(times[index]):
            continue
        text = texts[index].as_py()
        tried = ((pattern, _strictly(text, pattern)) for pattern in chain(found, formats))
        pattern, value = next((pair for pair in tried if not np.isnat(pair[1])), ("", _NO_TIME))
        if not pattern:
            return False
        if pattern not in found:
            found.append(pattern)
            if pattern != _ISO:
                _fill_by_format(texts, pattern, times)
        times[index] = value
    return True


def _fill_by_format(texts: pa.Array, pattern: str, times: Times) -> None:
    parsed = pc.strptime(texts, pattern, "s", error_is_null=True)
    rows = to_numpy(pc.indices_nonzero(parsed.is_valid()))
    # Arrow would look up even UTC in the system's time zone data, which may be missing.
    moments = parsed.drop_null().view(pa.timestamp("s"))
    values = to_numpy(moments.cast(pa.int64()))
    # Arrow reads 31 February as 3 March, and 24 as the year 24: such entries are left to Python.
    has_late_day = pc.match_substring_regex(texts, r"(^|[^:\d]|^\d{6})(29|30|31)([^:\d]|$)")
    overflowed = (to_numpy(has_late_day.cast(pa.int8()))[rows] > 0) & (
        (to_numpy(pc.day(moments)) <= 3) | ("%z" in pattern)
    )
    sound = ~overflowed & (values > _YEAR_1000)
    times[rows[sound]] = values[sound].view("M8[s]")


def _strictly(text: str, pattern: str) -> np.datetime64:
    try:
        if pattern != _ISO:
            # Python takes six decimals of a second at most.
            moment = datetime.strptime(re.sub(r"(:\d\d\.\d{6})\d+", r"\1", text), pattern)
        elif _PLAIN.fullmatch(text):
            # Python would take a digit for the T between the date and the clock.
            return _NO_TIME
        else:
            moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
        return np.datetime64(moment, "us")
    except (ValueError, OverflowError):
        return _NO_TIME
