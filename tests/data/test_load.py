from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.load import check_files, dataset_from_frame, load_dataset
from kpn_cli.data.synthetic import GENRES, synthetic_ratings
from kpn_cli.errors import KpnError


@pytest.fixture
def load(tmp_path):
    def dataset(**keys):
        for key in keys.keys() & {"path", "train", "test"}:
            (tmp_path / key).write_text(keys[key])
            keys[key] = tmp_path / key
        return load_dataset(DatasetSpec(**{"name": "shop"} | keys), tmp_path)

    return dataset


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("user,item,rating,time\na,x,1,20\na,x,2,10\n", 1),
        ("user,item,rating,time\na,x,1,20\na,x,2,20\n", 2),
        ("user,item,rating\na,x,2\na,x,1\n", 1),
    ],
)
def test_the_latest_rating_counts_and_then_the_last(load, rows, kept):
    dataset = load(path=rows)
    assert dataset.ratings.merged().values.tolist() == [kept]
    assert [note[:9] for note in dataset.notes] == ["1 dropped"]


def test_many_repeats_resolve_as_in_pandas():
    columns = ["user", "item", "rating", "time"]
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (3000, 4)), columns=columns)
    expected = frame.sort_values("time", kind="stable").groupby(["user", "item"]).rating.last()
    assert dataset_from_frame(frame).ratings.merged().values.tolist() == expected.tolist()


def test_condensing_is_one_pass_with_items_first_after_repeats(load):
    # z has one rater. Without z, c has one rating; without c, y has two, and yet it stays.
    rows = "user,item\na,x\na,y\nb,x\nb,y\nc,y\nc,z\nc,z\nc,z\nd,x\n"
    dataset = load(path=rows, min_item_ratings=3, min_user_ratings=2)
    assert (dataset.ratings.user_ids, dataset.ratings.item_ids) == (["a", "b"], ["x", "y"])
    assert [note.split()[0] for note in dataset.notes if "dropped" in note] == ["2", "1", "2"]


@pytest.mark.parametrize("key", ["min_item_ratings", "min_user_ratings"])
def test_condensing_to_nothing_names_the_threshold(load, key):
    with pytest.raises(KpnError, match=f"{key} is 7"):
        load(path="a,x,1\n", **{key: 7})


def test_every_dropped_row_is_in_a_note(load):
    rows = "Title\nuser,item,rating\na,x,1\n\nb,,1\nuser,item,rating\n"
    assert load(path=rows, incomplete="drop").notes == (
        "1 skipped as a title above the header: 'Title'.",
        "1 dropped as empty, from line 4 on.",
        "1 dropped as missing a value, from line 5 on.",
        "1 dropped as repeating the header, from line 6 on.",
    )


def test_a_given_split(load):
    dataset = load(train="user,item,rating\na,x,1\n", test="item;user;rating\ny;b;1\ny;b;2\n")
    assert (dataset.ratings.user_ids, dataset.test.user_ids) == (["a"], ["b"])
    assert dataset.notes[0].startswith("Test part: 1 dropped")


def test_a_users_file_or_frame_is_never_a_known_dataset(load):
    frame = pd.DataFrame({"user": [1], "item": [2]})
    for dataset in (
        load(name="synthetic", path="a,x,1\n"),
        dataset_from_frame(frame, DatasetSpec(name="synthetic"), test=frame),
    ):
        assert (dataset.source, dataset.synthetic, len(dataset.ratings)) == (None, False, 1)


def test_check_files(tmp_path):
    (tmp_path / "full").write_text("x")
    (tmp_path / "empty").touch()
    (tmp_path / "bare").mkdir()
    for name, message in (("absent", "not exist"), ("empty", "is empty"), ("bare", "no data file")):
        with pytest.raises(KpnError, match=message):
            check_files(DatasetSpec(name="a", train=tmp_path / "full", test=tmp_path / name))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("ml100k", "Did you mean 'ml-100k'"),
        ({"name": "MT", "decimal": "comma"}, "`decimal` is for a file of your own"),
        ({"name": "a", "train": "a.csv"}, "both `train` and `test`"),
    ],
)
def test_a_bad_entry_fails_validation(keys, message):
    with pytest.raises(ValidationError, match=message):
        DatasetSpec.model_validate(keys)


def test_an_entry_survives_being_stored():
    spec = DatasetSpec(name="a", path="a.csv", columns={"rating": None, "user": 2}, separator="\t")
    assert spec.columns.given() == {"user": "2", "rating": None}
    assert DatasetSpec.model_validate_json(spec.model_dump_json()) == spec


@pytest.mark.parametrize(
    ("file", "name"), [("a.b.csv", "a.b"), ("a.csv.gz", "a"), ("a.zip", "a"), (".csv", "ratings")]
)
def test_a_file_names_its_dataset(file, name):
    assert DatasetSpec.of_file(Path(file)).name == name


def test_the_synthetic_dataset_is_fixed_and_has_tastes_and_a_long_tail(load):
    dataset = load(name="synthetic")
    ratings = dataset.ratings
    assert (dataset.source, dataset.synthetic) == ("synthetic", True)
    assert ratings.digest(with_times=True)[:16] == "4d5c543b188dd9e3"
    popularity = np.sort(np.bincount(ratings.items))
    assert popularity[-len(popularity) // 5 :].sum() > 0.45 * len(ratings)
    favourite = ratings.users % GENRES == ratings.items % GENRES
    assert ratings.values[favourite].mean() > ratings.values[~favourite].mean() + 0.5
    rated = np.zeros((600, 1200))
    rated[ratings.users, ratings.items] = 1
    assert np.mean(((rated @ rated.T) >= 2).sum(axis=1) > 160) > 0.9


@pytest.mark.parametrize("shape", [(30, 20, 300), (2, 1, 1), (1000, 500, 700)])
def test_synthetic_ratings_are_canonical(shape):
    ratings = synthetic_ratings(*shape, seed=1)
    pairs = list(zip(ratings.users.tolist(), ratings.items.tolist(), strict=True))
    assert pairs == sorted(set(pairs)) and len(pairs) == shape[2]
    assert ratings.user_ids == sorted(ratings.user_ids)
    assert len(Counter(ratings.items)) == len(ratings.item_ids)
    assert ratings.digest(True) != synthetic_ratings(*shape, seed=2).digest(True)
