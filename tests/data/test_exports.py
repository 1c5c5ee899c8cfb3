"""Shops' exports, all invented: each is read, or gets one message with an entry that works."""

import ast
import json
import shlex
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from reference.bridge import as_table

from kpn_cli import api
from kpn_cli.cli.reading import file_spec
from kpn_cli.cli.wording import worded
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.load import dataset_from_frame, load_dataset
from kpn_cli.errors import KpnError


def order_lines():
    rng, lines = Random(0), []
    for order in range(80):
        user, time = rng.randrange(20), datetime(2024, 1, 1, 9) + timedelta(hours=20 * order)
        for item in rng.sample(range(25), rng.randint(1, 4)):
            row = {"n": len(lines) + 7, "o": 1000 + order, "u": 200 + user, "i": 500 + item}
            row |= {"t": time, "later": time + timedelta(3), "q": rng.choice([1, 1, 2, 3])}
            row |= {"epoch": int(pd.Timestamp(time).timestamp()), "stars": rng.randint(1, 5)}
            row |= {"member": row["u"] if user > 12 else "", "kind": rng.choice(["view", "buy"])}
            lines.append(row)
    return lines


LINES = order_lines()
PAIRS = {(str(line["u"]), str(line["i"])) for line in LINES}
EXPORTS = {
    "WooCommerce": (
        "Order Number,Order Status,Order Date,Email (Billing),Order Tax,SKU,Item #,Quantity",
        "{o},Completed,{t},{u},2.10,{i},{stars},{q}",
    ),
    "Shopify": (
        "Name,Email,Paid at,Shipping,Created at,Lineitem quantity,Lineitem name,Lineitem sku",
        "#{o},{u},{later} +0000,4.00,{t} +0000,{q},Thing {i},{i}",
    ),
    "Magento": (
        "item_id,customer_id,customer_email,customer_group_id,created_at,product_id,weight,"
        "qty_refunded,qty_ordered",
        "{n},{member},{u},1,{t},{i},0.0000,0.0000,{q}.0000",
    ),
    "GA4": (
        "event_date,event_timestamp,event_name,user_id,user_pseudo_id,item_id,value,app_version",
        "{t:%Y%m%d},{epoch}000000,{kind},{member},{u},{i},{i}.99,2.10.1",
    ),
    "H&M": ("t_dat,customer_id,article_id,price,sales_channel_id", "{t:%Y-%m-%d},{u},{i},0.0254,2"),
    "Olist": (
        "order_id,order_item_id,product_id,customer_unique_id,shipping_limit_date,purchased",
        "{o},{q},{i},{u},{later},{t}",
    ),
    "events by their values": ("user,item,type,zeitstempel", "{u},{i},{kind},{epoch}"),
    "German": (
        "Bestellnummer;Bestelldatum;Kundennummer;Artikelnummer;Menge;Einzelpreis",
        "{o};{t:%d.%m.%Y};{u};{i};{q};9,90",
    ),
    "unknown names": ("tilaus,pvm,asiakas,tuote,kpl,hinta", "{o},{t},{u},{i},{q},9.90"),
}


def load(path, *read):
    return load_dataset(file_spec(Path(path), read), Path())


def refusal(function, *arguments, **keys):
    with pytest.raises(KpnError) as caught:
        function(*arguments, **keys)
    return worded(caught.value)


def pasted(message):
    (entry,) = yaml.safe_load(message[message.index("datasets:") :])["datasets"]
    return load_dataset(DatasetSpec.checked(entry), Path())


def pairs(dataset):
    return {(user, item) for user, items in as_table(dataset.prepared).items() for item in items}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_takes_one_message_at_most(kpn, export):
    header, row = EXPORTS[export]
    Path("f.csv").write_text("\n".join([header, *(row.format(**line) for line in LINES)]))
    try:
        dataset = load("f.csv")
    except KpnError as error:
        dataset = pasted(str(error))
        for line in worded(error).splitlines():
            if line.startswith("  --read"):
                assert pairs(load("f.csv", *shlex.split(line)[1::2])) == PAIRS
    assert pairs(dataset) == PAIRS
    assert dataset.ratings.times.min().astype("M8[D]") == np.datetime64("2024-01-01")


@pytest.mark.parametrize(
    ("names", "cells", "day"),
    [
        ("x", "25 Jan 2024", "2024-01-25"),
        ("day,x", "3,2024-01-25", "2024-01-25"),
        ("time,x", ",2024-01-25", "2024-01-25"),
        ("date", "45316", "2024-01-25"),
        ("t_dat", "45316.0", "2024-01-25"),
        ("birth_date", "1990-01-25", None),
        ("x", "1.2.30", None),
        ("phone", "1706140801", None),
    ],
)
def test_the_time_is_known_by_its_values(kpn, names, cells, day):
    Path("f.csv").write_text(f"user,item,rating,{names}\na,x,4,{cells}\n")
    times = load("f.csv").ratings.times
    assert (times is None) if day is None else (times == np.datetime64(day)).all()


def test_of_several_dates_kpn_asks(kpn):
    Path("f.csv").write_text("user,item,shipped,placed\na,x,2024-01-28,2024-01-25\n")
    message = refusal(load, "f.csv")
    assert "could each be the time" in message
    assert pasted(message).ratings.times == np.datetime64("2024-01-25")


LIKES = [("a", "tea"), ("b", "tea"), ("c", "tea"), ("c", "pot"), ("d", "tea")]


def log_of(column, good, bad):
    rows = [(*pair, good) for pair in LIKES] + [("a", "junk", bad), ("b", "junk", bad)]
    return pd.DataFrame(rows, columns=["user", "item", column])


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "frame"])
@pytest.mark.parametrize("keys", [{}, {"repeats": "count"}])
@pytest.mark.parametrize(
    "log",
    [
        log_of("event", "purchase", "dislike"),
        log_of("quantity", 1, -1),
        log_of("clicks", 2, 0),
        log_of("amount", 9.5, -9.5),
        log_of("liked", True, False),
        log_of("status", "completed", "refunded"),
    ],
    ids=lambda log: log.columns[2],
)
def test_rows_that_are_no_likes_stop_kpn(kpn, log, keys, form):
    def dataset(**keys):
        if form == "frame":
            return dataset_from_frame(log, keys)
        return load_dataset(DatasetSpec.of_file(Path(f"f.{form}"), **keys), Path())

    log.to_csv("f.csv", index=False)
    log.to_json("f.jsonl", orient="records", lines=True)
    log.to_parquet("f.parquet")
    message = refusal(dataset, **keys)
    if form == "frame":
        assert pairs(dataset(**ast.literal_eval(message.split("dataset=")[1]))) == set(LIKES)
    else:
        assert pairs(pasted(message)) == set(LIKES)
    assert len(dataset(columns={"rating": None}, **keys).prepared) == 7


@pytest.mark.parametrize(
    "log",
    [
        log_of("event", "buy", "buy"),
        log_of("qty", 1, 7),
        log_of("status", "paid", "shipped"),
        log_of("title", "A View to a Kill", "Return of the Jedi"),
    ],
)
def test_columns_that_change_no_meaning_do_not(log):
    assert dataset_from_frame(log).prepared.values.tolist() == [1] * 7


def test_a_return_counts_wherever_it_is(kpn):
    Path("a.csv").write_text("user,item,qty\na,x,1\n")
    Path("b.csv").write_text("user,item,qty\n" + "b,x,1\n" * 300 + "c,x,-1\n")
    for files in ({"path": "?.csv"}, {"train": "a.csv", "test": "b.csv"}):
        assert "rating: qty" in refusal(load_dataset, DatasetSpec(name="d", **files), Path())


def test_a_typed_default_goes_on_in_every_command(kpn):
    plays = log_of("rating", 1, 5000)
    plays.to_csv("f.csv", index=False)
    config = {"list_lengths": [1], "methods": {"popular": {"select": "popular"}}}
    command = ["recommend", "c.yaml", "--method", "popular", "-l", "1", "--data", "f.csv"]
    Path("c.yaml").write_text(json.dumps(config))
    assert "transform: log" in kpn(*command, fails=True).stderr
    assert "transform: log" in kpn("inspect", "f.csv").stdout
    kpn(*command, "--read", "transform=none")
    typed = config | {"datasets": [{"name": "d", "path": "other.csv", "transform": "none"}]}
    Path("c.yaml").write_text(json.dumps(typed))
    kpn(*command)
    assert "'transform': 'log'" in refusal(api.fit, config, plays, method="popular")
    api.fit(typed, plays, method="popular")
    api.fit(config, plays, method="popular", dataset={"transform": "none"}).save("m")
    kpn("recommend", "m", "-l", "1", "--histories", "f.csv")


def test_ratings_that_are_all_zero_are_named(kpn):
    log_of("FeedbackType", "read", "star").assign(Value=0).to_csv("f.csv", index=False)
    message = refusal(load, "f.csv")
    assert "'Value' is 0" in message
    assert as_table(pasted(message).prepared)["a"] == {"tea": 1, "junk": 3}


@pytest.mark.parametrize("guest", ["0", "-1", "Guest"])
def test_a_placeholder_for_guests_is_named_but_never_dropped_unasked(kpn, guest):
    rows = LIKES + [(guest, item) for item in "vwxyz"]
    pd.DataFrame(rows, columns=["user", "item"]).to_csv("f.csv", index=False)
    assert pairs(pasted(refusal(load, "f.csv"))) == set(LIKES)
    assert pairs(load("f.csv", "drop_users=[]")) == set(rows)
    assert pairs(load("f.csv", f"drop_users={guest}", "drop_users=d")) == set(LIKES[:-1])
    assert "'D', who has no row" in refusal(load, "f.csv", "drop_users=D")


def test_a_frame_drops_integer_ids():
    frame = pd.DataFrame({"user": [0, 1, 2], "item": 7})
    for ids in (0, [0], np.array([0])):
        assert dataset_from_frame(frame, {"drop_users": ids}).ratings.user_ids == ["1", "2"]


@pytest.mark.parametrize("folder", ["date=2024-01-{}", "year=2024/month=1/day={}"])
def test_a_folder_is_its_data_files_with_the_dates_in_their_paths(kpn, folder):
    for day, (user, item) in enumerate(LIKES, 21):
        (part := Path("log", folder.format(day))).mkdir(parents=True)
        pd.DataFrame({"user": [user], "item": item}).to_parquet(part / "part-0.parquet")
        (part / ".part-0.parquet.crc").write_text("x")
    Path("log/_SUCCESS").write_text("done")
    for dataset in (load("log"), load("log/**/*.parquet"), load("log", "time=date")):
        assert pairs(dataset) == set(LIKES)
        assert dataset.ratings.times.max() == np.datetime64("2024-01-25")
    kpn("fit", "quick", "--data", "log", "--method", "popular", "--out", "m")
    assert "d,1,pot" in kpn("recommend", "m", "-l", "1", "--histories", "log").stdout


@pytest.mark.parametrize("form", ["jsonl", "parquet", "pandas", "polars"])
def test_a_list_of_objects_gives_a_row_for_each(kpn, form):
    orders = [
        {"who": {"id": "a"}, "items": [{"item_id": "x", "stars": 5}, {"item_id": "y", "stars": 2}]},
        {"who": {"id": "b"}, "items": []},
        {"who": {"id": "c"}, "items": [{"item_id": "x", "stars": 3}]},
    ]
    Path("jsonl").write_text("\n".join(map(json.dumps, orders)))
    pd.DataFrame(orders).to_parquet("parquet")
    columns = {"user": "who.id", "item": "items.item_id"}
    if frame := {"pandas": pd.DataFrame, "polars": pl.DataFrame}.get(form):
        dataset = dataset_from_frame(frame(orders), {"columns": columns})
    else:
        dataset = load(form, "user=who.id", "item=items.item_id")
    assert as_table(dataset.ratings) == {"a": {"x": 5, "y": 2}, "c": {"x": 3}}


def test_what_is_nested_elsewhere_describes_no_row(kpn):
    Path("f").write_text('{"user": 1, "item": 2, "shop": {"rating": 4.5, "date": "2020-01-25"}}')
    ratings = load("f").ratings
    assert (ratings.values.tolist(), ratings.times) == ([1], None)


def test_polars_integers_of_128_bits():
    wide = pl.Series([2**100, 1], dtype=pl.Int128)
    frame = pl.DataFrame({"user": wide, "item": 1, "other_id": wide})
    assert pairs(dataset_from_frame(frame)) == {(str(2**100), "1"), ("1", "1")}


def test_a_period_is_the_time_of_its_start(kpn):
    months = pd.period_range("2024-01", periods=2, freq="M")
    frame = pd.DataFrame({"user": "a", "item": ["x", "y"], "time": months})
    frame.to_parquet("f.parquet")
    frame.to_csv("f.csv", index=False)
    for dataset in (dataset_from_frame(frame), load("f.parquet"), load("f.csv")):
        assert (dataset.ratings.times == np.array(["2024-01", "2024-02"], "M8[us]")).all()


def test_drop_items_drops_an_items_rows_and_refuses_an_unknown_id(kpn):
    pd.DataFrame(LIKES, columns=["user", "item"]).to_csv("f.csv", index=False)
    dataset = load("f.csv", "drop_items=tea")
    assert pairs(dataset) == {("c", "pot")}
    assert "4 dropped as rows of the items in `drop_items`." in dataset.notes
    assert "'Tea', which has no row" in refusal(load, "f.csv", "drop_items=Tea")
    assert "leaves no item" in refusal(load, "f.csv", "drop_items=tea", "drop_items=pot")


@pytest.mark.parametrize("column", ["title", "Description"])
def test_a_run_takes_evident_item_names_and_lists_do_not(kpn, shop, column):
    frame = pd.read_csv("shop.csv")
    frame[column] = "The " + frame["item"]
    frame.to_csv("shop.csv", index=False)
    kpn("run", "small.yaml", "--out", "run")
    for file in Path("run").rglob("*.npz"):
        if "item_names" in (arrays := np.load(file)):
            assert "The i1" in json.loads(arrays["item_names"].tobytes())
            break
    else:
        pytest.fail("no split has the names")
    keys = ["--method", "E", "--k", 3, "-l", 1]
    assert kpn("recommend", "small.yaml", *keys).stdout.startswith("user,rank,item,score\n")
    assert "name" not in api.recommend("small.yaml", frame, method="E", k=3, l=1)


def test_reviews_titles_are_no_item_names():
    frame = pd.DataFrame(LIKES, columns=["user", "item"]).assign(title=list("vwxyz"))
    assert dataset_from_frame(frame, find_names=True).item_names is None
    named = dataset_from_frame(frame.assign(title=frame["item"].str.upper()), find_names=True)
    assert named.item_names == {"pot": "POT", "tea": "TEA"}
