"""An exclusion is applied, or it is an error."""

import io

import numpy as np
import pandas as pd
import pytest
from running import records
from scipy import sparse

from kpn_cli import api
from kpn_cli.data.ids import Ids
from kpn_cli.serving.exclusions import read_exclusions

BOUGHT = {"u1": "AB", "u2": "ABC", "u3": "ABD", "u4": "AC", "u5": "CDE", "u6": "BE"}
NAMES = {"A": "Teapot", "B": "Tray", "C": "Red mug", "D": "=1+1", "E": "@home"}
CONFIG = {"methods": {"m": {"select": "nearest", "orientation": "item", "k": 10}}}


def fitted(user=str, item=str):
    rows = [(user(u), item(i), NAMES[i]) for u, items in BOUGHT.items() for i in items]
    ratings = pd.DataFrame(rows, columns=["user", "item", "name"])
    return api.fit(CONFIG, ratings, method="m", dataset={"items": {"name": "name"}}, jobs=1)


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.fixture(scope="module")
def numbered():
    """Users 1 to 6, and items 1 to 5."""
    return fitted(lambda user: int(user[1]), lambda item: "_ABCDE".index(item))


def listed(model, tmp_path, content, key="exclude", user="u1"):
    (tmp_path / "f.csv").write_text(content, "utf-8")
    return "".join(map(str, model.recommend([user], **{key: tmp_path / "f.csv"})["item"]))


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
def test_the_forms_of_a_file(tmp_path, content, expected):
    (tmp_path / "f.csv").write_text(content)
    excluded = read_exclusions(tmp_path / "f.csv", Ids(["a", "b"]), Ids(["x", "y", "007", "7"]))
    rows = [excluded.item_ids[item] for item in excluded.items]
    if excluded.users is not None:
        rows = list(zip([excluded.user_ids[user] for user in excluded.users], rows, strict=True))
    assert rows == expected


@pytest.mark.parametrize("content", ["user\nu1\n", "u1,C\nu2,D\nE\n", "C\nD\nu1,E\n", "u1,C,4\n"])
def test_an_unclear_file_names_the_line(model, tmp_path, content):
    with pytest.raises(api.KpnError, match=r"f\.csv, line \d"):
        listed(model, tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        "id,name\nC,Red mug\n",
        "id,title\nC,A mug\n",
        "ID;Bezeichnung;Bestand\nZ;Neu;0\nC;Becher;0\n",
        "C,Red mug\n",
        "C\tRed mug\t9.50\nZ\tNew\t1.00\n",
        "ref,label\nC,Red mug\n",
        "sku,name,quantity\nC,Red mug,0\n",
    ],
)
def test_ids_beside_names_are_the_items(model, tmp_path, content):
    assert listed(model, tmp_path, content) == "DE"
    assert listed(model, tmp_path, content, "only") == "C"


def test_a_dataframe_is_read_like_a_file(model):
    lists = model.recommend(["u1"], exclude=pd.read_csv(io.StringIO("id,name\nC,Red mug\n")))
    assert list(lists["item"]) == ["D", "E"]


@pytest.mark.parametrize("key", ["exclude", "only"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("c\nD\n", "'c' is spelt 'C'"),
        ("item\nD\n'C\n", "is spelt 'C'"),
        ("D\nC\u200b\n", "is spelt 'C'"),
        ("id,name\nc,Mug\nD,Spoon\n", "'c' is spelt 'C'"),
        ("c,Mug\n", "'c' is spelt 'C'"),
        ("D\nred mug\n", "is the name of the item 'C'"),
        ("C Red mug\n", "starts with the item 'C'"),
        ("C,D\n", "cannot tell whether column 1 holds the items"),
        ("item,replacement\nZ,C\n", "cannot tell whether 'replacement' holds the items"),
        ("shopper_ref,item\nu6,C\n", "hold users|items alone"),
        ("who,item\nu6,C\nnew,D\nnewer,D\n", "'who' seems to hold users"),
    ],
)
def test_what_would_be_passed_over_is_refused(model, tmp_path, key, content, message):
    with pytest.raises(api.KpnError, match=message):
        listed(model, tmp_path, content, key)


def test_a_misspelt_user_is_refused_whatever_else_matches(model, tmp_path):
    with pytest.raises(api.KpnError, match="'U1' is spelt 'u1'"):
        listed(model, tmp_path, "user,item\nu2,D\nU1,C\n")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,name\n3,Red mug\n", "45"),
        ("1,3\n2,4\n", "45"),
        ("item,quantity\n3,1\n", "45"),
        ("item,rank\n99,3\n", "345"),
        ("3,Red mug\n", None),
        ("ref,item\n6,3\n", None),
        ("003\n4\n", None),
    ],
)
def test_numbers_that_are_both_users_and_items(numbered, tmp_path, content, expected):
    if expected:
        assert listed(numbered, tmp_path, content, user=1) == expected
    else:
        with pytest.raises(api.KpnError):
            listed(numbered, tmp_path, content, user=1)


@pytest.mark.parametrize(
    "given",
    [
        pd.Series({3: 5, 4: 4}),
        pd.Series([5, 4], name="rating"),
        pd.Series([True, False]),
        np.array([0, 0, 0, 5, 0, 0]),
        np.array([[3, 4]]),
        [(3, 0.5)],
        {3: 5}.items(),
        sparse.csr_array([[0, 1], [1, 0]]),
    ],
    ids=repr,
)
def test_ratings_flags_and_pairs_never_pass_for_ids(numbered, given):
    with pytest.raises(api.KpnError, match="basket"):
        numbered.recommend_for(given)
    for key in ("exclude", "only", "users"):
        with pytest.raises(api.KpnError, match=key):
            numbered.recommend(**{key: given})


def test_a_sparse_row_is_a_basket_and_a_column_of_ids_a_list(numbered):
    matrix = sparse.csr_array([[0, 0, 0, 5, 4, 0]])
    for row in (matrix, sparse.coo_array(matrix.toarray()[0]), sparse.csr_matrix(matrix)):
        assert numbered.recommend_for(row) == numbered.recommend_for({3: 5, 4: 4}) != []
    for ids in (pd.Series([3, 4]), pd.Series([3, 4], [7, 9], name="movieId"), np.array([3, 4])):
        assert numbered.recommend_for(ids) == numbered.recommend_for([3, 4])


@pytest.mark.parametrize("fallback", [None, "popular"])
@pytest.mark.parametrize("exclude", [["B"], ["B", "A"], ["B", "unknown"]])
def test_a_basket_takes_exclusions(model, exclude, fallback):
    plain = [pair for pair in model.recommend_for(["A"]) if pair[0] != "B"]
    assert model.recommend_for(["A"], l=2, exclude=exclude, fallback=fallback) == plain[:2]


def test_names_stay_text_in_a_spreadsheet_and_ids_unchanged(kpn):
    model = fitted(item=lambda item: f"-{item}")
    model.save("model")
    lists = records(kpn("recommend", "model", "-l", 9, "--basket=-D", "--explain").stdout)
    similar = records(kpn("similar", "model", "-l", 9, "--item=-D").stdout)
    for rows in (lists, similar):
        assert {row["item"]: row["name"] for row in rows}["-E"] == "'@home"
    assert {(row["because"], row["because_names"]) for row in lists} == {("-D", "'=1+1")}
    assert model.item_names["-D"] == "=1+1"
