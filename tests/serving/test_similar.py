"""`kpn similar` for a whole catalogue, and within limits."""

from pathlib import Path

import numpy as np
import pytest
from reference import orders
from running import records

from kpn_cli import api

METHODS = {
    "k-NN": {"select": "nearest", "k": 10},
    "EASE": {"algorithm": "ease", "l2": 20},
    "RP3beta": {"algorithm": "rp3beta", "k": 40},
    "popular": {"select": "popular"},
}
ROWS = orders.log(items=150)


def fitted(method, rows=ROWS):
    return api.fit({"methods": METHODS}, orders.frame(rows), method=method, dataset=orders.KEYS)


def by_item(table):
    return table.groupby("of").item.agg(list).to_dict()


def test_the_table_has_each_items_largest_cosines():
    model = fitted("k-NN")
    x, ids, table = model.train.matrix.toarray(), model.train.catalog.ids, model.similar_items(l=4)
    units = x / np.linalg.norm(x, axis=0)
    cosines = units.T @ units - np.eye(len(ids))
    assert list(table) == ["of", "rank", "item", "score"] and table.of.unique().tolist() == sorted(
        ids
    )
    own = cosines[[*map(ids.index, table.of)], [*map(ids.index, table.item)]]
    best = -np.sort(-cosines[[*map(ids.index, sorted(ids))]])[:, :4].ravel()
    np.testing.assert_allclose([own, best], [table.score] * 2, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_limits_let_the_next_items_move_up(method):
    model = fitted(method)
    whole, only = by_item(model.similar_items(l=150)), [f"i{n}" for n in range(90, 150, 7)]
    assert all([item for item, _ in model.similar(of, 150)] == whole[of] for of in ("i0", "i99"))
    expected = {of: [one for one in own if one in only[1:]][:2] for of, own in whole.items()}
    found = by_item(model.similar_items(l=2, only=only, exclude=only[:1]))
    assert found == {of: own for of, own in expected.items() if own}


@pytest.mark.parametrize("method", METHODS)
def test_a_half_life_passes_over_what_no_longer_sells(method, tmp_path):
    rows = [row for row in ROWS if row[2] != "i0" or row[-1] < 60]
    # A return is no sale, and a guest's purchase is one.
    buyer = next(user for user, items in orders.bought(rows).items() if "i0" in items)
    rows += [("many", buyer, "i0", 5, 10), ("back", buyer, "i0", -1, 83)]
    rows = [row for row in rows if row[2] != "i1" or row[-1] < 60] + [("g", None, "i1", 1, 80)]
    selling = {item for _, _, item, quantity, day in rows if quantity > 0 and day >= 83 - 21}
    plain, recent = (
        fitted(name, rows).similar_items(l=150) for name in (method, f"{method}:half_life=7d")
    )
    assert "i0" in {*plain.item} and "i0" not in {*recent.item} and "i0" in {*recent.of}
    kept = plain[plain.item.isin({*recent.item})]
    assert by_item(recent) == by_item(kept) and {*recent.item} == selling & {*plain.item}
    fitted(f"{method}:half_life=7d", rows).save(tmp_path / "m")
    assert "i1" in {*recent.item} and api.load(tmp_path / "m").similar_items(l=150).equals(recent)


def test_the_command(kpn):
    model = fitted("RP3beta:k=2")
    model.save("m")
    Path("gone.txt").write_text("i1\n")
    kpn(
        *[
            "similar",
            "m",
            "-l",
            "5",
            "--exclude",
            "gone.txt",
            "--fallback",
            "popular",
            "--out",
            "all.csv",
        ]
    )
    table = records(Path("all.csv"))
    assert len(table) == 5 * len(model.train.catalog) and next(iter(table[0])) == "of"
    assert not any(row["item"] in ("i1", row["of"]) for row in table)
    assert {(row["source"], bool(row["score"])) for row in table} == {
        ("RP3beta:k=2", True),
        ("popular", False),
    }
    known = next(row["of"] for row in table if row["score"])
    asked = f"similar m -l 1 --item {known}".split()
    two = records(kpn(*asked, "--item", "new", "--fallback", "popular").stdout)
    assert [(row["of"], row["source"]) for row in two] == [
        (known, "RP3beta:k=2"),
        ("new", "popular"),
    ]
    assert kpn(*asked).stdout.startswith("rank,item,score\n")
    Path("pairs.csv").write_text("user,item\nu1,i1\n")
    for arguments, cause in (
        ("--exclude pairs.csv", "exclude items alone"),
        ("--out m", "would replace"),
        ("--item new", "no item 'new'"),
    ):
        assert cause in kpn("similar", "m", "-l", 1, *arguments.split(), fails=True).stderr
