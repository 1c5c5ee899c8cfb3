import pytest

from kpn_cli.data.list_files import read_exclusions, read_lists
from kpn_cli.errors import KpnError


@pytest.fixture
def file(tmp_path):
    def written(content):
        (tmp_path / "f.csv").write_text(content)
        return tmp_path / "f.csv"

    return written


@pytest.mark.parametrize(
    "content",
    [
        "user,rank,item\nb,1,007\na,10,7\na,2,007\n",
        "score;item_id;source;Rank;user_id\n0,5;007;x;1.0;b\n;7;x;10.0;a\n1;007;x;2.0;a\n",
        "b 1 007\na 10 7\na 2 007\n",
    ],
)
def test_lists_are_sorted_by_user_and_rank(file, content):
    lists = read_lists(file(content))
    assert (lists.user_ids, lists.item_ids) == (["a", "b"], ["007", "7"])
    assert [column.tolist() for column in lists[2:]] == [[0, 0, 1], [0, 1, 0], [2, 10, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,rank,item\n", "has no lists"),
        ("user,item,score\na,x,1\n", "does not name the rank"),
        ("user,rank,item\na,first,x\n", "line 2: the rank 'first'"),
        ("user,rank,item\na,1,x\na,1.5,y\n", "line 3: the rank '1.5'"),
        ("user,rank,item\na,-1,x\n", "line 2: the rank '-1'"),
        ("user,rank,item\na,1,x\nb,1,x\na,1,y\n", "line 4: the rank '1' .* 'a', on line 2"),
        ("user,rank,item\na,1,x\na,2,x\n", "line 3: the item 'x' .* on line 2"),
        ("user,rank,item\na,,x\n", "line 2: the rank is missing"),
    ],
)
def test_bad_lists(file, content, message):
    with pytest.raises(KpnError, match=message) as caught:
        read_lists(file(content))
    assert "--read" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", []),
        ("\n", []),
        ("item\n", []),
        ("user,item", []),
        ("007\n7\n", ["007", "7"]),
        ("A1\n7\n8\n", ["A1", "7", "8"]),
        ("Item ID\nStar Wars\nBig, Fish\n", ["Star Wars", "Big, Fish"]),
        ("Star Wars\nBig Fish\n", ["Star Wars", "Big Fish"]),
        ('Up\nBook\n"Big, Fish"\n', ["Up", "Book", "Big, Fish"]),
        ("Book Club\nStar Wars\n", ["Book Club", "Star Wars"]),
        ("item\n12.0\n7.0\n", ["12", "7"]),
        ("user item\na x\n", [("a", "x")]),
        ("item,\n007,\n7,\n", ["007", "7"]),
        ("sku,reason\n7,sold out\n", ["7"]),
        ("item;user\nx;a\ny;b\n", [("a", "x"), ("b", "y")]),
        ("a,x\nb,Book\n", [("a", "x"), ("b", "Book")]),
        ("1 2\n3 4\n", [("1", "2"), ("3", "4")]),
        ("Bought\nuser,item,rating\na,x,4\n", [("a", "x")]),
    ],
)
def test_exclusions(file, content, expected):
    excluded = read_exclusions(file(content))
    rows = [excluded.item_ids[item] for item in excluded.items]
    if excluded.users is not None:
        rows = list(zip([excluded.user_ids[user] for user in excluded.users], rows, strict=True))
    assert rows == expected


@pytest.mark.parametrize("content", ["user\na\n", "a,x\nb,y\nz\n", "x\ny\na,z\n", "a,x,4\n"])
def test_unclear_exclusions_name_the_line(file, content):
    with pytest.raises(KpnError, match=r"f\.csv, line \d"):
        read_exclusions(file(content))


def test_lists_have_whole_ids_and_a_note_on_their_encoding(tmp_path, caplog):
    caplog.set_level("INFO", "kpn_cli")
    (tmp_path / "f").write_text("user,rank,item\n12.0,1,Чайник электрический\n", "cp1251")
    assert read_lists(tmp_path / "f")[:2] == (["12"], ["Чайник электрический"])
    assert "cp1251, which gives ids such as 'Чайник электрический'" in caplog.text
