"""A bad or ambiguous file gets a message with its line and value, and the key settles it."""

import gzip
import io
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kpn_cli.cli.reading import file_spec
from kpn_cli.cli.wording import worded
from kpn_cli.data.load import dataset_from_frame, load_dataset
from kpn_cli.data.opening import archives
from kpn_cli.errors import KpnError

RATED = "user,item,rating\n"
DATED = "user,item,date\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def dataset(content, *read):
        Path("f.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(file_spec(Path("f.csv"), read), Path("data"))

    return dataset


def refusal(function, *arguments):
    with pytest.raises(KpnError) as caught:
        function(*arguments)
    return worded(caught.value)


def two_members():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("a.csv", "u,1,1\n")
        archive.writestr("b.csv", "u,1,2\n")
    return out.getvalue()


def two_sheets():
    book, out = openpyxl.Workbook(), io.BytesIO()
    for name, rows in (("a", [[], ["u", 1, 1], ["u", 2, "good"]]), ("b", [["u", 1, 2]])):
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def short(value):
    return value[:24] if isinstance(value, str) and value.isascii() and "\0" not in value else ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "f.csv is empty"),
        (" \n,,\n", "f.csv is empty"),
        (RATED, "f.csv has no ratings"),
        (RATED + "a,1,4\n\nb,2,five\n", "f.csv, line 4: the rating 'five'"),
        ("Title\n" + RATED + "a,1,five\nb,2,4\n", "line 3: the rating 'five'"),
        ("sep=;\nuser;item;rating\na;1;x\n", "line 3: the rating 'x'"),
        ('user,item,rating,text\na,1,4,"x\ny"\nb,2,?,z\n', "line 4: the rating '?'"),
        ("a,1,five\nb,2,4\nc,2,4\n", "line 1: 'a, 1, five'"),
        *(
            (RATED + f"a,1,{word}\n", f"line 2: the rating '{word}'")
            for word in ("inf", "nan", "1_0")
        ),
        (RATED + "a,1,1e999\n", "line 2: the rating '1e999'"),
        (RATED + "a,1,-1.1e12\n", "the rating '-1.1e12' is beyond the limit"),
        (RATED + "a,1,4\nb,2,4,5\n", "line 3: 'b,2,4,5' has 4 values"),
        ("user;item;rating\na;1;4,5\nb;1;3.5\nc;1;2,5\n", "line 3: the rating '3.5'"),
        (RATED + 'a,"1,4\nb,2,4\nc,3",4\n', "line 2: a quote"),
        (RATED + 'a,"x\ny",4\n', "line 2: the item 'x\\ny'"),
        (RATED + f"a,{'x' * 1001},4\n", "at most 1000 characters"),
        ('user,item,text\na,1,"' + "x\n" * 600_000, "line 2: a value is longer than the limit"),
        ('user,item,"note\na,1,x\nb,2,y"\nc,3,z\n', "line 1: a quote"),
        ("x," * 2000, "limit of 1000 columns"),
        ("a,1,4\n" + RATED + "b,2,4\n", "line 1: 'a, 1, 4' looks like data"),
        (DATED + "a,1,25/01/2024\nb,1,01/25/2024\n", "line 3: the time '01/25/2024'"),
        (DATED + "a,1,25/01/2024\nb,1,31/02/2024\n", "line 3: the time '31/02/2024'"),
        (DATED + "a,1,1706140800\nb,1,1706140800000\nc,1,1706140800\n", "line 3: the time"),
        (DATED + "a,1,1706140800000\nb,1,1706140800\nc,1,1706140800000\n", "line 3: the time"),
        (
            "1:\n101,3,2005-09-06\n102,5,2005-05-13\n2:\n101,4,2005-10-19\n",
            "grouped under lines such as '1:'",
        ),
        ("ann\nx,3\ny,5\nbob\nx,4\ny,1\n", "grouped under lines such as 'ann'"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 1\n1 1 5\n", "Matrix Market"),
        ("% Ratings\n\n@RELATION r\n@attribute user numeric\n@data\n1,2,3\n", "ARFF"),
        ("product/productId: B1\nreview/userId: A1\nreview/score: 5.0\n", "`key: value` records"),
        ("user,Alien,Brazil,Casino,Dune\nann,5,3,,\nbob,4,,2,\ncy,,1,5,4\n", "a matrix"),
        (",1,2,3,4\nann,5,3,0,0\nbob,4,0,2,0\n", "a matrix"),
        ("0 75 37 59 12\n1 31 34\n2 15 13 16\n3 4 5\n", "--read layout=adjacency"),
        (gzip.compress(b"a,1,4\n")[:-4], "damaged"),
        (two_members()[:-30], "damaged"),
        (b"PAR1\x15 and no more", "damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table"),
        ('[{"user": 1, "item": 2}]\n', "JSON Lines with an object on each line"),
    ],
    ids=short,
)
def test_bad_files(load, content, message):
    assert message in refusal(load, content)


@pytest.mark.parametrize(
    ("content", "message", "read", "values"),
    [
        ("who,what,how\na,1,4\n", "user=NAME", ["user=who", "item=what", "rating=how"], [4]),
        ("who,what,how\na,1,4\n", "line 1", ["header=true", "user=1", "item=2", "rating=3"], [4]),
        ("who,what\n1,2\n", "header=false", ["header=false"], [1, 1]),
        ("Title\nkunde,item,rating\na,1,4\n", "does not name the user", ["user=Kunde"], [4]),
        ("user,item,rating,score\na,1,4,9\n", "'rating' and 'score'", ["rating=score"], [9]),
        ("user,item,ratng\na,1,4\n", "rating=ratng", ["rating=ratng"], [4]),
        ("user,item,ratng\na,1,4\n", "rating=null", ["rating=null"], [1]),
        (RATED + "a,1,1706140800\n", "look like times", ["rating=null", "time=3"], [1]),
        ("a,1,45316\n", "ratings or times", ["rating=3"], [45316]),
        ("0,7,8,4\n1,7,9,5\n", "user=NUMBER", ["user=2", "item=3", "rating=4"], [4, 5]),
        ("user;item;rating\na;1;1,250\n", "1250 or 1.25", ["decimal=comma"], [1.25]),
        ("user;item;rating\na;1;1.250\n", "1.25 or 1250", ["decimal=point"], [1.25]),
        (RATED + "a,1,4\nb,1,\n", "line 3: the rating is missing", ["incomplete=drop"], [4]),
        (RATED + "a,1,4\nb,1,NA\n", "line 3: the rating 'NA'", ["incomplete=drop"], [4]),
        (DATED + "a,1,2024-01-25\nb,1,\n", "time=null", ["time=null"], [1, 1]),
        (DATED + "a,1,2024 w3 1\n", "time_format=", ["time_format=%Y w%W %w"], [1]),
        ('user,item,rating,note\na,1,4,"x\nb,1,5,y"\n', "quotes=false", ["quotes=false"], [4, 5]),
        ('user,item,rating,note\na,1,4,"x\nb,1,5,y\n', "line 2: a quote", ["quotes=false"], [4, 5]),
        ('user,item,note\na,x,"p\nb,y,q"\n', "line 2: a quote", ["quotes=false"], [1, 1]),
        ("a,1,4\n".encode("utf-16-le"), "encoding=NAME", ["encoding=utf-16-le"], [4]),
        (two_members(), "member=NAME", ["member=b.csv"], [2]),
        (two_sheets(), "sheet=NAME", ["sheet=b"], [2]),
    ],
    ids=short,
)
def test_a_key_settles_an_ambiguous_file(load, content, message, read, values):
    assert message in refusal(load, content)
    assert load(content, *read).ratings.values.tolist() == values


def test_day_and_month(load):
    content = DATED + "a,1,01/01/2024\na,2,01/02/2024\n"
    message = refusal(load, content)
    assert "line 3: the time '01/02/2024'" in message and "time_format: '%d/%m/%Y'" in message
    for pattern, days in (("%d/%m/%Y", 31), ("%m/%d/%Y", 1)):
        first, second = load(content, f"time_format={pattern}").ratings.times
        assert second - first == pd.Timedelta(days=days)


def test_a_given_separator_and_encoding_are_used(load):
    assert load("a;b,c\n", "separator=,").ratings.user_ids == ["a;b"]
    for name, encoding in (("Łódź", "cp1250"), ("東京", "shift_jis"), ("Zoë", "latin-1")):
        content = f"{name},1,4\n".encode(encoding)
        assert load(content, f"encoding={encoding}").ratings.user_ids == [name]


@pytest.mark.parametrize("read", ["incomplete=drop", "header=false", "rating=null"])
def test_no_key_makes_grouped_rows_pass(load, read):
    assert "grouped" in refusal(load, "1:\n101,3,2005-09-06\n102,5,2005-05-13\n", read)


def test_only_values_on_the_sheet_that_is_read_count_towards_its_limit(load):
    def saved():
        book.save(out := io.BytesIO())
        return out.getvalue()

    book = openpyxl.Workbook()
    book.active.append(["user", "item", "rating"])
    book.active.append(["a", "x", 4])
    book.active["XFD9000"].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
    book.create_sheet("far")["BA1000000"] = "x"
    assert load(saved()).notes == ("Sheet 'far' is too large to look at.",)
    assert load(saved(), "sheet=Sheet").ratings.values.tolist() == [4]
    assert "reaches cell BA1000000" in refusal(load, saved(), "sheet=far")
    book.active["XFD9000"] = 1
    book.remove(book["far"])
    assert "reaches cell XFD9000" in refusal(load, saved())


def test_a_sheets_columns_are_numbered_from_a(load):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.append([None, None, "a", "x", 4, 9, 8])
    book.save(out)
    ratings = load(out.getvalue(), "user=3", "item=4", "rating=5").ratings
    assert (ratings.user_ids, ratings.item_ids, ratings.values.tolist()) == (["a"], ["x"], [4])


def test_the_note_on_a_file_without_a_header_says_how_to_swap(load):
    content = "B01,A7,5.0,1706140800\n"
    note = worded(load(content).messages[0])
    assert "'B01' is a user, and 'A7' an item" in note and "--read user=2 --read item=1" in note
    assert load(content, "user=2", "item=1").ratings.user_ids == ["A7"]


@pytest.mark.parametrize(
    ("encoding", "user", "item"),
    [
        ("cp1251", "Борис", "Чайник электрический"),
        ("cp1253", "Γιώργος", "Ηλεκτρικός βραστήρας"),
        ("cp932", "田中さん", "電気ケトルとコーヒー"),
        ("cp1252", "Zoë", "Café crème"),
        ("utf-16", "Zoë", "x"),
    ],
)
def test_another_encoding_is_read_and_noted_with_an_id(load, encoding, user, item):
    dataset = load(f"{RATED}a,1,2\n{user},{item},4\n".encode(encoding))
    assert user in dataset.ratings.user_ids and item in dataset.ratings.item_ids
    assert dataset.notes[0].startswith(f"Read as {encoding}, which gives ids such as {user!r}.")


def parquet(column, **options):
    out = io.BytesIO()
    pq.write_table(pa.table({"user": column, "item": column}), out, compression="zstd", **options)
    return out.getvalue()


def test_small_files_that_unpack_to_much_are_refused(load, monkeypatch):
    monkeypatch.setattr(archives, "HARMLESS_BYTES", 10**6)
    long_ids = pa.array(["x" * 900] * 5000)
    for content in (
        gzip.compress(b"a,1,4\n" * 200_000),
        parquet(pa.repeat(7, 500_000)),
        parquet(long_ids),
        parquet(long_ids, use_dictionary=False),
        parquet(long_ids, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
    ):
        assert "more than 200 times its size" in refusal(load, content)


@pytest.mark.parametrize("line", ["\n", ",,\r\n"])
def test_millions_of_empty_lines_are_refused(load, line):
    assert "empty lines" in refusal(load, RATED + "a,1,4\n" + line * 2_100_000)


def test_numbered_columns_leave_a_usual_header_a_header(load):
    assert load("user,item\na,x\n", "user=2", "item=1").ratings.user_ids == ["x"]


def test_a_sheet_has_row_numbers(load):
    assert "f.csv, row 3: the rating 'good'" in refusal(load, two_sheets(), "sheet=a")


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (["user"], "needs a key and a value"),
        (["ratng=x"], "Did you mean 'rating'?"),
        (["user=a", "columns.user=b"], "twice"),
        (["rating=ratin"], "no column 'ratin', given as the rating. Did you mean 'rating'?"),
        (["rating=9"], "from 1 to 3"),
        (["user=item", "item=item"], "given twice"),
        (["user=null"], "columns.user cannot be None"),
        (["separator=x"], "separator cannot be 'x'"),
        (["encoding=x"], "encoding cannot be 'x'"),
        (["time_format=DD/MM/YYYY"], "%d/%m/%Y"),
        (["min_user_ratings=0"], "min_user_ratings cannot be '0'"),
    ],
)
def test_bad_keys(load, read, message):
    assert message in refusal(load, RATED + "a,1,4\n", *read)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_counts_unpacked_bytes(load, monkeypatch, pack):
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    assert "more than the limit" in refusal(load, pack(b"a,1,4\n" * 200))


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (pd.DataFrame({"user": [1, None], "item": [1, 2]}), {}, "row 2: the user is missing"),
        (
            pd.DataFrame({"user": [1], "item": [1], "rating": [1e999]}),
            {},
            "row 1: the rating 'inf'",
        ),
        (pd.DataFrame({"user": [1], "item": [[1, 2]]}), {}, "Give it text or numbers"),
        (pd.DataFrame({"user": [], "item": []}), {}, "no ratings"),
        (pd.DataFrame(), {}, "empty"),
        (pd.DataFrame({"who": ["a"], "what": ["b"]}), {}, "columns: {user: NAME, item: NAME}"),
        (pd.DataFrame({"user": [1], "item": [1]}), {"colums": {}}, "Did you mean 'columns'?"),
        ([(1, 2)], {}, "Give a pandas DataFrame"),
    ],
)
def test_bad_frames(frame, keys, message):
    assert message in refusal(dataset_from_frame, frame, keys)
