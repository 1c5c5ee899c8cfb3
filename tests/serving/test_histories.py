"""Visitors' rows go through the steps of the model's dataset; and what a request may not hold."""

import math
from pathlib import Path

import pandas as pd
import pytest
from running import records, synthetic_rows, write_config, write_rows
from scipy import sparse

from kpn_cli import api

ROWS = synthetic_rows(60, 30, 600)
LOG = {
    "columns": {"user": "Kunde", "item": "Ware", "rating": "Menge"},
    "incomplete": "drop",
    "repeats": "sum",
    "min_rating": 1,
    "transform": "log",
}
HEADER = ("Kunde", "Ware", "Menge")
EVENTS = {"events": {"column": "what", "weights": {"view": 1, "buy": 5}}, "repeats": "sum"}
BY_ITEM = {"m": {"select": "nearest", "orientation": "item"}}


def fitted(rows=ROWS, header=HEADER, keys=LOG):
    write_rows("log.csv", [row[: len(header)] for row in rows], header)
    write_config(datasets=[{"name": "log", "path": "log.csv"} | keys], methods=BY_ITEM, k=30)
    api.fit("small.yaml", method="m", jobs=1).save("model")
    return api.load("model")


def scores(model, text):
    Path("visitors.csv").write_text(text)
    lists = model.recommend(l=99, histories="visitors.csv")
    return dict(zip(lists["item"], lists.score, strict=True))


def weighted(model, ratings, without=()):
    """With every item a neighbour, a score is the sum of rating x similarity."""
    sums = {}
    for rated, rating in ratings.items():
        for item, weight in model.similar(rated, l=99):
            sums[item] = sums.get(item, 0) + rating * weight
    return pytest.approx({i: s for i, s in sums.items() if i not in (*ratings, *without)})


def test_a_log_in_its_own_form_and_plain(kpn):
    model = fitted()
    rows = "v,i1,2\nv,i1,3\nv,i2,1\nv,i3,4\nv,i3,-4\nv,nothing,1\n"
    expected = weighted(model, {"i1": math.log(6), "i2": math.log(2)}, without=["i3"])
    assert scores(model, f"Kunde,Ware,Menge\n{rows},i4,1\n") == expected
    assert scores(model, f"user,item,rating\n{rows}") == expected
    assert dict(model.recommend_for({"i1": 5, "i2": 1, "i3": 0}, l=99)) == expected
    assert scores(model, "user,item\nv,i1\nv,i1\nv,i2\n") == weighted(model, {"i1": 1, "i2": 1})


def test_what_is_ambiguous_in_a_short_file(kpn):
    model = fitted()
    text = "Kunde,Ware,Menge,date\nv,i1,2,02/09/2024\n"
    assert scores(model, text) == weighted(model, {"i1": math.log(3)})
    with pytest.raises(api.KpnError, match=r"could be 1200 or 1\.2\. Histories are read by"):
        scores(model, 'Kunde,Ware,Menge\nv,i1,"1,200"\n')


def test_a_visitor_who_returned_everything(kpn):
    model = fitted()
    best, second = (item for item, _ in model.recommend_for([], l=2, fallback="popular"))
    write_rows("visitors.csv", [("v", best, 1), ("v", best, -1)], HEADER)
    command = ["recommend", "model", "-l", 1, "--histories", "visitors.csv"]
    assert "reaches the model's `min_rating: 1`" in kpn(*command, fails=True).stderr
    (row,) = records(kpn(*command, "--fallback", "popular").stdout)
    assert (row["user"], row["item"]) == ("v", second)
    with pytest.raises(api.KpnError, match="min_rating"):
        model.recommend_for({best: 0})


def test_a_known_users_rows_add_to_their_stored_ones(kpn):
    model = fitted()
    stored = {item: math.log1p(rating) for user, item, rating, _ in ROWS if user == "u1"}
    again, returned, *_ = stored
    new = next(item for _, item, *_ in ROWS if item not in stored)
    text = f"user,item,rating\nu1,{new},7\nu1,{again},1\nu1,{returned},-1\n"
    del stored[returned]
    assert scores(model, text) == weighted(model, stored | {new: math.log(8)}, [returned])


PERSONAL = [
    {"select": "nearest"},
    {"select": "empirical", "balance": 1},
    {"select": "nearest", "decorrelate": 0.5},
    {"algorithm": "ease", "balance": 1},
    {"algorithm": "ials", "factors": 4},
]
FRAME = pd.DataFrame([row[:3] for row in ROWS], columns=["user", "item", "rating"])


@pytest.mark.parametrize("keys", PERSONAL, ids=str)
def test_giving_whole_histories_again_changes_nothing(keys):
    model = api.fit({"k": 5, "methods": {"m": keys}}, FRAME, method="m", jobs=1)
    for histories in (FRAME, FRAME[["user", "item"]], FRAME.groupby("user").head(1)):
        pd.testing.assert_frame_equal(model.recommend(histories=histories), model.recommend())


def test_a_known_user_with_new_rows_is_not_their_own_neighbour():
    rows = [(u, i) for u, items in {"a": "vwx", "b": "wxyz"}.items() for i in items]
    ratings = pd.DataFrame(rows, columns=["user", "item"])
    model = api.fit({"k": 1, "methods": {"m": {"select": "nearest"}}}, ratings, method="m")
    lists = model.recommend(histories=pd.DataFrame({"user": ["a"], "item": ["y"]}))
    assert lists[["item", "score"]].to_numpy().tolist() == [["z", pytest.approx(3 / 4)]]


def test_a_matrixs_rows_are_new_visitors():
    matrix = sparse.random_array((60, 30), density=0.3, random_state=0).tocsr()
    model = api.fit({"k": 9, "methods": BY_ITEM}, matrix[:40], method="m", jobs=1)
    lists = model.recommend(histories=matrix[40:], l=5).groupby("user")["item"].apply(list)
    assert len(lists) == 20
    for row, items in lists.items():
        assert items == [item for item, _ in model.recommend_for(matrix[[40 + row]], l=5)]


def test_events_are_weighed_and_an_unknown_one_is_refused(kpn):
    rows = [(user, item, "buy" if rating > 3 else "view") for user, item, rating, _ in ROWS]
    model = fitted(rows, ("user", "item", "what"), EVENTS)
    text = "user,item,what\nv,i1,view\nv,i1,buy\nv,i2,view\n"
    assert scores(model, text) == weighted(model, {"i1": 6, "i2": 1})
    assert scores(model, "user,item\nv,i1\n") == weighted(model, {"i1": 1})
    with pytest.raises(api.KpnError, match="refund"):
        scores(model, f"{text}v,i3,refund\n")


def test_a_fault_in_the_quantities_is_not_passed_over(kpn):
    model = fitted(header=("user", "item", "Menge"), keys={"columns": {"rating": "Menge"}})
    with pytest.raises(api.KpnError, match="'two'"):
        scores(model, "user,item,Menge\nv,i1,1\nv,i2,two\nv,i3,-1\n")


@pytest.mark.parametrize("repeats", ["sum", "count"])
def test_rows_without_ratings_are_counted_where_the_models_were(kpn, repeats):
    model = fitted(ROWS + ROWS[::3], ("user", "item"), {"repeats": repeats, "transform": "log"})
    expected = weighted(model, {"i1": math.log(3), "i2": math.log(2)})
    assert scores(model, "user,item\nv,i1\nv,i2\nv,i1\n") == expected
    with pytest.raises(api.KpnError, match="0 or more"):
        model.recommend_for({"i1": -0.5})


@pytest.mark.parametrize(
    "text", ["v i1 i2\n", "user,item\nv,i1\nv,i2\n", "user,item,rating\nv,i1,4\nv,i2,2\n"]
)
def test_a_model_of_an_adjacency_list_takes_a_table_too(kpn, text):
    Path("log.txt").write_text("a i1 i2 i3\nb i2 i4\nc i1 i4 i5 item 4\n")
    dataset = {"name": "log", "path": "log.txt", "layout": "adjacency"}
    model = api.fit(write_config(datasets=[dataset], methods=BY_ITEM, k=30), method="m")
    assert scores(model, text) == weighted(model, {"i1": 1, "i2": 1})


def test_an_average_takes_a_baskets_items_as_liked(kpn):
    ratings = pd.DataFrame({"user": [*"aabb"], "item": [*"xyxz"], "rating": [1, 2, 4, 5]})
    methods = {"m": BY_ITEM["m"] | {"combiner": "weighted_mean"}}
    model = api.fit({"k": 2, "list_lengths": 1, "methods": methods}, ratings, method="m")
    assert dict(model.recommend_for(["x"])) == {"y": 5, "z": 5}


def test_integer_ids_come_back_as_integers_from_a_saved_model(kpn):
    ratings = pd.DataFrame({"user": [1, 1, 2, 2], "item": [10, 20, 10, 30]})
    api.fit({"k": 2, "list_lengths": 1, "methods": BY_ITEM}, ratings, method="m").save("model")
    model, half = api.load("model"), pytest.approx(0.5**0.5)
    assert model.recommend_for([20]) == model.recommend_for([20.0]) == [(10, half)]
    assert model.similar(30) == [(10, half)]
    assert model.recommend([1]).to_numpy().tolist() == [[1, 1, 30, half]]
    visitor = pd.DataFrame({"user": ["v"], "item": [20]})
    assert model.recommend(histories=visitor).to_numpy().tolist() == [["v", 1, 10, half]]


def test_several_files_are_joined(kpn):
    fitted()
    for name, rows in (("a.csv", ROWS[::2]), ("b.csv", ROWS[1::2])):
        write_rows(name, [row[:3] for row in rows], HEADER)
    command = ["recommend", "small.yaml", "--method", "m", "--data", "a.csv", "--data", "b.csv"]
    assert kpn(*command, "-l", 3).stdout == kpn("recommend", "model", "-l", 3).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("recommend model -l 3 --user u1 --user u2 --basket i1", "give one of"),
        ("recommend model -l 3 --k 5", "--k has no effect"),
        ("recommend model -l 3 --out model", "would replace the input"),
        ("recommend model -l 3 --only log.csv --only log.csv", "given 2 times"),
        ("recommend model -l 3 --only pairs.csv", "items alone"),
        ("recommend model -l 3 --histories nothing.csv", "nothing.csv"),
        ("recommend modle -l 3", "modle is neither a file nor a built-in"),
        ("recommend small.yaml -l 3", "--method"),
        ("fit small.yaml --method m --out log.csv", "would replace the input"),
        ("fit quick --data pairs.csv --method k-NN --out other", "needs --k"),
        ("similar small.yaml --item i1 -l 3", "is not a model"),
        ("similar model --item i1 -l 0", "l must be"),
    ],
)
def test_mistaken_commands(kpn, command, message):
    fitted()
    write_rows("pairs.csv", [("u1", "i1")])
    assert message in kpn(*command.split(), fails=True).stderr


@pytest.mark.parametrize("basket", ["i1", None, {"i1": "5"}, {"i1": math.nan}, [None]])
def test_mistaken_baskets(kpn, basket):
    with pytest.raises(api.KpnError, match="basket"):
        fitted().recommend_for(basket)


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [("event", "buy", "dislike"), ("qty", 2, -1), ("status", "paid", "refunded")],
)
def test_dislikes_and_returns_never_count_as_likes(kpn, column, good, bad):
    model, header = fitted(header=("user", "item"), keys={}), f"user,item,{column}\n"
    assert scores(model, f"{header}v,i1,{good}\n") == weighted(model, {"i1": 1})
    for rows in (f"v,i1,{good}\nv,i2,{bad}\n", f"v,i2,{bad}\n"):
        with pytest.raises(api.KpnError, match=f"'{column}' in the histories holds"):
            scores(model, header + rows)
    with pytest.raises(api.KpnError, match="as likes"):
        model.recommend(histories=pd.read_csv("visitors.csv"))
    model = fitted(header=("user", "item"), keys={"columns": {"rating": None}})
    assert scores(model, f"{header}v,i2,{bad}\n") == weighted(model, {"i2": 1})


def test_events_that_are_all_likes_go_on_under_a_model_without_weights(kpn):
    model = fitted(header=("user", "item"), keys={})
    text = "user,item,event\nv,i1,view\nv,i2,buy\n"
    assert scores(model, text) == weighted(model, {"i1": 1, "i2": 1})


def test_the_users_that_the_model_drops_get_no_list(kpn):
    model = fitted(keys=LOG | {"drop_users": ["u1", "u2"]})
    histories = pd.DataFrame({"user": ["u1", "v"], "item": "i1"})
    assert set(model.recommend(histories=histories)["user"]) == {"v"}


@pytest.mark.parametrize(
    "text",
    [
        "Kunde;Ware;Menge;Tag\nv;i1;2,5;25.01.2024\n",
        "Kunde;Ware;Menge\nv;i1;2,5\n",
        "user,item,rating,time\nv,i1,2.5,2024-01-25\n",
        "v,i1,2.5\n",
    ],
)
def test_keys_that_do_not_fit_a_plain_table_are_passed_over(kpn, text):
    lines = [f"{user};{item};{rating:.0f},0;25.01.2024" for user, item, rating, _ in ROWS]
    Path("log.csv").write_text("\n".join(["Kunde;Ware;Menge;Tag", *lines]))
    keys = {"separator": ";", "decimal": "comma", "time_format": "%d.%m.%Y"}
    keys["columns"] = LOG["columns"] | {"time": "Tag"}
    config = write_config(datasets=[{"name": "d", "path": "log.csv"} | keys], methods=BY_ITEM, k=30)
    model = api.fit(config, method="m", jobs=1)
    assert scores(model, text) == weighted(model, {"i1": 2.5})


def test_no_guess_at_the_columns_is_applied_to_histories(kpn):
    model = fitted(header=("user", "item"), keys={"columns": {"rating": None}})
    with pytest.raises(api.KpnError, match="which column is which"):
        scores(model, "2024-01-25,v,i1\n")


def test_a_plain_table_has_its_latest_rating_where_the_models_time_had_another_name(kpn):
    model = fitted(header=("user", "item", "rating", "Tag"), keys={"columns": {"time": "Tag"}})
    text = "user,item,rating,time\nv,i1,2,2024-01-26\nv,i1,5,2024-01-25\n"
    assert scores(model, text) == weighted(model, {"i1": 2})
