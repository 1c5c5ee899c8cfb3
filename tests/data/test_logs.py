"""Several files, adjacency lists, JSON Lines, sparse matrices, events and the items' names."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from reference.bridge import as_table
from scipy import sparse

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.load import load_config
from kpn_cli.data.load import dataset_from_frame, load_dataset
from kpn_cli.errors import KpnError


@pytest.fixture
def load(kpn):
    def dataset(files, **keys):
        for name, text in (files if isinstance(files, dict) else {"f": files}).items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        source = {} if "train" in keys else {"path": "f"}
        return load_dataset(DatasetSpec.checked({"name": "d"} | source | keys), Path())

    return dataset


def test_files_are_read_in_order_each_with_its_own_header(load):
    files = {
        "in [1]/part-10": "rating;item;user\n3;x;a\n1;y;\n",
        "in [1]/part-2": gzip.compress(b"user,item,rating\na,x,2\nb,y,4\n,z,1\n"),
        "in [1]/part-3": "user,item,rating\n",
        "in [1]/.part-4": "not data",
        "first": '{"user": "a", "item": "x", "rating": 1}',
    }
    dataset = load(files, path=["first", "in [1]/*", "in [1]/part-2"], incomplete="drop")
    assert dataset.ratings.values.tolist() == [1, 2, 3, 4]
    assert [file.name for file in dataset.files] == ["first", "part-2", "part-3", "part-10"]
    assert "2 dropped as missing a value, in 2 file(s) from part-2 on." in dataset.notes


def test_a_configs_files_lie_beside_it_and_are_shared_without_their_folder(kpn):
    entry = {"name": "d", "train": ["a/1", "a/2"], "test": "b/*", "items": {"path": "c/n"}}
    spec = DatasetSpec.model_validate(entry, context={"folder": Path("shop")})
    assert (spec.train[1], spec.items.path) == (Path("shop/a/2"), Path("shop/c/n"))
    shared = spec.without_folders()
    assert (shared["train"], shared["test"], shared["items"]["path"]) == (["1", "2"], "*", "n")


@pytest.mark.parametrize(
    ("second", "keys", "message"),
    [
        ("user,item,rating\na,x,1\n", {}, "b has a rating column, but a has none"),
        ("user,item,date\na,x,2024-01-25\n", {}, "b has a time column, but a has none"),
        ("user,item\nb,x\n", {"sheet": "S"}, "`sheet` would change nothing"),
        ("", {"path": "c*"}, "No file matches c"),
        ("", {"path": []}, "give a file, a pattern"),
    ],
)
def test_files_that_do_not_fit_are_refused(load, second, keys, message):
    with pytest.raises(KpnError, match=message):
        load({"a": "user,item\na,x\n", "b": second}, **{"path": "?"} | keys)


@pytest.mark.parametrize(
    "text",
    [
        "1 7 8 9\n2 7\n3\n",
        "user items\r\n1  7 8 9 \r\n\r\n2 7",
        "1,7,8,9\n2,7,,\n",
        "1: 7 8\n2: 7\n1: 9\n",
    ],
)
def test_adjacency_lists(load, text):
    expected = {"1": {"7": 1, "8": 1, "9": 1}, "2": {"7": 1}}
    assert as_table(load(text, layout="adjacency").ratings) == expected


@pytest.mark.parametrize(
    ("text", "message", "keys", "items"),
    [
        ("1\t7 8\n2\t7\n", "one id or several", {"separator": "space"}, ["7", "8"]),
        ("a,green tea,x\nb,x\n", "one id or several", {"separator": ","}, ["green tea", "x"]),
        ("My export\n1 7\n2 7\n3 8\n", "unlike the lines below", {"header": True}, ["7", "8"]),
        ('1 "7\n2 8\n', "never closed", {"quotes": False}, ['"7', "8"]),
    ],
)
def test_an_ambiguous_adjacency_list_needs_a_key(load, text, message, keys, items):
    with pytest.raises(KpnError, match=message):
        load(text, layout="adjacency")
    assert load(text, layout="adjacency", **keys).ratings.item_ids == items


@pytest.mark.parametrize("between", ["\n", "\r\n\r\n"], ids=["regular", "with empty lines"])
@pytest.mark.parametrize("user", [2**60 + 1, 10**30 + 1, "007"])
def test_json_lines(load, between, user):
    objects = [
        {"user_id": 5, "asin": "é", "overall": 4.5, "ts": 1706140801, "style": {"a": 1}},
        {"style": [], "ts": 1706140802, "overall": 3, "asin": "2024-01-05", "user_id": user},
    ]
    ratings = load(between.join(map(json.dumps, objects))).ratings
    assert as_table(ratings) == {"5": {"é": 4.5}, str(user): {"2024-01-05": 3}}
    assert ratings.times.max() == np.datetime64("2024-01-25T00:00:02")


@pytest.mark.parametrize("lines", [1, 300])
@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"user": 1, "ite', "is not one JSON object"),
        ("[1, 2]", "is not one JSON object"),
        ('{"user": 1, "item": [2, 3]}', "holds several values"),
        ('{"user": null, "item": 2}', "the user is missing"),
        ('\n{"user": 1}', "the item is missing"),
    ],
)
def test_a_bad_json_line_is_named(load, lines, last, message):
    with pytest.raises(KpnError, match=f"line {lines + 1 + last.count(chr(10))}: .*{message}"):
        load('{"user": 1, "item": 2}\n' * lines + last)


@pytest.mark.parametrize("form", [sparse.coo_array, sparse.csr_matrix, sparse.csc_array])
def test_a_sparse_matrix_has_numbers_for_ids(form):
    matrix = form(([1.5, 2, 0, 4], ([0, 0, 1, 11], [3, 3, 1, 0])))
    stored = matrix.nnz
    dataset = dataset_from_frame(matrix)
    assert as_table(dataset.ratings) == {"0": {"3": 3.5}, "11": {"0": 4}}
    assert (dataset.integer_ids, matrix.nnz) == ({"user", "item"}, stored)


def test_a_comment_above_json_lines_is_named(load):
    with pytest.raises(KpnError, match="line 1: '// export' is not one JSON object"):
        load('// export\n{"user": 1, "item": 2}\n')


EVENTS = "user,item,event\na,x,view\na,x,purchase\na,x,view\nb,x,add to cart\n"


def test_events_are_weighed_and_none_is_passed_over(load):
    weights = {"view": 1, "purchase": 5, "add to cart": 2, "absent": 9}
    dataset = load(EVENTS, events={"column": "event", "weights": weights}, repeats="sum")
    assert as_table(dataset.prepared) == {"a": {"x": 7}, "b": {"x": 2}}
    with pytest.raises(KpnError, match=r"line 3: .* Add 'add to cart', 'purchase' to"):
        load(EVENTS, events={"column": "event", "weights": {"view": 1}})


def test_an_item_takes_its_most_frequent_name_across_files(load):
    files = {
        "a": "user,item,text\na,x,lost?\nb,x,Tea\nc,y,\nd,y,\ne,y,Mug\nf,z,\n",
        "b": "user,item,text\ng,x,Tea\nh,y,Cup\n",
    }
    dataset = load(files, path=["a", "b"], items={"name": "text"})
    assert (dataset.item_names, len(dataset.ratings)) == ({"x": "Tea", "y": "Cup"}, 8)
    assert "1 item(s), such as 'z', have no name." in dataset.notes


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('movieId,title,genres\n1,"Tea, green",x\n2,Café,y\n3,Other,z\n', {}),
        ('id,name\n1,"Tea,\n green\0"\n2,\x1b[32mCafé\x1b[0m\n', {"encoding": "utf-8"}),
        ("name\tid\nTea, green\t1.0\nCafé\t2.0\n", {}),
        ("1::Tea, green::x\n2::Café::y\n".encode("cp1252"), {"encoding": "cp1252"}),
        ("Nr;Art;Text\n2;y;Café\n1;x;Tea, green\n", {"id": "Nr", "name": "Text"}),
        ('{"sku": 1, "title": "Tea, green"}\n{"sku": 2, "title": "Café"}\n', {}),
    ],
)
def test_a_file_of_items(load, text, keys):
    dataset = load({"f": "user,item\na,1\na,2\n", "n": text}, items={"path": "n"} | keys)
    assert (dataset.item_names, dataset.files[-1]) == ({"1": "Tea, green", "2": "Café"}, Path("n"))


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("id,name\n01,Tea\n", {}, "names none of the items, such as '1'.*'01'"),
        ("id,name,title\n1,a,b\n", {}, "give `name` under `items`"),
        ("id,name\n1,Tea\n", {"sheet": "S"}, "would change nothing"),
    ],
)
def test_a_file_of_items_that_does_not_fit_is_refused(load, text, keys, message):
    with pytest.raises(KpnError, match=message):
        load({"f": "user,item\na,1\n", "n": text}, items={"path": "n"} | keys)


def pasted(kpn, file, *options):
    """The entry that `inspect` prints, and the dataset that a config with it gives."""
    entry = "datasets:" + kpn("inspect", file, *options).stdout.split("datasets:")[1]
    Path("c.yaml").write_text(entry + "list_lengths: [1]\nmethods: {p: {select: popular}}", "utf-8")
    return yaml.safe_load(entry)["datasets"][0], load_dataset(
        load_config("c.yaml").datasets[0], Path()
    )


ORDERS = """Customer,SKU,Description,Quantity
a,x,Tea,2
a,x,Tea,1
a,y,Mug,1
a,y,Mug,-1
,x,Tea,9
b,x,Tea,1
c,y,Mug,900
"""


def test_inspect_prints_an_entry_that_prepares_an_order_log(kpn):
    Path("no: 1.csv").write_text(ORDERS)
    _, dataset = pasted(kpn, "no: 1.csv")
    assert as_table(dataset.prepared) == {"a": {"x": 1}, "b": {"x": 1}, "c": {"y": 1}}
    assert dataset.item_names == {"x": "Tea", "y": "Mug"}
    entry, _ = pasted(kpn, "no: 1.csv", "--read", "transform=none", "--read", "core=1")
    assert (entry.get("transform"), entry["core"]) == ("none", 1)
    _, dataset = pasted(kpn, "no: 1.csv", "--read", "transform=log")
    assert np.expm1(dataset.prepared.values) == pytest.approx([3, 1, 900])


@pytest.mark.parametrize(
    "label",
    ["invoice", "Order", "receipt_nr", "Transaction #", "session", "Sales order", "ZIP code"],
)
def test_the_number_of_an_order_is_not_taken_for_a_rating(kpn, label):
    Path("f.csv").write_text(f"{label},user,item,quantity\n507,a,x,2\n507,a,y,1\n312,b,x,3\n")
    entry, dataset = pasted(kpn, "f.csv")
    assert entry["columns"] == {"rating": "quantity"}
    assert as_table(dataset.prepared) == {"a": {"x": 1, "y": 1}, "b": {"x": 1}}


@pytest.mark.parametrize("name", ["rating_code", "order_satisfaction"])
def test_a_name_that_only_resembles_a_label_may_hold_ratings(load, name):
    with pytest.raises(KpnError, match=f"'{name}' holds numbers"):
        load(f"user,item,{name}\na,x,5\nb,x,2\n")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (EVENTS, [7, 3]),
        ("user,item\na,x\na,x\nb,x\n", [2, 1]),
        ("0 75 37 59 12\n1 31 34\n2 15 13 16\n", [1] * 9),
    ],
)
def test_inspect_notices_events_repeats_and_adjacency(kpn, text, values):
    Path("f.csv").write_text(text)
    assert pasted(kpn, "f.csv")[1].prepared.values.tolist() == values


def test_inspect_leaves_stars_and_a_reviews_title_alone(kpn):
    Path("f.csv").write_text("user,item,stars,title\na,x,-1,Bad\na,x,5,Good\nb,x,4,Fine\n")
    assert "datasets:" not in kpn("inspect", "f.csv").stdout


def test_counts_are_neither_ignored_nor_used_raw_in_silence(load):
    plays = "user,item,plays\na,x,1\nb,x,2\nc,x,5000\n"
    assert "'plays' is not used" in load(plays).notes[-1]
    with pytest.raises(KpnError, match="transform: log"):
        load(plays, columns={"rating": "plays"})
    assert not load(plays, columns={"rating": "plays"}, transform="log").notes
    bought = plays.replace("plays", "qty")
    with pytest.raises(KpnError, match="transform: binary"):
        load(bought, columns={"rating": "qty"})


def test_inspect_on_real_play_counts(kpn, shared):
    _, dataset = pasted(kpn, shared / "data/lastfm/user_artists.dat.gz")
    assert dataset.prepared.values.max() == pytest.approx(np.log(352_699))
    assert dataset.item_names["51"] == "Duran Duran"
