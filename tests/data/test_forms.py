"""The same ratings, saved in many ways, must read the same."""

import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.load import dataset_from_frame
from kpn_cli.data.reading import read_ratings
from kpn_cli.errors import KpnError

HEADER = ("user", "item", "rating", "timestamp")
ROWS = [
    ("007", "NA", 4.5, 1706178600),
    ("7", "null", 0.0, 1707001260),
    ("Zoë", "9007199254740993", 3.0, 1703980800),
    ("Zoë", "9007199254740992", -1.5, 1710417600),
    ("7", "NA", 2.0, 1714957320),
]


def rows_of(ratings):
    times = [None] * len(ratings)
    if ratings.times is not None:
        times = ((ratings.times - np.datetime64(0, "s")) / np.timedelta64(1, "s")).tolist()
    users = [ratings.user_ids[user] for user in ratings.users]
    items = [ratings.item_ids[item] for item in ratings.items]
    return list(zip(users, items, ratings.values.tolist(), times, strict=True))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("forms") / "ratings"

    def rows(content, **keys):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return rows_of(read_ratings(path, ReadOptions(**keys)).ratings)

    return rows


def text(separator=",", header=HEADER, rows=ROWS, end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in [header, *rows] if row)


def standard_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def with_times(pattern, zone=UTC):
    rows = [(*row[:3], datetime.fromtimestamp(row[3], zone).strftime(pattern)) for row in ROWS]
    return text(";", rows=rows)


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


FRAME = pd.DataFrame(ROWS, columns=HEADER)
DATED = FRAME.assign(timestamp=pd.to_datetime(FRAME.timestamp, unit="s"))
FORMS = {
    **{f"separator {mark!r}": text(mark) for mark in (",", ";", "\t", "|", "::", " ")},
    **{f"no header, {mark!r}": text(mark, None) for mark in (",", ";", "\t", "|", "::", " ")},
    "aligned": "".join(f"  {u:<6}{i:<20}\t{r:>6} {t} \n" for u, i, r, t in [HEADER, *ROWS]),
    "padded": text(" , "),
    "padded and quoted": '"' + text('", "', end='"\n"')[:-1],
    "all quoted": standard_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "sep line": "sep=;\r\n" + text(";"),
    "decimal commas": text(";").replace(".", ","),
    "decimal commas between spaces": text(" ", None).replace(".", ","),
    "quoted decimal commas": standard_csv(
        [[str(cell).replace(".", ",") for cell in row] for row in [HEADER, *ROWS]]
    ),
    "minus sign": text().replace("-", "\u2212"),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "no final line end": text().rstrip(),
    "trailing separators": text(end=",\n"),
    "trailing separators below the header": text(rows=[]) + text(header=None, end=",,\n"),
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode()),
    "fast bzip2": bz2.compress(text().encode(), 1),
    "xz": lzma.compress(text().encode()),
    "zip": zipped(**{"a/data.csv": text(), "__MACOSX/a/._data.csv": "x", "README.txt": "x"}),
    "zip of several tables": zipped(**{"movies.csv": "x", "ratings.csv": text()}),
    **{name: text().encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "big-endian UTF-16": ("\ufeff" + text()).encode("utf-16-be"),
    "title": "User and item ratings, by month\nExported: 2024-06-01\n\n" + text(),
    "title saved by a spreadsheet": "Ratings;;;\n;;;\n" + text(";"),
    "empty rows": "\n" + text(end="\n\n") + ",,,\n",
    "rows of spaces": text(end="\n \t\n"),
    "joined files": text(rows=ROWS[:2]) + "\ufeff" + text(rows=ROWS[2:]),
    "index column": FRAME.to_csv(),
    "other order": FRAME[["rating", "timestamp", "item", "user"]].to_csv(index=False),
    "time before rating, no header": text(header=None, rows=[(u, i, t, r) for u, i, r, t in ROWS]),
    "text on several lines": FRAME.assign(review='Good, "cheap",\nfast, and, so, on\n').to_csv(),
    "a name on two lines": FRAME.assign(**{"Any\nremarks": "no"}).to_csv(),
    "comments on some rows": text(header=(*HEADER, "comment"), rows=[(*ROWS[0], "ok"), *ROWS[1:]]),
    "reviews that mention a user and an item": text(
        header=None, rows=[(*row, "the user guide for this item") for row in ROWS]
    ),
    "names beside ids": FRAME.assign(title="x", user_name="y", item_name="z").to_csv(),
    **{
        f"header {header}": text(header=header.split(","))
        for header in (
            "userId,movieId,rating,timestamp",
            "User ID,ProductId,Score,Time",
            "CUSTOMER,movie_id,stars,Date",
            "user_id:token,item_id:token,rating:float,timestamp:float",
            "reviewerID,asin,overall,unixReviewTime",
            "# uid,iid,Rating (1-5),created_at",
        )
    },
    "milliseconds": text(rows=[(*row[:3], row[3] * 1000) for row in ROWS]),
    "seconds with groups": text(";", None, [(*row[:3], f"{row[3]:,}") for row in ROWS]),
    **{
        f"times {pattern}": with_times(pattern)
        for pattern in (
            "%Y-%m-%d %H:%M:%S",
            "%Y-%m-%dT%H:%M:%S.%fZ",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y/%m/%d %H:%M",
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
            "%d.%m.%y %H:%M:%S",
            "%d %b %Y %H:%M",
            "%B %d, %Y %H:%M",
        )
    },
    "times with a zone": with_times("%Y-%m-%dT%H:%M:%S%z", timezone(timedelta(hours=-5))),
    "midnight without a clock": with_times("%d/%m/%Y %H:%M").replace(" 00:00", ""),
    "xlsx": workbook(ratings=[HEADER, *ROWS]),
    "xlsx as people lay it out": workbook(
        about=[["Ratings of 2024"]],
        data=[[], [None, "Title"], [], [None, *HEADER]]
        + [[None, u if u != "7" else 7, i, r, t.to_pydatetime()] for u, i, r, t in DATED.values],
    ),
    "zipped xlsx": zipped(book=workbook(ratings=ROWS)),
    "Parquet": FRAME.to_parquet(),
    "Parquet with delta coding and lists": FRAME.assign(tags=[["x"]] * 5).to_parquet(
        use_dictionary=False, column_encoding={"user": "DELTA_BYTE_ARRAY"}
    ),
    "Parquet with types": DATED.astype({"user": "category", "rating": "float32"}).to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_ratings(read, form):
    assert read(FORMS[form]) == sorted(ROWS)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        DATED.set_index(["user", "item"]),
        DATED.assign(timestamp=DATED.timestamp.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        FRAME.assign(user=["007", 7, "Zoë", "Zoë", 7], tags=[[1]] * 5),
        pd.DataFrame(ROWS),
        pl.DataFrame(ROWS, HEADER, orient="row"),
        pl.from_pandas(DATED).with_columns(pl.col("user").cast(pl.Categorical), tags=[1]),
    ],
    ids=[
        "plain",
        "ids in the index",
        "time zone",
        "mixed objects",
        "no names",
        "Polars",
        "Polars types",
    ],
)
def test_frames(frame):
    assert rows_of(dataset_from_frame(frame).ratings) == sorted(ROWS)


def test_integer_ids_in_a_frame_keep_their_digits():
    frame = pd.DataFrame({"user": [2**53 + 1, 2**53], "item": [1e10, 7.0]})
    assert rows_of(dataset_from_frame(frame).ratings) == [
        ("9007199254740992", "7", 1, None),
        ("9007199254740993", "10000000000", 1, None),
    ]


@pytest.mark.parametrize(
    ("content", "time"),
    [
        ("a,1\nb,2\n", None),
        ("customer,sku,quantity,price\na,1,3,9.5\nb,2,1,2\n", None),
        ("a,1,1706140800\nb,2,1706140800\n", 1706140800),
        ("a,1,1706140800000\nb,2,1706140800000\n", 1706140800),
        ("a,1,2024-01-25\nb,2,2024-01-25\n", 1706140800),
        ("a,1,20240125\nb,2,20240125\n", 1706140800),
        ("user,item,date\na,1,25 Jan 2024\nb,2,25 Jan 2024\n", 1706140800),
    ],
)
def test_without_ratings_every_row_counts_as_one(read, content, time):
    assert read(content) == [("a", "1", 1, time), ("b", "2", 1, time)]


@pytest.mark.parametrize("name", ["½", "\u2212", "№ 5", "5 €", "Ω", "a\x19\x19\x7f\x91" * 5])
def test_utf8_that_is_unlike_prose_is_not_garbled(read, name):
    assert read(f"user,item,rating\n{name},1,4\n") == [(name, "1", 4, None)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1,250.5", "12,000"], [1250.5, 12000]),
        (["1.250,5", "12.000"], [1250.5, 12000]),
        (["1 250,5", "0,125"], [1250.5, 0.125]),
        (["1.250", "+2e1"], [1.25, 20]),
    ],
)
def test_one_convention_for_a_column_of_numbers(read, written, meant):
    rows = [("u", item, number) for item, number in enumerate(written)]
    assert [row[2] for row in read(text("\t", HEADER[:3], rows))] == meant


@pytest.mark.parametrize("block_bytes", [1, 45, 100])
def test_blocks_may_end_anywhere(read, monkeypatch, block_bytes):
    monkeypatch.setattr("kpn_cli.data.opening.text.BLOCK_BYTES", block_bytes)
    for form in ("text on several lines", "rows of spaces", "CRLF", "CR", "joined files"):
        assert read(FORMS[form]) == sorted(ROWS)
    with pytest.raises(KpnError, match="line 17: the rating 'bad'"):
        read(FORMS["text on several lines"] + "5,a,b,bad,1706178600,x\n")


def test_a_file_of_many_blocks(read):
    rows = [(f"u{n % 997}", f"i{n // 997}", n % 11 / 2, 1e9 + n) for n in range(70_000)]
    assert read(text(rows=rows)) == read(text(rows=rows) + " \n") == sorted(rows)


def tables(letters):
    ids = st.text(letters, min_size=1, max_size=8).map(str.strip).filter(bool)
    ratings = st.floats(-1e12, 1e12) | st.integers(0, 10).map(lambda n: n / 2)
    rows = st.tuples(ids, ids, ratings, st.integers(10**9, 2 * 10**9))
    return st.lists(rows, min_size=1, max_size=8, unique_by=lambda row: row[:2])


@settings(max_examples=200)
@given(tables(st.characters(codec="utf-8", exclude_categories=["Cc"]) | st.sampled_from(',;" \t')))
def test_standard_csv_reads_back_exactly(read, rows):
    assert read(standard_csv([HEADER, *rows])) == sorted(rows)


@settings(max_examples=200)
@given(
    rows=tables("07aZë-_ ,;|\"'"),
    order=st.permutations(range(5)),
    delimiter=st.sampled_from(",;\t| "),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "Our ratings\n\n"]),
    remark=st.sampled_from(["", "fine", 'so "good",\nreally']),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    pack=st.sampled_from([bytes, gzip.compress, lambda content: zipped(table=content)]),
)
def test_random_tables_in_random_forms(
    read, rows, order, delimiter, quoting, end, title, remark, mark, encoding, pack
):
    # A run of spaces is one separator, so that form has no empty cells.
    remark = remark or ("-" if delimiter == " " else "")
    table = [(*HEADER, "remark")]
    table += [(u, i, f"{r:.20e}".replace(".", mark), t, remark) for u, i, r, t in rows]
    table = [[row[position] for position in order] for row in table]
    content = standard_csv(table, delimiter=delimiter, quoting=quoting, lineterminator=end)
    assert read(pack((title + content).encode(encoding))) == sorted(rows)


def test_text_files_do_not_import_pandas(tmp_path):
    forms = ["gzip", "aligned", "empty rows", "times %d/%m/%Y %H:%M", "times with a zone"]
    for number, form in enumerate(forms):
        content = FORMS[form]
        (tmp_path / str(number)).write_bytes(content if form == "gzip" else content.encode())
    program = (
        "import sys, pathlib; from kpn_cli.data.load import *\n"
        "for path in pathlib.Path(sys.argv[1]).iterdir():\n"
        "    load_dataset(DatasetSpec.of_file(path), path)\n"
        "print({'pandas', 'scipy', 'requests'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) == "set()\n"
    )


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("ml-latest-small/ratings.csv", {}),
        ("movietweetings-50k/ratings.dat", {"sep": "::", "header": None, "engine": "python"}),
    ],
)
def test_real_files_read_as_pandas_reads_them(shared, name, keys):
    path = shared / "data" / name
    expected = [
        (u, i, float(r), int(t)) for u, i, r, t in pd.read_csv(path, dtype=str, **keys).values
    ]
    assert rows_of(read_ratings(path, ReadOptions()).ratings) == sorted(expected)
