import pytest

from kpn_cli.data.list_files import read_lists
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


def test_lists_have_whole_ids_and_a_note_on_their_encoding(tmp_path, caplog):
    caplog.set_level("INFO", "kpn_cli")
    (tmp_path / "f").write_text("user,rank,item\n12.0,1,Чайник электрический\n", "cp1251")
    assert read_lists(tmp_path / "f")[:2] == (["12"], ["Чайник электрический"])
    assert "cp1251, which gives ids such as 'Чайник электрический'" in caplog.text
